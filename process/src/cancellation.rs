//! Keeps `pthread_cancel` from ending a thread inside kroof, whose frames it must not unwind.

use std::ffi::c_int;

const DISABLE: c_int = 1;

unsafe extern "C" {
    fn pthread_setcancelstate(state: c_int, before: *mut c_int) -> c_int;
}

/// While it lives, a request to cancel the calling thread waits.
pub struct Uncancellable(c_int);

impl Uncancellable {
    /// From now on.
    #[inline]
    pub fn begin() -> Self {
        let mut before = 0;
        // SAFETY: the pointer is to a local.
        unsafe { pthread_setcancelstate(DISABLE, &raw mut before) };
        Self(before)
    }
}

impl Drop for Uncancellable {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: as above.
        unsafe { pthread_setcancelstate(self.0, &raw mut self.0) };
    }
}
