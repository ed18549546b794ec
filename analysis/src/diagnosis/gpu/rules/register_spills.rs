//! Variables in local memory: spilled registers, or arrays that are indexed at run time.

use kroof_core::profile::{GpuCounter, GpuOperation};

use crate::diagnosis::cause::Cause;
use crate::diagnosis::claim::{Claim, percent};
use crate::diagnosis::gpu::facts::{Facts, Rule};

pub(super) static RULE: Rule = Rule {
    cause: Cause::RegisterSpills,
    decisive: 0.4,
    judge,
};

fn judge(facts: &Facts) -> Option<Claim> {
    let sectors = |counter| facts.count(counter).unwrap_or(0.0);
    let local = sectors(GpuCounter::LocalSectors);
    let of_traffic = local / (local + sectors(GpuCounter::GlobalSectors)).max(1.0);
    let waiting = facts
        .samples
        .share(|step, _| step.instruction.operation == GpuOperation::Local);
    let mut evidence = vec![format!(
        "Its warps wait for local memory, which holds spilled registers and local arrays, for {} of their time.",
        percent(waiting)
    )];
    evidence.extend((local > 0.0).then(|| {
        format!(
            "That is {} of its traffic; a thread has {} registers.",
            percent(of_traffic),
            facts.shape.as_ref().map_or(0, |it| it.launch.registers)
        )
    }));
    let left = facts
        .busy
        .arithmetic
        .max((1.0 - of_traffic) * facts.busy.memory());
    Some(Claim {
        share: waiting.max(of_traffic * facts.busy.memory().min(facts.samples.in_memory() + facts.busy.l1)).min(facts.slack(left)),
        left,
        evidence,
        remedy: "Give local arrays constant bounds and indices, so that they stay in registers; loosen LaunchBounds; or keep fewer values alive by splitting the kernel.".into(),
        view: None,
    })
}
