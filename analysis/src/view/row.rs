//! A node of the call tree, or a label over all of its places, with its times.

use kroof_core::profile::{GPU_TIME, Kind, Metric, NATIVE_TIME, Node, RankSpread};

use crate::times::{self, Breakdown, Entry, is_on_device, is_scope, wall_seconds};
use crate::trend::Trend;

/// The recorded calls describe a row that has at least this part of their time.
const MOST_OF_CALLS: f64 = 0.9;
/// With this part, the difference does not show in three digits.
const ALL_OF_CALLS: f64 = 0.999;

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
    /// Whether `own` is an estimate.
    pub own_is_estimate: bool,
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
                own_is_estimate: times::is_self_estimate(node),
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
            own_is_estimate: entry.is_estimate,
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
        times::per_call(self.node).filter(|_| self.part_of_calls() >= Some(MOST_OF_CALLS))
    }

    /// How its calls changed over the run. The wall time of a GPU kernel is only that of its launch.
    pub fn trend(&self) -> Option<Trend> {
        Trend::of(&self.node.course).filter(|_| !is_on_device(self.node))
    }

    /// The mean call: the row's time over the calls that ended.
    pub(super) fn mean(&self) -> Option<f64> {
        let calls = self.finished_calls();
        Some(self.seconds()? / calls as f64).filter(|_| calls > 0)
    }

    /// A percentile of the calls, and whether it is an estimate.
    pub(super) fn percentile(&self, of: fn(&Metric) -> Option<f64>) -> Option<(f64, bool)> {
        if self.finished_calls() == 1 {
            return Some((self.mean()?, times::is_estimate(self.node)));
        }
        let (recorded, part) = (of(self.calls()?)?, self.part_of_calls()?);
        Some((
            recorded * part,
            part < ALL_OF_CALLS || self.calls_are_skewed() || self.calls()?.estimate,
        ))
    }

    /// The longest call, and whether it is an estimate. It may be one that counting kept from being timed.
    pub(super) fn longest(&self) -> Option<(f64, bool)> {
        let (timed, is_estimate) = self.percentile(|time| time.max)?;
        let (calls, seconds) = self.timed_calls().unwrap_or_default();
        let untimed = match self.finished_calls().saturating_sub(calls) {
            0 => 0.0,
            others => (self.seconds()? - seconds * self.part_of_calls()?) / others as f64,
        };
        let longest = timed.max(untimed).max(self.mean()?);
        Some((longest, is_estimate || timed < ALL_OF_CALLS * longest))
    }

    /// Whether its timed calls are unlike the rest: of calls that differ, the large are counted most.
    fn calls_are_skewed(&self) -> bool {
        let work = self.node.work.as_ref();
        work.is_some_and(|work| work.spread.is_some())
            && self.node.metrics.contains_key(NATIVE_TIME)
            && !is_on_device(self.node)
    }

    fn finished_calls(&self) -> u64 {
        self.node.calls.saturating_sub(self.node.unfinished_calls)
    }

    /// The time that the row is about. A region's own code has no calls: it lies between its kernels.
    fn seconds(&self) -> Option<f64> {
        match self.is_label {
            true => self.own.filter(|_| !is_scope(self.node)),
            false => self.total,
        }
    }

    /// How many calls the distribution holds, and their sum.
    fn timed_calls(&self) -> Option<(u64, f64)> {
        let time = times::per_call(self.node)?;
        let calls = time.measured_calls.unwrap_or(self.finished_calls());
        Some((calls, time.mean? * calls as f64))
    }

    /// The part of the recorded calls' time that is the row's. The rest is kroof's, was left out or, in
    /// the ranking, is their children's.
    fn part_of_calls(&self) -> Option<f64> {
        let (seconds, recorded) = (self.seconds()?, self.total?.max(self.timed_calls()?.1));
        Some(if seconds < recorded {
            seconds / recorded
        } else {
            1.0
        })
    }
}
