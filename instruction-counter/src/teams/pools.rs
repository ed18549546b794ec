//! Threads outside OpenMP: those of Kokkos::Threads and of OpenBLAS, and new ones.

use super::detours::{Detour, Use};
use crate::counted::Counted;
use crate::counts::{Gap, Quantity};
use crate::isa;
use crate::runtime::calls::{Arguments, Intercept, InterceptedCall, Replacement};
use crate::runtime::thread;

/// The mangled scope of Kokkos's pool, from version 4.2 on and before.
const KOKKOS_POOLS: [&str; 2] = [
    "_ZN6Kokkos4Impl15ThreadsInternal",
    "_ZN6Kokkos4Impl11ThreadsExec",
];

/// The words of OpenBLAS's `blas_queue_t` that hold the function and the next entry.
const ROUTINE: usize = 0;
const NEXT: usize = 8;

fn kokkos_method(name: &str) -> Option<&str> {
    KOKKOS_POOLS.iter().find_map(|pool| name.strip_prefix(pool))
}

/// Whether the function only waits for a pool.
pub fn is_wait(name: &str) -> bool {
    let is_fence =
        |method: &str| method.starts_with("5fenceE") || method.starts_with("14internal_fenceE");
    name == "exec_blas_async_wait"
        || kokkos_method(name).is_some_and(is_fence)
        || name.starts_with("_ZN6Kokkos4Impl20spinwait_while_equal")
        || name.starts_with("_ZN6Kokkos4Impl17host_thread_yield")
}

pub fn intercept(name: &str) -> Option<Intercept> {
    // A dot marks a copy, whose arguments may be any.
    Some(match name {
        "pthread_create" => Intercept::Replace(&const { Replacement::of(create_thread) }),
        "pthread_exit" => Intercept::Replace(&const { Replacement::of(exit_thread) }),
        "exec_blas_async" => Intercept::Replace(&const { Replacement::of(queue_for_openblas) }),
        _ if kokkos_method(name)?.starts_with("5startEPFv") && !name.contains('.') => {
            Intercept::Replace(&const { Replacement::of(start_kokkos_pool) })
        }
        _ => return None,
    })
}

fn note(quantities: &[Quantity]) {
    let mut work = Counted::NOTHING;
    quantities.iter().for_each(|&it| work.counts[it] += 1);
    thread::add(work);
}

fn detour(call: &InterceptedCall, function: u64, usage: Use) -> Option<Detour> {
    let detour = Detour::to(function, usage, call.return_slot as u64);
    if detour.is_none() {
        let gap = if usage == Use::NewThread {
            Gap::NewThread
        } else {
            Gap::OtherThreads
        };
        note(&[Quantity::Gap(gap)]);
    }
    detour
}

/// A team in which the calling thread works too.
const TEAM: [Quantity; 2] = [Quantity::Teams, Quantity::TeamMembers];

/// `pthread_create(thread, attributes, function, argument)`.
unsafe fn create_thread(call: &InterceptedCall) -> u64 {
    let mut arguments = Arguments::new((0..4).map(call.argument));
    let detour = detour(call, arguments.words[2], Use::NewThread);
    arguments.words[2] = detour.as_ref().map_or(arguments.words[2], Detour::address);
    let then = |error| match detour {
        Some(detour) if error as i32 != 0 => detour.cancel(),
        _ => note(&[Quantity::Teams]),
    };
    // SAFETY: the program's own call, with a function that stands for its own.
    unsafe { thread::forward(call, &arguments, then) }
}

/// `pthread_exit(result)` unwinds through kroof's own frames, which must run natively.
unsafe fn exit_thread(call: &InterceptedCall) -> u64 {
    // SAFETY: the program's own call.
    unsafe { isa::call(call.function, &Arguments::new([(call.argument)(0)])) }
}

/// `start(function, closure)`: every thread of the pool calls `function(itself, closure)`.
unsafe fn start_kokkos_pool(call: &InterceptedCall) -> u64 {
    let mut arguments = Arguments::new((0..2).map(call.argument));
    if let Some(detour) = detour(call, arguments.words[0], Use::Pool(call.function)) {
        arguments.words[0] = detour.address();
    }
    note(&TEAM);
    // SAFETY: as above.
    unsafe { thread::forward(call, &arguments, drop) }
}

/// `exec_blas_async(position, queue)`: one worker runs each entry of the list.
unsafe fn queue_for_openblas(call: &InterceptedCall) -> u64 {
    let arguments = Arguments::new((0..2).map(call.argument));
    let mut entry = arguments.words[1] as *mut u64;
    // SAFETY: the entries are the caller's until this call hands them out, and have had these
    // fields in every release. Each detour stands for the entry's own function.
    unsafe {
        while !entry.is_null() {
            let routine = entry.add(ROUTINE);
            if let Some(detour) = detour(call, *routine, Use::Queued(routine as u64)) {
                *routine = detour.address();
            }
            entry = *entry.add(NEXT) as *mut u64;
        }
        note(&TEAM);
        thread::forward(call, &arguments, drop)
    }
}
