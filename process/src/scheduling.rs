//! What the scheduler says of a thread of this process.

use crate::threads::ThreadId;

/// What a thread is doing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    /// It runs, or waits for a processor.
    Runnable,
    /// It sleeps, or is stopped.
    Blocked,
    /// It has ended. The main thread is still listed then.
    Ended,
}

fn read(thread: ThreadId, file: &str) -> Option<Vec<u8>> {
    std::fs::read(format!("/proc/self/task/{thread}/{file}")).ok()
}

/// What `thread` is doing now.
pub fn state(thread: ThreadId) -> State {
    let stat = read(thread, "stat").unwrap_or_default();
    // The name before it, in brackets, may be any bytes.
    let after_name = stat.rsplit(|&byte| byte == b')').next().unwrap_or_default();
    match after_name.get(1) {
        Some(b'R') => State::Runnable,
        Some(b'Z' | b'X') | None => State::Ended,
        Some(_) => State::Blocked,
    }
}

/// Where a blocked thread entered the operating system.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct BlockingCall {
    /// The system call's number; negative in a page fault.
    pub number: i64,
    /// The stack pointer.
    pub stack: u64,
    /// The instruction that it will go on with.
    pub instruction: u64,
}

/// None if `thread` is not blocked.
pub fn blocking_call(thread: ThreadId) -> Option<BlockingCall> {
    let text = String::from_utf8(read(thread, "syscall")?).ok()?;
    let mut words = text.split_whitespace();
    let number = words.next()?.parse().ok()?;
    let mut last = || u64::from_str_radix(words.next_back()?.strip_prefix("0x")?, 16).ok();
    Some(BlockingCall {
        number,
        instruction: last()?,
        stack: last()?,
    })
}

/// A thread's system calls that read and write so far, each with their bytes.
#[derive(Debug, Clone, Copy)]
#[allow(missing_docs, reason = "the type says what the fields are")]
pub struct Transfers {
    pub read: [u64; 2],
    pub written: [u64; 2],
}

/// None where the kernel does not keep count.
pub fn transfers(thread: ThreadId) -> Option<Transfers> {
    let text = String::from_utf8(read(thread, "io")?).ok()?;
    let number = |key| {
        text.lines()
            .find_map(|line| line.strip_prefix(key)?.parse().ok())
    };
    Some(Transfers {
        read: [number("syscr: ")?, number("rchar: ")?],
        written: [number("syscw: ")?, number("wchar: ")?],
    })
}

/// The nanoseconds for which `thread` has waited for a processor, without a wait that still lasts.
/// None where the kernel does not keep count.
pub fn run_delay(thread: ThreadId) -> Option<u64> {
    let text = String::from_utf8(read(thread, "schedstat")?).ok()?;
    text.split_whitespace().nth(1)?.parse().ok()
}
