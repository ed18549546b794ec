//! A profile in the formats of other tools.
//!
//! Folded stacks have the report's self times. The tables have the profile's metrics under their own
//! names, so their `wall_time` still includes `tool_time` and `left_out_time`. Sampled functions
//! stand beneath their region in each format.
//!
//! So that two builds line up, the root is always `<program root>` and the executable `the program`. With
//! `--like`, a node that only seems to be the same is marked `(unpaired)`.
//!
//! - CSV has `id`, `parent`, `depth`, `name`, `label`, `kind`, `backend` and `calls`; for each metric `.total`,
//!   `.self`, `.min`, `.mean`, `.max`, `.stddev`, `.p50`, `.p99`, `.coverage` and `.estimate`; and the work, the
//!   sampled functions and the spread across ranks. A column with no value is left out.
//! - Hatchet gets each sum without and with the children, and no sections, which it would add to the time that
//!   they overlap.
//! - Folded stacks put the GPU's time beneath a root of its own, since it overlaps the host's.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fmt::Write;

use kroof_core::profile::{GPU_TIME, Kind, Metric, NATIVE_TIME, Node, Profile, Spot, WALL_TIME};
use kroof_core::text::{csv_field, printable};
use serde_json::{Map, Value, json};

use crate::hotspots;
use crate::pairing::{self, Labels, Pairing};
use crate::times::{is_on_device, is_self_estimate, wall_self_seconds};
use crate::view::View;

/// Other tools match nodes by their names, so the program's own, which differs between builds, is in none.
const ROOT: &str = "<program root>";
const PROGRAM: &str = "the program";
/// Hatchet's column that is 1 where `time` is an estimate.
const ESTIMATE: &str = "estimate";

fn name_of(node: &Node) -> &str {
    if node.kind == Kind::Root {
        ROOT
    } else {
        &node.name
    }
}

/// The sampled functions of `node`, with the executable's under one name.
fn functions(view: &View, node: &Node) -> Vec<(Spot, f64)> {
    let mut functions = view.functions(node);
    for module in functions.iter_mut().filter_map(|it| it.0.module.as_mut()) {
        if !module.contains(".so") && !module.starts_with('[') {
            *module = PROGRAM.into();
        }
    }
    functions
}

/// Gives the nodes of `profile` the names that they have in `model`, a run of another build, as `diff` pairs them.
pub fn name_like(profile: &mut Profile, model: &Profile) {
    let labels = [&*profile, model].map(Labels::of);
    let pairing = Pairing::of(labels.each_ref().map(std::iter::once));
    let names: HashMap<_, _> = (model.tree.walk())
        .map(|node| (pairing::key(node.kind, &node.label), &node.name))
        .collect();
    let taken: HashSet<_> = names.iter().map(|(key, &name)| (key.0, name)).collect();
    profile.tree.walk_mut(|node| {
        let (kind, label) = pairing::key(node.kind, &node.label);
        match pairing
            .later(kind, &label)
            .and_then(|it| names.get(&(kind, it.into())))
        {
            Some(&name) => node.name.clone_from(name),
            None if taken.contains(&(kind, &node.name)) => node.name += " (unpaired)",
            None => {}
        }
    });
}

/// The metrics anywhere in the tree, wall time first.
fn metric_names(root: &Node) -> Vec<&str> {
    let names: BTreeSet<&str> = root
        .walk()
        .flat_map(|node| node.metrics.keys())
        .map(String::as_str)
        .collect();
    [WALL_TIME]
        .into_iter()
        .chain(names.into_iter().filter(|&name| name != WALL_TIME))
        .collect()
}

/// The metric without the node's children, derived from the totals where the profile does not say.
fn exclusive(node: &Node, name: &str) -> Option<f64> {
    let metric = node.metrics.get(name)?;
    let nested = || {
        node.children
            .iter()
            .filter(|child| child.kind != Kind::Section)
            .filter_map(|child| child.total(name))
            .sum::<f64>()
    };
    metric
        .exclusive
        .or_else(|| Some((metric.total? - nested()).max(0.0)))
}

/// Hatchet's literal form, for `GraphFrame.from_literal` and `Thicket.from_literal`.
///
/// Sections are left out: Hatchet would add them to the time that they overlap.
pub fn hatchet(profile: &Profile) -> String {
    let root = &profile.tree;
    // Hatchet takes its columns from the root, and wants every one of them on every node.
    let is_sum =
        |name: &str| name == WALL_TIME || root.walk().any(|node| node.total(name).is_some());
    let columns: Vec<_> = metric_names(root)
        .into_iter()
        .filter(|&name| name != NATIVE_TIME)
        .map(|name| (name, is_sum(name)))
        .collect();
    format!("[{}]\n", hatchet_node(&View::of(profile), root, &columns))
}

