//! Threads that are kept off the processor, or that sleep, lock or wait for I/O.

use kroof_core::profile::Activity;

use crate::diagnosis::cause::Cause;
use crate::diagnosis::claim::{Claim, Rule, percent};
use crate::diagnosis::facts::Facts;
use crate::diagnosis::roles::{LibraryCall, Role};
use crate::hotspots;
use crate::purpose::Purpose;

pub(super) static RULE: Rule = Rule {
    cause: Cause::Waiting,
    decisive: 0.3,
    judge,
};

fn judge(facts: &Facts) -> Option<Claim> {
    let asleep = if facts.spots.is_empty() {
        Some(blocked(facts))
    } else {
        in_own_code(facts)
    };
    let claims = asleep.into_iter().chain([preempted(facts)]);
    claims.max_by(|a, b| a.share.total_cmp(&b.share))
}

fn in_own_code(facts: &Facts) -> Option<Claim> {
    use Activity::*;
    let (share, spot) =
        facts.activity(|it| matches!(it, Mpi | Io | ThreadWait | GpuWait | Sleep))?;
    let (place, activity) = (hotspots::place(spot), hotspots::noun(spot.activity));
    Some(Claim {
        share,
        left: (1.0 - share).max(0.05),
        evidence: vec![format!(
            "It waits for {} of its time, most of all in {place} ({activity}).",
            percent(share)
        )],
        remedy: hotspots::remedy(spot.activity).into(),
        view: None,
    })
}

fn preempted(facts: &Facts) -> Claim {
    let (share, is_crowded) = (facts.team.preempted, facts.host.crowding > 1.0);
    let (reason, remedy) = match is_crowded {
        true => (
            "the run has more threads than processors",
            "Use no more threads than cores: lower OMP_NUM_THREADS, or give each rank more cores.",
        ),
        false => (
            "other work was using the processors",
            "Run it on an idle machine, and bind the threads with OMP_PROC_BIND=spread OMP_PLACES=threads.",
        ),
    };
    Claim {
        // A thread that is kept off holds the others up for as long again.
        share: (1.2 * share).min(1.0),
        left: (1.0 - share).max(0.1),
        evidence: vec![format!(
            "A thread was ready but kept off the processor for {} of its time: {reason}.",
            percent(share)
        )],
        remedy: remedy.into(),
        view: None,
    }
}

fn blocked(facts: &Facts) -> Claim {
    let calls = || {
        facts
            .library_calls
            .iter()
            .filter(|call| call.purpose.is_waiting())
    };
    let mut share = facts.team.all_blocked();
    // Threads also sleep at the end of a kernel, so that counts only if the kernel itself asks to wait.
    if facts.may_wait() {
        let in_calls =
            facts.time_as(|role| matches!(role, Role::Library(purpose) if purpose.is_waiting()));
        let has_openmp_lock = calls().any(LibraryCall::is_openmp_lock);
        let in_openmp = f64::from(has_openmp_lock) * facts.team.openmp / facts.team.size as f64;
        share = (facts.team.mean_blocked() + facts.system()[1] + in_calls + in_openmp).min(1.0);
    }
    let main = calls().max_by(|a, b| {
        facts.listing[a.step]
            .executions
            .total_cmp(&facts.listing[b.step].executions)
    });
    let mut names: Vec<_> = calls().filter_map(|call| call.name).collect();
    names.sort_unstable();
    names.dedup();
    let mut evidence = vec![format!(
        "Its threads sleep, lock or wait for the operating system for {} of its time.",
        percent(share)
    )];
    evidence.extend(
        (!names.is_empty())
            .then(|| format!("It calls {}.", names[..names.len().min(4)].join(", "))),
    );
    let remedy = match main.map(|call| call.purpose) {
        Some(Purpose::Lock) => {
            "Replace the lock with a parallel_reduce, a ScatterView or Kokkos::atomic_add."
        }
        Some(Purpose::InputOutput) => {
            "Move the I/O out of the kernel: fill a View, and write that once afterwards."
        }
        _ => "Move the sleep, lock or I/O out of the kernel, or overlap it with other work.",
    };
    Claim {
        share,
        left: facts.least_for_work(),
        evidence,
        remedy: remedy.into(),
        view: None,
    }
}
