//! Counts executed FLOPs and bytes without hardware counters, inside the running process.
//!
//! A counting thread runs a *translation* of the program: each basic block is copied to a private
//! code cache, with a counter added. What a block costs is decoded once, so the totals are the sum
//! of each counter times its block's cost. The program's own code is never changed, and a thread
//! that is not counting runs at full speed.
//!
//! ```text
//!  program ── hook ──┐                       ┌── hook ── program        native
//!            start() │                       │ read(), stop()
//!                    └─ block ─ block ─ … ───┘                          translated
//!                                 │ an OpenMP parallel region
//!                                 └─ each member of the team, in a cache of its own
//! ```
//!
//! Work that cannot be followed is never dropped silently: it leaves a [`Gap`] in the [`Tally`].
//! The `engine` module's documentation is the map of the implementation.

#[cfg_attr(
    not(all(target_arch = "x86_64", target_os = "linux")),
    allow(dead_code, reason = "only the engine feeds the model")
)]
mod cache_model;
#[cfg_attr(
    all(target_arch = "x86_64", target_os = "linux"),
    path = "engine/mod.rs"
)]
#[cfg_attr(
    not(all(target_arch = "x86_64", target_os = "linux")),
    path = "unsupported.rs"
)]
mod engine;
mod tally;

pub use cache_model::{CacheLevel, CacheModel};
pub use tally::{Gap, Precision, Quantity, Tally, Width};

/// Checks that instructions can be counted in this process.
///
/// # Errors
/// Why they cannot.
pub fn check() -> Result<(), Gap> {
    engine::check()
}

/// Names the hooks: functions that always run natively, and end in [`resume_after_hook`].
/// Only the first call has an effect.
pub fn set_hooks(addresses: &[usize]) {
    engine::set_hooks(addresses);
}

/// Makes this thread count from the moment that the running hook returns, and feed `caches`.
///
/// Calls nest: each needs its [`stop`], and the outermost chooses `caches`.
pub fn start(caches: Option<&'static CacheModel>) {
    engine::start(caches);
}

/// All that this thread and its OpenMP teams have counted so far. Subtract two readings with
/// [`Tally::since`]; a failure to start shows as a gap in each reading that follows it.
pub fn read() -> Tally {
    engine::read()
}

/// Undoes one [`start`]. After the last, the running hook returns to native code.
pub fn stop() {
    engine::stop();
}

/// Says whether this thread's count is for code that an exception would leave with no hook to
/// [`stop`] it. If so, a throw makes the thread run natively until this is called again.
pub fn stop_at_throw(stops: bool) {
    engine::stop_at_throw(stops);
}

/// Whether a throw has made this thread run natively.
pub fn has_thrown() -> bool {
    engine::has_thrown()
}

/// Whether the process has threads beside this one and the tool's own.
pub fn has_other_threads() -> bool {
    engine::has_other_threads()
}

/// Whether this thread is counting: since a [`start`], or as a member of a counted team.
pub fn is_counting() -> bool {
    engine::is_counting()
}

/// Keeps work that this thread has read from being added to the launcher of its team as well.
pub fn claim(work: &Tally) {
    engine::claim(work);
}

/// Declares that this thread launches work of its own, so that the time that it runs is not taken
/// for work that another thread's count has missed.
pub fn introduce_thread() {
    engine::introduce_thread();
}

/// Makes a hook return into counted code, if this thread is counting.
///
/// # Safety
/// `slot` is the address of the running hook's own return address, the hook returns no value, and
/// this call is its last act.
#[inline]
pub unsafe fn resume_after_hook(slot: *mut usize) {
    // SAFETY: the caller's promise.
    unsafe { engine::resume_after_hook(slot) }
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
) -> Tally {
    start(caches);
    let before = read();
    // SAFETY: the caller's promise.
    unsafe { engine::call(function, argument) };
    let counted = read().since(&before);
    stop();
    counted
}
