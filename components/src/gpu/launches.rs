//! Notes which Kokkos call each driver call came from. This is the hot path.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::{Duration, Instant};

use kroof_core::component::PathId;
use kroof_core::gpu_activity::{CallDetails, DriverCall, Listener, Record};
use kroof_core::profile::Omission;
use kroof_core::{lock, lock_soon};

use kroof_process::{clocks, threads};

use super::attribution::{Attribution, Launched, REMEMBERED};
use super::idle::Changes;
use super::pauses::{Likeness, Pauses, Turn};
use super::timeline;
use super::vendor::Runtime;

/// The longest that a stream capture or a graph is held up while another thread reads counters.
const PATIENCE: Duration = Duration::from_secs(30);

const RECENT: usize = 32;

/// The innermost Kokkos call of a thread.
#[derive(Clone, Copy)]
pub struct Scope {
    /// A scope that an earlier initialisation of Kokkos left behind means nothing.
    pub session: u32,
    pub thread: u32,
    pub path: PathId,
    /// Whether it is a kernel on the GPU or a deep copy, whose name GPU work then goes by.
    pub owns_work: bool,
    /// Whether it is a region, or the first thread's root, whose own launches may be inspected.
    pub is_region: bool,
    /// Whether the collector knows of what it launches, whether it inspects that, and whether that
    /// leaves it without a record.
    pub is_in_ticket: bool,
    pub is_inspected: bool,
    pub counted: bool,
    /// What it has launched so far.
    pub kernels: u32,
    pub copies: u32,
}

impl Scope {
    pub const OUTSIDE: Self = Self {
        session: 0,
        thread: 0,
        path: PathId::ROOT,
        owns_work: false,
        is_region: false,
        is_in_ticket: false,
        is_inspected: false,
        counted: false,
        kernels: 0,
        copies: 0,
    };
}

thread_local! {
    /// It has no destructor, so it still serves during `exit()`.
    pub static SCOPE: Cell<Scope> = const { Cell::new(Scope::OUTSIDE) };
}

/// Hears of the driver calls that launch or copy.
pub trait Observer: Send + Sync {
    /// It may mark the `scope` for this call alone.
    fn before(&self, scope: &mut Scope, call: DriverCall, details: &dyn CallDetails);
    /// A launch has returned.
    fn after(&self);
}

#[derive(Default)]
struct Queue {
    /// Those that the attribution has not seen yet.
    calls: Vec<Launched>,
    pauses: Pauses,
    /// Whose records may be paused.
    runtime: Option<Weak<dyn Runtime>>,
}

impl Queue {
    /// A skipped launch joins a recent one that is like it, so that a pause fills no memory.
    fn push(&mut self, launched: Launched) {
        let recent = if launched.turn.is_skipped() {
            RECENT
        } else {
            0
        };
        let is_alike = |it: &&mut Launched| (it.turn, it.first) == (launched.turn, launched.first);
        match self.calls.iter_mut().rev().take(recent).find(is_alike) {
            Some(alike) => {
                (alike.correlation, alike.repeats) = (launched.correlation, alike.repeats + 1)
            }
            None => self.calls.push(launched),
        }
    }
}

pub struct Launches {
    pub observer: OnceLock<Weak<dyn Observer>>,
    /// The thread that initialised Kokkos, and where it has been since the attribution last heard.
    first_thread: usize,
    host: Mutex<Changes>,
    pub session: u32,
    queue: Mutex<Queue>,
    /// Whether the records of kernels are. It changes only under the lock of the queue.
    is_paused: AtomicBool,
    pub attribution: Mutex<Attribution>,
    /// Streams that are being captured into a graph. Waiting for the GPU would break a capture.
    captures: AtomicU32,
    /// Set while some thread reads counters.
    counting: AtomicBool,
    /// Kernels and graphs that anything but the counted call launched meanwhile.
    intruders: AtomicU32,
    /// Whether work that is launched outside all calls is left out of the profile, and whether all is.
    leaves_out: [AtomicBool; 2],
}

impl Launches {
    pub fn new(attribution: Attribution) -> Self {
        static SESSIONS: AtomicU32 = AtomicU32::new(1);
        Self {
            session: SESSIONS.fetch_add(1, Relaxed),
            observer: OnceLock::new(),
            first_thread: threads::pointer(),
            host: Mutex::default(),
            queue: Mutex::default(),
            is_paused: AtomicBool::new(false),
            attribution: Mutex::new(attribution),
            captures: AtomicU32::new(0),
            counting: AtomicBool::new(false),
            intruders: AtomicU32::new(0),
            leaves_out: Default::default(),
        }
    }

    /// Says whose records may be paused, before anything is launched.
    pub fn allow_pauses(&self, runtime: Option<Weak<dyn Runtime>>) {
        lock(&self.queue).runtime = runtime;
    }

    /// What is outside the chosen regions stays left out, also while another thread is in one.
    pub fn leave_out(&self, why: Option<Omission>) {
        self.leaves_out[0].fetch_or(why == Some(Omission::NotChosen), Relaxed);
        self.leaves_out[1].store(why == Some(Omission::Paused), Relaxed);
    }

    /// Notes that this thread is now in the own code of `path`, or else that its time counts for nothing.
    pub fn note_host(&self, path: Option<PathId>) {
        if threads::pointer() == self.first_thread {
            let (now, is_paused) = (clocks::monotonic(), self.is_paused.load(Relaxed));
            if lock(&self.host).note(now, path, is_paused) >= REMEMBERED {
                self.post_if_free();
            }
        }
    }

    fn post_if_free(&self) {
        if let Ok(mut attribution) = self.attribution.try_lock() {
            self.post(&mut attribution);
        }
    }

