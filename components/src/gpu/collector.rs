//! Inspects a sample of each kernel's launches: it reads the counters, samples the warps, or counts by instruction.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use kroof_core::component::{Call, PathId, PerPath, Unavailable};
use kroof_core::profile::Amount;
use kroof_core::settings::{ROOFLINE_FILTER, Settings};
use kroof_core::{lock, lock_soon};
use kroof_process::{clocks, threads::within};
use regex_lite::Regex;
use rustc_hash::FxHashMap;

use super::gate::Gate;
use super::launches::{Launches, Scope};
use super::obstacle::Obstacle;
use super::priority::{Priority, Sampling};
use super::samples::KernelSamples;
use super::vendor::{Instruments, Means, Runtime, Site, Taken};
use crate::allocations::Allocations;
use crate::modules::Modules;

/// The longest wait for the work that was launched before an inspected call, and for that call.
const DRAIN: Duration = Duration::from_secs(10);
/// For some milliseconds after a counted launch, kernels that wait on memory are up to a sixth slower.
const SETTLING_NANOSECONDS: u64 = 20_000_000;
/// How Kokkos labels a View that the driver fills. Counters see nothing of that, and spoil its record.
const FILL: &str = "] via memset";

/// What is kept during a launch.
#[derive(Clone, Copy)]
pub struct Ticket {
    /// Whether it has the gate to itself.
    alone: bool,
    inspecting: Option<Inspecting>,
}

#[derive(Clone, Copy)]
struct Inspecting {
    site: Site,
    /// The call around it.
    parent: PathId,
    means: Means,
    launch: u64,
    /// When the GPU had done the earlier work, and when the instrument was ready.
    started: Instant,
    ready: Instant,
}

impl Ticket {
    /// Tells the `scope` of its launch what becomes of that.
    pub fn mark(&self, scope: &mut Scope) {
        scope.is_in_ticket = true;
        scope.is_inspected = self.inspecting.is_some();
        scope.counted = self.inspecting.is_some_and(|it| !it.means.has_record());
    }
}

pub struct Collector {
    /// None once they have failed or stopped.
    instruments: Mutex<Option<Box<dyn Instruments>>>,
    runtime: Arc<dyn Runtime>,
    pub(super) launches: Arc<Launches>,
    priority: Mutex<Priority>,
    filter: Option<Regex>,
    gate: Gate,
    /// Whether a wait for the GPU that was given up is still going on.
    gpu_is_stuck: Arc<AtomicBool>,
    was_stuck: AtomicBool,
    /// When the GPU will have recovered from the last counted launch.
    settled_at: AtomicU64,
    pub pass_count: usize,
    pub samples: Mutex<FxHashMap<Site, KernelSamples>>,
    /// The site of each kernel outside Kokkos's, by its region and name; none if it is left alone.
    pub(super) rows: Mutex<FxHashMap<(PathId, String), Option<Site>>>,
    pub(super) allocations: Mutex<Allocations>,
    pub(super) modules: Mutex<Modules>,
    /// By the call around them, the seconds of inspections that passed outside the hooks, less those
    /// that hooks waited for the program's own work.
    pub extra_seconds: Mutex<PerPath<f64>>,
    pub failure: OnceLock<Unavailable>,
    /// Why warps cannot be sampled, and why instructions cannot be counted.
    pub refusals: [OnceLock<Unavailable>; 2],
    /// The nanoseconds in which the GPU did nothing but inspected launches that have no record.
    pub counting: AtomicU64,
}

