//! The figures of a run as a whole.

use std::collections::HashMap;

use kroof_core::profile::{
    Hotspot, Kind, Lack, Node, Omission, Owner, Profile, Spot, TOOL_TIME, ThreadTime,
};

use super::Row;
use crate::hotspots;
use crate::idle::{self, Idle};
use crate::program::Program;
use crate::roofline::Roofline;
use crate::section::Section;
use crate::terminal::shorten;
use crate::times::{self, Breakdown, Entry, is_scope, is_slowed};
use crate::units;

const LONGEST_PLACE: usize = 1000;
/// The seconds before `Kokkos::initialize` from which they are worth a word.
const NOTABLE_BEFORE: f64 = 0.05;

fn own_code(root: &Node, program: &Program) -> Vec<Hotspot> {
    let (mut spots, mut scopes) = (Vec::new(), vec![root]);
    while let Some(scope) = scopes.pop() {
        scopes.extend(scope.children.iter().filter(|child| is_scope(child)));
        let own = hotspots::of_node(scope, program).into_iter();
        spots.extend(own.map(|(spot, seconds)| ((scope.kind, &*scope.label, spot), seconds)));
    }
    hotspots::by_label_and_function(spots)
}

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
    program: Program<'a>,
    own_code: Vec<Hotspot>,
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
        let program = Program::new(&profile.code);
        Self {
            own_code: own_code(root, &program),
            program,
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

    /// The sampled time in no kernel, copy or fence, by label and function, longest first.
    pub fn own_code(&self) -> &[Hotspot] {
        &self.own_code
    }

    /// The own code of a region or the root, by function, longest first.
    pub fn functions(&self, node: &Node) -> Vec<(Spot, f64)> {
        let spots = if is_scope(node) {
            hotspots::of_node(node, &self.program)
        } else {
            Vec::new()
        };
        let functions =
            hotspots::by_function(spots.into_iter().map(|(spot, seconds)| ((), spot, seconds)));
        functions
            .into_iter()
            .map(|((), spot, seconds)| (spot, seconds))
            .collect()
    }

    /// The labels of the regions in whose own code other threads do a real part of the work.
    pub fn threaded_regions(&self) -> Vec<&str> {
        let working = |thread: &ThreadTime| -> f32 {
            let is_programs = |id| {
                self.program
                    .code
                    .modules
                    .get(id)
                    .is_some_and(|it| it.owner() == Owner::Program)
            };
            thread
                .modules
                .iter()
                .filter(|it| is_programs(it.0))
                .map(|it| it.1)
                .sum()
        };
        let is_threaded = |node: &&Node| {
            let threads = node
                .samples
                .as_ref()
                .and_then(|it| it.threads.split_first());
            threads.is_some_and(|(first, others)| {
                others.iter().map(working).sum::<f32>() > working(first) / 2.0
            })
        };
        let scopes = self.profile.tree.walk().filter(|it| is_scope(it));
        scopes
            .filter(is_threaded)
            .map(|it| it.label.as_str())
            .collect()
    }

    /// The short form of `label`.
    pub fn name<'b>(&'b self, label: &'b str) -> &'b str {
        self.names.get(label).unwrap_or(&label)
    }

    /// The code that the ranks wait for, such as `pack at halo.cpp:12, in exchange`.
    pub fn awaited_code(&self) -> Option<String> {
        let code = self
            .profile
            .ranks
            .as_ref()?
            .waiting
            .as_ref()?
            .for_code
            .first()?;
        let (place, name) = (hotspots::place(&code.spot), self.name(&code.label));
        Some(match code.kind {
            Kind::Root => place,
            Kind::Region => format!("{place}, in the region {name}"),
            _ => format!("{name} ({place})"),
        })
    }

    /// The labels of nested calls, outermost first, as one line of names.
    pub fn place(&self, labels: &[String]) -> String {
        let names: Vec<_> = labels.iter().map(|label| self.name(label)).collect();
        shorten(&names.join(" > "), LONGEST_PLACE)
    }

    /// How many ranks the times are sums of.
    pub fn ranks(&self) -> f64 {
        let ranks = self.profile.ranks.as_ref();
        ranks.map_or(1, |ranks| ranks.count.max(1)).into()
    }

    /// What the host did while the GPU was idle.
    pub fn gpu_idle(&self) -> Section {
        let mut idle = Idle::default();
        idle.add(self.profile);
        idle::section(
            &idle.ranked(&self.program, self.ranks()),
            self.parts.whole() / self.ranks(),
        )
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
        longest.unwrap_or(self.parts.run / self.ranks())
    }

    /// The tool that an imported run is from, and what its files lack.
    pub fn origin(&self) -> Option<String> {
        let origin = self.profile.metadata.imported.as_ref()?;
        let lacks = Vec::from_iter(origin.lacks.values().map(String::as_str)).join(" ");
        Some(format!("Imported from {}. {lacks}", origin.tool))
    }

    /// Whether the run was imported from files that do not hold this.
    pub fn lacks(&self, lack: Lack) -> bool {
        let origin = self.profile.metadata.imported.as_ref();
        origin.is_some_and(|it| it.lacks.contains_key(&lack))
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
        let mut lines = Vec::from_iter(self.origin());
        if self.ranks() > 1.0 {
            let ranks = self.ranks();
            lines.push(format!("Calls and times are sums over the {ranks} ranks."));
        }
        if self.parts.share(self.parts.tool) >= 0.001 {
            let tool = self.tool_time();
            let waits = self
                .profile
                .ranks
                .as_ref()
                .is_some_and(|it| it.waiting.is_some());
            let but = if waits {
                ", but for what other ranks waited for it"
            } else {
                ""
            };
            lines.push(format!(
                "Times leave out the {tool} that kroof's components took{but}."
            ));
        }
        let left_out = self.profile.left_out.iter().map(|(why, &seconds)| {
            let time = units::seconds(seconds);
            match why {
                Omission::NotChosen => format!("{time} outside the chosen regions and calls"),
                Omission::Paused => format!("~{time} while the program had paused its tools"),
                Omission::Graph => format!(
                    "{time} in Kokkos Graphs on the host, whose kernels Kokkos does not report"
                ),
            }
        });
        let before = self
            .profile
            .metadata
            .seconds_before
            .filter(|&it| it >= NOTABLE_BEFORE);
        let before = before.map(|it| format!("{it:.2} s before Kokkos::initialize"));
        let left_out: Vec<_> = left_out.chain(before).collect();
        if !left_out.is_empty() {
            lines.push(format!(
                "Left out, and in no share: {}.",
                left_out.join("; ")
            ));
        }
        if self.profile.tree.walk().any(is_slowed) {
            lines.push("In some rows counting slowed every call. Their time has a ~ and is too long; so are the totals around it.".into());
        }
        for (backend, timing) in &self.profile.metadata.timing {
            if timing == "launch" {
                lines.push(format!("The times of {backend} kernels are only those of their launches; KROOF_FENCE=on times the kernels."));
            }
        }
        lines
    }
}
