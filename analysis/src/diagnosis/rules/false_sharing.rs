//! Threads that write to different bytes of one cache line, which then moves between their cores.

use kroof_core::profile::Operation;

use crate::diagnosis::cause::Cause;
use crate::diagnosis::claim::{Claim, Rule, main_view, percent, subject};
use crate::diagnosis::facts::Facts;
use crate::diagnosis::listing::Step;

pub(super) static RULE: Rule = Rule {
    cause: Cause::FalseSharing,
    decisive: 0.35,
    judge,
};

fn judge(facts: &Facts) -> Option<Claim> {
    let costs = &facts.host.latencies;
    let stores = |step: &Step| f64::from(step.memory().stores > 0);
    let falsely = |step: &Step| stores(step) * step.all(|it| it.falsely_shared);
    let count: f64 = facts.work().map(|(_, step)| falsely(step)).sum();
    let truly: f64 = facts
        .work()
        .map(|(_, step)| stores(step) * step.all(|it| it.shared))
        .sum();
    let all = facts.count(|step| stores(step) * f64::from(step.access.is_some()));
    // Updates that are scattered over shared data meet now and then, which padding would not mend.
    let is_scattered = facts
        .work()
        .map(|(_, step)| step.all(|it| it.scattered))
        .sum::<f64>()
        > count;
    let atomic: f64 = facts
        .work()
        .filter(|it| it.1.operation() == Operation::Atomic)
        .map(|it| falsely(it.1))
        .sum();
    if count <= 4.0 * truly || is_scattered || atomic > count / 2.0 && count < 0.9 * all {
        return None;
    }
    let transfer = costs.contended_atomic.unwrap_or(5.0 * costs.atomic);
    let share = (count * transfer * facts.scale).min(facts.stall() - facts.stalls().streaming);
    let view = main_view(facts.work().flat_map(|(_, step)| {
        step.views()
            .map(move |(label, part)| (label, part * falsely(step)))
    }));
    Some(Claim {
        share,
        left: facts.least_for_work(),
        evidence: vec![
            format!("{} has cache lines in which several threads write, each to its own bytes: {} of the kernel's stores.", subject(view.as_deref()), percent(count / all)),
            format!("Its instructions alone would take ~{} of its time.", percent(facts.bounds.core())),
        ],
        remedy: "Accumulate in a local variable and store once, use parallel_reduce or a ScatterView, or keep each thread's data 128 bytes apart.".into(),
        view,
    })
}
