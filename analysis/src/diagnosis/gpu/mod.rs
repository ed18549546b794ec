//! Why and where a GPU kernel is slow.
//!
//! Counters tell how busy each unit was, and samples what the warps waited for. A wait is a cause
//! only as far as it leaves the units idle, since a GPU hides waits behind other warps.

mod busy;
mod facts;
mod places;
mod rules;
mod samples;
mod shape;
mod waste;

use kroof_core::profile::{GpuDetails, Inspection, Node, Stall, Work, absorb_part};

use self::facts::Facts;
use super::answer::Basis;
use super::cause::Cause;
use super::choice::{Outcome, choose};
use super::claim::percent;
use crate::program::Program;
use crate::roofline::Machine;

/// The sums over a kernel's nodes.
#[derive(Default)]
pub struct Inspected {
    calls: f64,
    seconds: f64,
    details: GpuDetails,
    inspection: Option<Box<Inspection>>,
    /// The calls, time and work of those that have counters.
    counted_calls: f64,
    counted_seconds: f64,
    work: Option<Box<Work>>,
}

impl Inspected {
    /// Adds `node`, whose kernels take `seconds`.
    pub fn add(&mut self, node: &Node, seconds: f64) {
        let Some(details) = node.gpu.as_ref().filter(|it| it.launch.is_some()) else {
            return;
        };
        self.calls += node.calls as f64;
        self.seconds += seconds;
        self.details.absorb(details);
        absorb_part(&mut self.inspection, &node.inspection, Inspection::absorb);
        if node
            .inspection
            .as_ref()
            .is_some_and(|it| !it.counters.is_empty())
        {
            self.counted_calls += node.calls as f64;
            self.counted_seconds += seconds;
            absorb_part(&mut self.work, &node.work, Work::absorb);
        }
    }
}

/// None if nothing is known of the kernel, which so many `ranks` ran, but its time.
pub fn diagnose(
    inspected: &Inspected,
    ranks: f64,
    program: &Program,
    machine: &Machine,
) -> Option<Outcome> {
    let inspection = inspected
        .inspection
        .as_ref()
        .filter(|_| inspected.seconds > 0.0)?;
    let facts = &Facts::new(inspected, inspection, program, machine);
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
