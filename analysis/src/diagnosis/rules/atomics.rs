//! Atomic updates, which are slow alone and slower when threads contend.

use kroof_core::profile::Operation;

use crate::diagnosis::cause::Cause;
use crate::diagnosis::claim::{Claim, Rule, main_view, percent, subject};
use crate::diagnosis::facts::Facts;
use crate::diagnosis::listing::Step;
use crate::diagnosis::roles::Role;
use crate::units::count;

pub(super) static RULE: Rule = Rule {
    cause: Cause::Atomics,
    decisive: 0.4,
    judge,
};

fn judge(facts: &Facts) -> Option<Claim> {
    let is_atomic = |step: &Step| step.operation() == Operation::Atomic;
    let updates = facts.count(|step| is_atomic(step).into());
    let shared = facts
        .count(|step| f64::from(is_atomic(step)) * step.part(|it| it.shared + it.falsely_shared));
    let costs = &facts.host.latencies;
    let least = updates * costs.atomic * facts.scale;
    // A floating-point update is a loop, whose first load is what waits for a contended line.
    let is_part = |number: usize| {
        let step = &facts.listing[number];
        let is_contended = shared > 0.1 * updates && step.part(|it| it.shared) > 0.5;
        facts.roles[number] == Role::Work
            && (is_atomic(step)
                || is_contended
                || step.frames().any(|name| name.contains("atomic")))
    };
    let contended = shared * costs.contended_atomic.unwrap_or(0.0) * facts.scale;
    let share = match facts.is_sampled() {
        // An update of memory that misses the caches waits for the line, as any access would.
        true => facts
            .time_in(is_part)
            .min(8.0 * least + 10.0 * contended)
            .max(least.min(facts.stall())),
        false => least.max(contended).min(facts.stall()),
    };
    let atomics = facts.work().filter(|it| is_atomic(it.1));
    let view = main_view(atomics.flat_map(|(_, step)| {
        step.views()
            .map(|(label, part)| (label, part * step.executions))
    }));
    let mut evidence = vec![format!(
        "~{} atomic updates a call take {} of its time.",
        count((updates / facts.totals.calls).round()),
        percent(share)
    )];
    if view.is_some() {
        let contention = if shared > 0.1 * updates {
            format!(
                ", and {} of them meet another thread there",
                percent(shared / updates)
            )
        } else {
            String::new()
        };
        evidence.push(format!(
            "{} takes most of them{contention}.",
            subject(view.as_deref())
        ));
    }
    (updates > 0.0).then(|| Claim {
        share,
        left: facts.least_for_work(),
        evidence,
        remedy: "Use parallel_reduce for one value, and a ScatterView for many; or sum locally and update once.".into(),
        view,
    })
}