fn hatchet_node(view: &View, node: &Node, columns: &[(&str, bool)]) -> Value {
    let children = node
        .children
        .iter()
        .filter(|child| child.kind != Kind::Section);
    let mut namesakes = HashMap::<_, usize>::new();
    for child in &node.children {
        *namesakes.entry((child.kind, &child.name)).or_default() += 1;
    }
    let mut children: Vec<Value> = children
        .map(|child| {
            let mut value = hatchet_node(view, child, columns);
            // Hatchet joins siblings with equal frames.
            if namesakes[&(child.kind, &child.name)] > 1 {
                value["frame"]["backend"] = json!(child.backend.as_deref().unwrap_or_default());
            }
            value
        })
        .collect();

    let mut metrics = Map::from_iter([
        ("calls".to_owned(), json!(node.calls)),
        (ESTIMATE.into(), json!(u8::from(is_self_estimate(node)))),
    ]);
    for &(name, is_sum) in columns {
        if !is_sum {
            metrics.insert(
                name.into(),
                json!(node.metrics.get(name).and_then(|metric| metric.mean)),
            );
            continue;
        }
        let (mut own, mut total) = (exclusive(node, name), node.total(name));
        let column = if name == WALL_TIME { "time" } else { name };
        let inclusive = format!("{column} (inc)");
        // A mark takes no time, nor does a host kernel on the GPU, and Hatchet's sums fail on a gap.
        if [WALL_TIME, GPU_TIME].contains(&name) && total.is_none() {
            let nested = children
                .iter()
                .filter_map(|child| child["metrics"][&inclusive].as_f64());
            (own, total) = (
                Some(0.0),
                Some(nested.fold(0.0, |sum, seconds| sum + seconds)),
            );
        }
        metrics.extend([(column.to_owned(), json!(own)), (inclusive, json!(total))]);
    }
    if let Some(spread) = &node.ranks {
        metrics.extend(
            [
                ("min", spread.min),
                ("mean", spread.mean),
                ("max", spread.max),
            ]
            .map(|(name, value)| (format!("rank {name} time (inc)"), json!(value))),
        );
    }
    for (spot, seconds) in functions(view, node) {
        let zeros = metrics
            .iter()
            .map(|(name, value)| (name.clone(), json!(value.as_f64().map(|_| 0))));
        let mut own = Map::from_iter(zeros);
        own.extend(["time", "time (inc)"].map(|name| (name.to_owned(), json!(seconds))));
        own[ESTIMATE] = json!(1);
        metrics["time"] = json!((metrics["time"].as_f64().unwrap_or(0.0) - seconds).max(0.0));
        let (module, activity) = (spot.module.as_deref().unwrap_or_default(), spot.activity);
        let frame = json!({"name": hotspots::title(&spot), "type": "function", "module": module, "activity": activity});
        children.push(json!({"frame": frame, "metrics": own, "children": []}));
    }
    let mut value = json!({"frame": {"name": name_of(node), "type": node.kind.as_str()}});
    (value["metrics"], value["children"]) = (metrics.into(), children.into());
    value
}

