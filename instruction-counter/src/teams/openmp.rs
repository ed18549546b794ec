//! The OpenMP runtimes of GCC and LLVM: their names, and how each is told what a team shall run.

use std::sync::atomic::Ordering::Relaxed;

use kroof_process::signals::without_signals;

use super::team::{MAY_MAKE_TASKS, Team};
use crate::counts::{Gap, Quantity};
use crate::runtime::calls::{Arguments, Intercept, InterceptedCall, Replacement};
use crate::runtime::modules;

const TASKS: [&str; 4] = [
    "GOMP_task",
    "GOMP_taskloop",
    "GOMP_taskloop_ull",
    "__kmpc_omp_task_alloc",
];

pub fn is_runtime(name: &str) -> bool {
    let prefixes = ["GOMP_", "gomp_", "omp_get_", "__kmp"];
    prefixes.iter().any(|prefix| name.starts_with(prefix))
}

pub fn notice(name: &str) {
    if TASKS.contains(&name) {
        MAY_MAKE_TASKS.store(true, Relaxed);
    }
}

/// Tasks that are left run in the barrier that ends a region, which is native. So where there may be
/// any, the members pass the barrier called `name` first. A cancelled region must skip it.
fn barrier_for_tasks(call: &InterceptedCall, name: &str) -> Option<u64> {
    MAY_MAKE_TASKS.load(Relaxed).then_some(())?;
    let runtime = without_signals(|| modules::module_at(call.function)).ok()?;
    let may_cancel = runtime
        .free_function("omp_get_cancellation")
        .is_some_and(|function| {
            // SAFETY: the OpenMP standard fixes this signature.
            unsafe { std::mem::transmute::<u64, extern "C" fn() -> i32>(function)() != 0 }
        });
    runtime.free_function(name).filter(|_| !may_cancel)
}

/// What becomes of the function `name`, if it hands work to other threads.
pub fn intercept(name: &str) -> Option<Intercept> {
    // Such work may run while the OpenMP runtime is native.
    let unfollowed = Some(Intercept::Unfollowed(Gap::OpenMpConstruct));
    match name {
        "__kmpc_fork_call" => Some(Intercept::Replace(&LLVM)),
        _ if TASKS.contains(&name) => Some(Intercept::Tally(Quantity::Tasks)),
        "__kmpc_fork_teams" => unfollowed,
        // It reads its data, which must therefore stay the program's.
        "GOMP_parallel_reductions" => unfollowed,
        "GOMP_parallel_end" => None,
        _ if !name.starts_with("GOMP_parallel") || name.contains('.') => None,
        // Before GCC 4.9 the caller ran its own share, between `…_start` and `…_end`.
        _ if name.ends_with("_start") => unfollowed,
        _ => Some(Intercept::Replace(&GNU)),
    }
}

static GNU: Replacement = Replacement::of(gnu_parallel);

/// `GOMP_parallel…(function, data, …)`, with up to 8 arguments; members call `function(data)`.
unsafe fn gnu_parallel(call: &InterceptedCall) -> u64 {
    unsafe extern "C" fn member(team: &Team) {
        // SAFETY: the OpenMP runtime calls this in place of the region's function.
        unsafe { team.run_member(&team.arguments, [0; 2]) }
    }
    let argument = call.argument;
    let region = (argument(0), Arguments::new([argument(1)]));
    let (member, rest) = (member as *const () as u64, (2..8).map(argument));
    let redirect = |team| Arguments::new([member, team].into_iter().chain(rest));
    // SAFETY: `member` takes the team as its data.
    unsafe {
        Team::run(
            call,
            region,
            barrier_for_tasks(call, "GOMP_barrier"),
            redirect,
        )
    }
}

static LLVM: Replacement = Replacement {
    check: |[_, count, ..]| match count as u32 as usize + 2 {
        ..=Arguments::MAX => Ok(()),
        _ => Err(Gap::OpenMpConstruct),
    },
    run: llvm_fork_call,
};

/// `__kmpc_fork_call(place, count, function, values…)`; members call
/// `function(thread, thread, values…)`.
unsafe fn llvm_fork_call(call: &InterceptedCall) -> u64 {
    unsafe extern "C" fn member(global_thread: u64, bound_thread: u64, team: &Team, place: u64) {
        let mut arguments = team.arguments.clone();
        arguments.words[..2].copy_from_slice(&[global_thread, bound_thread]);
        // SAFETY: the OpenMP runtime calls this in place of the region's function, with the address
        // of the thread's number.
        unsafe {
            team.run_member(
                &arguments,
                [place, u64::from(*(global_thread as *const u32))],
            )
        }
    }
    let argument = call.argument;
    let values = (3..3 + argument(1) as u32 as usize).map(argument);
    let arguments = Arguments::new([0, 0].into_iter().chain(values));
    let redirect = |team| {
        Arguments::new([
            argument(0),
            2,
            member as *const () as u64,
            team,
            argument(0),
        ])
    };
    let barrier = barrier_for_tasks(call, "__kmpc_barrier");
    // SAFETY: `member` takes the team and the place as its values.
    unsafe { Team::run(call, (argument(2), arguments), barrier, redirect) }
}
