//! Chooses one main cause from what the rules claim.
//!
//! The first rule whose claim reaches that rule's share decides. Of two large stalls the first is the
//! cause, and the other is named beside it. Otherwise the largest claim wins if it stands out. Where none
//! does, or the threads were kept off the processor, the cause is unclear.

use kroof_core::profile::Level;

use super::answer::{Diagnosis, Speedup, ViewUse};
use super::cause::Cause;
use super::claim::{Claim, percent};
use super::traffic::Traffic;

/// Where no rule is decisive, the largest claim must have this share, and so many times the next.
const LEAST_SHARE: f64 = 0.4;
const LEAD: f64 = 1.15;
/// A limit of the machine must explain more, since it tells the user to stop.
const LEAST_FOR_A_LIMIT: f64 = 0.55;
/// A claim with this share is named beside the main cause.
pub(super) const ALSO: f64 = 0.3;
const MOST_SPEEDUP: f64 = 100.0;
/// A plain repair removes at most this part of the time that its cause takes.
const REMOVED: f64 = 0.9;
/// A fault whose repair would leave more of the time than this is not what holds the kernel back.
const MOST_LEFT: f64 = 0.9;

/// What the profiles tell of one kernel.
pub struct Outcome {
    pub diagnosis: Diagnosis,
    pub views: Vec<ViewUse>,
    /// One rank's traffic at each level; empty where no access was traced.
    pub traffic: Vec<(Level, Traffic)>,
}

/// A cause, the share from which it is decisive, and its claim.
type Judged = (Cause, f64, Claim);

/// The cause, with its evidence, remedy and gain. `claims` come in the order of their rules. Where the
/// run `is_disturbed`, only a decisive one is trusted.
pub(super) fn choose(claims: impl Iterator<Item = Judged>, is_disturbed: bool) -> Diagnosis {
    let holds = |(cause, _, claim): &Judged| {
        claim.share > 0.0 && (cause.is_limit() || claim.left <= MOST_LEFT)
    };
    let mut claims: Vec<_> = claims.filter(holds).collect();
    let decisive = claims
        .iter()
        .position(|(_, decisive, claim)| claim.share >= *decisive);
    let decisive = decisive.or_else(|| first_of_two_stalls(&claims).filter(|_| !is_disturbed));
    let main = decisive.map(|place| claims.remove(place));
    claims.sort_by(|a, b| b.2.share.total_cmp(&a.2.share));
    let Some((cause, _, claim)) =
        main.or_else(|| (!is_disturbed && stands_out(&claims)).then(|| claims.remove(0)))
    else {
        return Diagnosis {
            evidence: largest(&claims).into_iter().collect(),
            ..Diagnosis::default()
        };
    };
    // What follows from waiting or from a debug build is no cause of its own.
    let is_overall = matches!(
        cause,
        Cause::Waiting | Cause::Unoptimised | Cause::LaunchOverhead
    );
    let also = claims
        .iter()
        .filter(|(cause, _, claim)| !is_overall && claim.share >= ALSO && !cause.is_limit());
    Diagnosis {
        cause,
        also: also.map(|it| it.0).collect(),
        speedup: Some(speedup(cause, &claim)),
        evidence: claim.evidence,
        remedy: Some(claim.remedy),
        view: claim.view,
        ..Diagnosis::default()
    }
}

/// Stalls add up, so two large ones are both true, and repairing either pays.
fn first_of_two_stalls(claims: &[Judged]) -> Option<usize> {
    use Cause::*;
    let is_large_stall = |(cause, _, claim): &Judged| {
        claim.share >= LEAST_SHARE
            && matches!(
                cause,
                LibraryCalls | StridedAccess | MemoryLatency | BranchMisses
            )
    };
    let are_two = claims.iter().filter(|it| is_large_stall(it)).count() == 2;
    claims.iter().position(is_large_stall).filter(|_| are_two)
}

/// Whether the first of `claims`, which fall in size, is the cause.
fn stands_out(claims: &[Judged]) -> bool {
    let next = claims.get(1).map_or(0.0, |it| it.2.share);
    claims.first().is_some_and(|(cause, _, claim)| {
        let least = if cause.is_limit() {
            LEAST_FOR_A_LIMIT
        } else {
            LEAST_SHARE
        };
        claim.share >= least && claim.share >= LEAD * next
    })
}

fn largest(claims: &[Judged]) -> Option<String> {
    let notable = claims.iter().take(3).filter(|it| it.2.share >= 0.15);
    let named: Vec<_> = notable
        .map(|(cause, _, claim)| format!("{} (~{})", cause.title(), percent(claim.share)))
        .collect();
    (!named.is_empty())
        .then(|| format!("No cause stands out; the largest are {}.", named.join(", ")))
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
