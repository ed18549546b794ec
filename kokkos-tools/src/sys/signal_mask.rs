//! Blocks signals on the calling thread for a while.

use std::ffi::c_int;
use std::mem::zeroed;
use std::ptr::null_mut;

/// Restores the thread's mask when dropped.
pub struct Blocked(libc::sigset_t);

impl Blocked {
    /// Blocks every signal; a thread that is started meanwhile inherits that.
    pub fn all() -> Self {
        // SAFETY: a set is plain data, and the calls only touch the two given.
        unsafe {
            let (mut all, mut before) = (zeroed(), zeroed());
            libc::sigfillset(&raw mut all);
            libc::pthread_sigmask(libc::SIG_BLOCK, &raw const all, &raw mut before);
            Self(before)
        }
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
