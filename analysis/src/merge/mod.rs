//! Joins the profiles of one run, one at a time, in memory that grows only by a line for each rank.
//!
//! A value that only some ranks measured is marked as an estimate. Ranks that communicate end together, so
//! the slowest is not the one with the longest run. It is the one that the others wait for in MPI, if that
//! was sampled, and else the one with the most time in kernels or in the first uneven region.

mod spread;
mod tree;

use kroof_core::names;
use kroof_core::profile::{
    ComponentStatus, GpuSummary, Kind, LabelSpread, Memory, Node, Profile, Rank, Ranks, Status,
    Warning,
};

pub(crate) use self::spread::RankTimes;
use self::tree::Tree;
use crate::times::{Breakdown, kernel_seconds};
use crate::units;

/// Sums profiles, and keeps the spread across their ranks.
///
/// The profiles of one rank, such as those of a second initialisation, must come one after another.
#[derive(Debug)]
pub struct Merger {
    /// Everything but the tree.
    merged: Profile,
    tree: Tree,
    ranks: Vec<Rank>,
    profiles: u64,
    /// How many of those are of forked workers.
    workers: u64,
}

impl Merger {
    /// Begins with `first`, which gives the command, the host and its hardware.
    pub fn new(mut first: Profile) -> Self {
        let (root, rank) = (std::mem::take(&mut first.tree), describe_rank(&first));
        // They are derived from the tree, which is about to change.
        first.hotspots.clear();
        let mut merger = Self {
            workers: first.metadata.forked_from.take().is_some().into(),
            merged: first,
            tree: Tree::default(),
            ranks: vec![rank],
            profiles: 0,
        };
        merger.add_tree(root);
        merger
    }

    /// Adds a further profile.
    pub fn add(&mut self, profile: Profile) {
        let rank = describe_rank(&profile);
        self.workers += u64::from(profile.metadata.forked_from.is_some());
        let merged = &mut self.merged;
        match self.ranks.last_mut() {
            Some(last) if last.rank == rank.rank => {
                if !profile.complete {
                    last.ended_by = rank.ended_by;
                }
            }
            _ => {
                if rank.host == merged.metadata.host {
                    merged.hardware.add_rank_of_node(&profile.hardware);
                }
                self.ranks.push(rank);
            }
        }
        if merged.roofs.is_empty() && profile.metadata.host == merged.metadata.host {
            merged.roofs = profile.roofs;
        }
        if merged.latencies.is_none() && profile.hardware.cpu == merged.hardware.cpu {
            merged.latencies = profile.latencies;
        }
        // A signal says more about the end of a run than the last checkpoint of a rank that was killed for it.
        if !profile.complete && telling(&profile.ended_by) > telling(&merged.ended_by) {
            (merged.ended_by, merged.running) = (profile.ended_by, profile.running);
        }
        merged.complete &= profile.complete;

        let (ours, theirs) = (&mut merged.metadata, profile.metadata);
        ours.started = ours.started.min(theirs.started);
        ours.ranks = ours.ranks.max(theirs.ranks);
        ours.threads = ours.threads.max(theirs.threads);
        ours.launching_threads = ours.launching_threads.max(theirs.launching_threads);
        for (key, value) in theirs.declared {
            ours.declared.entry(key).or_insert(value);
        }
        for (backend, timing) in theirs.timing {
            ours.timing.entry(backend).or_insert(timing);
        }
        profile
            .components
            .into_iter()
            .for_each(|component| add_component(&mut merged.components, component));
        profile
            .warnings
            .into_iter()
            .for_each(|warning| add_warning(&mut merged.warnings, warning));
        ours.seconds_before = ours
            .seconds_before
            .into_iter()
            .chain(theirs.seconds_before)
            .reduce(f64::max);
        for (why, seconds) in profile.left_out {
            *merged.left_out.entry(why).or_default() += seconds;
        }
        merged.code.absorb(&profile.code);
        absorb(&mut merged.memory, profile.memory, Memory::absorb);
        absorb(&mut merged.gpu, profile.gpu, GpuSummary::absorb);
        self.add_tree(profile.tree);
    }

    fn add_tree(&mut self, root: Node) {
        let rank = self.ranks.last_mut().expect("a merger begins with a rank");
        rank.seconds += Breakdown::of(&root).run;
        rank.kernel_seconds += kernel_seconds(&root);
        self.tree.add(root, rank.rank);
        self.profiles += 1;
    }

