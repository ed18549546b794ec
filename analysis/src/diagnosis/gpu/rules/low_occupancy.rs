//! Work for the whole GPU, of which too few warps fit on a multiprocessor to hide their waits.

use kroof_core::profile::Stall;

use crate::diagnosis::cause::Cause;
use crate::diagnosis::claim::{Claim, percent};
use crate::diagnosis::gpu::facts::{Facts, Rule};
use crate::diagnosis::gpu::shape::Limit;
use crate::units::bytes;

pub(super) static RULE: Rule = Rule {
    cause: Cause::LowOccupancy,
    decisive: 0.4,
    judge,
};

/// From this occupancy on, more warps seldom help.
const ENOUGH: f64 = 0.3;

fn judge(facts: &Facts) -> Option<Claim> {
    let shape = facts.shape.as_ref()?;
    let (occupancy, limit) = shape.occupancy();
    let (reason, remedy) = match limit {
        Limit::Registers => (
            format!("each thread takes {} registers", shape.launch.registers),
            "Keep fewer values alive: split the kernel, or give each thread less to do. LaunchBounds<threads, blocks> makes the compiler use fewer registers, but may spill them.",
        ),
        Limit::Scratch => (
            format!(
                "each team of {} takes {} of scratch memory",
                shape.threads,
                bytes(shape.launch.shared_bytes.into())
            ),
            "Ask for less in set_scratch_size(0, ...), move part of it to level 1, or share it among more threads with a larger team size.",
        ),
        Limit::Blocks => (
            format!("its teams have only {} threads", shape.threads),
            "Make team size times vector length 128 or more, or pass Kokkos::AUTO.",
        ),
    };
    // Warps that queue for a unit would only be joined by more.
    let queueing = facts.samples.stalled(&[
        Stall::MathPipeThrottle,
        Stall::LgThrottle,
        Stall::MioThrottle,
        Stall::NotSelected,
    ]);
    ( occupancy < ENOUGH && shape.waves() >= 0.75).then(|| Claim {
        share: facts.slack(facts.busy.most()) * (1.0 - queueing),
        left: facts.busy.most().max(occupancy),
        evidence: vec![
            format!("A multiprocessor holds only {} of the threads that it could, because {reason}.", percent(occupancy)),
            format!("They cannot hide each other's waits: no unit is busy for more than {} of the time.", percent(facts.busy.most())),
        ],
        remedy: remedy.into(),
        view: None,
    })
}
