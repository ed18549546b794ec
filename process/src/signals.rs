//! The calling thread's signal mask, and the process's actions. A signal handler may use both.

use std::ffi::c_int;
use std::mem::zeroed;
use std::ptr::{null, null_mut};

use libc::{SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP};

/// Restores the thread's mask when dropped. A thread that is started meanwhile inherits the block.
pub struct Blocked(libc::sigset_t);

impl Blocked {
    /// Blocks every signal.
    pub fn all() -> Self {
        Self::all_but(&[])
    }

    /// Blocks all but the faults, which would end the process without running its handlers.
    pub fn asynchronous() -> Self {
        Self::all_but(&[SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP])
    }

    fn all_but(signals: &[c_int]) -> Self {
        // SAFETY: a set is plain data, and the calls only touch the two given.
        unsafe {
            let (mut blocked, mut before) = (zeroed(), zeroed());
            libc::sigfillset(&raw mut blocked);
            for &signal in signals {
                libc::sigdelset(&raw mut blocked, signal);
            }
            libc::pthread_sigmask(libc::SIG_BLOCK, &raw const blocked, &raw mut before);
            Self(before)
        }
    }

    /// Whether `signal` was blocked before.
    pub fn was_blocked(&self, signal: c_int) -> bool {
        // SAFETY: the set is the one that the kernel gave.
        unsafe { libc::sigismember(&raw const self.0, signal) == 1 }
    }

    /// Takes back `signal`, which a failed call of ours has just raised.
    pub fn discard(&self, signal: c_int) {
        // SAFETY: as above; a zero timeout returns at once.
        unsafe {
            let (mut only, at_once) = (zeroed(), zeroed());
            libc::sigaddset(&raw mut only, signal);
            libc::sigtimedwait(&raw const only, null_mut(), &raw const at_once);
        }
    }
}

impl Drop for Blocked {
    fn drop(&mut self) {
        // SAFETY: the set is the one that the kernel gave.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &raw const self.0, null_mut()) };
    }
}

/// Runs `work` so that the threads that it starts never take a signal meant for the program.
pub fn without_signals<T>(work: impl FnOnce() -> T) -> T {
    let _blocked = Blocked::asynchronous();
    work()
}

/// What `signal` does at present.
pub fn action_of(signal: c_int) -> libc::sigaction {
    // SAFETY: the structure is plain data, and a null new action changes nothing.
    unsafe {
        let mut action = zeroed();
        libc::sigaction(signal, null(), &raw mut action);
        action
    }
}
