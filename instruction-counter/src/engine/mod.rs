//! The engine for x86-64 Linux. In reading order:
//!
//! | Module | Job |
//! |---|---|
//! | `thread`, `pool` | Start, read and stop a thread's count, in a code cache that it borrows |
//! | `code_cache` | Decides where control goes when it leaves translated code |
//! | `block`, `cost` | Decode a basic block, and what each instruction computes and moves |
//! | `translate` | Writes a block's counted copy |
//! | `arena`, `switch` | A cache's memory, and the machine code that crosses its border |
//! | `code_map` | Which addresses hold code, and whose |
//! | `openmp` | Carries the count into each member of a parallel region |
//! | `stack` | Tells the stack's traffic from the data's |
//! | `trace` | Replays recorded addresses into the cache model |
//! | `strangers` | Notices threads that may be doing uncounted work |
//!
//! Translated code keeps these invariants, so that the program cannot tell the difference:
//!
//! - The stack holds the program's own return addresses, so exceptions and `longjmp` work, and
//!   nothing is written below the stack pointer.
//! - A borrowed register is given back before its block ends; flags change only where they are dead.
//! - A cache belongs to one thread at a time, so nothing in it is locked. Signal handlers run
//!   natively and leave it alone.
//! - Whatever cannot be translated runs natively, from the same state, and leaves a gap.

mod arena;
mod block;
mod code_cache;
mod code_map;
mod cost;
mod openmp;
mod pool;
mod stack;
mod strangers;
mod switch;
mod thread;
mod trace;
mod translate;

pub use code_map::set_hooks;
pub use strangers::{has_other_threads, introduce_thread};
pub use thread::{
    check, claim, has_thrown, is_counting, read, resume_after_hook, start, stop, stop_at_throw,
};

/// Calls `function(argument)`, translated if this thread is counting.
pub unsafe fn call(
    function: unsafe extern "C" fn(*mut std::ffi::c_void),
    argument: *mut std::ffi::c_void,
) {
    let arguments = switch::Arguments::new([argument as u64]);
    // SAFETY: the caller's promise.
    unsafe { thread::call(function as usize as u64, &arguments) }
}

/// Runs `work` and puts the program's `errno` back.
fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: the C library gives the address of this thread's `errno`, which outlives the call.
    unsafe {
        let errno = libc::__errno_location();
        let saved = *errno;
        let result = work();
        *errno = saved;
        result
    }
}
