//! Atomic updates, which queue up where they meet.

use kroof_core::profile::{GpuCounter, GpuOperation, Stall};

use crate::diagnosis::cause::Cause;
use crate::diagnosis::claim::{Claim, percent, subject};
use crate::diagnosis::gpu::facts::{Facts, Rule};
use crate::diagnosis::gpu::samples::Step;
use crate::units::count;

pub(super) static RULE: Rule = Rule {
    cause: Cause::Atomics,
    decisive: 0.45,
    judge,
};

/// With this part of its accesses atomic, a queue for memory is taken to be theirs.
const MANY: f64 = 0.15;

fn judge(facts: &Facts) -> Option<Claim> {
    let samples = &facts.samples;
    let is_atomic = |step: &Step| {
        matches!(
            step.instruction.operation,
            GpuOperation::Atomic | GpuOperation::SharedAtomic
        )
    };
    let global = facts.count(GpuCounter::AtomicInstructions).unwrap_or(0.0);
    let of_accesses = global
        / facts
            .count(GpuCounter::GlobalInstructions)
            .unwrap_or(0.0)
            .max(1.0);
    let of_sectors =
        facts.sectors(|step| f64::from(is_atomic(step))) / facts.sectors(|_| 1.0).max(1.0);
    // Nobody waits for an update whose result is not used, but later accesses queue behind it.
    let is_behind = |why| match why {
        Stall::LgThrottle | Stall::MioThrottle | Stall::Drain | Stall::Membar => {
            of_accesses >= MANY
        }
        Stall::LongScoreboard => {
            of_sectors >= 0.5
                || of_accesses >= MANY && facts.busy.most() < 0.1 && facts.is_coalesced()
        }
        _ => false,
    };
    let waiting = samples.share(|step, why| {
        is_atomic(step)
            || is_behind(why)
            || step.place.inlined.iter().any(|it| it.contains("atomic"))
    });
    let view =
        facts.main_view(|step| f64::from(is_atomic(step)) * step.access.taken.max(step.all()));
    let updates = (global
        + facts
            .count(GpuCounter::SharedAtomicInstructions)
            .unwrap_or(0.0))
        / facts.calls;
    let mut evidence = vec![format!(
        "Its warps wait for atomic updates, or behind them, for {} of their time.",
        percent(waiting)
    )];
    evidence.extend((updates > 0.0).then(|| {
        format!(
            "They issue ~{} a call, each for up to 32 threads.",
            count(updates.round())
        )
    }));
    evidence.extend(
        view.as_deref()
            .map(|it| format!("{} takes most of them.", subject(Some(it)))),
    );
    let left = facts.least_for_work();
    Some(Claim {
        share: waiting.min(facts.slack(left)),
        left,
        evidence,
        remedy: "Use parallel_reduce for one value; for many, sum within a team in scratch memory and update once, or let each thread gather what is now scattered.".into(),
        view,
    })
}
