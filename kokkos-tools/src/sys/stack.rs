//! The stack of a thread that crashes.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use super::process::{map_pages, write_error};

const SIGNAL_STACK_BYTES: usize = 256 << 10;

/// A stack for signal handlers, without which an overflow could not be handled. It is mapped on first
/// use and never freed, and serves one thread at a time.
#[derive(Debug, Default)]
pub struct SignalStack(usize);

impl SignalStack {
    /// Gives it to the calling thread, unless that has one.
    pub fn install(&mut self) {
        if current_stack().ss_flags & libc::SS_DISABLE == 0 {
            return;
        }
        if self.0 == 0 {
            self.0 = map_pages(SIGNAL_STACK_BYTES).map_or(0, |pages| pages as usize);
        }
        if self.0 != 0 {
            self.set(0);
        }
    }

    /// Takes it from the calling thread, if that has it.
    pub fn uninstall(&self) {
        if current_stack().ss_sp as usize == self.0 {
            self.set(libc::SS_DISABLE);
        }
    }

    fn set(&self, ss_flags: i32) {
        let stack = libc::stack_t {
            ss_sp: self.0 as *mut c_void,
            ss_flags,
            ss_size: SIGNAL_STACK_BYTES,
        };
        // SAFETY: the pages are ours for good, or the stack is being disabled.
        unsafe { libc::sigaltstack(&raw const stack, null_mut()) };
    }
}

fn current_stack() -> libc::stack_t {
    // SAFETY: the structure is plain data, and a null new stack changes nothing.
    unsafe {
        let mut stack = std::mem::zeroed();
        libc::sigaltstack(null(), &raw mut stack);
        stack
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
