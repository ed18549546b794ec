//! Counts a plan's events for each call path, over all threads.

mod attribution;
mod bank;
mod layout;
mod path_sums;
mod probe;
mod rotation;
mod values;

use crate::plan::{EventPlan, PlannedMetric};
use attribution::Attribution;
use kroof_core::component::{Call, PathId, PerPath, Probe, Report, Unavailable};
use kroof_core::profile::Metric;
use kroof_core::sampling::Budget;
use kroof_core::{lock, lock_soon};
use kroof_process::threads;
use rotation::Rotation;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// Seconds that reads may take beyond their share, so that a short run is counted in full.
const ALLOWANCE: f64 = 0.005;
/// The part of the allowed cost that goes to reads; the rest is for what they disturb, and the calls left out.
const PART_FOR_READS: f64 = 0.4;

/// Where a call stands among those of its thread.
#[derive(Clone, Copy)]
pub struct Nesting {
    /// Whether a kernel that is wanted is open around it.
    pub in_kernel: bool,
    /// Whether the thread initialised Kokkos or has launched a kernel. Others work for another's kernel.
    pub on_launching_thread: bool,
}

type Wanted = dyn Fn(&Call, Nesting) -> bool + Send + Sync;

struct State {
    attribution: Attribution,
    rotation: Option<Rotation>,
}

struct Shared {
    state: Mutex<State>,
    wanted: Box<Wanted>,
    first_thread: threads::ThreadId,
    /// `None` where every call is counted.
    budget: Option<Budget>,
    /// How many sets must each see a path.
    sets: u64,
}

/// Running counters.
pub struct Meter {
    shared: Arc<Shared>,
    /// Dropping it ends the thread that rotates the sets.
    rotator: Mutex<Option<Sender<Arc<Shared>>>>,
}

impl Meter {
    /// Starts counting, for the calls that are `wanted`. Where reads would take more than `overhead` of the
    /// run, as a share, calls are sampled; 1 counts them all.
    pub fn start(
        plan: EventPlan,
        overhead: f64,
        wanted: impl Fn(&Call, Nesting) -> bool + Send + Sync + 'static,
    ) -> Result<Self, Unavailable> {
        let sets = plan.rotating_sets().max(1) as u64;
        // The thread must exist first, or it would inherit counters.
        let rotator = (sets > 1).then(spawn_rotator).transpose()?;
        let state = State {
            attribution: Attribution::start(plan)?,
            rotation: rotator.as_ref().map(|_| Rotation::new()),
        };
        let budget = (overhead < 1.0).then(|| Budget::new(overhead * PART_FOR_READS, ALLOWANCE));
        let shared = Arc::new(Shared {
            state: Mutex::new(state),
            wanted: Box::new(wanted),
            first_thread: threads::current(),
            budget,
            sets,
        });
        let rotator = rotator.filter(|rotator| rotator.send(shared.clone()).is_ok());
        Ok(Self {
            shared,
            rotator: Mutex::new(rotator),
        })
    }

    /// A probe for the calling thread.
    pub fn probe(&self) -> Box<dyn Probe> {
        Box::new(probe::CountingProbe::new(self.shared.clone()))
    }

    /// Closes the counters. What they counted can still be reported.
    pub fn stop(&self) {
        lock(&self.rotator).take();
        if let Some(mut state) = lock_soon(&self.shared.state) {
            state.attribution.take_bank();
        }
    }

    /// Hands `take` each metric of the plan, and its values at the root and each counted path.
    pub fn report(
        &self,
        report: &mut Report,
        mut take: impl FnMut(&mut Report, &PlannedMetric, PerPath<Metric>),
    ) {
        let Some(mut state) = lock_soon(&self.shared.state) else {
            return report.fail(&Unavailable::new(
                "the program was stopped while it was reading the counters",
                "let it end by itself, or use an earlier checkpoint",
            ));
        };
        let paths = state.attribution.sums_so_far();
        for planned in state.attribution.plan.metrics() {
            let mut by_path = PerPath::default();
            for (path, sums) in paths.iter() {
                let Some(node) = report.node(path) else {
                    continue;
                };
                let ended = node.calls.saturating_sub(node.unfinished_calls);
                let calls = if sums.sampled && path != PathId::ROOT {
                    ended
                } else {
                    0
                }
                .max(sums.counted_calls());
                *by_path.entry(path) = values::metric(&state.attribution, planned, sums, calls);
            }
            report.derive_self_of(&mut by_path);
            take(report, planned, by_path);
        }
    }
}

/// Starts the thread that cuts long calls into slices, once it is sent the state.
fn spawn_rotator() -> Result<Sender<Arc<Shared>>, Unavailable> {
    let (sender, receiver) = mpsc::channel::<Arc<Shared>>();
    let rotate = move || {
        let Ok(shared) = receiver.recv() else { return };
        let mut wait = Duration::ZERO;
        while let Err(RecvTimeoutError::Timeout) = receiver.recv_timeout(wait) {
            let State {
                attribution,
                rotation: Some(rotation),
            } = &mut *lock(&shared.state)
            else {
                return;
            };
            wait = rotation.tick(attribution);
        }
    };
    threads::spawn(c"kroof-rotator", rotate).map_err(|error| {
        Unavailable::new(
            format!("the thread that multiplexes events cannot start: {error}"),
            "count fewer events in one run",
        )
    })?;
    Ok(sender)
}
