//! Waiting for single loads: scattered ones that miss the caches, or ones that each need the last.

use crate::diagnosis::cause::Cause;
use crate::diagnosis::claim::{Claim, Rule, main_view, percent, subject};
use crate::diagnosis::facts::Facts;
use crate::diagnosis::memory::Flow;
use crate::units::bytes;

pub(super) static RULE: Rule = Rule {
    cause: Cause::MemoryLatency,
    decisive: 0.5,
    judge,
};

/// A core hides a mean wait of fewer cycles.
const LONG_WAIT: f64 = 20.0;

fn judge(facts: &Facts) -> Option<Claim> {
    let (memory, bounds) = (facts.memory.as_ref()?, &facts.bounds);
    let cost = |flow: &Flow| flow.scattered * memory.miss_seconds(flow)[1];
    let flow = memory
        .flows
        .iter()
        .max_by(|a, b| cost(a).total_cmp(&cost(b)))?;
    // Samples pile up behind a load that the processor waits for.
    let delay = |number: usize| memory.delay(&facts.listing, number);
    let is_waited_for = |number: usize| {
        facts.listing[number].memory().loads > 0
            && delay(number) > LONG_WAIT * facts.host.latencies.cycle
    };
    // However small the data, a miss can take as long as any: in a shared cache, or in the TLB.
    let longest = (facts.host.latencies.scattered_loads.last()).map_or(0.0, |it| it.latency);
    let misses: f64 = memory.flows.iter().map(|flow| flow.scattered).sum();
    let most = misses * longest * facts.scale;
    let sampled = f64::from(facts.is_sampled()) * facts.time_in(is_waited_for).min(most);
    let missing = facts
        .stalls()
        .scattered
        .max(sampled.min(1.0 - bounds.issue - bounds.branch_misses));
    let is_chase = bounds.chain_with_loads > 1.5 * bounds.issue
        && bounds.chain < bounds.chain_with_loads / 2.0;
    let chasing = f64::from(is_chase) * (bounds.chain_with_loads - bounds.chain);
    let share = (missing + chasing).min(1.0);
    let view = main_view([(flow.label, 1.0)]).filter(|_| missing > chasing / 2.0);
    let mut evidence = Vec::new();
    if missing > chasing / 2.0 {
        evidence.push(format!(
            "{} is accessed in no order that a prefetcher can follow, over ~{}.",
            subject(view.as_deref()),
            bytes(flow.trace.footprint)
        ));
    }
    evidence.extend(
        is_chase.then(|| {
            "Each load needs the one before for its address, so they cannot overlap.".into()
        }),
    );
    evidence.push(format!(
        "Waiting for these loads takes ~{} of its time.",
        percent(share)
    ));
    let remedy = match is_chase {
        true => {
            "Store the items in the order in which they are visited, or follow several chains at once."
        }
        false => {
            "Sort or renumber the data so that neighbours lie together (Kokkos::BinSort, a space-filling curve), or work in blocks that fit the cache."
        }
    };
    let left = bounds
        .issue
        .max(facts.stalls().streaming)
        .max(bounds.division)
        .max(bounds.chain);
    Some(Claim {
        share,
        left: left.min(1.0 - share / 2.0),
        evidence,
        remedy: remedy.into(),
        view,
    })
}
