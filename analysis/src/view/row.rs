//! A node of the call tree, or a label over all of its places, with its times.

use kroof_core::profile::{GPU_TIME, Kind, Metric, NATIVE_TIME, Node, RankSpread, WALL_TIME};

use crate::times::{self, Breakdown, Entry, is_on_device, is_scope, wall_seconds};
use crate::trend::Trend;

/// One line of the call tree or of the ranking. Times are on the GPU for what ran there.
#[derive(Debug, Clone, Copy)]
pub struct Row<'a> {
    /// In the ranking, the sum of a label's nodes.
    pub node: &'a Node,
    /// Its parent's place among the tree's rows.
    pub parent: Option<usize>,
    /// How many rows are around it.
    pub depth: usize,
    /// Its seconds, children included.
    pub total: Option<f64>,
    /// Its seconds without children.
    pub own: Option<f64>,
    /// How `total` is spread across the ranks; in the ranking, how `own` is.
    pub ranks: Option<&'a RankSpread>,
    pub(super) parts: &'a Breakdown,
    is_label: bool,
}

impl<'a> Row<'a> {
    /// A row for each node of `root`, parents first and in the profile's order.
    pub(super) fn of_tree(root: &'a Node, parts: &'a Breakdown) -> Vec<Self> {
        let (mut rows, mut pending) = (Vec::new(), vec![(root, None, 0)]);
        while let Some((node, parent, depth)) = pending.pop() {
            let children = node.children.iter().rev();
            pending.extend(children.map(|child| (child, Some(rows.len()), depth + 1)));
            rows.push(Self {
                node,
                parent,
                depth,
                total: times::total_seconds(node),
                own: times::self_seconds(node),
                ranks: node.ranks.as_deref(),
                parts,
                is_label: false,
            });
        }
        rows
    }

    pub(super) fn of_label(
        entry: &'a Entry,
        ranks: Option<&'a RankSpread>,
        parts: &'a Breakdown,
    ) -> Self {
        Self {
            node: &entry.node,
            parent: None,
            depth: 0,
            total: times::total_seconds(&entry.node),
            own: Some(entry.seconds),
            ranks,
            parts,
            is_label: true,
        }
    }

    /// What a table calls it.
    pub fn title(&self) -> String {
        let Node { name, kind, .. } = self.node;
        match kind {
            Kind::Section => format!("{name} (section)"),
            _ if self.is_label && !is_scope(self.node) => name.clone(),
            _ if self.node.folded && (self.is_label || !name.starts_with('(')) => {
                format!("{name} (folded)")
            }
            _ if self.is_label => times::title(name, *kind),
            _ => name.clone(),
        }
    }

    /// The share of the run to order it by. A region that only launches GPU kernels weighs as much as they do.
    pub fn weight(&self) -> f64 {
        let whole = || {
            let on_host = wall_seconds(self.node).unwrap_or(0.0);
            on_host.max(self.node.total(GPU_TIME).unwrap_or(0.0))
        };
        let own = self.own.filter(|_| self.is_label);
        self.parts.share(own.unwrap_or_else(whole))
    }

    /// The distribution of its single calls, where that describes the row.
    pub fn calls(&self) -> Option<&'a Metric> {
        times::per_call(self.node).filter(|_| !self.is_own_code() && !self.calls_hold_tool_time())
    }

    /// How its calls changed over the run. The wall time of a GPU kernel is only that of its launch.
    pub fn trend(&self) -> Option<Trend> {
        Trend::of(&self.node.course).filter(|_| !is_on_device(self.node))
    }

    /// The mean time of a call.
    pub(super) fn mean(&self) -> Option<f64> {
        if (self.calls_hold_tool_time() || self.calls_are_skewed()) && !self.is_own_code() {
            let finished = self.node.calls.saturating_sub(self.node.unfinished_calls);
            return Some(self.total? / finished as f64);
        }
        self.calls()?.mean
    }

    /// Whether its timed calls are unlike the rest: of calls that differ, the large are counted most.
    pub(super) fn calls_are_skewed(&self) -> bool {
        let work = self.node.work.as_ref();
        work.is_some_and(|work| work.spread.is_some())
            && self.node.metrics.contains_key(NATIVE_TIME)
            && !is_on_device(self.node)
    }

    /// A region's calls include its kernels, which its row in the ranking does not.
    fn is_own_code(&self) -> bool {
        self.is_label && is_scope(self.node)
    }

    /// Whether over a tenth of the recorded calls is kroof's own time, or was left out.
    fn calls_hold_tool_time(&self) -> bool {
        !is_on_device(self.node)
            && !self.node.metrics.contains_key(NATIVE_TIME)
            && self.total < self.node.total(WALL_TIME).map(|wall| 0.9 * wall)
    }
}
