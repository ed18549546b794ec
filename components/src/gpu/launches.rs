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
use super::idle::Change;

/// The longest that a stream capture or a graph is held up while another thread reads counters.
const PATIENCE: Duration = Duration::from_secs(30);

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

pub struct Launches {
    pub observer: OnceLock<Weak<dyn Observer>>,
    /// The thread that initialised Kokkos, and where it has been since the attribution last heard.
    first_thread: usize,
    host: Mutex<Vec<Change>>,
    pub session: u32,
    /// Calls that the attribution has not seen yet.
    queue: Mutex<Vec<Launched>>,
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
            attribution: Mutex::new(attribution),
            captures: AtomicU32::new(0),
            counting: AtomicBool::new(false),
            intruders: AtomicU32::new(0),
            leaves_out: Default::default(),
        }
    }

    /// What is outside the chosen regions stays left out, also while another thread is in one.
    pub fn leave_out(&self, why: Option<Omission>) {
        self.leaves_out[0].fetch_or(why == Some(Omission::NotChosen), Relaxed);
        self.leaves_out[1].store(why == Some(Omission::Paused), Relaxed);
    }

    /// Notes that this thread is now in the own code of `path`, or else that its time counts for nothing.
    pub fn note_host(&self, path: Option<PathId>) {
        if threads::pointer() == self.first_thread {
            let mut host = lock(&self.host);
            host.push((clocks::monotonic(), path));
            if host.len() >= REMEMBERED {
                drop(host);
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
            std::mem::swap(&mut *queue, &mut spare);
        }
        spare
            .drain(..)
            .for_each(|launched| attribution.expect(launched));
        attribution.spare_queue = spare;
        let changes = lock_soon(&self.host).map(|mut it| std::mem::take(&mut *it));
        attribution.idle.extend(changes.into_iter().flatten());
    }

    fn begin_capture(&self) {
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
        });
        // Records empty the queue long before this, unless none are coming.
        if queue.len() >= REMEMBERED {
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

    fn call(&self, call: DriverCall, correlation: u32, details: &dyn CallDetails) {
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
    }

    fn records(&self, records: &mut [Record], dropped: u64) {
        records.sort_by_key(|record| record.correlation);
        let mut attribution = lock(&self.attribution);
        self.post(&mut attribution);
        attribution.enter(records, dropped);
    }
}
