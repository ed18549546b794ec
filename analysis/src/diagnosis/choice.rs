//! Chooses one main cause from what the rules claim.

use kroof_core::profile::{Level, Operation};

use super::answer::{Diagnosis, Speedup, ViewUse};
use super::cause::Cause;
use super::claim::{Claim, Rule, percent};
use super::facts::Facts;
use super::host::Host;
use super::recorded::Recorded;
use super::rules::RULES;
use super::traffic::Traffic;
use super::{lines, notes, views};
use crate::program::Program;
use crate::units;

/// Where no rule is decisive, the largest claim must have this share, and so many times the next.
const LEAST_SHARE: f64 = 0.4;
const LEAD: f64 = 1.15;
/// A limit of the machine must explain more, since it tells the user to stop.
const LEAST_FOR_A_LIMIT: f64 = 0.55;
/// A claim with this share is named beside the main cause.
const ALSO: f64 = 0.3;
/// From this share off the processor on, only a decisive claim is trusted.
const DISTURBED: f64 = 0.1;
const MOST_SPEEDUP: f64 = 100.0;
/// A plain repair removes at most this part of the time that its cause takes.
const REMOVED: f64 = 0.9;
/// A fault whose repair would leave more of the time than this is not what holds the kernel back.
const MOST_LEFT: f64 = 0.9;
/// Samples alone tell nothing of a kernel with less time.
const LEAST_SECONDS: f64 = 0.01;

/// What the profiles tell of one kernel.
pub struct Outcome {
    pub diagnosis: Diagnosis,
    pub views: Vec<ViewUse>,
    /// One rank's traffic at each level; empty where no access was traced.
    pub traffic: Vec<(Level, Traffic)>,
}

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
    let judge = |rule: &'static Rule| {
        let holds = |it: &Claim| it.share > 0.0 && (rule.cause.is_limit() || it.left <= MOST_LEFT);
        Some((rule, (rule.judge)(facts).filter(holds)?))
    };
    let mut claims: Vec<_> = RULES.iter().copied().filter_map(judge).collect();
    let decisive = claims
        .iter()
        .position(|(rule, claim)| claim.share >= rule.decisive);
    let decisive = decisive.or_else(|| first_of_two_stalls(facts, &claims));
    let mut main = decisive.map(|place| claims.remove(place));
    claims.sort_by(|a, b| b.1.share.total_cmp(&a.1.share));
    if main.is_none() && facts.team.preempted < DISTURBED && stands_out(&claims) {
        main = Some(claims.remove(0));
    }

    let lines = lines::of(facts);
    let also = claims
        .iter()
        .filter(|(rule, claim)| claim.share >= ALSO && !rule.cause.is_limit());
    let mut diagnosis = Diagnosis {
        lines_from: (!lines.is_empty()).then_some(facts.times.basis),
        notes: notes::of(facts, lines.iter().any(|line| line.line.is_some())),
        lines,
        ..Diagnosis::default()
    };
    match main {
        Some((rule, claim)) => {
            // What follows from waiting or from a debug build is no cause of its own.
            let is_overall = matches!(
                rule.cause,
                Cause::Waiting | Cause::Unoptimised | Cause::LaunchOverhead
            );
            diagnosis.also = also
                .filter(|_| !is_overall)
                .map(|(rule, _)| rule.cause)
                .collect();
            (diagnosis.cause, diagnosis.speedup) = (rule.cause, Some(speedup(rule.cause, &claim)));
            (diagnosis.evidence, diagnosis.remedy, diagnosis.view) =
                (claim.evidence, Some(claim.remedy), claim.view);
        }
        None => diagnosis.evidence = ruled_out(facts, &claims),
    }
    diagnosis.evidence.extend(from_counters(facts));
    diagnosis.speedup.take_if(|_| facts.lacks_roof());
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

/// Stalls add up, so two large ones are both true, and repairing either pays.
fn first_of_two_stalls(facts: &Facts, claims: &[(&Rule, Claim)]) -> Option<usize> {
    use Cause::*;
    let is_large_stall = |(rule, claim): &(&Rule, Claim)| {
        claim.share >= LEAST_SHARE
            && matches!(
                rule.cause,
                LibraryCalls | StridedAccess | MemoryLatency | BranchMisses
            )
    };
    let are_two = claims.iter().filter(|it| is_large_stall(it)).count() == 2;
    claims
        .iter()
        .position(is_large_stall)
        .filter(|_| are_two && facts.team.preempted < DISTURBED)
}

/// Whether the first of `claims`, which fall in size, is the cause.
fn stands_out(claims: &[(&Rule, Claim)]) -> bool {
    let next = claims.get(1).map_or(0.0, |it| it.1.share);
    claims.first().is_some_and(|(rule, claim)| {
        let least = if rule.cause.is_limit() {
            LEAST_FOR_A_LIMIT
        } else {
            LEAST_SHARE
        };
        claim.share >= least && claim.share >= LEAD * next
    })
}

/// The top is where the other limits would stop it. A plain repair seldom gets there, so the bottom
/// is half way, by ratio, and no more than the cause's own share gives.
fn speedup(cause: Cause, claim: &Claim) -> Speedup {
    // A fault also slows the code around it, which is taken to be by no larger a factor.
    let left = match cause.is_limit() {
        true => claim.left,
        false => claim.left.max((1.0 - claim.share).powi(2)),
    };
    let high = (1.0 / left).clamp(1.0, MOST_SPEEDUP);
    let low = match cause.is_limit() {
        true => 1.0,
        false => high.sqrt().min(1.0 / (1.0 - REMOVED * claim.share)),
    };
    let [low, high] = [low, high].map(|factor| (factor * 100.0).round() / 100.0);
    Speedup { low, high }
}

fn ruled_out(facts: &Facts, claims: &[(&Rule, Claim)]) -> Vec<String> {
    let mut evidence = Vec::new();
    if facts.team.preempted >= DISTURBED {
        let share = percent(facts.team.preempted);
        evidence.push(format!(
            "Its threads were kept off the processor for {share} of its time, which blurs the rest."
        ));
    }
    let notable = claims
        .iter()
        .take(3)
        .filter(|(_, claim)| claim.share >= 0.15);
    let named: Vec<_> = notable
        .map(|(rule, claim)| format!("{} (~{})", rule.cause.title(), percent(claim.share)))
        .collect();
    if !named.is_empty() {
        evidence.push(format!(
            "No cause stands out; the largest are {}.",
            named.join(", ")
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
