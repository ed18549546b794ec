//! Warps that wait for the rest of their team, while the multiprocessor has nothing else to do.

use kroof_core::profile::Stall;

use crate::diagnosis::cause::Cause;
use crate::diagnosis::claim::{Claim, percent};
use crate::diagnosis::gpu::facts::{Facts, Rule};

pub(super) static RULE: Rule = Rule {
    cause: Cause::Barriers,
    decisive: 0.4,
    judge,
};

fn judge(facts: &Facts) -> Option<Claim> {
    let waiting = facts.samples.stalled(&[Stall::Barrier]);
    let left = facts.busy.most().max(1.0 - waiting);
    Some(Claim {
        share: waiting.min(facts.slack(facts.busy.most())),
        left,
        evidence: vec![format!("Its warps wait at team barriers for {} of their time.", percent(waiting))],
        remedy: "Share the work between two barriers evenly, with TeamThreadRange and parallel_reduce; use fewer barriers; or make teams smaller, so that others fill the gaps.".into(),
        view: None,
    })
}
