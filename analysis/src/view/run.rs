//! The figures of a run as a whole.

use std::collections::HashMap;

use kroof_core::profile::{Profile, TOOL_TIME};

use super::Row;
use crate::roofline::Roofline;
use crate::terminal::shorten;
use crate::times::{self, Breakdown, Entry, is_slowed};
use crate::units;

const LONGEST_PLACE: usize = 1000;

/// A profile, and what is derived from it. Times are sums over the ranks, but for the roofline's.
#[derive(Debug)]
pub struct View<'a> {
    /// What was recorded.
    pub profile: &'a Profile,
    /// Where the host's time went.
    pub parts: Breakdown,
    /// Every label, by falling self time.
    pub ranking: Vec<Entry>,
    /// Absent unless work was counted or a kernel was diagnosed.
    pub roofline: Option<Roofline>,
    /// The short name of each label.
    names: HashMap<&'a str, &'a str>,
}

impl<'a> View<'a> {
    /// The view of one process, or of the merged ranks of a run.
    pub fn of(profile: &'a Profile) -> Self {
        let root = &profile.tree;
        let has_work = root
            .walk()
            .any(|node| node.work.is_some() || node.samples.is_some());
        let roofline = has_work.then(|| Roofline::of(profile));
        Self {
            profile,
            parts: Breakdown::of(root),
            ranking: times::ranking(root),
            roofline: roofline
                .filter(|it| it.has_counts() || it.points.iter().any(|it| it.diagnosis.is_some())),
            names: (root.walk().map(|node| (&*node.label, &*node.name))).collect(),
        }
    }

    /// The call tree: a row for each node, parents first and in the profile's order.
    pub fn tree(&self) -> Vec<Row<'_>> {
        Row::of_tree(&self.profile.tree, &self.parts)
    }

    /// A row for each entry of the ranking.
    pub fn labels(&self) -> Vec<Row<'_>> {
        let labels = self.profile.ranks.iter().flat_map(|ranks| &ranks.labels);
        let spreads: HashMap<_, _> = labels
            .map(|entry| ((entry.kind, &entry.label), &entry.spread))
            .collect();
        let rows = self.ranking.iter().map(|entry| {
            let ranks = spreads.get(&(entry.node.kind, &entry.node.label));
            Row::of_label(entry, ranks.copied(), &self.parts)
        });
        rows.collect()
    }

    /// The labels of nested calls, outermost first, as one line of names.
    pub fn place(&self, labels: &[String]) -> String {
        let name = |label| *self.names.get(label).unwrap_or(&label);
        let names: Vec<_> = labels.iter().map(String::as_str).map(name).collect();
        shorten(&names.join(" > "), LONGEST_PLACE)
    }

    /// How many ranks the times are sums of.
    pub fn ranks(&self) -> f64 {
        let ranks = self.profile.ranks.as_ref();
        ranks.map_or(1, |ranks| ranks.count.max(1)).into()
    }

    /// The rank that the others wait for, such as `rank 3 on node7`.
    pub fn slowest_rank(&self) -> Option<String> {
        let ranks = self.profile.ranks.as_ref()?;
        let slowest = ranks.slowest_rank?;
        let rank = ranks.each.iter().find(|rank| rank.rank == slowest);
        Some(match rank.filter(|rank| !rank.host.is_empty()) {
            Some(rank) => format!("rank {slowest} on {}", rank.host),
            None => format!("rank {slowest}"),
        })
    }

    /// How long the run took; with several ranks, the longest of them.
    pub fn run_seconds(&self) -> f64 {
        let ranks = self.profile.ranks.iter().flat_map(|ranks| &ranks.each);
        let longest = ranks.map(|rank| rank.seconds).reduce(f64::max);
        longest.unwrap_or(self.parts.run)
    }

    /// `seconds` as a share of the run, such as `12.5%`.
    pub fn share(&self, seconds: f64) -> String {
        units::percent(self.parts.share(seconds))
    }

    /// The time that kroof's components took, such as `~12.5 ms`.
    pub fn tool_time(&self) -> String {
        let time = self.profile.tree.metrics.get(TOOL_TIME);
        let is_estimate = time.is_some_and(|time| time.estimate);
        units::about(is_estimate, units::seconds(self.parts.tool))
    }

    /// What a reader must know of the run's times, a sentence each.
    pub fn caveats(&self) -> Vec<String> {
        let mut lines = Vec::new();
        if self.ranks() > 1.0 {
            let ranks = self.ranks();
            lines.push(format!("Calls and times are sums over the {ranks} ranks."));
        }
        if self.parts.share(self.parts.tool) >= 0.001 {
            let tool = self.tool_time();
            lines.push(format!(
                "Times leave out the {tool} that kroof's components took."
            ));
        }
        if self.profile.tree.walk().any(is_slowed) {
            lines.push("Where a row's time has a ~, counting slowed every call, so it is too long; so are the totals around it.".into());
        }
        for (backend, timing) in &self.profile.metadata.timing {
            if timing == "launch" {
                lines.push(format!("The times of {backend} kernels are only those of their launches; KROOF_FENCE=on times the kernels."));
            }
        }
        lines
    }
}
