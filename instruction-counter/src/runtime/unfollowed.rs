//! Notices threads that may be doing a kernel's work uncounted.
//!
//! An *unfollowed* thread has never been in a counted team, and launches nothing itself meanwhile.
//! Counted code that hands one some work must wake it, by a system call, unless it polls; and
//! then the two synchronise through atomics or a spin loop. Other processor time is only reported.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::Instant;

use kroof_core::lock;

use kroof_process::threads::{self, ThreadId};
use kroof_process::{Errno, clocks};

use crate::counts::{Counts, Quantity};

/// Threads that were woken may use one part in this many of the counted thread's processor time: the
/// progress threads of MPI wake now and then, and do none of a kernel's work.
const WOKEN_TOLERANCE: u64 = 100;
/// The same for threads that were not.
const SPINNING_TOLERANCE: u64 = 5;
/// A turn of a spin loop takes at most about this long, if it yields the processor.
const SPIN_NANOSECONDS: u64 = 1000;

static WORKERS: Mutex<BTreeSet<ThreadId>> = Mutex::new(BTreeSet::new());
static LAUNCHERS: Mutex<Vec<&Launcher>> = Mutex::new(Vec::new());
/// Rises whenever either of those changes.
static INTRODUCTIONS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static IS_WORKER: Cell<bool> = const { Cell::new(false) };
}

/// Declares that this thread belongs to a pool whose work is followed, so that the rest is idling.
pub fn introduce_worker() {
    if !IS_WORKER.replace(true) {
        lock(&WORKERS).insert(threads::current());
        INTRODUCTIONS.fetch_add(1, Ordering::Release);
    }
}

/// Tells when one thread has kernels of its own, so that its time is not taken for another's work.
#[derive(Default)]
#[repr(align(128))]
pub struct Launcher {
    /// 0 while no thread has it.
    thread: std::sync::atomic::AtomicI32,
    /// Twice its events, plus 1 while it has a kernel open.
    stamp: AtomicU64,
}

impl Launcher {
    /// One for the calling thread, until [`Launcher::retire`].
    pub fn introduce() -> &'static Self {
        let mut all = lock(&LAUNCHERS);
        let free = all
            .iter()
            .position(|it| it.thread.load(Ordering::Relaxed) == 0);
        let place = free.unwrap_or_else(|| {
            all.push(Box::leak(Box::default()));
            all.len() - 1
        });
        all[place]
            .thread
            .store(threads::current(), Ordering::Relaxed);
        INTRODUCTIONS.fetch_add(1, Ordering::Release);
        all[place]
    }

    /// Notes that a kernel begins or ends, after which some are open or none.
    pub fn note(&self, has_open_calls: bool) {
        let events = self.stamp.load(Ordering::Relaxed) / 2 + 1;
        (self.stamp).store(2 * events + u64::from(has_open_calls), Ordering::Relaxed);
    }

    /// Lets another thread have it.
    pub fn retire(&self) {
        self.note(false);
        self.thread.store(0, Ordering::Relaxed);
    }
}

/// The nanoseconds that unfollowed threads ran during counts.
#[derive(Debug, Default)]
pub struct Suspects {
    /// The counted thread's own, while there were such threads, without its waits for them.
    own: u64,
    threads: BTreeMap<ThreadId, Suspect>,
}

#[derive(Debug, Default, Clone, Copy)]
struct Suspect {
    woken: u64,
    spinning: u64,
    unrelated: u64,
}

impl Suspects {
    pub(crate) const NONE: Self = Self {
        own: 0,
        threads: BTreeMap::new(),
    };
    /// Further threads share one entry.
    const MOST: usize = 1024;

    fn entry(&mut self, thread: ThreadId) -> &mut Suspect {
        let has_room = self.threads.len() < Self::MOST || self.threads.contains_key(&thread);
        self.threads
            .entry(if has_room { thread } else { 0 })
            .or_default()
    }

    /// Adds those of other counts.
    pub fn absorb(&mut self, other: &Self) {
        self.own += other.own;
        for (&thread, theirs) in &other.threads {
            let mine = self.entry(thread);
            mine.woken += theirs.woken;
            mine.spinning += theirs.spinning;
            mine.unrelated += theirs.unrelated;
        }
    }

    /// A thread may since have turned out to be a worker that was idling.
    fn sum(&self, of: fn(&Suspect) -> u64) -> u64 {
        let workers = lock(&WORKERS);
        let others = self.threads.iter().filter(|it| !workers.contains(it.0));
        others.map(|it| of(it.1)).sum()
    }

    /// Whether they seem to have worked for the counted code.
    pub fn have_worked(&self) -> bool {
        self.sum(|it| it.woken) > self.own / WOKEN_TOLERANCE
            || self.sum(|it| it.spinning) > self.own / SPINNING_TOLERANCE
    }

