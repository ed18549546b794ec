//! Keeps `errno` as the program had it.

use std::ffi::c_int;

/// Restores `errno` when dropped.
pub struct Errno(*mut c_int, c_int);

impl Errno {
    /// Where the calling thread keeps its `errno`.
    #[inline]
    pub fn location() -> *mut c_int {
        // SAFETY: it has no precondition.
        unsafe { libc::__errno_location() }
    }

    /// Notes the calling thread's `errno`.
    #[inline]
    pub fn save() -> Self {
        // SAFETY: it is this thread's location.
        unsafe { Self::save_at(Self::location()) }
    }

    /// # Safety
    /// `location` is what [`Errno::location`] returned on this thread.
    #[inline(always)]
    pub unsafe fn save_at(location: *mut c_int) -> Self {
        // SAFETY: the caller's promise.
        Self(location, unsafe { *location })
    }
}

impl Drop for Errno {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: the raw pointer keeps this value on the thread whose location it is.
        unsafe { *self.0 = self.1 };
    }
}
