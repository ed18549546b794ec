//! The stack of a thread that crashes.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use super::process::write_error;

const SIGNAL_STACK_BYTES: usize = 256 << 10;

/// Gives the calling thread a stack for handlers if it has none, so that an overflow can be handled.
pub fn provide_for_signals() {
    // SAFETY: the new stack is a mapping of its own, which is never freed.
    unsafe {
        let mut stack: libc::stack_t = std::mem::zeroed();
        if libc::sigaltstack(null(), &raw mut stack) != 0 || stack.ss_flags & libc::SS_DISABLE == 0
        {
            return;
        }
        let (access, sharing) = (
            libc::PROT_READ | libc::PROT_WRITE,
            libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
        );
        let pages = libc::mmap(null_mut(), SIGNAL_STACK_BYTES, access, sharing, -1, 0);
        if pages != libc::MAP_FAILED {
            libc::sigaltstack(
                &libc::stack_t {
                    ss_sp: pages,
                    ss_flags: 0,
                    ss_size: SIGNAL_STACK_BYTES,
                },
                null_mut(),
            );
        }
    }
}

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
    // SAFETY: the first `count` frames were just filled.
    unsafe { libc::backtrace_symbols_fd(frames.as_ptr(), count, libc::STDERR_FILENO) };
}
