//! The threads of this process.

use crate::source::ThreadId;
use std::str::FromStr;

/// The name of the thread that rotates event sets.
pub(crate) const ROTATOR: &str = "kroof-rotator";
const OWN_THREADS: [&str; 4] = ["kroof-saver", "kroof-cuda", "kroof-cupti", ROTATOR];

pub(crate) fn current() -> ThreadId {
    // SAFETY: the call takes no arguments. The `gettid` wrapper is missing before glibc 2.30.
    unsafe { libc::syscall(libc::SYS_gettid) as ThreadId }
}

pub(crate) fn exists(thread: ThreadId) -> bool {
    std::path::Path::new(&format!("/proc/self/task/{thread}")).exists()
}

/// The program's threads, without kroof's own, in order.
pub(crate) fn of_program() -> Vec<ThreadId> {
    let mut threads: Vec<ThreadId> = numbered_entries("/proc/self/task");
    threads.retain(|thread| {
        let name = std::fs::read_to_string(format!("/proc/self/task/{thread}/comm"));
        name.is_ok_and(|name| !OWN_THREADS.contains(&name.trim_end()))
    });
    threads.sort_unstable();
    threads
}

pub(crate) fn numbered_entries<T: FromStr>(folder: &str) -> Vec<T> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect()
}

/// Keeps the program's asynchronous signals away from the calling thread.
pub(crate) fn block_signals() {
    // SAFETY: the set is a local, filled before it is read.
    unsafe {
        let mut signals = std::mem::zeroed();
        libc::sigfillset(&mut signals);
        for fault in [
            libc::SIGSEGV,
            libc::SIGBUS,
            libc::SIGFPE,
            libc::SIGILL,
            libc::SIGTRAP,
        ] {
            libc::sigdelset(&mut signals, fault);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &signals, std::ptr::null_mut());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_threads_of_other_components_are_not_the_programs() {
        for (name, expected) in [
            ("kroof-cupti", false),
            ("kroof-cuda", false),
            ("solver", true),
        ] {
            let thread = std::thread::Builder::new().name(name.into());
            let is_listed = thread.spawn(|| of_program().contains(&current())).unwrap();
            assert_eq!(is_listed.join().unwrap(), expected, "{name}");
        }
    }
}
