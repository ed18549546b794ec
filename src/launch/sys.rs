//! The command's system calls.

use std::ffi::c_int;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use kroof_process::signals::{Blocked, action_of};

pub fn is_ignored(signal: c_int) -> bool {
    action_of(signal).sa_sigaction == libc::SIG_IGN
}

/// `child` must not have been waited for, or its id could be another process's by now.
pub fn send(child: &Child, signal: c_int) {
    // SAFETY: `kill` touches no memory.
    unsafe { libc::kill(child.id() as libc::pid_t, signal) };
}

pub fn shares_our_group(child: &Child) -> bool {
    // SAFETY: neither call touches memory.
    unsafe { libc::getpgid(child.id() as libc::pid_t) == libc::getpgrp() }
}

/// Forks and executes. Unlike `posix_spawn`, that runs a script which lacks a `#!` line, and leaves
/// none of glibc's own signals ignored.
pub fn start_as_a_shell_does(command: &mut Command) -> io::Result<Child> {
    // SAFETY: the closure does nothing; having one is what rules `posix_spawn` out.
    unsafe { command.pre_exec(|| Ok(())) }.spawn()
}

/// Makes `command` start with every signal blocked.
pub fn block_signals_in(command: &mut Command) {
    // SAFETY: blocking is async-signal-safe.
    unsafe {
        command.pre_exec(|| {
            std::mem::forget(Blocked::all());
            Ok(())
        });
    }
}

/// Fast enough for the constants of a large executable.
pub fn contains(haystack: &[u8], needle: &[u8]) -> bool {
    // SAFETY: each pointer is valid for the length beside it.
    let found = unsafe {
        libc::memmem(
            haystack.as_ptr().cast(),
            haystack.len(),
            needle.as_ptr().cast(),
            needle.len(),
        )
    };
    !found.is_null()
}