impl Collector {
    pub fn new(
        instruments: Box<dyn Instruments>,
        runtime: Arc<dyn Runtime>,
        launches: Arc<Launches>,
        sampling: Sampling,
        settings: &Settings,
    ) -> Self {
        Self {
            runtime,
            launches,
            filter: settings.pattern(&ROOFLINE_FILTER),
            priority: Mutex::new(Priority::new(sampling)),
            gate: Gate::default(),
            pass_count: instruments.passes(),
            instruments: Mutex::new(Some(instruments)),
            gpu_is_stuck: Arc::default(),
            was_stuck: AtomicBool::new(false),
            settled_at: AtomicU64::new(0),
            samples: Mutex::default(),
            rows: Mutex::default(),
            allocations: Mutex::default(),
            modules: Mutex::default(),
            extra_seconds: Mutex::default(),
            failure: OnceLock::new(),
            refusals: Default::default(),
            counting: AtomicU64::new(0),
        }
    }

    /// A Kokkos kernel on the GPU begins that is inside no other.
    pub fn begin(&self, call: &Call) -> Ticket {
        let is_ours = u32::from(call.space.device) == self.runtime.ordinal();
        self.begin_at(Site::Kernel(call.path), call.parent, call.label, is_ours)
    }

    /// A driver call outside those launches something, which is left alone unless it has a `site`.
    pub(super) fn begin_outside(&self, site: Option<Site>, parent: PathId, label: &str) -> Ticket {
        match site {
            Some(site) => self.begin_at(site, parent, label, self.runtime.is_current()),
            None => self.pass(),
        }
    }

    fn pass(&self) -> Ticket {
        Ticket {
            alone: self.gate.enter(false),
            inspecting: None,
        }
    }

    fn begin_at(&self, site: Site, parent: PathId, label: &str, is_ours: bool) -> Ticket {
        let due = self.due(site, label, is_ours);
        let Some((launch, means, _)) =
            due.filter(|&(_, means, is_urgent)| self.admit(site, means, is_urgent))
        else {
            if clocks::monotonic() < self.settled_at.load(Relaxed) {
                lock(&self.samples).entry(site).or_default().unsettled += 1;
            }
            return self.pass();
        };
        let asked = Instant::now();
        let alone = self.gate.enter(true);
        if !alone {
            self.settle(site, means, asked, |kernel| {
                kernel.give_up(means, Obstacle::Disturbed)
            });
        }
        let started = alone.then(|| self.start(site, means)).flatten();
        if let Some(started) = started.filter(|_| matches!(site, Site::Kernel(_))) {
            *lock(&self.extra_seconds).entry(parent) -= (started - asked).as_secs_f64();
        }
        let ready = Instant::now();
        Ticket {
            alone,
            inspecting: started.map(|started| Inspecting {
                site,
                parent,
                means,
                launch,
                started,
                ready,
            }),
        }
    }

    fn admit(&self, site: Site, means: Means, is_urgent: bool) -> bool {
        let admitted = !self.gpu_is_stuck.load(Relaxed)
            && lock(&self.instruments)
                .as_mut()
                .is_some_and(|it| means == Means::Clock || it.admit(site, means, is_urgent));
        if !admitted && means == Means::Counters {
            lock(&self.samples)
                .entry(site)
                .or_default()
                .obstacle
                .get_or_insert(Obstacle::CountersTaken);
        }
        admitted
    }

    fn refusal(&self, means: Means) -> Option<&OnceLock<Unavailable>> {
        Some(
            &self.refusals[[Means::Stalls, Means::Accesses]
                .iter()
                .position(|&it| it == means)?],
        )
    }

    /// Notes the launch. If it is to be inspected, returns its number, the means, and whether that cannot wait.
    fn due(&self, site: Site, label: &str, is_ours: bool) -> Option<(u64, Means, bool)> {
        let (mut samples, mut priority) = (lock(&self.samples), lock(&self.priority));
        let kernel = samples.entry(site).or_insert_with(|| KernelSamples {
            excluded: self
                .filter
                .as_ref()
                .is_some_and(|filter| !filter.is_match(label)),
            driver_work: label.ends_with(FILL),
            ..KernelSamples::default()
        });
        if kernel.excluded || (kernel.driver_work && label.ends_with(FILL)) {
            return None;
        }
        if self.launches.is_capturing() {
            kernel.obstacle = Some(Obstacle::Captured);
            return None;
        }
        let launch = kernel.schedule.launches();
        priority.launch(kernel);
        if self.failure.get().is_some() {
            kernel.obstacle.get_or_insert(Obstacle::CountersStopped);
            return None;
        }
        if !is_ours {
            kernel.obstacle = Some(Obstacle::OtherGpu);
            return None;
        }
        // Neither the counters nor a patch work on a graph.
        let is_offered = |means: Means| {
            (means.has_record() || !matches!(site, Site::Graph(_)))
                && self.refusal(means).is_none_or(|it| it.get().is_none())
        };
        priority
            .choose(kernel, is_offered)
            .map(|(means, is_urgent)| (launch, means, is_urgent))
    }

