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

/// The nanoseconds for which `thread` has waited for a processor, without a wait that still lasts.
/// None where the kernel does not keep count.
pub fn run_delay(thread: ThreadId) -> Option<u64> {
    let text = String::from_utf8(read(thread, "schedstat")?).ok()?;
    text.split_whitespace().nth(1)?.parse().ok()
}
