//! A kernel so short that starting and ending it takes most of its time.

use crate::diagnosis::cause::Cause;
use crate::diagnosis::claim::{Claim, Rule, percent};
use crate::diagnosis::facts::Facts;
use crate::diagnosis::listing::own_line;
use crate::diagnosis::roles::Role;
use crate::units::{count, seconds};

pub(super) static RULE: Rule = Rule {
    cause: Cause::LaunchOverhead,
    decisive: 0.5,
    judge,
};

/// No launch takes longer than this by itself: on one thread, and with a team to wake and join.
const LONGEST_LAUNCH: [f64; 2] = [1.5e-6, 30e-6];
/// Kokkos takes at least so long around the time that a tool sees.
const AROUND_A_LAUNCH: f64 = 60e-9;
/// What runs this often in a call is in a loop.
const IN_A_LOOP: f64 = 3.0;

fn judge(facts: &Facts) -> Option<Claim> {
    let (each, team) = (facts.seconds_a_call(), &facts.team);
    let longest = LONGEST_LAUNCH[usize::from(team.size > 1)];
    if !facts.is_kernel
        || facts.execution.is_none()
        || each > 2.0 * longest
        || facts.totals.is_slowed
    {
        return None;
    }
    let is_body = |number: usize| {
        let step = &facts.listing[number];
        let is_repeated = step.executions >= IN_A_LOOP * facts.totals.calls * team.used as f64;
        facts.roles[number] != Role::Barrier && (is_repeated || own_line(step.place).is_some())
    };
    let counted = facts.count(|_| 1.0).max(1.0);
    let in_body: f64 = facts
        .work()
        .filter(|it| is_body(it.0))
        .map(|it| it.1.executions)
        .sum();
    let body = match facts.is_sampled() {
        true => facts.time_in(is_body),
        false => (2.0 * facts.bounds.core() * in_body / counted + facts.least_for_bytes()).min(1.0),
    };
    let share = (((1.0 - body) * each).min(longest) + AROUND_A_LAUNCH) / (each + AROUND_A_LAUNCH);
    Some(Claim {
        share,
        left: facts.least_for_work(),
        evidence: vec![format!(
            "A call takes {} and runs ~{} instructions of its loop; {} of that time goes to starting and ending it.",
            seconds(each),
            count((in_body / facts.totals.calls).round()),
            percent(share)
        )],
        remedy: "Fuse it with its neighbours, or move the loop around it into the kernel, with MDRangePolicy or TeamPolicy.".into(),
        view: None,
    })
}
