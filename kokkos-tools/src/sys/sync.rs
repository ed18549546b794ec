//! Waiting, waking and memory barriers that a signal handler may use.

pub use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, SeqCst};
use std::sync::atomic::{AtomicU32, compiler_fence, fence};
use std::time::{Duration, Instant};

/// Waits until `word` satisfies `done`, or returns false after `limit`.
pub fn wait_until(word: &AtomicU32, limit: Duration, done: impl Fn(u32) -> bool) -> bool {
    let started = Instant::now();
    loop {
        let value = word.load(Acquire);
        if done(value) {
            return true;
        }
        let Some(left) = limit.checked_sub(started.elapsed()) else {
            return false;
        };
        let timeout = libc::timespec {
            tv_sec: left.as_secs() as _,
            tv_nsec: left.subsec_nanos().into(),
        };
        let operation = libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG;
        // SAFETY: both pointers are valid for the call, which only reads them.
        unsafe {
            libc::syscall(
                libc::SYS_futex,
                word.as_ptr(),
                operation,
                value,
                &raw const timeout,
            )
        };
    }
}

/// Wakes every thread that waits on `word`.
pub fn wake(word: &AtomicU32) {
    let operation = libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG;
    // SAFETY: the kernel uses the address only as a key.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), operation, i32::MAX) };
}

/// Sleeps, and unlike `sleep` never acts on a request to cancel the thread.
pub fn nap(length: Duration) {
    wait_until(&AtomicU32::new(0), length, |_| false);
}

/// Asks `done` until it says yes, or returns false after `limit`.
pub fn poll(limit: Duration, mut done: impl FnMut() -> bool) -> bool {
    let started = Instant::now();
    while !done() {
        if started.elapsed() > limit {
            return false;
        }
        nap(Duration::from_micros(50));
    }
    true
}

/// A full memory barrier as against a [`heavy_barrier`], for no instruction.
#[inline(always)]
pub fn light_barrier() {
    compiler_fence(SeqCst);
}

/// Makes every other thread pass a memory barrier, so that they need none of their own.
pub fn heavy_barrier() {
    // SAFETY: the call takes no pointer.
    let membarrier =
        |command: libc::c_int| unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 };
    let expedited = || membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED);
    if !(expedited() || membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) && expedited())
    {
        // Before Linux 4.14: a store leaves a core's buffer thousands of times sooner than this.
        fence(SeqCst);
        nap(Duration::from_millis(10));
    }
}
