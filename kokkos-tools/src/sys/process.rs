//! Facts about this process, its memory and its endings.

use std::ffi::CStr;

use kroof_process::{Errno, procfs};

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
    let bytes = std::fs::read(procfs::own("cmdline")).unwrap_or_default();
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

/// `exit()`, with no signal blocked, as the program's last thread would have called it.
pub fn exit() -> ! {
    // SAFETY: zeros are the empty set, and no other thread of the program is left.
    unsafe {
        libc::pthread_sigmask(libc::SIG_SETMASK, &std::mem::zeroed(), std::ptr::null_mut());
        libc::exit(0)
    }
}

/// Has `exit()` and `quick_exit()` call `handler`, before the handlers that were registered earlier.
pub fn at_exit(handler: extern "C" fn()) {
    unsafe extern "C" {
        fn at_quick_exit(handler: extern "C" fn()) -> i32;
    }
    // SAFETY: the library is never unloaded, so the handler stays.
    unsafe { (libc::atexit(handler), at_quick_exit(handler)) };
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
