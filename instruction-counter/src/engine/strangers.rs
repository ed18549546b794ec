//! Notices threads that may be doing a kernel's work uncounted.
//!
//! A *stranger* is a thread that has never launched work or been in a counted team: a worker of
//! Kokkos::Threads or of a BLAS library, say. Counted code that hands one some work must also
//! wait for it. So a stranger's processor time is held against a count only if the counted code
//! synchronised: by an atomic, a spin loop or a system call. Otherwise it is only reported.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use std::time::Duration;

use libc::pid_t;

use crate::{Quantity, Tally};

const THREADS: &str = "/proc/self/task";
/// The tool's own threads have names that start so.
const TOOL_THREAD: &[u8] = b"kroof";

static INTRODUCED: Mutex<BTreeSet<pid_t>> = Mutex::new(BTreeSet::new());
static INTRODUCTIONS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static IS_INTRODUCED: Cell<bool> = const { Cell::new(false) };
}

pub fn introduce_thread() {
    if !IS_INTRODUCED.replace(true) {
        // SAFETY: `gettid` has no requirements.
        let thread = unsafe { libc::syscall(libc::SYS_gettid) } as pid_t;
        INTRODUCED
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(thread);
        INTRODUCTIONS.fetch_add(1, Ordering::Release);
    }
}

/// The strangers' clocks at the last reading.
#[derive(Default)]
pub struct Watch {
    /// The numbers of threads and of introductions when `clocks` was listed.
    listed: Option<(u64, usize)>,
    clocks: Vec<(pid_t, u64)>,
    own_clock: Option<u64>,
    is_running: bool,
}

impl Watch {
    /// Makes the next reading the first: what strangers do until then concerns no count.
    pub fn pause(&mut self) {
        self.is_running = false;
    }

    /// Adds the processor time since the last reading to `counted`, the work of the same period.
    /// The dispatcher took `overhead` of it.
    pub fn read(&mut self, counted: &mut Tally, overhead: Duration) {
        self.list();
        let mut used = 0;
        for (thread, clock) in &mut self.clocks {
            match nanoseconds(thread_clock(*thread)) {
                Some(now) => used += now.saturating_sub(std::mem::replace(clock, now)),
                None => self.listed = None,
            }
        }
        let own = (!self.clocks.is_empty()).then(|| nanoseconds(libc::CLOCK_THREAD_CPUTIME_ID));
        let before = std::mem::replace(&mut self.own_clock, own.flatten());
        if !std::mem::replace(&mut self.is_running, true) {
            return;
        }
        if let (Some(before), Some(now)) = (before, self.own_clock) {
            counted[Quantity::OwnNanoseconds] +=
                now.saturating_sub(before + overhead.as_nanos() as u64);
        }
        let synchronisation = [Quantity::Atomics, Quantity::Spins, Quantity::SystemCalls];
        match synchronisation
            .iter()
            .any(|&quantity| counted[quantity] > 0)
        {
            true => counted[Quantity::StrangerNanoseconds] += used,
            false => counted[Quantity::BystanderNanoseconds] += used,
        }
    }

    fn list(&mut self) {
        // The folder has a link for each thread.
        let threads = std::fs::metadata(THREADS).map_or(0, |folder| folder.nlink());
        let state = Some((threads, INTRODUCTIONS.load(Ordering::Acquire)));
        if std::mem::replace(&mut self.listed, state) == state {
            return;
        }
        let introduced = INTRODUCED
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone();
        let strangers = all_threads().filter(|id| !introduced.contains(id) && !is_tool(*id));
        let with_clock = |thread| {
            let known = self.clocks.iter().find(|(known, _)| *known == thread);
            known.copied().unwrap_or((thread, 0))
        };
        self.clocks = strangers.map(with_clock).collect();
    }
}

pub fn has_other_threads() -> bool {
    super::keeping_errno(|| all_threads().filter(|&id| !is_tool(id)).nth(1).is_some())
}

fn all_threads() -> impl Iterator<Item = pid_t> {
    let entries = std::fs::read_dir(THREADS).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

fn is_tool(thread: pid_t) -> bool {
    let name = std::fs::read(format!("{THREADS}/{thread}/comm")).unwrap_or_default();
    // A program named like the tool passes its name on to its threads.
    name.starts_with(TOOL_THREAD) && Some(name) != std::fs::read("/proc/self/comm").ok()
}

/// Linux's clock for the processor time of one thread. Unlike the process's clock, it is up to
/// date even while that thread is running.
fn thread_clock(thread: pid_t) -> libc::clockid_t {
    const PER_THREAD_SCHEDULER_TIME: libc::clockid_t = 6;
    !thread << 3 | PER_THREAD_SCHEDULER_TIME
}

fn nanoseconds(clock: libc::clockid_t) -> Option<u64> {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is writable, and a clock that does not exist is only an error.
    let status = unsafe { libc::clock_gettime(clock, &mut time) };
    (status == 0).then(|| time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
}
