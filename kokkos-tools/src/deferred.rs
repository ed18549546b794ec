//! Signals that came while their thread was inside the library, where the saver could not work.
//! Each is sent again as the thread leaves.

use std::cell::UnsafeCell;
use std::ffi::c_int;
use std::mem::zeroed;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI32, AtomicU32};

use kroof_process::Errno;
use kroof_process::threads::{self, ThreadId};

use crate::sys::{heap, sync};
use crate::thread::Slot;

/// After this many of the saver's looks, a deferred signal waits no longer.
const MAX_LOOKS: u32 = 30;

/// The place of one kind of signal.
pub struct Deferred {
    /// The thread that must get the signal again, or 0; and the details that came with it.
    thread: AtomicI32,
    details: UnsafeCell<libc::siginfo_t>,
    looks: AtomicU32,
}

// SAFETY: `details` is reached only by the thread that `thread` names.
unsafe impl Sync for Deferred {}

/// By number, the signals that are not real-time ones.
// SAFETY: zeros are valid for every field.
pub static SIGNALS: [Deferred; 32] = unsafe { zeroed() };
/// How many are deferred.
static COUNT: AtomicU32 = AtomicU32::new(0);

impl Deferred {
    /// Keeps the signal for the calling thread. A second one merges with it, as it would in the kernel.
    pub fn keep(&self, details: Option<libc::siginfo_t>) {
        if self.pass(0, threads::current()) {
            // SAFETY: this thread now owns the cell, and the details are plain data.
            unsafe { *self.details.get() = details.unwrap_or(zeroed()) };
            COUNT.fetch_add(1, Release);
        }
    }

    pub fn is_overdue(&self) -> bool {
        self.looks.load(Acquire) >= MAX_LOOKS
    }

    pub fn note_handled(&self) {
        self.looks.store(0, Release);
    }

    fn pass(&self, from: ThreadId, to: ThreadId) -> bool {
        (self.thread.compare_exchange(from, to, AcqRel, Acquire)).is_ok()
    }

    fn take(&self, thread: ThreadId) -> bool {
        let taken = self.pass(thread, 0);
        COUNT.fetch_sub(taken.into(), Release);
        taken
    }
}

/// Each deferred signal with its number and its thread.
fn pending() -> impl Iterator<Item = (c_int, &'static Deferred, ThreadId)> {
    let all = (0..).zip(&SIGNALS);
    all.map(|(signal, deferred)| (signal, deferred, deferred.thread.load(Acquire)))
        .filter(|entry| entry.2 != 0)
}

pub fn is_inside_library() -> bool {
    heap::is_held_by_this_thread() || Slot::current().is_some_and(Slot::is_inside)
}

/// Sends this thread the signals that came while it was inside the library, once it is outside.
#[inline(always)]
pub fn deliver() {
    sync::light_barrier();
    if COUNT.load(Relaxed) != 0 {
        deliver_now();
    }
}

#[cold]
fn deliver_now() {
    if is_inside_library() {
        return;
    }
    let (_errno, process, own) = (Errno::save(), std::process::id(), threads::current());
    for (signal, deferred, _) in pending().filter(|entry| entry.2 == own) {
        // SAFETY: this thread owns the cell, and may send itself any details.
        unsafe {
            let (details, queue) = (*deferred.details.get(), libc::SYS_rt_tgsigqueueinfo);
            if deferred.take(own) && libc::syscall(queue, process, own, signal, &details) != 0 {
                libc::raise(signal);
            }
        }
    }
}

/// For the saver: sends again the signals whose thread is stuck inside. Returns whether any waits.
pub fn force_overdue() -> bool {
    for (signal, deferred, thread) in pending() {
        deferred.looks.fetch_add(1, AcqRel);
        if deferred.is_overdue() && deferred.take(thread) {
            // SAFETY: it takes no pointer, and names a thread of this process.
            unsafe { libc::syscall(libc::SYS_tgkill, std::process::id(), thread, signal) };
        }
    }
    COUNT.load(Acquire) != 0
}

/// In the child of a fork: the parent's signals are not its own.
pub fn forget() {
    pending().for_each(|(_, deferred, _)| deferred.thread.store(0, Relaxed));
    COUNT.store(0, Relaxed);
}
