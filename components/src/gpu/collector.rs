//! Reads the card's counters on a sample of each kernel's launches.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use kroof_core::component::{Call, PathId, PerPath, Unavailable};
use kroof_core::lock;
use kroof_core::profile::Amount;
use kroof_core::sampling::Budget;
use kroof_core::settings::{ROOFLINE_EXACT, ROOFLINE_FILTER, Settings};
use kroof_cuda::Context;
use kroof_cuda::cupti::{Chip, MAX_RANGES, Profiler, Tracer};
use kroof_process::{clocks, threads::within};
use regex_lite::Regex;

use super::gate::Gate;
use super::launches::{Launches, Scope};
use super::passes::{Passes, Policy, Taken};
use super::quantity::{Plan, Quantity};
use super::tally::{Obstacle, Tally};
use super::{BUDGET, EXACT, REPLAY, lock_soon};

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

const CAPTURED: Obstacle = (
    "it was captured into a graph, whose kernels are not counted",
    "launch it directly to count it",
);
const OTHER_CARD: Obstacle = (
    "it ran on another card than the one that Kokkos was initialised with",
    "choose that card with --kokkos-device-id",
);
const DISTURBED: Obstacle = (
    "other GPU work ran at the same time as its counted launches, or these differed from one another",
    "launch from one thread, and try KROOF_CUPTI_REPLAY=on",
);
const TOO_MANY: Obstacle = (
    "one call of it launches more than 32 GPU kernels",
    "count it with Nsight Compute",
);
const TAKEN: Obstacle = (
    "the counters were not free when it ran",
    "choose it alone with KROOF_ROOFLINE_FILTER",
);
const STOPPED: Obstacle = (
    "the counters had stopped working",
    "see the component's reason and remedy",
);

/// What a probe keeps during a CUDA kernel.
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

pub struct Collector {
    context: Context,
    tracer: Arc<Tracer>,
    launches: Arc<Launches>,
    exact: bool,
    filter: Option<Regex>,
    /// The quantities whose variation calls for more samples.
    watched: Vec<usize>,
    budget: Budget,
    first_budget: Budget,
    gate: Gate,
    /// None once it has failed or stopped.
    passes: Mutex<Option<Passes>>,
    /// Whether a wait for the card that was given up is still going on.
    card_is_stuck: Arc<AtomicBool>,
    has_counted: AtomicBool,
    /// When the card will have recovered from the last counted launch.
    settled_at: AtomicU64,
    pub pass_count: usize,
    pub tallies: Mutex<PerPath<Tally>>,
    /// By the call around them, the seconds that counted launches waited for the program's earlier work.
    pub waits: Mutex<PerPath<f64>>,
    pub failure: OnceLock<Unavailable>,
    /// The nanoseconds in which the card did nothing but counted launches.
    pub counting: AtomicU64,
}

impl Collector {
    pub fn open(
        chip: &Chip,
        (context, tracer, launches): (Context, Arc<Tracer>, Arc<Launches>),
        settings: &Settings,
        quantities: &[&Quantity],
    ) -> kroof_cuda::Result<Self> {
        let plan = Plan::new(quantities.iter().copied());
        let profiler = Profiler::open(
            chip,
            context,
            &plan.metrics.iter().map(String::as_str).collect::<Vec<_>>(),
        )?;
        let exact = settings.flag(&ROOFLINE_EXACT) || settings.flag(&EXACT);
        let policy = match settings.text(&REPLAY) {
            "on" => Policy::Always,
            "off" => Policy::Never,
            _ if exact => Policy::IfItFits,
            _ => Policy::IfCheap,
        };
        // Counts of instructions repeat exactly where the work does; those of caches and cycles never do.
        let repeats = |quantity: &Quantity| {
            quantity.is_sum() && quantity.unit.as_deref() == Some("instruction")
        };
        Ok(Self {
            context,
            tracer,
            launches,
            exact,
            filter: settings.pattern(&ROOFLINE_FILTER),
            watched: (0..quantities.len())
                .filter(|&index| repeats(quantities[index]))
                .collect(),
            budget: Budget::new(
                settings.number(&BUDGET).unwrap_or_default() / 100.0,
                ALLOWANCE,
            ),
            first_budget: Budget::new(FIRST_BUDGET.0, FIRST_BUDGET.1),
            gate: Gate::default(),
            pass_count: profiler.passes(),
            passes: Mutex::new(Some(Passes::new(profiler, plan, policy))),
            card_is_stuck: Arc::default(),
            has_counted: AtomicBool::new(false),
            settled_at: AtomicU64::new(0),
            tallies: Mutex::default(),
            waits: Mutex::default(),
            failure: OnceLock::new(),
            counting: AtomicU64::new(0),
        })
    }

