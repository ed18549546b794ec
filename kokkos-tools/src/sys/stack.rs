//! The stack of a thread that crashes.

use std::ffi::c_void;
use std::ptr::null_mut;

use super::standard_error::{self, write_error};

/// Fills `frames` with return addresses, and returns how many.
pub fn backtrace(frames: &mut [*mut c_void]) -> i32 {
    // SAFETY: the length is that of the buffer.
    unsafe { libc::backtrace(frames.as_mut_ptr(), frames.len() as i32) }
}

/// Prints the calling thread's frames without allocating.
pub fn print_backtrace() {
    let mut frames = [null_mut(); 64];
    let count = backtrace(&mut frames);
    write_error("kroof: backtrace (addr2line -Cfe FILE OFFSET gives the lines):\n");
    if standard_error::is_open() {
        // SAFETY: the first `count` frames were just filled.
        unsafe { libc::backtrace_symbols_fd(frames.as_ptr(), count, libc::STDERR_FILENO) };
    }
}
