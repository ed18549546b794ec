//! Reads the GPU's counters on a sample of each kernel's launches.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use kroof_core::component::{Call, PathId, PerPath, Unavailable};
use kroof_core::profile::Amount;
use kroof_core::sampling::Budget;
use kroof_core::settings::{ROOFLINE_FILTER, Settings};
use kroof_core::{lock, lock_soon};
use kroof_process::{clocks, threads::within};
use regex_lite::Regex;

use super::gate::Gate;
use super::launches::{Launches, Scope};
use super::samples::{KernelSamples, Obstacle};
use super::vendor::{Counters, Runtime, Taken};

/// The longest wait for the work that was launched before a counted call.
const DRAIN: Duration = Duration::from_secs(10);
/// Seconds that later samples may take however short the run.
const ALLOWANCE: f64 = 0.5;
/// First samples have a budget of their own, so that every kernel gets a point: a share and seconds.
const FIRST_BUDGET: (f64, f64) = (0.25, 10.0);

/// For some milliseconds after a counted launch, kernels that wait on memory are up to a sixth slower.
const SETTLING_NANOSECONDS: u64 = 20_000_000;

/// Two samples show whether a kernel's work is steady.
const FIRST_ROUNDS: u32 = 2;
/// How Kokkos labels a View that the driver fills. Counters see nothing of that, and spoil its record.
const FILL: &str = "] via memset";

/// What a probe keeps during a kernel on the GPU.
pub struct Ticket {
    path: PathId,
    /// Whether it has the gate to itself.
    alone: bool,
    /// The number of a counted launch, and when counting began.
    counted: Option<(u64, Instant)>,
}

impl Ticket {
    pub fn is_counted(&self) -> bool {
        self.counted.is_some()
    }
}

/// Which launches to count.
pub struct Sampling {
    /// Whether all are.
    pub exact: bool,
    /// The share that later samples may add to the run.
    pub share: f64,
    /// The quantities whose variation calls for more samples.
    pub watched: Vec<usize>,
}

pub struct Collector {
    /// None once they have failed or stopped.
    counters: Mutex<Option<Box<dyn Counters>>>,
    runtime: Arc<dyn Runtime>,
    launches: Arc<Launches>,
    sampling: Sampling,
    filter: Option<Regex>,
    budget: Budget,
    first_budget: Budget,
    gate: Gate,
    /// Whether a wait for the GPU that was given up is still going on.
    gpu_is_stuck: Arc<AtomicBool>,
    /// When the GPU will have recovered from the last counted launch.
    settled_at: AtomicU64,
    pub pass_count: usize,
    pub samples: Mutex<PerPath<KernelSamples>>,
    /// By the call around them, the seconds that counted launches waited for the program's earlier work.
    pub waits: Mutex<PerPath<f64>>,
    pub failure: OnceLock<Unavailable>,
    /// The nanoseconds in which the GPU did nothing but counted launches.
    pub counting: AtomicU64,
}

impl Collector {
    pub fn new(
        counters: Box<dyn Counters>,
        runtime: Arc<dyn Runtime>,
        launches: Arc<Launches>,
        sampling: Sampling,
        settings: &Settings,
    ) -> Self {
        Self {
            runtime,
            launches,
            filter: settings.pattern(&ROOFLINE_FILTER),
            budget: Budget::new(sampling.share, ALLOWANCE),
            sampling,
            first_budget: Budget::new(FIRST_BUDGET.0, FIRST_BUDGET.1),
            gate: Gate::default(),
            pass_count: counters.passes(),
            counters: Mutex::new(Some(counters)),
            gpu_is_stuck: Arc::default(),
            settled_at: AtomicU64::new(0),
            samples: Mutex::default(),
            waits: Mutex::default(),
            failure: OnceLock::new(),
            counting: AtomicU64::new(0),
        }
    }

    /// A kernel on the GPU begins that is inside no other.
    pub fn begin(&self, call: &Call) -> Ticket {
        let path = call.path;
        let Some(launch) = self.due(call).filter(|_| self.admit(path)) else {
            if clocks::monotonic() < self.settled_at.load(Relaxed) {
                lock(&self.samples).entry(path).unsettled += 1;
            }
            return Ticket {
                path,
                alone: self.gate.enter(false),
                counted: None,
            };
        };
        let asked = Instant::now();
        let alone = self.gate.enter(true);
        if !alone {
            self.settle(path, asked, |kernel| kernel.give_up(Obstacle::Disturbed));
        }
        let started = alone.then(|| self.start(path)).flatten();
        if let Some(started) = started {
            *lock(&self.waits).entry(call.parent) += (started - asked).as_secs_f64();
        }
        Ticket {
            path,
            alone,
            counted: started.map(|started| (launch, started)),
        }
    }

    fn admit(&self, path: PathId) -> bool {
        let admitted = !self.gpu_is_stuck.load(Relaxed)
            && lock(&self.counters)
                .as_mut()
                .is_some_and(|counters| counters.admit(path));
        if !admitted {
            lock(&self.samples)
                .entry(path)
                .obstacle
                .get_or_insert(Obstacle::CountersTaken);
        }
        admitted
    }

    fn budget_of(&self, kernel: &KernelSamples) -> &Budget {
        if kernel.rounds < FIRST_ROUNDS {
            &self.first_budget
        } else {
            &self.budget
        }
    }

