//! Writes to standard error, and never to a file of the program's that has taken its number.

use std::io::{Error, ErrorKind};
use std::sync::OnceLock;

use kroof_process::{Uncancellable, signals::Blocked};
use libc::{STDERR_FILENO, STDOUT_FILENO};

/// The device and inode of standard error when the library was first used.
static ORIGINAL: OnceLock<Option<(u64, u64)>> = OnceLock::new();

unsafe extern "C" {
    static stderr: *mut libc::FILE;
}

fn identity(descriptor: i32) -> Option<(u64, u64)> {
    // SAFETY: the structure is plain data, which the call fills.
    unsafe {
        let mut status: libc::stat = std::mem::zeroed();
        (libc::fstat(descriptor, &raw mut status) == 0).then_some((status.st_dev, status.st_ino))
    }
}

/// Whether the descriptor is still standard error, or was clearly meant to become it.
pub fn is_open() -> bool {
    let now = identity(STDERR_FILENO);
    // SAFETY: neither call changes anything. The C library's own stream outlives its closing.
    let (flags, of_stream) = unsafe {
        (
            libc::fcntl(STDERR_FILENO, libc::F_GETFD),
            libc::fileno(stderr),
        )
    };
    let was_reused = flags != 0 || of_stream != STDERR_FILENO;
    let original = *ORIGINAL.get_or_init(|| now.filter(|_| !was_reused));
    now.is_some() && (now == original || now == identity(STDOUT_FILENO))
}

/// Writes without a lock, without SIGPIPE, and without waiting long on a full pipe.
pub fn write_error(text: &str) {
    let (blocked, _uncancellable) = (Blocked::all(), Uncancellable::begin());
    for chunk in text.as_bytes().chunks(libc::PIPE_BUF) {
        let mut stream = libc::pollfd {
            fd: STDERR_FILENO,
            events: libc::POLLOUT,
            revents: 0,
        };
        // SAFETY: each call is given one valid buffer and its length.
        let written = unsafe {
            let is_ready = libc::poll(&raw mut stream, 1, 1000) == 1;
            if !is_ready || stream.revents != libc::POLLOUT || !is_open() {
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
