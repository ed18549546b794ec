//! Facts about this process, its memory and its standard error.

use std::ffi::CStr;
use std::io::{Error, ErrorKind};

use kroof_process::{Errno, signals::Blocked};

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

/// Fresh, zeroed memory from the system.
pub fn map_pages(bytes: usize) -> Option<*mut u8> {
    let _errno = Errno::save();
    let (access, sharing) = (
        libc::PROT_READ | libc::PROT_WRITE,
        libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
    );
    // SAFETY: a new anonymous mapping disturbs no other.
    let pages = unsafe { libc::mmap(std::ptr::null_mut(), bytes, access, sharing, -1, 0) };
    (pages != libc::MAP_FAILED).then_some(pages.cast())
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
