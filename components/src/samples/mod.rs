//! Where the time goes: samples of all threads, by the call that was open.
//!
//! ```text
//! hook ──► log ──► timeline ──────────┐
//!                                     ├─► attribution ──► accounts ──► report
//! perf rings ──► watch ──► activity ──┘
//! ```
//!
//! The hooks and the kernel only write timestamps into buffers. The thread `kroof-samples` joins
//! the two every few milliseconds. Where perf events are refused, `poll` stands in for `watch`.

mod accounts;
mod activity;
mod attribution;
mod callers;
mod collector;
mod log;
mod pace;
mod places;
mod poll;
mod roster;
mod stacks;
mod system;
mod timeline;
mod views;
mod watch;

use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError, Weak};
use std::time::{Duration, Instant};

use kroof_core::component::{
    Check, Component, Context, Descriptor, Opened, Probe, Report, Unavailable,
};
use kroof_core::{lock, lock_soon, panics};
use kroof_process::{clocks, perf_ring, threads};

use self::collector::Collector;
use self::log::{Log, Logger};
use self::roster::Roster;
use self::views::{Changes, Views};

/// The room in the logs of the first few launching threads, and in those of the rest.
const LOG_CHANGES: [usize; 2] = [1 << 17, 1 << 11];
const LARGE_LOGS: usize = 8;
const MOST_LOCKED_BYTES: usize = 48 << 20;
/// How long the end of the run waits for the collector's thread to go.
const PATIENCE: Duration = Duration::from_secs(2);
const FIRST_WINDOW: Duration = Duration::from_millis(5);

pub(crate) static DESCRIPTOR: Descriptor = Descriptor {
    groups: &["roofline"],
    check: |_| {
        let found = sampling_roster(1).map(|_| "time, page faults and context switches".into());
        vec![Check::new("perf events", found)]
    },
    ..Descriptor::new(
        "samples",
        "Where the time goes, by function and line, in kernels and outside them; and page faults",
        open,
    )
};

struct Sampler(Arc<Shared>);

struct Shared {
    collector: Mutex<Collector>,
    /// The logs that the collector has yet to take up.
    new_logs: Mutex<Vec<Arc<Log>>>,
    /// The large logs, while they last.
    large_logs: Mutex<Vec<Weak<Log>>>,
    views: Arc<Changes>,
    stopped: AtomicBool,
    /// Wakes the collector's thread to stop.
    bell: Condvar,
    /// That thread, once it runs.
    thread: AtomicI32,
    /// Why only the clocks are read.
    refusal: Option<Unavailable>,
    failure: OnceLock<Unavailable>,
}

fn sampling_roster(local_ranks: u32) -> Result<Roster, Unavailable> {
    let lockable = perf_ring::lockable_bytes(local_ranks).min(MOST_LOCKED_BYTES);
    Roster::open(Some(pace::BASE_PERIOD), lockable).map_err(|error| {
        kroof_counters::counting_is_allowed()
            .err()
            .unwrap_or_else(|| {
                Unavailable::new(
                    format!("no buffer for samples could be had ({error})"),
                    "raise `ulimit -l` or kernel.perf_event_mlock_kb, on Linux 4.3 or later",
                )
            })
    })
}

fn open(context: &Context) -> Opened {
    let failed = |error| {
        Unavailable::new(
            format!("sampling could not start: {error}"),
            "raise `ulimit -u`",
        )
    };
    let (roster, refusal) = match sampling_roster(context.job.local_ranks.unwrap_or(1)) {
        Ok(roster) => (roster, None),
        Err(why) => {
            let message =
                format!("there are no time samples, only the threads' times in long calls: {why}");
            context.warnings.add("no_time_samples", message);
            (Roster::open(None, 0).map_err(failed)?, Some(why))
        }
    };
    let views = Arc::<Changes>::default();
    let collector = Collector::new(roster, Views::new(Arc::clone(&views)), refusal.is_none());
    let shared = Arc::new(Shared {
        collector: Mutex::new(collector),
        views,
        bell: Condvar::new(),
        thread: AtomicI32::new(0),
        new_logs: Mutex::default(),
        large_logs: Mutex::default(),
        stopped: AtomicBool::new(false),
        refusal,
        failure: OnceLock::new(),
    });
    let of_thread = Arc::clone(&shared);
    let serve = move || {
        if let Err(why) = panics::catch(|| of_thread.serve()) {
            of_thread.failure.get_or_init(|| why);
        }
    };
    threads::spawn(c"kroof-samples", serve).map_err(failed)?;
    Ok(Box::new(Sampler(shared)))
}

impl Shared {
    /// Returns how full the fullest buffer was.
    fn collect(&self, collector: &mut Collector) -> f64 {
        let now = clocks::monotonic();
        let new_logs = lock_soon(&self.new_logs).map(|mut logs| std::mem::take(&mut *logs));
        collector.collect(now, new_logs.unwrap_or_default())
    }

    fn serve(&self) {
        let mut collector = lock(&self.collector);
        if self.stopped.load(Relaxed) {
            return;
        }
        self.thread.store(threads::current(), Relaxed);
        // From here on this thread has no standard error, so it must give no warning.
        threads::leave_descriptors();
        threads::unbind();
        let (mut window, mut spent) = (FIRST_WINDOW, clocks::own_cpu());
        loop {
            let woken = self.bell.wait_timeout(collector, window);
            collector = woken.unwrap_or_else(PoisonError::into_inner).0;
            if self.stopped.load(Relaxed) {
                return;
            }
            let fullness = self.collect(&mut collector);
            // This thread must not keep the process alive.
            if collector.roster.is_deserted() {
                return;
            }
            let before = std::mem::replace(&mut spent, clocks::own_cpu());
            let cost = Duration::from_nanos(spent - before);
            window = match self.refusal {
                None => pace::next_window(window, fullness, cost),
                Some(_) => pace::next_polling_window(window, cost),
            };
        }
    }
}

impl Component for Sampler {
    fn probe(&self) -> Option<Box<dyn Probe>> {
        let mut large = lock(&self.0.large_logs);
        large.retain(|log| log.strong_count() > 0);
        let is_large = large.len() < LARGE_LOGS;
        let log = Arc::new(Log::new(LOG_CHANGES[usize::from(!is_large)]));
        large.extend(is_large.then(|| Arc::downgrade(&log)));
        lock(&self.0.new_logs).push(Arc::clone(&log));
        Some(Box::new(Logger::new(log, Arc::clone(&self.0.views))))
    }

    fn stop(&self) {
        let collector = lock_soon(&self.0.collector);
        self.0.stopped.store(true, Relaxed);
        if let Some(mut collector) = collector {
            self.0.collect(&mut collector);
            collector.roster.members.clear();
        }
        self.0.bell.notify_one();
        // Were it the last thread, it would run the exit handlers without the program's descriptors.
        let (thread, start) = (self.0.thread.load(Relaxed), Instant::now());
        while threads::exists(thread) && start.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_micros(100));
        }
    }

    fn report(&self, report: &mut Report) {
        let shared = &self.0;
        if let Some(why) = shared.failure.get() {
            return report.fail(why);
        }
        let Some(mut collector) = lock_soon(&shared.collector) else {
            return report.fail(&Unavailable::new(
                "the samples could not be read in time",
                "run again",
            ));
        };
        if !shared.stopped.load(Relaxed) {
            shared.collect(&mut collector);
        }
        collector.report(report);
        if let Some(why) = &shared.refusal {
            report.note(format!(
                "read only the threads' clocks, in long calls, since {why}"
            ));
        }
    }
}