    /// Whether they were busy, with or without a sign of that.
    pub fn were_busy(&self) -> bool {
        self.sum(|it| it.spinning + it.unrelated) > self.own / SPINNING_TOLERANCE
    }
}

/// An unfollowed thread at the last reading.
#[derive(Clone, Copy)]
struct Watched {
    thread: ThreadId,
    clock: u64,
    launcher: Option<(&'static Launcher, u64)>,
}

impl Watched {
    /// Its time since the last reading, unless that was on its own behalf.
    /// None if it has ended.
    fn read(&mut self) -> Option<u64> {
        // It may run whole kernels while this thread reads, so the stamps are those from around both clocks.
        let stamp = |launcher: &Launcher| launcher.stamp.load(Ordering::Relaxed);
        let earlier = (self.launcher.as_mut()).map(|it| std::mem::replace(&mut it.1, stamp(it.0)));
        let now = clocks::thread_cpu(self.thread);
        let later = self.launcher.map(|it| stamp(it.0));
        let is_own = earlier != later || later.is_some_and(|it| it % 2 == 1);
        let used = now.map(|now| now.saturating_sub(std::mem::replace(&mut self.clock, now)));
        if is_own { Some(0) } else { used }
    }
}

#[derive(Default)]
pub struct Watch {
    /// The numbers of threads and of introductions when `others` were listed.
    listed: Option<(u64, usize)>,
    others: Vec<Watched>,
    /// The time of the last reading, and this thread's clock then if there were others.
    last: Option<(Instant, Option<u64>)>,
}

impl Watch {
    /// Makes the next reading the first: what they do until then concerns no count.
    pub fn pause(&mut self) {
        self.last = None;
    }

    /// The same for another thread, which the last one is now among the others of.
    pub fn change_hands(&mut self) {
        (self.listed, self.last) = (None, None);
    }

    /// What they did since the last reading. `counts` are the work of the same period.
    pub fn read(&mut self, counts: &Counts) -> Suspects {
        self.list();
        let own = (!self.others.is_empty()).then(clocks::own_cpu);
        let used: Vec<_> = (self.others.iter_mut().map(|it| (it.thread, it.read()))).collect();
        // Another thread may have taken the place of one that has ended.
        let mut readings = used.iter();
        self.others
            .retain(|_| readings.next().is_some_and(|it| it.1.is_some()));
        self.listed.take_if(|_| self.others.len() < used.len());
        let mut suspects = Suspects::NONE;
        let Some((began, own_before)) = self.last.replace((Instant::now(), own)) else {
            return suspects;
        };
        let period = began.elapsed().as_nanos() as u64;
        let ran = own
            .zip(own_before)
            .map_or(period, |(now, before)| now - before);
        // A thread with no team mates can only be spinning for one that is not followed. However late
        // that one is, the wait must not make its work look small.
        let is_alone = counts[Quantity::TeamMembers] <= counts[Quantity::Teams];
        let waited = counts[Quantity::Spins] * SPIN_NANOSECONDS * u64::from(is_alone);
        suspects.own = ran.saturating_sub(counts[Quantity::DispatchNanoseconds] + waited);
        let has_woken = counts[Quantity::SystemCalls] > counts[Quantity::QuietSystemCalls];
        for (thread, used) in used.into_iter().filter(|it| it.1 != Some(0)) {
            let suspect = suspects.entry(thread);
            *match () {
                _ if has_woken => &mut suspect.woken,
                _ if counts[Quantity::Spins] + counts[Quantity::Atomics] > 0 => {
                    &mut suspect.spinning
                }
                _ => &mut suspect.unrelated,
            } += used.unwrap_or(period);
        }
        suspects
    }

    /// Adds the threads that are new, and drops those that have turned out to be workers.
    fn list(&mut self) {
        let state = Some((
            threads::count_stamp(),
            INTRODUCTIONS.load(Ordering::Acquire),
        ));
        if std::mem::replace(&mut self.listed, state) == state {
            return;
        }
        for thread in threads::of_program() {
            if self.others.iter().all(|it| it.thread != thread) {
                self.others.push(Watched {
                    thread,
                    clock: 0,
                    launcher: None,
                });
            }
        }
        let (own, workers, launchers) = (threads::current(), lock(&WORKERS), lock(&LAUNCHERS));
        self.others
            .retain(|it| it.thread != own && !workers.contains(&it.thread));
        for other in self.others.iter_mut().filter(|it| it.launcher.is_none()) {
            let launcher = launchers
                .iter()
                .find(|it| it.thread.load(Ordering::Relaxed) == other.thread);
            other.launcher = launcher.map(|&it| (it, 0));
        }
    }
}

/// Whether the process has threads beside this one and the tool's own.
pub fn has_other_threads() -> bool {
    let _errno = Errno::save();
    threads::of_program().len() > 1
}