    fn observer(&self) -> Option<Arc<dyn Observer>> {
        self.observer.get()?.upgrade()
    }

    pub fn is_capturing(&self) -> bool {
        self.captures.load(SeqCst) > 0
    }

    pub fn set_counting(&self, counting: bool) {
        self.counting.store(counting, SeqCst);
    }

    /// How many launches intruded since this was last asked.
    pub fn take_intruders(&self) -> u32 {
        self.intruders.swap(0, Relaxed)
    }

    /// Brings the attribution up to date with the calls so far.
    pub fn post(&self, attribution: &mut Attribution) {
        let mut spare = std::mem::take(&mut attribution.spare_queue);
        if let Some(mut queue) = lock_soon(&self.queue) {
            std::mem::swap(&mut queue.calls, &mut spare);
            for (class, is_steady) in attribution.skipped.verdicts.drain(..) {
                queue.pauses.set_steady(class, is_steady);
            }
        }
        spare
            .drain(..)
            .for_each(|launched| attribution.expect(launched));
        attribution.spare_queue = spare;
        let Attribution {
            spare_changes,
            idle,
            ..
        } = attribution;
        if let Some(mut host) = lock_soon(&self.host) {
            host.swap(spare_changes);
        }
        idle.extend(spare_changes.drain(..));
    }

    fn begin_capture(&self) {
        // Records resume before the capture, not inside it.
        self.turn(&mut lock(&self.queue), None, true);
        self.captures.fetch_add(1, SeqCst);
        self.await_counters();
    }

    /// Waits while another thread inspects a launch, since that would break a capture or replay a graph.
    pub fn await_counters(&self) {
        let started = Instant::now();
        while self.counting.load(SeqCst)
            && !SCOPE.get().is_inspected
            && started.elapsed() < PATIENCE
        {
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    /// Decides whether the launch that is under way gets a record, and sees to that.
    fn turn(&self, queue: &mut Queue, likeness: Option<Likeness>, begins_call: bool) -> Turn {
        let Some(runtime) = &queue.runtime else {
            return Turn::Alone;
        };
        let turn =
            (queue.pauses).turn(threads::pointer(), likeness, begins_call, clocks::monotonic);
        let pauses = turn.is_skipped();
        if pauses == self.is_paused.load(Relaxed) {
            return turn;
        }
        // A timeline shows every launch.
        let is_switched = (!pauses || timeline::watcher().is_none())
            && (runtime.upgrade()).is_some_and(|it| it.record_kernels(!pauses).is_ok());
        self.is_paused.store(pauses && is_switched, Relaxed);
        if is_switched {
            return turn;
        }
        queue.runtime = None;
        Turn::Alone
    }

    fn launch(&self, call: DriverCall, correlation: u32, details: &dyn CallDetails) {
        let root = || Scope {
            is_region: threads::pointer() == self.first_thread,
            ..Scope::OUTSIDE
        };
        let mut scope = Some(SCOPE.get())
            .filter(|scope| scope.session == self.session)
            .unwrap_or_else(root);
        let left_out = self.leaves_out[1].load(Relaxed)
            || scope.path == PathId::ROOT && self.leaves_out[0].load(Relaxed);
        let mut marked = Scope {
            is_region: scope.is_region && !left_out,
            ..scope
        };
        if (scope.is_inspected || !scope.is_in_ticket)
            && let Some(observer) = self.observer()
        {
            observer.before(&mut marked, call, details);
        }
        let so_far = if call == DriverCall::Copy {
            &mut scope.copies
        } else {
            &mut scope.kernels
        };
        let first = *so_far == 0;
        *so_far = so_far.saturating_add(1);
        SCOPE.set(scope);
        if call != DriverCall::Copy && !marked.is_inspected && self.counting.load(Relaxed) {
            self.intruders.fetch_add(1, Relaxed);
        }
        let captured = self.is_capturing();
        let mut queue = lock(&self.queue);
        let turn = match call {
            DriverCall::Copy => Turn::Alone,
            _ => {
                let may_skip =
                    call == DriverCall::Kernel && scope.owns_work && !captured && !left_out;
                let likeness = may_skip.then(|| Some((scope.path, details.signature()?)));
                self.turn(&mut queue, likeness.flatten(), first)
            }
        };
        queue.push(Launched {
            correlation,
            call,
            path: scope.path,
            thread: scope.thread,
            owns_work: scope.owns_work,
            first,
            counted: marked.counted,
            captured,
            left_out,
            turn,
            repeats: 1,
        });
        // Records empty the queue long before this, unless none are coming.
        if queue.calls.len() >= REMEMBERED {
            drop(queue);
            self.post_if_free();
        }
    }
}

impl Listener for Launches {
    fn launched(&self) {
        if !SCOPE.get().is_in_ticket
            && let Some(observer) = self.observer()
        {
            observer.after();
        }
    }

    fn call(&self, call: DriverCall, correlation: u32, details: &dyn CallDetails) -> bool {
        match call {
            DriverCall::BeginCapture => self.begin_capture(),
            DriverCall::EndCapture => drop(
                self.captures
                    .fetch_update(SeqCst, SeqCst, |count| count.checked_sub(1)),
            ),
            DriverCall::Kernel | DriverCall::Graph | DriverCall::Copy => {
                self.launch(call, correlation, details)
            }
        }
        self.observer.get().is_some()
    }

    fn records(&self, records: &mut [Record], dropped: u64) {
        records.sort_by_key(|record| record.correlation);
        let mut attribution = lock(&self.attribution);
        self.post(&mut attribution);
        attribution.enter(records, dropped);
        if !attribution.skipped.verdicts.is_empty() {
            self.post(&mut attribution);
        }
    }
}