    /// Notes the launch, and returns its number if it is to be counted.
    fn due(&self, call: &Call) -> Option<u64> {
        let mut samples = lock(&self.samples);
        let excluded = || {
            self.filter
                .as_ref()
                .is_some_and(|filter| !filter.is_match(call.label))
        };
        let kernel = samples.get_or(call.path, || KernelSamples {
            excluded: excluded(),
            driver_work: call.label.ends_with(FILL),
            ..KernelSamples::default()
        });
        if kernel.excluded || (kernel.driver_work && call.label.ends_with(FILL)) {
            return None;
        }
        if self.launches.is_capturing() {
            kernel.obstacle = Some(Obstacle::Captured);
            return None;
        }
        let launch = kernel.schedule.launches();
        let budget = self.budget_of(kernel);
        kernel.owed |= kernel.schedule.launch(budget).is_some() || self.sampling.exact;
        if self.failure.get().is_some() {
            kernel.obstacle.get_or_insert(Obstacle::CountersStopped);
            return None;
        }
        if u32::from(call.space.device) != self.runtime.ordinal() {
            kernel.obstacle = Some(Obstacle::OtherGpu);
            return None;
        }
        (kernel.owed
            && (self.sampling.exact || kernel.rounds > 0 || self.first_budget.affords(0.0)))
        .then_some(launch)
    }

    /// Starts the counters once the GPU has done what was launched before, and returns when that was.
    fn start(&self, path: PathId) -> Option<Instant> {
        self.launches.set_counting(true);
        let started = (!self.launches.is_capturing() && self.drain())
            .then(Instant::now)
            .filter(|_| {
                self.launches.take_intruders();
                self.with_counters(|counters| counters.start(path))
                    .is_some()
            });
        self.launches.set_counting(started.is_some());
        started
    }

    /// Earlier work may itself be waiting for this launch, so the wait has a limit.
    fn drain(&self) -> bool {
        let (runtime, stuck) = (Arc::clone(&self.runtime), Arc::clone(&self.gpu_is_stuck));
        stuck.store(true, Relaxed);
        let wait = move || {
            let drained = runtime.synchronize().is_ok();
            stuck.store(false, Relaxed);
            drained
        };
        within(c"kroof-gpu", DRAIN, wait) == Some(true)
    }

    /// Runs `work`. A failure ends the counting, and leaves the samples so far and the times.
    fn with_counters<T>(
        &self,
        work: impl FnOnce(&mut dyn Counters) -> Result<T, Unavailable>,
    ) -> Option<T> {
        let mut counters = lock(&self.counters);
        let result = work(counters.as_deref_mut()?).map_err(|why| self.failure.set(why));
        counters.take_if(|_| result.is_err());
        result.ok()
    }

    /// The kernel ends; `scope` is none if its own end never came.
    pub fn end(&self, ticket: Ticket, scope: Option<Scope>) {
        if let Some((launch, started)) = ticket.counted {
            let launched = scope.map_or(0, |scope| scope.kernels as usize);
            let driver_work = launched == 0 && scope.is_some_and(|scope| scope.copies > 0);
            let clean = scope.is_some() && self.launches.take_intruders() == 0;
            let taken = self.with_counters(|counters| counters.stop(ticket.path, launched, clean));
            self.launches.set_counting(false);
            self.settled_at
                .store(clocks::monotonic() + SETTLING_NANOSECONDS, Relaxed);
            self.counting
                .fetch_add(started.elapsed().as_nanos() as u64, Relaxed);
            self.settle(ticket.path, started, |kernel| match taken {
                None => kernel.give_up(Obstacle::CountersStopped),
                Some(_) if driver_work => (kernel.driver_work, kernel.owed) = (true, false),
                Some(taken) if taken.complete && taken.reading.is_none() => {
                    kernel.give_up(match launched > self.runtime.vendor().most_kernels {
                        true => Obstacle::TooManyKernels,
                        false => Obstacle::Disturbed,
                    });
                }
                Some(taken) => self.keep(kernel, launch, &taken),
            });
        }
        self.gate.leave(ticket.alone);
    }

    fn keep(&self, kernel: &mut KernelSamples, launch: u64, taken: &Taken) {
        kernel.split |= taken.split;
        kernel.obstacle = None;
        if let Some(reading) = &taken.reading {
            kernel.add(launch, reading);
            kernel.empty_samples += u64::from(taken.kernels == 0);
            let varies = |&index: &usize| kernel.series[index].samples.spread(0, Amount::Flops);
            if self.sampling.watched.iter().find_map(varies).is_some() {
                kernel.schedule.densify();
            }
        }
        kernel.owed = !taken.complete;
    }

    /// Updates the kernel, and charges the time since `started`.
    fn settle(&self, path: PathId, started: Instant, update: impl FnOnce(&mut KernelSamples)) {
        let mut samples = lock(&self.samples);
        let kernel = samples.entry(path);
        let budget = self.budget_of(kernel);
        update(kernel);
        kernel
            .schedule
            .charge(budget, started.elapsed().as_secs_f64());
        kernel.rounds = kernel.rounds.saturating_add(u32::from(!kernel.owed));
    }

    /// Gives the counters back.
    pub fn close(&self) {
        drop(lock_soon(&self.counters).map(|mut counters| counters.take()));
    }
}
