//! The OpenMP runtimes of GCC and LLVM: their names, and how each is told what a team shall run.

use super::team::Team;
use crate::counts::Gap;
use crate::runtime::calls::{Arguments, Intercept, InterceptedCall, Replacement};
use crate::runtime::modules::Client;

/// Scheduling and spinning are not the kernel's work, so an OpenMP runtime's code is left out.
pub static OPENMP: Client = Client {
    owns_library: |name| {
        // Python wheels append a hash to the name.
        let stem = name.split(['.', '-']).next();
        matches!(stem, Some("libgomp" | "libomp" | "libiomp5" | "libnvomp"))
    },
    owns_function: |name| {
        let prefixes = ["GOMP_", "gomp_", "omp_get_", "__kmp"];
        prefixes.iter().any(|prefix| name.starts_with(prefix))
    },
    intercept,
};

/// What becomes of the function `name`, if it hands work to other threads.
fn intercept(name: &str) -> Option<Intercept> {
    // Such work may run while the OpenMP runtime is native.
    let unfollowed = Some(Intercept::Unfollowed(Gap::OpenMpConstruct));
    match name {
        "__kmpc_fork_call" => Some(Intercept::Replace(&LLVM)),
        "GOMP_task"
        | "GOMP_taskloop"
        | "GOMP_taskloop_ull"
        | "GOMP_parallel_reductions"
        | "__kmpc_omp_task_alloc"
        | "__kmpc_fork_teams" => unfollowed,
        "GOMP_parallel_end" => None,
        _ if !name.starts_with("GOMP_parallel") || name.contains('.') => None,
        // Before GCC 4.9 the caller ran its own share, between `…_start` and `…_end`.
        _ if name.ends_with("_start") => unfollowed,
        _ => Some(Intercept::Replace(&GNU)),
    }
}

static GNU: Replacement = Replacement {
    check: |_| Ok(()),
    run: gnu_parallel,
};

/// `GOMP_parallel…(function, data, …)`, with up to 8 arguments; members call `function(data)`.
unsafe fn gnu_parallel(call: &InterceptedCall) {
    unsafe extern "C" fn member(team: &Team) {
        // SAFETY: the OpenMP runtime calls this in place of the region's function.
        unsafe { team.run_member(&team.arguments) }
    }
    let argument = call.argument;
    let region = (argument(0), Arguments::new([argument(1)]));
    let (member, rest) = (member as *const () as u64, (2..8).map(argument));
    let redirect = |team| Arguments::new([member, team].into_iter().chain(rest));
    // SAFETY: `member` takes the team as its data.
    unsafe { Team::run(call, region, redirect) }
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
unsafe fn llvm_fork_call(call: &InterceptedCall) {
    unsafe extern "C" fn member(global_thread: u64, bound_thread: u64, team: &Team) {
        let mut arguments = team.arguments.clone();
        arguments.0[..2].copy_from_slice(&[global_thread, bound_thread]);
        // SAFETY: the OpenMP runtime calls this in place of the region's function.
        unsafe { team.run_member(&arguments) }
    }
    let argument = call.argument;
    let values = (3..3 + argument(1) as u32 as usize).map(argument);
    let arguments = Arguments::new([0, 0].into_iter().chain(values));
    let redirect = |team| Arguments::new([argument(0), 1, member as *const () as u64, team]);
    // SAFETY: `member` takes the team as its one value.
    unsafe { Team::run(call, (argument(2), arguments), redirect) }
}
