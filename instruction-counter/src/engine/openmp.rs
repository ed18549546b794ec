//! Carries the count into every member of an OpenMP parallel region.
//!
//! A compiler turns a parallel region into a function, and hands that to the runtime. When counted
//! code makes that call, it goes native, and the runtime gets [`gnu_member`] or [`llvm_member`]
//! instead. Each thread of the team then counts the region's function in a cache of its own. So
//! the team is the one that the program asked for, of whatever size and however nested, and its
//! idle workers are never touched.

use std::sync::{Mutex, PoisonError};

use super::code_map::Landmark;
use super::switch::{self, Arguments};
use super::thread::{self, Launcher};
use crate::{Gap, Quantity, Tally};

/// How a runtime's function is told what the team shall run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u64)]
pub enum Convention {
    /// `GOMP_parallel(function, data, …)`; members call `function(data)`.
    Gnu,
    /// `__kmpc_fork_call(place, count, function, values…)`; members call
    /// `function(thread, thread, values…)`.
    Llvm,
}

/// What the runtime's function `name` is, if it hands work to other threads.
pub fn landmark(name: &str) -> Option<Landmark> {
    // Such work may run while the runtime is native.
    let unfollowed = Some(Landmark::Unfollowed(Gap::OpenMpConstruct));
    match name {
        "__kmpc_fork_call" => Some(Landmark::Parallel(Convention::Llvm)),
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
        _ => Some(Landmark::Parallel(Convention::Gnu)),
    }
}

pub fn is_runtime_function(symbol: &[u8]) -> bool {
    let prefixes: [&[u8]; 4] = [b"GOMP_", b"gomp_", b"omp_get_", b"__kmp"];
    prefixes.iter().any(|prefix| symbol.starts_with(prefix))
}

/// Whether the file called `name` holds an OpenMP runtime and nothing else.
pub fn is_runtime_library(name: &[u8]) -> bool {
    // Python wheels append a hash to the name.
    let stem = name.split(|byte| b".-".contains(byte)).next();
    matches!(
        stem,
        Some(b"libgomp" | b"libomp" | b"libiomp5" | b"libnvomp")
    )
}

/// The most arguments that a `GOMP_parallel…` function takes.
const GNU_ARGUMENTS: usize = 8;

/// One parallel region. It lives on its launcher's stack until every member has finished.
struct Team {
    function: u64,
    arguments: Arguments,
    launcher: Launcher,
    /// The members' number, and the work of all but the launcher, who keeps its own.
    tally: Mutex<Tally>,
}

impl Team {
    unsafe fn run_member(&self, arguments: &Arguments) {
        // SAFETY: this is the call that the runtime would have made.
        let counted = unsafe { thread::call_as_member(&self.launcher, self.function, arguments) };
        let mut tally = self.tally.lock().unwrap_or_else(PoisonError::into_inner);
        *tally += &counted;
        tally[Quantity::TeamMembers] += 1;
    }
}

unsafe extern "C" fn gnu_member(team: &Team) {
    // SAFETY: the runtime calls this in place of the region's function.
    unsafe { team.run_member(&team.arguments) }
}

unsafe extern "C" fn llvm_member(global_thread: u64, bound_thread: u64, team: &Team) {
    let mut arguments = team.arguments.clone();
    arguments.0[..2].copy_from_slice(&[global_thread, bound_thread]);
    // SAFETY: the runtime calls this in place of the region's function.
    unsafe { team.run_member(&arguments) }
}

/// Makes the call to `entry_point` that counted code was about to make, with a counted team.
///
/// # Safety
/// `frame` points to the call's six register arguments, then its return address, then its stack
/// arguments.
pub unsafe extern "C" fn run_parallel_region(
    frame: *mut u64,
    entry_point: u64,
    convention: Convention,
) {
    // SAFETY: the caller's promise. An argument that the call lacks is a word of its caller's frame.
    let argument =
        |index: usize| unsafe { *frame.add(index + usize::from(index >= Arguments::IN_REGISTERS)) };
    let (function, arguments) = match convention {
        Convention::Gnu => (argument(0), Arguments::new([argument(1)])),
        Convention::Llvm => {
            let values = (3..3 + argument(1) as u32 as usize).map(argument);
            (
                argument(2),
                Arguments::new([0, 0].into_iter().chain(values)),
            )
        }
    };
    let team = Team {
        function,
        arguments,
        launcher: Launcher::this_thread(frame as u64),
        tally: Mutex::new(Tally::ZERO),
    };
    let shared = &raw const team as u64;
    let call = match convention {
        Convention::Gnu => {
            let rest = (2..GNU_ARGUMENTS).map(argument);
            Arguments::new(
                [gnu_member as *const () as u64, shared]
                    .into_iter()
                    .chain(rest),
            )
        }
        Convention::Llvm => {
            Arguments::new([argument(0), 1, llvm_member as *const () as u64, shared])
        }
    };
    // SAFETY: the program's own call, with a function and data that stand for its own. The runtime
    // returns only when every member has.
    unsafe { switch::call(entry_point, &call) };

    let mut tally = team
        .tally
        .into_inner()
        .unwrap_or_else(PoisonError::into_inner);
    tally[Quantity::Teams] += 1;
    thread::add(&tally);
    // SAFETY: this is the call's return address, and the runtime's function returns no value.
    unsafe { thread::resume_after_hook(frame.add(Arguments::IN_REGISTERS).cast()) }
}

/// Checks that a call whose second argument is `count` can be passed on.
pub fn check_arguments(convention: Convention, count: u64) -> Result<(), Gap> {
    match convention {
        Convention::Llvm if count as u32 as usize > Arguments::MAX - 2 => Err(Gap::OpenMpConstruct),
        _ => Ok(()),
    }
}