    /// A CUDA kernel begins that is inside no other.
    pub fn begin(&self, call: &Call) -> Ticket {
        let path = call.path;
        let Some(launch) = self.due(call).filter(|_| self.admit(path)) else {
            if clocks::monotonic() < self.settled_at.load(Relaxed) {
                lock(&self.tallies).entry(path).unsettled += 1;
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
            self.settle(path, asked, |tally| give_up(tally, DISTURBED));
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
        let admitted = !self.card_is_stuck.load(Relaxed)
            && lock(&self.passes)
                .as_mut()
                .is_some_and(|passes| passes.admit(path));
        if !admitted {
            lock(&self.tallies)
                .entry(path)
                .obstacle
                .get_or_insert(TAKEN);
        }
        admitted
    }

    fn budget_of(&self, tally: &Tally) -> &Budget {
        if tally.rounds < FIRST_ROUNDS {
            &self.first_budget
        } else {
            &self.budget
        }
    }

    /// Notes the launch, and returns its number if it is to be counted.
    fn due(&self, call: &Call) -> Option<u64> {
        let mut tallies = lock(&self.tallies);
        let excluded = || {
            self.filter
                .as_ref()
                .is_some_and(|filter| !filter.is_match(call.label))
        };
        let tally = tallies.get_or(call.path, || Tally {
            excluded: excluded(),
            driver_work: call.label.ends_with(FILL),
            ..Tally::default()
        });
        if tally.excluded || (tally.driver_work && call.label.ends_with(FILL)) {
            return None;
        }
        if self.launches.is_capturing() {
            tally.obstacle = Some(CAPTURED);
            return None;
        }
        let launch = tally.schedule.launches();
        let budget = self.budget_of(tally);
        tally.owed |= tally.schedule.launch(budget).is_some() || self.exact;
        if self.failure.get().is_some() {
            tally.obstacle.get_or_insert(STOPPED);
            return None;
        }
        if u32::from(call.space.device) != self.context.ordinal() {
            tally.obstacle = Some(OTHER_CARD);
            return None;
        }
        (tally.owed && (self.exact || tally.rounds > 0 || self.first_budget.affords(0.0)))
            .then_some(launch)
    }

    /// Starts the counters once the card has done what was launched before, and returns when that was.
    fn start(&self, path: PathId) -> Option<Instant> {
        self.launches.set_counting(true);
        let started = (!self.launches.is_capturing() && self.drain())
            .then(Instant::now)
            .filter(|_| {
                self.launches.take_intruders();
                self.with_passes(|passes| {
                    self.tracer.record_kernels(false)?;
                    Ok(passes.start(path, self.context.memory()?)?)
                })
                .is_some()
            });
        self.launches.set_counting(started.is_some());
        started
    }

    /// Earlier work may itself be waiting for this launch, so the wait has a limit.
    fn drain(&self) -> bool {
        let (context, stuck) = (self.context, Arc::clone(&self.card_is_stuck));
        stuck.store(true, Relaxed);
        let wait = move || {
            let drained = context.synchronize().is_ok();
            stuck.store(false, Relaxed);
            drained
        };
        within(c"kroof-cuda", DRAIN, wait) == Some(true)
    }

    /// Runs `work`. A failure ends the counting, and leaves the samples so far and the times.
    fn with_passes<T>(
        &self,
        work: impl FnOnce(&mut Passes) -> Result<T, Unavailable>,
    ) -> Option<T> {
        let mut passes = lock(&self.passes);
        let fail = |why| {
            drop(self.failure.set(why));
            drop(self.tracer.record_kernels(true));
        };
        let result = work(passes.as_mut()?).map_err(fail).ok();
        passes.take_if(|_| result.is_none());
        result
    }

    /// The kernel ends; `scope` is none if its own end never came.
    pub fn end(&self, ticket: Ticket, scope: Option<Scope>) {
        if let Some((launch, started)) = ticket.counted {
            let launched = scope.map_or(0, |scope| scope.kernels as usize);
            let driver_work = launched == 0 && scope.is_some_and(|scope| scope.copies > 0);
            let taken = self.with_passes(|passes| {
                let clean = scope.is_some() && self.launches.take_intruders() == 0;
                let taken = passes.stop(ticket.path, launched, clean)?;
                self.tracer.record_kernels(true)?;
                let has_counted = self.has_counted.fetch_or(taken.kernels > 0, Relaxed) || taken.kernels > 0;
                if launched > 0 && !has_counted {
                    return Err(Unavailable::new(
                        "CUPTI reported success and counted nothing, as it does when it is older than the driver",
                        "set KROOF_CUPTI_LIBRARY to the libcupti.so of the CUDA version that nvidia-smi shows",
                    ));
                }
                Ok(taken)
            });
            self.launches.set_counting(false);
            self.settled_at
                .store(clocks::monotonic() + SETTLING_NANOSECONDS, Relaxed);
            self.counting
                .fetch_add(started.elapsed().as_nanos() as u64, Relaxed);
            self.settle(ticket.path, started, |tally| match taken {
                None => give_up(tally, STOPPED),
                Some(_) if driver_work => (tally.driver_work, tally.owed) = (true, false),
                Some(Taken {
                    complete: true,
                    reading: None,
                    ..
                }) => {
                    give_up(
                        tally,
                        if launched > MAX_RANGES {
                            TOO_MANY
                        } else {
                            DISTURBED
                        },
                    );
                }
                Some(taken) => self.keep(tally, launch, &taken),
            });
        }
        self.gate.leave(ticket.alone);
    }

    fn keep(&self, tally: &mut Tally, launch: u64, taken: &Taken) {
        tally.split |= taken.split;
        tally.obstacle = None;
        if let Some(reading) = &taken.reading {
            tally.add(launch, reading);
            tally.empty_samples += u64::from(taken.kernels == 0);
            if self.watched.iter().any(|&index| {
                tally.series[index]
                    .samples
                    .spread(0, Amount::Flops)
                    .is_some()
            }) {
                tally.schedule.densify();
            }
        }
        tally.owed = !taken.complete;
    }

    /// Updates the tally, and charges the time since `started`.
    fn settle(&self, path: PathId, started: Instant, update: impl FnOnce(&mut Tally)) {
        let mut tallies = lock(&self.tallies);
        let tally = tallies.entry(path);
        let budget = self.budget_of(tally);
        update(tally);
        tally
            .schedule
            .charge(budget, started.elapsed().as_secs_f64());
        tally.rounds = tally.rounds.saturating_add(u32::from(!tally.owed));
    }

    /// Gives the counters back.
    pub fn close(&self) {
        drop(lock_soon(&self.passes).map(|mut passes| passes.take()));
    }
}

fn give_up(tally: &mut Tally, obstacle: Obstacle) {
    (tally.obstacle, tally.owed) = (Some(obstacle), false);
}
