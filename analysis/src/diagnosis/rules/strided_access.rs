//! Accesses with a stride that uses little of each cache line.

use crate::diagnosis::cause::Cause;
use crate::diagnosis::claim::{Claim, Rule, main_view, percent, subject};
use crate::diagnosis::facts::Facts;
use crate::diagnosis::memory::{Flow, PAGE};
use crate::diagnosis::views::{LINE, utilisation};
use crate::units::bytes;

pub(super) static RULE: Rule = Rule {
    cause: Cause::StridedAccess,
    decisive: 0.45,
    judge,
};

fn judge(facts: &Facts) -> Option<Claim> {
    let memory = facts.memory.as_ref()?;
    let cost = |flow: &Flow| flow.strided * memory.miss_seconds(flow)[1];
    let flow = memory
        .flows
        .iter()
        .filter(|it| it.strided > 0.0)
        .max_by(|a, b| cost(a).total_cmp(&cost(b)))?;
    let (view, used) = (main_view([(flow.label, 1.0)]), utilisation(flow.trace));
    let harm = match used > 0.55 && flow.stride.saturating_abs() >= PAGE {
        true => "each access is in another page, where no prefetcher follows".into(),
        false => format!(
            "about {:.0} bytes of each {LINE}-byte line are used",
            used * LINE
        ),
    };
    let stride = match flow.stride.unsigned_abs() {
        stride @ 1024.. if stride.is_multiple_of(1024) => format!("{} KiB", stride >> 10),
        stride => format!("{stride} bytes"),
    };
    let remedy = match flow.stride.saturating_abs() < PAGE / 8 {
        true => {
            "Give the View the other layout (LayoutLeft or LayoutRight), or split it so that the values which this kernel uses lie side by side."
        }
        false => {
            "Swap the loops, give the View the other layout (LayoutLeft or LayoutRight), or tile with MDRangePolicy."
        }
    };
    // Samples pile up behind an access that the processor waits for.
    let is_waited_for = |number: usize| {
        let step = &facts.listing[number];
        let has_stride = step.access.is_some_and(|it| it.stride == flow.stride);
        has_stride && step.part(|it| it.l1_misses) > 0.5
    };
    let sampled = f64::from(facts.is_sampled()) * facts.time_in(is_waited_for);
    let share = facts.stalls().strided.max(sampled.min(facts.stall()));
    // Once its lines are used whole, a call fetches each of them once.
    let whole = memory.busiest(&|it| match it.strided > it.misses / 2.0 {
        true => utilisation(it.trace),
        false => 1.0,
    });
    Some(Claim {
        share,
        left: whole
            .1
            .max(facts.bounds.core() / 2.0)
            .min(1.0 - share / 2.0),
        evidence: vec![
            format!(
                "{} is accessed with a stride of {stride}: {harm}.",
                subject(view.as_deref())
            ),
            format!(
                "A call touches ~{} of it; these misses take ~{} of the time.",
                bytes(flow.trace.footprint),
                percent(share)
            ),
        ],
        remedy: remedy.into(),
        view,
    })
}