/// One row for each node, and then one for each sampled function. What was not measured is an empty field.
pub fn csv(profile: &Profile) -> String {
    type Field = Box<dyn Fn(&Node) -> Option<f64>>;
    type Column<T> = (&'static str, fn(&T) -> Option<f64>);
    let statistics: [Column<Metric>; 10] = [
        ("total", |metric| metric.total),
        ("self", |metric| metric.exclusive),
        ("min", |metric| metric.min),
        ("mean", |metric| metric.mean),
        ("max", |metric| metric.max),
        ("stddev", |metric| metric.stddev),
        ("p50", |metric| metric.p50),
        ("p99", |metric| metric.p99),
        ("coverage", |metric| metric.coverage),
        ("estimate", |metric| metric.estimate.then_some(1.0)),
    ];
    let root = &profile.tree;
    let mut columns: Vec<(String, Field)> = Vec::new();
    for name in metric_names(root) {
        for (statistic, get) in statistics {
            let key = name.to_owned();
            columns.push((
                format!("{name}.{statistic}"),
                Box::new(move |node| get(node.metrics.get(&key)?)),
            ));
        }
    }
    columns.push(("flops".into(), Box::new(|node| node.work.as_ref()?.flops)));
    for level in root
        .walk()
        .flat_map(|node| &node.work)
        .flat_map(|work| work.bytes.keys().copied())
        .collect::<BTreeSet<_>>()
    {
        columns.push((
            format!("bytes.{level}"),
            Box::new(move |node| node.work.as_ref()?.bytes.get(&level).copied()),
        ));
    }
    let flags_and_ranks: [Column<Node>; 8] = [
        ("self_time.estimate", |node| {
            is_self_estimate(node).then_some(1.0)
        }),
        ("work.estimate", |node| {
            node.work.as_ref()?.estimate.then_some(1.0)
        }),
        ("work.incomplete", |node| {
            node.work.as_ref()?.incomplete.as_ref().map(|_| 1.0)
        }),
        ("ranks.min", |node| Some(node.ranks.as_ref()?.min)),
        ("ranks.mean", |node| Some(node.ranks.as_ref()?.mean)),
        ("ranks.max", |node| Some(node.ranks.as_ref()?.max)),
        ("ranks.imbalance", |node| {
            Some(node.ranks.as_ref()?.imbalance)
        }),
        ("ranks.slowest_rank", |node| {
            Some(node.ranks.as_ref()?.slowest_rank.into())
        }),
    ];
    columns.extend(flags_and_ranks.map(|(name, get)| (name.into(), Box::new(get) as Field)));
    columns.retain(|(_, get)| root.walk().any(|node| get(node).is_some()));

    let mut text = String::from("id,parent,depth,name,label,kind,backend,calls");
    text.extend(
        columns
            .iter()
            .map(|(heading, _)| format!(",{}", csv_field(heading))),
    );
    let view = View::of(profile);
    let (rows, is_sampled) = (view.tree(), !view.own_code().is_empty());
    text += if is_sampled {
        ",sampled_time,activity,module,file,line"
    } else {
        ""
    };
    for (id, row) in rows.iter().enumerate() {
        let (node, depth) = (row.node, row.depth);
        let parent = row.parent.map(|id| id.to_string()).unwrap_or_default();
        let [name, label, backend] = [
            name_of(node),
            &node.label,
            node.backend.as_deref().unwrap_or_default(),
        ]
        .map(csv_field);
        let _ = write!(
            text,
            "\n{id},{parent},{depth},{name},{label},{},{backend},{}",
            node.kind.as_str(),
            node.calls
        );
        text.extend(
            columns
                .iter()
                .map(|(_, get)| get(node).map_or(",".into(), |value| format!(",{value}"))),
        );
        text += if is_sampled { ",,,,," } else { "" };
    }
    let functions = (rows.iter().enumerate()).flat_map(|(parent, row)| {
        functions(&view, row.node)
            .into_iter()
            .map(move |it| (parent, row.depth + 1, it))
    });
    for (id, (parent, depth, (spot, seconds))) in (rows.len()..).zip(functions) {
        let line = spot.line.map(|line| line.to_string());
        let [name, module, file, line] = [
            &Some(hotspots::title(&spot)),
            &spot.module,
            &spot.file,
            &line,
        ]
        .map(|it| csv_field(it.as_deref().unwrap_or_default()).to_string());
        let (gaps, activity) = (",".repeat(columns.len()), spot.activity);
        let _ = write!(
            text,
            "\n{id},{parent},{depth},{name},{name},function,,{gaps},{seconds},{activity},{module},{file},{line}"
        );
    }
    text + "\n"
}

/// Folded stacks for flame graphs, in microseconds of self time, without sections or kroof's own time.
///
/// Time on the device overlaps the host's, so its stacks have a root of their own, `GPU`.
pub fn folded(profile: &Profile) -> String {
    let mut stacks: BTreeMap<String, f64> = BTreeMap::new();
    let mut path: Vec<&Node> = Vec::new();
    let view = View::of(profile);
    // The format has no escapes: a semicolon ends a frame.
    let frame = |name: &str| printable(name).replace(';', r"\u{3b}");
    for row in view.tree() {
        let node = row.node;
        path.truncate(row.depth);
        path.push(node);
        let is_listed_beneath_kernel =
            !node.kind.is_kernel() && path.iter().any(|outer| outer.kind.is_kernel());
        let on_device = (row.own).filter(|_| is_on_device(node) && !is_listed_beneath_kernel);
        let functions = functions(&view, node);
        let on_host =
            wall_self_seconds(node).filter(|_| node.kind != Kind::Section && functions.is_empty());
        let frames: Vec<_> = path.iter().map(|node| frame(name_of(node))).collect();
        let stack = frames.join(";");
        for (spot, seconds) in functions {
            *stacks
                .entry(format!("{stack};{}", frame(&hotspots::title(&spot))))
                .or_default() += seconds;
        }
        for (root, seconds) in [("", on_host), ("GPU;", on_device)] {
            *stacks.entry(format!("{root}{stack}")).or_default() += seconds.unwrap_or(0.0);
        }
    }
    let lines = stacks
        .into_iter()
        .map(|(stack, seconds)| (stack, (seconds * 1e6).round() as u64));
    lines
        .filter(|line| line.1 > 0)
        .map(|(stack, microseconds)| format!("{stack} {microseconds}\n"))
        .collect()
}
