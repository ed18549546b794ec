//! Tells the ranks' waiting in MPI from their work, and finds the code that they wait for.

use std::collections::{BTreeMap, HashMap};

use kroof_core::profile::{Activity, Hotspot, Kind, Profile, Spot, Waiting};

use super::{by_label_and_function, of_tree};
use crate::Error;
use crate::merge::RankTimes;
use crate::program::Program;

/// Ranks that wait for less of the run do not tell which is the slowest.
const LEAST_WAIT: f64 = 0.02;
const MOST_NAMED: usize = 3;

/// Gives the `merged` profile of some `ranks`, which come in order, its `ranks.waiting`. The rank that
/// spends the least time in MPI is the one that the others wait for.
pub fn add_waiting(
    merged: &mut Profile,
    ranks: impl Iterator<Item = Result<Profile, Error>>,
) -> Result<(), Error> {
    let program = Program::new(&merged.code);
    let all = of_tree(&merged.tree, &program);
    let is_in_mpi = |it: &&Hotspot| it.spot.activity == Activity::Mpi;
    let Some(summary) = merged
        .ranks
        .as_mut()
        .filter(|it| it.count > 1 && all.iter().any(|it| is_in_mpi(&it)))
    else {
        return Ok(());
    };
    let mut labels: BTreeMap<(Kind, String), RankTimes> = BTreeMap::new();
    let (mut in_mpi, mut seconds_of_rank) = (RankTimes::default(), HashMap::new());
    let mut busiest: Option<(f64, u32, Vec<Hotspot>)> = None;
    for profile in ranks {
        let profile = profile?;
        let (rank, own) = (
            profile.metadata.rank.unwrap_or(0),
            of_tree(&profile.tree, &program),
        );
        for it in &own {
            let seconds = f64::from(is_in_mpi(&it)) * it.seconds;
            labels
                .entry((it.kind, it.label.clone()))
                .or_default()
                .add(rank, seconds);
        }
        // Without samples, a rank would seem never to wait.
        if own.is_empty() {
            return Ok(());
        }
        let seconds = own
            .iter()
            .filter(is_in_mpi)
            .fold(0.0, |sum, it| sum + it.seconds);
        in_mpi.add(rank, seconds);
        *seconds_of_rank.entry(rank).or_default() += seconds;
        if busiest.as_ref().is_none_or(|it| seconds < it.0) {
            busiest = Some((seconds, rank, own));
        }
    }
    for rank in &mut summary.each {
        rank.mpi_seconds = seconds_of_rank.get(&rank.rank).copied();
    }
    let count = f64::from(summary.count);
    let waited = |times: RankTimes| {
        let among = times.count();
        let spread = times.finish(among);
        (spread.mean - spread.min) * f64::from(among) / count
    };
    let mut waiting = Waiting {
        in_mpi: in_mpi.finish(summary.count),
        seconds: labels.into_values().map(waited).sum(),
        for_code: Vec::new(),
    };
    let behind = waiting.in_mpi.mean - waiting.in_mpi.min;
    let run = summary.each.iter().map(|it| it.seconds).sum::<f64>() / count;
    if let Some((_, rank, own)) = busiest.filter(|_| behind >= LEAST_WAIT * run) {
        waiting.for_code = excess(&own, &all, count);
        waiting.for_code.retain(|it| it.seconds >= behind / 10.0);
        (summary.slowest_rank, summary.slowest_by) = (Some(rank), behind);
        summary.slowest_in = waiting.for_code.first().map(|it| it.label.clone());
    }
    summary.waiting = Some(waiting);
    Ok(())
}

/// The functions outside MPI in which a rank's `own` time is furthest above the mean of `all`.
fn excess(own: &[Hotspot], all: &[Hotspot], ranks: f64) -> Vec<Hotspot> {
    fn parts(of: &[Hotspot], factor: f64) -> impl Iterator<Item = ((Kind, &str, Spot), f64)> {
        let working = of.iter().filter(|it| it.spot.activity != Activity::Mpi);
        working.map(move |it| {
            (
                (it.kind, it.label.as_str(), it.spot.clone()),
                factor * it.seconds,
            )
        })
    }
    let mut functions = by_label_and_function(parts(own, 1.0).chain(parts(all, -1.0 / ranks)));
    functions.truncate(MOST_NAMED);
    functions
}