    /// The merged profile. It has `ranks` if the run had more than one.
    pub fn finish(self) -> Profile {
        let Self {
            mut merged,
            tree,
            ranks: each,
            profiles,
            workers,
        } = self;
        let count = each.len() as u32;
        let last = each.iter().map(|rank| rank.rank).max().unwrap_or(0);
        let mut is_missing = vec![
            true;
            merged
                .metadata
                .ranks
                .unwrap_or(0)
                .max(last.saturating_add(1)) as usize
        ];
        each.iter()
            .for_each(|rank| is_missing[rank.rank as usize] = false);
        let missing: Vec<u32> = (0..)
            .zip(is_missing)
            .filter_map(|(rank, missing)| missing.then_some(rank))
            .collect();

        let has_ranks = count > 1 || !missing.is_empty();
        let labels;
        (merged.tree, labels) = tree.finish(has_ranks.then_some(count));
        merged.tree.update_percentiles();
        names::assign(&mut merged.tree);
        (merged.metadata.rank, merged.metadata.local_rank) = (None, None);

        if workers > 0 && profiles > 1 {
            let message = format!(
                "times are sums over {profiles} processes, with {} among them; a parent's wait for those is outside its kernels",
                units::counted(workers, "forked worker")
            );
            add_warning(
                &mut merged.warnings,
                Warning {
                    code: Warning::FORKED_WORKERS.into(),
                    count: 1,
                    message,
                },
            );
        } else if profiles > count.into() {
            let message = format!(
                "{profiles} processes or initialisations of Kokkos on {} are added up",
                units::counted(count.into(), "rank")
            );
            add_warning(
                &mut merged.warnings,
                Warning {
                    code: "several_profiles".into(),
                    count: 1,
                    message,
                },
            );
        }
        if !missing.is_empty() {
            let message = format!(
                "missing {}: no profile was found, so every figure leaves {} out",
                units::ranks(&missing),
                if missing.len() == 1 { "it" } else { "them" }
            );
            add_warning(
                &mut merged.warnings,
                Warning {
                    code: "missing_ranks".into(),
                    count: 1,
                    message,
                },
            );
        }
        if has_ranks {
            let mut kernels = RankTimes::default();
            each.iter()
                .for_each(|rank| kernels.add(rank.rank, rank.kernel_seconds));
            let mut ranks = Ranks {
                count,
                missing,
                kernel_time: kernels.finish(count),
                labels,
                each,
                ..Ranks::default()
            };
            name_slowest(&mut ranks);
            merged.ranks = Some(ranks);
        }
        merged
    }
}

fn describe_rank(profile: &Profile) -> Rank {
    let (rank, host) = (
        profile.metadata.rank.unwrap_or(0),
        profile.metadata.host.clone(),
    );
    Rank {
        rank,
        host,
        ended_by: profile.ended_by.clone(),
        ..Rank::default()
    }
}

/// How much an ending tells about why the run stopped.
fn telling(ended_by: &str) -> u8 {
    match ended_by {
        "finalize" => 0,
        "checkpoint" => 1,
        // This is how an MPI launcher ends the other ranks when one has failed.
        "SIGTERM" => 2,
        "exit" => 3,
        _ => 4,
    }
}

fn absorb<T>(ours: &mut Option<T>, theirs: Option<T>, add: impl FnOnce(&mut T, &T)) {
    match (ours.as_mut(), theirs) {
        (Some(ours), Some(theirs)) => add(ours, &theirs),
        (None, theirs) => *ours = theirs,
        (Some(_), None) => {}
    }
}

/// A component counts as active only if it was so everywhere.
fn add_component(components: &mut Vec<ComponentStatus>, new: ComponentStatus) {
    const PARTLY: &str = "it worked in only some of the merged profiles";
    let Some(known) = components.iter_mut().find(|known| known.name == new.name) else {
        return components.push(new);
    };
    if (known.status == Status::Active) != (new.status == Status::Active) {
        if known.status == Status::Active {
            *known = new;
        }
        if !known.notes.iter().any(|note| note == PARTLY) {
            known.notes.push(PARTLY.into());
        }
    }
}

fn add_warning(warnings: &mut Vec<Warning>, new: Warning) {
    match warnings.iter_mut().find(|known| known.code == new.code) {
        Some(known) => known.count = known.count.saturating_add(new.count),
        None => warnings.push(new),
    }
}

/// Ranks that communicate end together, so the slowest is not the one with the longest run: the others
/// spend its delay waiting, outside kernels and later in the program.
fn name_slowest(ranks: &mut Ranks) {
    let excess = |entry: &LabelSpread| entry.spread.excess();
    let largest = ranks
        .labels
        .iter()
        .filter(|entry| entry.kind != Kind::Section)
        .map(excess)
        .fold(0.0, f64::max);
    if ranks.count < 2 {
        return;
    }
    let kernels = &ranks.kernel_time;
    let (rank, by, label) = if kernels.excess() >= 0.3 * largest {
        let of_rank = |entry: &&LabelSpread| {
            entry.kind.is_kernel() && entry.spread.slowest_rank == kernels.slowest_rank
        };
        let worst = ranks
            .labels
            .iter()
            .filter(of_rank)
            .max_by(|a, b| excess(a).total_cmp(&excess(b)));
        (kernels.slowest_rank, kernels.excess(), worst)
    } else {
        let is_large =
            |entry: &&LabelSpread| entry.kind != Kind::Section && excess(entry) >= 0.5 * largest;
        let large = ranks.labels.iter().filter(is_large);
        let Some(first) =
            large.min_by_key(|entry| (entry.kind == Kind::Root, !entry.kind.is_kernel()))
        else {
            return;
        };
        (first.spread.slowest_rank, excess(first), Some(first))
    };
    (ranks.slowest_rank, ranks.slowest_by, ranks.slowest_in) =
        (Some(rank), by, label.map(|entry| entry.label.clone()));
}
