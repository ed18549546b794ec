//! How other threads reach the saver: by atomics and futexes alone, so that a signal handler can.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI32, AtomicU32};
use std::time::Duration;

use crate::sys::{standard_error::write_error, sync};
use crate::thread::Slot;

/// How long the program waits for its last save, and a signal handler for its own. Slurm's SIGKILL
/// follows its SIGTERM after 30 seconds.
pub const FINAL_PATIENCE: Duration = Duration::from_secs(300);
pub const SIGNAL_PATIENCE: Duration = Duration::from_secs(20);

/// Rises whenever the saver has something to look at.
pub static BELL: AtomicU32 = AtomicU32::new(0);
/// The number of the saver that runs, or 0.
pub static RUNNING: AtomicU32 = AtomicU32::new(0);
/// Its id. `abort()` runs the signal handler even there, and it must not wait for itself.
pub static THREAD: AtomicI32 = AtomicI32::new(0);

static REQUESTED: AtomicU32 = AtomicU32::new(0);
static SERVED: AtomicU32 = AtomicU32::new(0);

/// Has the saver write the profile, and waits up to `patience` for that. False with none to ask.
pub fn save(patience: Duration) -> bool {
    if RUNNING.load(Acquire) == 0 || THREAD.load(Relaxed) == kroof_process::threads::current() {
        return false;
    }
    let ticket = REQUESTED.fetch_add(1, AcqRel).wrapping_add(1);
    ring();
    let is_served = |served: u32| served.wrapping_sub(ticket).cast_signed() >= 0;
    if !sync::wait_until(&SERVED, patience, is_served) {
        write_error(
            "kroof: gave up waiting for the profile to be written; any earlier checkpoint stands\n",
        );
    }
    true
}

/// The same in a signal handler, which may have interrupted one of its thread's hooks.
pub fn save_in_handler() {
    let save = || _ = save(SIGNAL_PATIENCE);
    Slot::current().map_or_else(save, |slot| slot.freeze_during(save));
}

/// For the saver: answers all waiting requests with one `save`, and returns whether there were any.
pub fn serve(save: impl FnOnce()) -> bool {
    let requested = REQUESTED.load(Acquire);
    let any = requested != SERVED.load(Relaxed);
    if any {
        save();
        SERVED.store(requested, Release);
        sync::wake(&SERVED);
    }
    any
}

/// Has the saver look around.
pub fn ring() {
    BELL.fetch_add(1, Release);
    sync::wake(&BELL);
}

/// In the child of a fork, which has no saver and no thread that waits for one.
pub fn forget() {
    RUNNING.store(0, Release);
    SERVED.store(REQUESTED.load(Relaxed), Release);
}
