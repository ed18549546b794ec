//! Threads that finish early, and wait for the one with the most work.

use crate::diagnosis::cause::Cause;
use crate::diagnosis::claim::{Claim, Rule, percent};
use crate::diagnosis::facts::Facts;
use crate::diagnosis::roles::Role;

pub(super) static RULE: Rule = Rule {
    cause: Cause::ThreadImbalance,
    decisive: 0.25,
    judge,
};

/// With fewer samples than this on each, the threads' times differ by chance.
const LEAST_SAMPLES: u64 = 50;

fn judge(facts: &Facts) -> Option<Claim> {
    let (team, size) = (&facts.team, facts.team.size as f64);
    if team.size < 2 || team.used < team.size {
        return None;
    }
    let by_counts = 1.0 - 1.0 / (size * team.busiest);
    let most = team.working.iter().copied().fold(0.0, f64::max);
    let has_times = facts.is_sampled()
        && facts.samples?.count >= LEAST_SAMPLES * team.size as u64
        && most > 0.0;
    let by_times = f64::from(has_times) * (most - team.working.iter().sum::<f64>() / size);
    // Counting can upset a dynamic schedule, so the threads must really have been idle.
    let idle =
        team.openmp / size + facts.time_as(|role| role == Role::Barrier) + team.mean_blocked()
            - team.preempted;
    let (uneven, how) = match by_counts >= by_times / 2.0 {
        true => (
            by_counts.max(by_times),
            format!("runs {} of the instructions", percent(team.busiest)),
        ),
        // Equal work on a slower core is no fault of the kernel's, so this takes more.
        false => (
            0.7 * by_times,
            format!("works for {} of the time", percent(most)),
        ),
    };
    let share = if facts.is_sampled() {
        uneven.min(1.15 * idle)
    } else {
        uneven * f64::from(!facts.totals.is_slowed || idle > 0.15)
    };
    let mut evidence = vec![format!(
        "The busiest of its {} threads {how}, and a thread is idle for {} of the time on average.",
        team.size,
        percent(share)
    )];
    evidence.extend(facts.execution.is_none().then(|| {
        "Without instruction counts, a range that is too short for all threads looks the same."
            .into()
    }));
    Some(Claim {
        share,
        left: 1.0 - share,
        evidence,
        remedy: "Use RangePolicy<Schedule<Dynamic>> with a small chunk size, or order the work so that each part of the range costs the same.".into(),
        view: None,
    })
}
