//! Why and where a GPU kernel is slow.
//!
//! Counters tell how busy each unit was, and samples what the warps waited for. A wait is a cause
//! only as far as it leaves the units idle, since a GPU hides waits behind other warps.

mod busy;
mod facts;
mod inspected;
mod places;
mod rules;
mod samples;
mod shape;
mod waste;

use kroof_core::profile::{Gpu, Roof, Stall};

use self::facts::Facts;
pub use self::inspected::Inspected;
use super::answer::Basis;
use super::cause::Cause;
use super::choice::{Outcome, choose};
use super::claim::percent;
use crate::program::Program;

/// None if nothing is known of the kernel, which so many `ranks` ran, but its time.
pub fn diagnose(
    inspected: &Inspected,
    ranks: f64,
    program: &Program,
    gpu: Option<&Gpu>,
    roofs: &[Roof],
) -> Option<Outcome> {
    let inspection = inspected
        .inspection
        .as_ref()
        .filter(|_| inspected.seconds > 0.0)?;
    let facts = &Facts::new(inspected, inspection, program, gpu, roofs);
    let rules = rules::RULES
        .iter()
        .filter(|rule| facts.is_complete() || facts.suffices_for(rule.cause));
    let mut diagnosis = choose(
        rules.filter_map(|rule| Some((rule.cause, rule.decisive, (rule.judge)(facts)?))),
        !facts.is_complete(),
    );
    if diagnosis.cause == Cause::Unclear {
        diagnosis.evidence.extend(ruled_out(facts));
    }
    diagnosis
        .speedup
        .take_if(|_| !(facts.has_roofs && facts.is_counted()));
    diagnosis.lines = places::lines(facts);
    diagnosis.lines_from = (!diagnosis.lines.is_empty()).then_some(Basis::Samples);
    diagnosis.notes = places::notes(facts, diagnosis.lines.iter().any(|it| it.line.is_some()));
    Some(Outcome {
        diagnosis,
        views: places::views(facts, ranks),
        traffic: Vec::new(),
    })
}

fn ruled_out(facts: &Facts) -> impl Iterator<Item = String> {
    let (busy, samples) = (&facts.busy, &facts.samples);
    let [issue, arithmetic, l1, l2, dram] =
        [busy.issue, busy.arithmetic, busy.l1, busy.l2, busy.dram].map(percent);
    let units = format!(
        "It keeps the schedulers busy for {issue} of its time, the arithmetic units for {arithmetic}, L1 for {l1}, L2 for {l2} and DRAM for {dram}."
    );
    let [memory, barriers] = [samples.in_memory(), samples.stalled(&[Stall::Barrier])].map(percent);
    let waits = format!(
        "Its warps wait for memory for {memory} of their time, and at barriers for {barriers}."
    );
    let launch = "Neither its length nor the size of its launch explains its time.".to_owned();
    [
        (facts.is_counted() && facts.has_roofs, units),
        (!samples.is_empty(), waits),
        (true, launch),
    ]
    .into_iter()
    .filter(|it| it.0)
    .map(|it| it.1)
}