    /// Starts the instrument once the GPU has done what was launched before, and returns when that was.
    fn start(&self, site: Site, means: Means) -> Option<Instant> {
        let longest = lock(&self.samples)
            .values()
            .filter_map(|it| it.seconds)
            .fold(0.0, f64::max);
        self.launches.set_counting(true);
        let started = (!self.launches.is_capturing() && self.drain())
            .then(Instant::now)
            .filter(|_| {
                self.launches.note_host(None);
                self.launches.take_intruders();
                means == Means::Clock
                    || self
                        .with_instruments(means, |it| it.start(site, means, longest))
                        .is_some()
            });
        self.launches.set_counting(started.is_some());
        started
    }

    /// That work may itself be waiting for what the program does next, so the wait has a limit.
    fn drain(&self) -> bool {
        let (runtime, stuck) = (Arc::clone(&self.runtime), Arc::clone(&self.gpu_is_stuck));
        stuck.store(true, Relaxed);
        let wait = move || {
            let drained = runtime.synchronize().is_ok();
            stuck.store(false, Relaxed);
            drained
        };
        let drained = within(c"kroof-gpu", DRAIN, wait);
        if drained.is_none() && self.was_stuck.swap(true, Relaxed) {
            self.failure.get_or_init(|| Unavailable::new(
                "the GPU twice did not finish its work in 10 s, which may be waiting for the program",
                "choose other kernels with KROOF_ROOFLINE_FILTER",
            ));
        }
        drained == Some(true)
    }

    /// Runs `work`. A failure ends the use of `means`, and leaves the samples so far and the times.
    fn with_instruments<T>(
        &self,
        means: Means,
        work: impl FnOnce(&mut dyn Instruments) -> Result<T, Unavailable>,
    ) -> Option<T> {
        let mut instruments = lock(&self.instruments);
        let failure = self.refusal(means).unwrap_or(&self.failure);
        let result = work(instruments.as_deref_mut()?).map_err(|why| failure.set(why));
        instruments.take_if(|_| self.failure.get().is_some());
        result.ok()
    }

    /// The launch ends; `scope` is none if its own end never came.
    pub fn end(&self, ticket: Ticket, scope: Option<Scope>) {
        if let Some(inspecting) = ticket.inspecting {
            let ran = match inspecting.means {
                Means::Counters => self.end_count(inspecting, scope),
                _ => self.end_look(inspecting, scope),
            };
            self.launches.set_counting(false);
            let added = inspecting.started.elapsed().saturating_sub(ran);
            self.counting.fetch_add(added.as_nanos() as u64, Relaxed);
            if !matches!(inspecting.site, Site::Kernel(_)) {
                *lock(&self.extra_seconds).entry(inspecting.parent) += added.as_secs_f64();
                self.launches.note_host(Some(inspecting.parent));
            }
        }
        self.gate.leave(ticket.alone);
    }

