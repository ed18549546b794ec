//! Counts executed FLOPs, bytes and basic blocks without hardware counters, inside the process.
//!
//! A counting thread runs a *translation* of the program: each basic block is copied to a private
//! code cache, with a counter added. What a block costs is decoded once, so the totals are the sum
//! of each counter times its block's cost. The program's own code is never changed, and a thread
//! that is not counting runs at full speed.
//!
//! ```text
//!  program ── hook ──┐                       ┌── hook ── program        native
//!            start() │                       │ take(), finish()
//!                    └─ block ─ block ─ … ───┘                          translated
//!                                 │ a parallel region, a pool's job or a new thread
//!                                 └─ each member of the team, in a cache of its own
//! ```
//!
//! Work that cannot be followed is never dropped silently: it leaves a [`Gap`] in the [`Counts`].
//!
//! `runtime` runs translated code and knows no instruction set. `x86_64` is the back end that
//! writes that code; `runtime/backend.rs` says what another must provide. `teams` follows other
//! threads as a client of the runtime.
#![cfg_attr(
    not(target_arch = "x86_64"),
    allow(dead_code, unused_imports, reason = "no back end")
)]

mod cache_model;
mod counted;
mod counts;
mod isa;
mod runtime;
mod teams;
#[cfg(not(target_arch = "x86_64"))]
mod unsupported;
#[cfg(target_arch = "x86_64")]
mod x86_64;

pub use cache_model::{CacheLevel, CacheModel, Transfer};
pub use counted::{Block, BlockCount, Burst, Counted, Event, Expense};
pub use counts::{Counts, Gap, Precision, Quantity, Width};
pub use runtime::bursts::BurstPlan;
pub use runtime::modules::{set_hooks, set_stand_ins};
pub use runtime::origins::origin_of;
pub use runtime::thread::{
    check, finish, is_counting, limit_own_code, pass_to_team, resume_after_hook, take, trace,
};
pub use runtime::unfollowed::{Launcher, Suspects, has_other_threads};

use runtime::{calls, modules, thread};

/// Makes this thread count from the moment that the running hook returns, and feed `caches`.
///
/// Calls nest: each needs its [`finish`], and the outermost chooses `caches`.
pub fn start(caches: Option<&'static CacheModel>) {
    modules::set_client(&teams::CLIENT);
    calls::ON_DETOUR.get_or_init(|| teams::detours::take);
    thread::start(caches);
}

/// The instructions of `block`, in order. Their targets are those of a block at `offset`.
pub fn describe(block: &Block, offset: u64) -> Vec<kroof_core::profile::Instruction> {
    isa::describe(&block.code, offset, &block.storage)
}

/// Calls `function(argument)` and counts it, where there are no hooks to start from.
///
/// # Safety
/// The call must be sound by itself and must not unwind. The translator allocates while `function`
/// is stopped at any branch, so `function` must not use the global allocator.
pub unsafe fn count_call(
    function: unsafe extern "C" fn(*mut std::ffi::c_void),
    argument: *mut std::ffi::c_void,
    caches: Option<&'static CacheModel>,
    bursts: Option<BurstPlan>,
) -> Counted {
    start(caches);
    take();
    trace(bursts);
    let arguments = calls::Arguments::new([argument as u64]);
    // SAFETY: the caller's promise.
    unsafe { thread::call(function as usize as u64, &arguments) };
    finish()
}
