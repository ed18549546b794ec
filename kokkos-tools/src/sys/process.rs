//! Facts about this process, and its standard error.

use std::ffi::CStr;
use std::io::{Error, ErrorKind};

use super::signal_mask::Blocked;

/// A number, never 0, that no other live thread has. A signal handler may ask for it.
#[inline(always)]
pub fn thread_id() -> usize {
    #[cfg(target_arch = "x86_64")]
    {
        let id;
        // SAFETY: the ABI keeps the thread's own control block address there.
        unsafe {
            std::arch::asm!("mov {}, fs:0", out(reg) id, options(nostack, pure, readonly, preserves_flags))
        };
        id
    }
    #[cfg(not(target_arch = "x86_64"))]
    // SAFETY: it has no precondition.
    return unsafe { libc::pthread_self() } as usize;
}

/// The kernel's id of the calling thread.
pub fn task_id() -> u32 {
    // SAFETY: it has no precondition.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

pub fn user_id() -> u32 {
    // SAFETY: it has no precondition.
    unsafe { libc::getuid() }
}

pub fn host_name() -> String {
    let mut name = [0_u8; 256];
    // SAFETY: the length leaves the last byte 0.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len() - 1) };
    CStr::from_bytes_until_nul(&name)
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

/// The program and its arguments.
pub fn command_line() -> Vec<String> {
    let bytes = std::fs::read("/proc/self/cmdline").unwrap_or_default();
    String::from_utf8_lossy(&bytes)
        .split_terminator('\0')
        .map(String::from)
        .collect()
}

/// How many threads the process has, an ended main thread included.
pub fn thread_count() -> Option<u32> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    status
        .lines()
        .find_map(|line| line.strip_prefix("Threads:"))?
        .trim()
        .parse()
        .ok()
}

/// Writes to standard error, without a lock, without SIGPIPE, and without waiting long on a full pipe.
pub fn write_error(text: &str) {
    let blocked = Blocked::all();
    for chunk in text.as_bytes().chunks(libc::PIPE_BUF) {
        let mut stream = libc::pollfd {
            fd: libc::STDERR_FILENO,
            events: libc::POLLOUT,
            revents: 0,
        };
        // SAFETY: each call is given one valid buffer and its length.
        let written = unsafe {
            if libc::poll(&raw mut stream, 1, 1000) != 1 || stream.revents != libc::POLLOUT {
                return;
            }
            libc::write(stream.fd, chunk.as_ptr().cast(), chunk.len())
        };
        if written < 0 {
            match Error::last_os_error().kind() {
                ErrorKind::BrokenPipe => blocked.discard(libc::SIGPIPE),
                ErrorKind::FileTooLarge => blocked.discard(libc::SIGXFSZ),
                _ => {}
            }
            return;
        }
    }
}

/// Has `exit()` call `handler`, before the handlers that were registered earlier.
pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the library is never unloaded, so the handler stays.
    unsafe { libc::atexit(handler) };
}

/// Has `fork()` call these before it, and after it in the parent and in the child.
pub fn at_fork(
    before: unsafe extern "C" fn(),
    in_parent: unsafe extern "C" fn(),
    in_child: unsafe extern "C" fn(),
) {
    // SAFETY: the library is never unloaded, so the handlers stay.
    unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
}
