//! The call tree as the scripts read it: a flat list, parents first.

use std::collections::{BTreeMap, HashMap};

use kroof_analysis::times::{
    Entry, is_on_device, is_slowed, self_seconds, total_seconds, wall_seconds,
};
use kroof_core::profile::{GpuDetails, Kind, Metric, Node, RankSpread, Ranks};
use kroof_core::text::printable;
use serde::Serialize;

#[derive(Serialize)]
pub(super) struct Row<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    parent: Option<usize>,
    name: String,
    /// Absent where it is the name.
    #[serde(skip_serializing_if = "Option::is_none")]
    label: Option<String>,
    kind: Kind,
    calls: u64,
    unfinished_calls: u64,
    backend: Option<String>,
    folded: bool,
    on_device: bool,
    slowed: bool,
    total: Option<f64>,
    #[serde(rename = "self")]
    own: Option<f64>,
    wall: Option<f64>,
    metrics: &'a BTreeMap<String, Metric>,
    #[serde(skip_serializing_if = "Option::is_none")]
    gpu: Option<&'a GpuDetails>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ranks: Option<&'a RankSpread>,
}

impl<'a> Row<'a> {
    fn new(node: &'a Node, parent: Option<usize>) -> Self {
        Self {
            parent,
            name: printable(&node.name),
            label: (node.label != node.name).then(|| printable(&node.label)),
            kind: node.kind,
            calls: node.calls,
            unfinished_calls: node.unfinished_calls,
            backend: node.backend.as_deref().map(printable),
            folded: node.folded,
            on_device: is_on_device(node),
            slowed: is_slowed(node),
            total: total_seconds(node),
            own: self_seconds(node),
            wall: wall_seconds(node),
            metrics: &node.metrics,
            gpu: node.gpu.as_deref(),
            ranks: node.ranks.as_deref(),
        }
    }
}

pub(super) fn tree(root: &Node) -> Vec<Row<'_>> {
    let mut rows = Vec::new();
    let mut pending = vec![(root, None)];
    while let Some((node, parent)) = pending.pop() {
        pending.extend(
            node.children
                .iter()
                .rev()
                .map(|child| (child, Some(rows.len()))),
        );
        rows.push(Row::new(node, parent));
    }
    rows
}

/// One row for each label, over all of its places.
pub(super) fn labels<'a>(ranking: &'a [Entry], ranks: Option<&'a Ranks>) -> Vec<Row<'a>> {
    let spreads = ranks.iter().flat_map(|ranks| &ranks.labels);
    let spreads: HashMap<_, _> = spreads
        .map(|entry| ((entry.kind, &entry.label), &entry.spread))
        .collect();
    let row = |Entry { node, seconds, .. }: &'a Entry| Row {
        own: Some(*seconds),
        ranks: spreads.get(&(node.kind, &node.label)).copied(),
        ..Row::new(node, None)
    };
    ranking.iter().map(row).collect()
}
