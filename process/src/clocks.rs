//! The kernel's clocks, in nanoseconds. A signal handler may read the time.

use crate::threads::ThreadId;

/// The clock of traces and of GPU activity records.
#[inline]
pub fn monotonic() -> u64 {
    read(libc::CLOCK_MONOTONIC).unwrap_or(0)
}

/// How far [`monotonic`] is ahead of the kernel's own clock, as in a restored container.
pub fn monotonic_offset() -> i64 {
    let offsets = std::fs::read_to_string("/proc/self/timens_offsets").unwrap_or_default();
    let line = offsets.lines().find(|line| line.starts_with("monotonic"));
    let parts = line.unwrap_or_default().split_whitespace();
    let numbers = parts.filter_map(|part| part.parse::<i64>().ok());
    numbers
        .zip([1_000_000_000, 1])
        .map(|(count, unit)| count * unit)
        .sum()
}

/// The seconds since this process was started, to within a tick of 10 ms.
pub fn process_age() -> Option<f64> {
    let stat = std::fs::read("/proc/self/stat").ok()?;
    // The name before it, in brackets, may be any bytes.
    let fields = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
    let ticks: f64 = fields.split_whitespace().nth(19)?.parse().ok()?;
    // SAFETY: the call has no precondition.
    let tick = 1.0 / unsafe { libc::sysconf(libc::_SC_CLK_TCK) } as f64;
    Some((read(libc::CLOCK_BOOTTIME)? as f64 * 1e-9 - (ticks + 0.5) * tick).max(0.0))
}

/// The processor time of all threads.
#[inline]
pub fn process_cpu() -> u64 {
    read(libc::CLOCK_PROCESS_CPUTIME_ID).unwrap_or(0)
}

/// The processor time of the calling thread.
#[inline]
pub fn own_cpu() -> u64 {
    read(libc::CLOCK_THREAD_CPUTIME_ID).unwrap_or(0)
}

/// The processor time of `thread`; none once it has ended. Unlike the process's clock, it is up to
/// date even while that thread is running.
pub fn thread_cpu(thread: ThreadId) -> Option<u64> {
    const PER_THREAD_SCHEDULER_TIME: libc::clockid_t = 6;
    read(!thread << 3 | PER_THREAD_SCHEDULER_TIME)
}

#[inline]
fn read(clock: libc::clockid_t) -> Option<u64> {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is writable, and a clock that does not exist is only an error.
    let status = unsafe { libc::clock_gettime(clock, &raw mut time) };
    (status == 0).then(|| time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
}
