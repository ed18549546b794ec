//! Moving bytes that are used, about as fast as their memory level allows.

use kroof_core::profile::Level;

use crate::diagnosis::cause::Cause;
use crate::diagnosis::claim::{Claim, Rule, percent};
use crate::diagnosis::facts::Facts;
use crate::diagnosis::roles::Role;
use crate::units::{bandwidth, bytes};

pub(super) static RULE: Rule = Rule {
    cause: Cause::Bandwidth,
    decisive: 0.7,
    judge,
};

/// The cause is about one View if that has this part of the bytes.
const NEARLY_ALL: f64 = 0.9;

fn judge(facts: &Facts) -> Option<Claim> {
    let memory = facts.memory.as_ref()?;
    let (outer, in_l1) = (
        memory.busiest(&|flow| flow.streaming()),
        memory.share_at(Level::L1, &|_| 1.0).min(1.0),
    );
    let (level, share) = if in_l1 > outer.1 {
        (Level::L1, in_l1)
    } else {
        outer
    };
    // Lines that a prefetcher brings overlap with other work, and the larger of the two is the limit.
    let core = facts
        .bounds
        .core()
        .max(1.0 - facts.time_as(|role| role == Role::Work));
    if level != Level::L1 && core > share.min(0.9)
        || level == Level::L1 && facts.bounds.arithmetic > share
    {
        return None;
    }
    let rate = memory.traffic(level, &|_| 1.0).lines() / facts.totals.seconds;
    let swept: f64 = memory.flows.iter().map(|it| it.trace.swept_bytes).sum();
    let main =
        (memory.flows.iter()).max_by(|a, b| a.trace.swept_bytes.total_cmp(&b.trace.swept_bytes));
    Some(Claim {
        share,
        left: share,
        evidence: vec![
            format!("A call touches ~{}, which it streams from {level} at ~{}.", bytes(swept / facts.totals.calls), bandwidth(rate)),
            format!("That is {} of what a plain loop with its mix of reads and writes reaches here.", percent(share)),
        ],
        remedy: "Only moving fewer bytes helps much: fuse it with a kernel that uses the same Views, work in blocks that fit the cache, or store less precision.".into(),
        view: main.filter(|it| it.trace.swept_bytes > NEARLY_ALL * swept && !it.label.is_empty()).map(|it| it.label.into()),
    })
}