    fn end_count(
        &self,
        Inspecting {
            site,
            means,
            launch,
            started,
            ..
        }: Inspecting,
        scope: Option<Scope>,
    ) -> Duration {
        let launched = scope.map_or(0, |scope| scope.kernels as usize);
        let driver_work = launched == 0 && scope.is_some_and(|scope| scope.copies > 0);
        let clean = scope.is_some() && self.launches.take_intruders() == 0;
        let taken = self.with_instruments(means, |it| it.stop_count(site, launched, clean));
        self.settled_at
            .store(clocks::monotonic() + SETTLING_NANOSECONDS, Relaxed);
        self.settle(site, means, started, |kernel| match taken {
            None => kernel.give_up(means, Obstacle::CountersStopped),
            Some(_) if driver_work => (kernel.driver_work, kernel.owed) = (true, false),
            Some(taken) if taken.complete && taken.reading.is_none() => {
                let are_many = launched > self.runtime.vendor().most_kernels;
                kernel.give_up(
                    means,
                    if are_many {
                        Obstacle::TooManyKernels
                    } else {
                        Obstacle::Disturbed
                    },
                );
            }
            Some(taken) => self.keep(kernel, launch, &taken),
        });
        Duration::ZERO
    }

    /// Returns how long the launch ran, if its record has that time too.
    fn end_look(
        &self,
        Inspecting {
            site,
            means,
            started,
            ready,
            ..
        }: Inspecting,
        scope: Option<Scope>,
    ) -> Duration {
        let is_drained = self.drain();
        let ran = ready.elapsed();
        let clean = is_drained && scope.is_some() && self.launches.take_intruders() == 0;
        // Waking a thread to wait takes about this long.
        let waking = Some(Instant::now())
            .filter(|_| clean && means == Means::Clock && self.drain())
            .map(|it| it.elapsed());
        let counts =
            (means != Means::Clock).then(|| self.with_instruments(means, |it| it.stop_look(means)));
        let is_brief = lock(&self.priority).sampling.is_brief;
        let recorded = (clean && is_brief)
            .then(|| self.recorded_seconds(site))
            .flatten();
        self.settle(site, means, started, |kernel| {
            kernel.is_untypical |= recorded.and_then(|mean| kernel.unlike(mean)).is_some();
            kernel.seconds = waking
                .map(|it| ran.saturating_sub(it).as_secs_f64())
                .or(kernel.seconds);
            kernel
                .code
                .add(counts.flatten().filter(|_| clean).unwrap_or_default());
            kernel.note_attempt(means);
        });
        if means.has_record() {
            ran
        } else {
            Duration::ZERO
        }
    }

    /// The mean time of the site's calls that were not counted, while the GPU is idle.
    fn recorded_seconds(&self, site: Site) -> Option<f64> {
        self.runtime.flush(false).ok()?;
        lock(&self.launches.attribution).mean_seconds(site)
    }

    fn keep(&self, kernel: &mut KernelSamples, launch: u64, taken: &Taken) {
        kernel.split |= taken.split;
        kernel.obstacle = taken.needs_more;
        if let Some(reading) = &taken.reading {
            kernel.add(launch, reading);
            kernel.empty_samples += u64::from(taken.kernels == 0);
            let varies = |&index: &usize| kernel.series[index].samples.spread(0, Amount::Flops);
            if lock(&self.priority)
                .sampling
                .watched
                .iter()
                .find_map(varies)
                .is_some()
            {
                kernel.schedule.densify();
            }
        }
        kernel.owed = !taken.complete;
    }

    /// Updates the kernel, and charges the time since `started`.
    fn settle(
        &self,
        site: Site,
        means: Means,
        started: Instant,
        update: impl FnOnce(&mut KernelSamples),
    ) {
        let mut samples = lock(&self.samples);
        let kernel = samples.entry(site).or_default();
        update(kernel);
        let mut priority = lock(&self.priority);
        priority.charge(kernel, means, started.elapsed().as_secs_f64());
        kernel.rounds = kernel
            .rounds
            .saturating_add(u32::from(means == Means::Counters && !kernel.owed));
        priority.rank(samples.values());
    }

    /// Gives the instruments back.
    pub fn close(&self) {
        drop(lock_soon(&self.instruments).map(|mut instruments| instruments.take()));
    }
}
