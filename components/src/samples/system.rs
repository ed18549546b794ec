//! What a launching thread does where the samples cannot see it: asleep, or in the operating system.
//!
//! Where `perf_event_paranoid` forbids sampling the operating system, that time is found from the samples
//! that are missing. It is told apart by page faults, and by the bytes that the thread read and wrote.

use kroof_core::profile::State;
use kroof_process::scheduling::{self, Transfers};
use kroof_process::threads::ThreadId;
use kroof_process::unwind::{Snapshot, read_memory};

use super::activity::{Activity, Moment};

pub const STACK_BYTES: usize = 8 << 10;
/// A page fault takes so many nanoseconds at the most, unless the page is huge; and if it is.
const LONGEST_FAULT: [f64; 2] = [5e3, 500e3];
/// Reading or writing takes at most so many nanoseconds on the processor: for a call, and for a byte.
const SLOWEST_TRANSFER: [f64; 2] = [20e3, 10.0];

/// The state of a thread that is in the system call `number`, or in a page fault if that is negative.
fn state_of(number: i64) -> State {
    match number {
        ..0 => State::PageFault,
        libc::SYS_read
        | libc::SYS_readv
        | libc::SYS_pread64
        | libc::SYS_preadv
        | libc::SYS_recvfrom
        | libc::SYS_recvmsg => State::Reading,
        libc::SYS_write
        | libc::SYS_writev
        | libc::SYS_pwrite64
        | libc::SYS_pwritev
        | libc::SYS_sendto
        | libc::SYS_sendmsg => State::Writing,
        libc::SYS_openat
        | libc::SYS_close
        | libc::SYS_fsync
        | libc::SYS_fdatasync
        | libc::SYS_msync
        | libc::SYS_flock
        | libc::SYS_fcntl
        | libc::SYS_ftruncate
        | libc::SYS_newfstatat
        | libc::SYS_statx
        | libc::SYS_connect
        | libc::SYS_accept
        | libc::SYS_accept4 => State::Io,
        libc::SYS_nanosleep | libc::SYS_clock_nanosleep => State::Sleeping,
        libc::SYS_futex
        | libc::SYS_wait4
        | libc::SYS_waitid
        | libc::SYS_semop
        | libc::SYS_semtimedop => State::Waiting,
        _ => State::System,
    }
}

/// Where `thread` is blocked, if it is and stays so meanwhile.
pub fn where_blocked(thread: ThreadId) -> Option<(State, Snapshot)> {
    let call = scheduling::blocking_call(thread)?;
    let bytes = read_memory(call.stack, STACK_BYTES);
    let snapshot = Snapshot {
        instruction: call.instruction,
        stack: call.stack,
        words: bytes
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(u64::from_ne_bytes)
            .collect(),
        ..Snapshot::default()
    };
    (scheduling::blocking_call(thread)? == call).then(|| (state_of(call.number), snapshot))
}

/// Tells the samples that were taken in a page fault from those in a system call.
pub fn find_faults(activity: &mut Activity) {
    let is_fault = |snapshot: &Snapshot| {
        (activity.faults.iter()).any(|it| it.sample.instruction == snapshot.instruction)
    };
    for moment in activity
        .moments
        .iter_mut()
        .filter(|it| it.state == State::System)
    {
        if moment.snapshot.as_ref().is_some_and(is_fault) {
            moment.state = State::PageFault;
        }
    }
}

/// Finds the samples that are missing because they fell into the operating system, which an
/// unprivileged process may not sample.
#[derive(Default)]
pub struct Gaps {
    /// The nanoseconds on the processor since the last sample, less those of the missing ones.
    since_sample: u64,
    transfers: Option<Transfers>,
}

impl Gaps {
    /// Adds them to the moments of `activity`, whose samples come every `period`.
    pub fn fill(&mut self, thread: ThreadId, period: u64, activity: &mut Activity) {
        let mut missing = Vec::new();
        let mut samples = activity.samples.iter().map(|it| it.time).peekable();
        for span in &activity.running {
            let mut from = span.start;
            while from < span.end {
                let sample = samples.next_if(|&time| time <= span.end);
                let until = sample.unwrap_or(span.end).max(from);
                self.since_sample += until - from;
                while self.since_sample > period + period / 2 {
                    self.since_sample -= period;
                    missing.push(until.saturating_sub(self.since_sample).max(span.start));
                }
                self.since_sample *= u64::from(sample.is_none());
                from = until;
            }
        }
        let is_long = missing.len() > 1;
        let mut transfer = self.transfer(thread, is_long);
        for time in missing {
            // Reading into fresh memory has faults of the system's own, which are not sampled.
            let longest = LONGEST_FAULT[usize::from(transfer.is_none())];
            let reach = |weight: f64| (weight * longest) as u64;
            let faults = activity.faults.iter().map(|it| &it.sample);
            let near = faults.filter(|it| it.time.abs_diff(time) <= reach(it.weight));
            let (state, instruction) =
                match (near.min_by_key(|it| it.time.abs_diff(time)), &mut transfer) {
                    (Some(fault), _) => (State::PageFault, Some(fault.instruction)),
                    (None, Some((state, left))) if *left > 0.0 => {
                        *left -= period as f64;
                        (*state, None)
                    }
                    _ => (State::Beneath, None),
                };
            activity.moments.push(Moment {
                time,
                state,
                seconds: period as f64 * 1e-9,
                is_blocked: false,
                snapshot: instruction.map(|instruction| Snapshot {
                    instruction,
                    ..Snapshot::default()
                }),
            });
        }
        activity.moments.sort_by_key(|it| it.time);
    }

    /// Whether the thread has mostly read or written since the last time, and how long that could take.
    fn transfer(&mut self, thread: ThreadId, is_wanted: bool) -> Option<(State, f64)> {
        let now = scheduling::transfers(thread)?;
        let before = self.transfers.replace(now).filter(|_| is_wanted)?;
        let time = |[calls, bytes]: [u64; 2], before: [u64; 2]| {
            SLOWEST_TRANSFER[0] * (calls - before[0]) as f64
                + SLOWEST_TRANSFER[1] * (bytes - before[1]) as f64
        };
        let (read, written) = (
            time(now.read, before.read),
            time(now.written, before.written),
        );
        let state = if read > written {
            State::Reading
        } else {
            State::Writing
        };
        (read + written > LONGEST_FAULT[1]).then_some((state, read + written))
    }
}
