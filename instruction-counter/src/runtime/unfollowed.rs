//! Notices threads that may be doing a kernel's work uncounted.
//!
//! An *unfollowed* thread has never launched work or been in a counted team: a worker of
//! Kokkos::Threads or of a BLAS library, say. Counted code that hands one some work must also
//! wait for it. So its processor time is held against a count only if the counted code
//! synchronised: by an atomic, a spin loop or a system call. Otherwise it is only reported.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use kroof_process::threads::{self, ThreadId};
use kroof_process::{Errno, clocks};

use crate::counts::{Counts, Quantity};

static INTRODUCED: Mutex<BTreeSet<ThreadId>> = Mutex::new(BTreeSet::new());
static INTRODUCTIONS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static IS_INTRODUCED: Cell<bool> = const { Cell::new(false) };
}

/// Declares that this thread launches work of its own, so that the time that it runs is not taken
/// for work that another thread's count has missed.
pub fn introduce_thread() {
    if !IS_INTRODUCED.replace(true) {
        introduced().insert(threads::current());
        INTRODUCTIONS.fetch_add(1, Ordering::Release);
    }
}

/// The unfollowed threads' clocks at the last reading.
#[derive(Default)]
pub struct Watch {
    /// The numbers of threads and of introductions when `clocks` was listed.
    listed: Option<(u64, usize)>,
    clocks: Vec<(ThreadId, u64)>,
    own_clock: Option<u64>,
    is_running: bool,
    /// The time in the dispatcher since the last reading.
    pub overhead: Duration,
}

impl Watch {
    /// Makes the next reading the first: what they do until then concerns no count.
    pub fn pause(&mut self) {
        self.is_running = false;
    }

    /// Adds the processor time since the last reading to `counted`, the work of the same period.
    pub fn read(&mut self, counted: &mut Counts) {
        let overhead = std::mem::take(&mut self.overhead);
        self.list();
        let mut used = 0;
        for (thread, clock) in &mut self.clocks {
            match clocks::thread_cpu(*thread) {
                Some(now) => used += now.saturating_sub(std::mem::replace(clock, now)),
                None => self.listed = None,
            }
        }
        let own = (!self.clocks.is_empty()).then(clocks::own_cpu);
        let before = std::mem::replace(&mut self.own_clock, own);
        if !std::mem::replace(&mut self.is_running, true) {
            return;
        }
        if let (Some(before), Some(now)) = (before, self.own_clock) {
            counted[Quantity::OwnNanoseconds] +=
                now.saturating_sub(before + overhead.as_nanos() as u64);
        }
        let synchronisation = [Quantity::Atomics, Quantity::Spins, Quantity::SystemCalls];
        match synchronisation.map(|quantity| counted[quantity]) {
            [0, 0, 0] => counted[Quantity::UnrelatedNanoseconds] += used,
            _ => counted[Quantity::AwaitedNanoseconds] += used,
        }
    }

    fn list(&mut self) {
        let state = Some((
            threads::count_stamp(),
            INTRODUCTIONS.load(Ordering::Acquire),
        ));
        if std::mem::replace(&mut self.listed, state) == state {
            return;
        }
        let mut unfollowed = threads::of_program();
        unfollowed.retain(|thread| !introduced().contains(thread));
        let with_clock = |thread| {
            let known = self.clocks.iter().find(|(known, _)| *known == thread);
            known.copied().unwrap_or((thread, 0))
        };
        self.clocks = unfollowed.into_iter().map(with_clock).collect();
    }
}

/// Whether the process has threads beside this one and the tool's own.
pub fn has_other_threads() -> bool {
    let _errno = Errno::save();
    threads::of_program().len() > 1
}

fn introduced() -> MutexGuard<'static, BTreeSet<ThreadId>> {
    INTRODUCED.lock().unwrap_or_else(PoisonError::into_inner)
}
