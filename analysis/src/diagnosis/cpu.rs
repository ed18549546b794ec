//! The diagnosis of code on the host.

use kroof_core::profile::{Operation, Owner};

use super::cause::Cause;
use super::choice::{ALSO, Outcome, choose};
use super::claim::percent;
use super::facts::Facts;
use super::host::Host;
use super::recorded::Recorded;
use super::rules::RULES;
use super::{lines, notes, views};
use crate::program::Program;
use crate::units;

/// From this share off the processor on, only a decisive claim is trusted.
const DISTURBED: f64 = 0.1;
/// Samples alone tell nothing of a kernel with less time.
const LEAST_SECONDS: f64 = 0.01;

/// None if the kernel, which so many `ranks` ran, was neither counted nor sampled.
pub fn diagnose(
    recorded: &Recorded,
    is_kernel: bool,
    ranks: f64,
    program: &Program,
    host: &Host,
) -> Option<Outcome> {
    let is_sampled = recorded
        .samples
        .as_ref()
        .is_some_and(|it| it.seconds > LEAST_SECONDS);
    if recorded.execution.is_none() && !is_sampled || recorded.totals().seconds <= 0.0 {
        return None;
    }
    let facts = &Facts::new(recorded, is_kernel, program, host);
    let claims = RULES
        .iter()
        .filter_map(|rule| Some((rule.cause, rule.decisive, (rule.judge)(facts)?)));
    let is_swamped = is_swamped(facts);
    let mut diagnosis = choose(
        claims.filter(|_| !is_swamped),
        facts.team.preempted >= DISTURBED,
    );
    if is_swamped {
        diagnosis.evidence.push("Inspecting the GPU's kernels took much of its sampled time, which blurs the rest; a longer run would tell more.".into());
    } else if diagnosis.cause == Cause::Unclear {
        diagnosis.evidence.extend(ruled_out(facts));
    }
    diagnosis.evidence.extend(from_counters(facts));
    diagnosis.speedup.take_if(|_| facts.lacks_roof());
    diagnosis.lines = lines::of(facts);
    diagnosis.lines_from = (!diagnosis.lines.is_empty()).then_some(facts.times.basis);
    diagnosis.notes = notes::of(
        facts,
        diagnosis.lines.iter().any(|line| line.line.is_some()),
    );

    let scale = recorded.scale_to_all() / ranks;
    let traffic = |memory: &super::memory::Memory| -> Vec<_> {
        let levels = host
            .levels()
            .filter(|&level| level.distance() <= memory.home.distance());
        levels
            .map(|level| (level, memory.traffic(level, &|_| 1.0).times(scale)))
            .collect()
    };
    Some(Outcome {
        diagnosis,
        views: facts
            .execution
            .map_or(Vec::new(), |it| views::uses(&facts.listing, it, scale)),
        traffic: facts.memory.as_ref().map_or(Vec::new(), traffic),
    })
}

/// Whether the waits and page faults of its samples may be those of inspecting the GPU.
fn is_swamped(facts: &Facts) -> bool {
    let (mut watching, mut all) = (0.0, 0.0);
    for (frames, _, seconds) in facts.samples.iter().flat_map(|it| it.stacks.iter()) {
        watching += f64::from(
            frames
                .iter()
                .any(|&it| facts.program.owner(it) == Owner::GpuProfiler),
        ) * seconds;
        all += seconds;
    }
    watching > ALSO * all
}

fn ruled_out(facts: &Facts) -> Vec<String> {
    let mut evidence = Vec::new();
    if facts.team.preempted >= DISTURBED {
        let share = percent(facts.team.preempted);
        evidence.push(format!(
            "Its threads were kept off the processor for {share} of its time, which blurs the rest."
        ));
    }
    if facts.memory.is_some() {
        evidence.push(format!(
            "Issuing its instructions needs at least {} of its time, and moving its bytes {}.",
            percent(facts.bounds.issue),
            percent(facts.least_for_bytes())
        ));
    }
    let shuffles = facts.mix(|step| step.operation() == Operation::Shuffle);
    if shuffles >= ALSO {
        evidence.push(format!(
            "{} of its instructions only move values between vector lanes; the compiler may have vectorised the wrong loop.",
            percent(shuffles)
        ));
    }
    let judged = [
        (
            facts.samples.is_some(),
            "waiting, page faults and idle threads",
        ),
        (
            facts.execution.is_some(),
            "library calls, atomics, division and chains of arithmetic",
        ),
        (
            facts.memory.is_some(),
            "strides, scattered loads, bandwidth and branches",
        ),
    ];
    let judged: Vec<_> = judged.iter().filter(|it| it.0).map(|it| it.1).collect();
    evidence.push(format!(
        "None of these explains most of its time: {}.",
        judged.join("; ")
    ));
    if facts.host.is_arm && facts.is_kernel {
        evidence.push(
            "The other causes need instruction counts, which are not available on Arm.".into(),
        );
    }
    evidence
}

/// What hardware counters that passed their check say of its traffic.
fn from_counters(facts: &Facts) -> Option<String> {
    let (bytes, totals) = (facts.totals.counted_dram_bytes()?, facts.totals);
    let (each, rate) = (
        units::bytes(bytes / totals.calls),
        units::bandwidth(bytes / totals.seconds),
    );
    Some(format!(
        "Hardware counters saw {each} of DRAM traffic a call, at {rate}."
    ))
}
