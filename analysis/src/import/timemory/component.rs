//! One component's call trees, from either form.
//!
//! The flat form is `ranks[].graph[]`: parents first, each with `prefix`, `depth`, `entry` and `stats`.
//! The tree form has a list for each rank, of items with `children` and a `node`.

use std::collections::BTreeMap;

use kroof_core::profile::Node;
use serde_json::Value;

use super::labels::{self, without_indent};
use super::values::Reader;
use crate::import::draft::{Outline, untimed_root};
use crate::import::json;

/// The keys of the tree form: with one process, with MPI, and with UPC++.
const TREES: [&str; 3] = ["graph", "mpi", "upcxx"];

pub(super) struct Component {
    /// Its key, and for a roofline which of its two runs this is.
    pub name: String,
    /// By rank.
    pub trees: BTreeMap<u32, Node>,
    pub started_ranks: u32,
    /// Whether its one tree is the sum of all ranks.
    pub is_collapsed: bool,
    is_flat: bool,
}

impl Component {
    fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.trees.values().flat_map(Node::walk)
    }

    pub fn has(&self, metric: &str) -> bool {
        self.nodes().any(|node| node.metrics.contains_key(metric))
    }

    pub fn is_empty(&self) -> bool {
        self.nodes().all(|node| node.metrics.is_empty())
    }

    /// Whether both can be of one run: two components, or the two forms of one.
    pub fn fits_beside(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(|it| {
            let metrics = it.nodes().flat_map(|node| node.metrics.values());
            metrics.filter_map(|metric| metric.total).sum::<f64>()
        });
        self.name != other.name
            || self.is_flat != other.is_flat && (ours - theirs).abs() <= 1e-9 * ours.abs()
    }
}

pub(super) fn read(text: &str) -> Result<Vec<Component>, String> {
    let document: Value = json::parse(text)?;
    let all = document["timemory"].as_object().into_iter().flatten();
    let components = all.filter(|(_, it)| it.get("unit_repr").is_some());
    let components = components
        .map(|(key, body)| component(key, body).map_err(|cause| format!("{cause}, in {key}")));
    match components.collect::<Result<Vec<_>, _>>()? {
        none if none.is_empty() => {
            Err("it holds no component in the layout of timemory 3.2 and later".into())
        }
        components => Ok(components),
    }
}

fn component(key: &str, body: &Value) -> Result<Component, String> {
    let (mut reader, mut trees) = (Reader::new(key, body), BTreeMap::new());
    let is_flat = body.get("ranks").is_some();
    let mut is_collapsed = false;
    if is_flat {
        let ranks = list(body, "ranks")?;
        for rank in ranks {
            let graph = list(rank, "graph")?;
            let stated = rank["graph_size"].as_f64();
            if stated.is_some_and(|size| size != graph.len() as f64) {
                return Err("damaged: a graph does not have graph_size rows".into());
            }
            // Ranks that are kept apart have their number before each label.
            let is_numbered =
                |row: &Value| row["prefix"].as_str().is_some_and(|it| it.starts_with('|'));
            is_collapsed = ranks.len() == 1 && !graph.iter().all(is_numbered);
            let number = whole(rank, "rank")?.try_into().unwrap_or(u32::MAX);
            if trees.insert(number, of_flat(graph, &mut reader)?).is_some() {
                return Err(format!("damaged: rank {number} comes twice"));
            }
        }
    } else {
        let key = TREES.into_iter().find(|key| body.get(key).is_some());
        let lists = list(body, key.unwrap_or("ranks"))?;
        let ranks: Vec<&[Value]> = match lists.iter().all(Value::is_array) {
            true => lists
                .iter()
                .filter_map(|it| Some(&it.as_array()?[..]))
                .collect(),
            false => vec![lists],
        };
        for (number, items) in (0..).zip(ranks) {
            let mut outline = Outline::new(untimed_root());
            add_items(&mut outline, 0, items, &mut reader)?;
            trees.insert(number, outline.finish());
        }
    }
    for tree in trees.values_mut() {
        tree.walk_mut(labels::drop_unmeasured);
        tree.join_twins();
    }
    let stated = ["process_count", "num_ranks"].map(|key| whole(body, key).unwrap_or(0));
    Ok(Component {
        name: reader.name(),
        started_ranks: stated[0]
            .max(stated[1])
            .max(trees.len() as u64)
            .try_into()
            .unwrap_or(u32::MAX),
        trees,
        is_collapsed,
        is_flat,
    })
}

fn of_flat(graph: &[Value], reader: &mut Reader) -> Result<Node, String> {
    let mut outline = Outline::new(untimed_root());
    for row in graph {
        let depth = whole(row, "depth")? as usize;
        outline.add(
            depth,
            node(without_indent(prefix(row)?, depth), row, reader)?,
        )?;
    }
    Ok(outline.finish())
}

fn add_items(
    outline: &mut Outline,
    depth: usize,
    items: &[Value],
    reader: &mut Reader,
) -> Result<(), String> {
    for item in items {
        let own = &item["node"];
        // The top, and the places at which other threads began.
        let is_placeholder = own["hash"] == 0 || own["is_dummy"] == true;
        if !is_placeholder {
            outline.add(depth, node(prefix(own)?, &own["inclusive"], reader)?)?;
        }
        add_items(
            outline,
            depth + usize::from(!is_placeholder),
            list(item, "children")?,
            reader,
        )?;
    }
    Ok(())
}

/// `measured` has the `entry` and the `stats`.
fn node(label: &str, measured: &Value, reader: &mut Reader) -> Result<Node, String> {
    let at = |cause| format!("{cause}, at {label:?}");
    let calls = whole(&measured["entry"], "laps").map_err(at)?;
    Ok(Node {
        calls,
        metrics: reader.metrics(measured, calls).map_err(at)?,
        ..labels::node(label)
    })
}

fn prefix(row: &Value) -> Result<&str, String> {
    (row["prefix"].as_str()).ok_or_else(|| "damaged: a row has no \"prefix\"".into())
}

fn list<'a>(object: &'a Value, key: &str) -> Result<&'a [Value], String> {
    let list = object[key].as_array().map(Vec::as_slice);
    list.ok_or_else(|| format!("damaged: the list {key:?} is missing"))
}

fn whole(object: &Value, key: &str) -> Result<u64, String> {
    let number = object[key]
        .as_f64()
        .filter(|it| *it >= 0.0 && it.fract() == 0.0);
    let number = number.map(|it| it as u64);
    number.ok_or_else(|| format!("damaged: {key:?} is missing or is no count"))
}
