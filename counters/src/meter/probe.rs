//! The hot path: which calls of a launching thread are counted, and the reads around them.

use super::ledger::Activity;
use super::{Shared, State};
use kroof_core::component::{Call, End, PerPath, Probe, Timing};
use kroof_core::lock;
use kroof_core::profile::Kind;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// However far over budget the run is, a path may spend this part of the allowed share of its own time.
const GUARANTEED_PART: f64 = 1.0 / 16.0;
/// The calls of a path that are always counted, for each set.
const FIRST_CALLS: u64 = 4;

/// How often one path is counted on this thread.
#[derive(Default)]
struct Pace {
    to_skip: u64,
    skipped: u64,
    mean_gap: u64,
    counted: u64,
    /// How long its calls have lately taken.
    usual_time: Option<Duration>,
}

#[derive(Clone, Copy)]
enum Open {
    Ignored,
    Skipped,
    /// It is timed only where sampling or rotation needs to know how long calls take.
    Counted {
        began: Option<Instant>,
    },
}

pub(super) struct CountingProbe {
    shared: Arc<Shared>,
    activity: Arc<Activity>,
    /// Its number in the ledger, from its first call on.
    launcher: Option<usize>,
    paces: PerPath<Pace>,
    open: Vec<Open>,
    /// What one read has lately cost.
    read_time: Duration,
    counted_calls: u64,
    random: u64,
}

impl CountingProbe {
    pub fn new(shared: Arc<Shared>) -> Self {
        Self {
            shared,
            activity: Arc::default(),
            launcher: None,
            paces: PerPath::default(),
            open: Vec::new(),
            read_time: Duration::ZERO,
            counted_calls: 0,
            random: 1,
        }
    }

    /// Charges a counted call to the budget, and decides how many calls of its path to leave out next.
    fn set_pace(&mut self, end: &End, call_time: Duration, read_began: Instant) {
        // Reads cost much the same each time, and asking the clock is not free either.
        if self.counted_calls < 16 || self.counted_calls.is_multiple_of(7) {
            // A read during which the thread lost its CPU says little about the next.
            let limit = if self.read_time.is_zero() {
                Duration::MAX
            } else {
                4 * self.read_time
            };
            self.read_time = (3 * self.read_time + read_began.elapsed().min(limit)) / 4;
        }
        self.counted_calls += 1;
        let pace = self.paces.entry(end.path);
        let usual_time = pace
            .usual_time
            .map_or(call_time, |usual| (3 * usual + call_time) / 4);
        pace.usual_time = Some(usual_time);
        pace.counted += 1;
        let Some((budget, share)) = &self.shared.budget else {
            return;
        };
        let cost = (2 * self.read_time).as_secs_f64();
        budget.spend(cost);
        pace.mean_gap = if budget.affords(cost) || pace.counted < FIRST_CALLS * self.shared.sets {
            pace.mean_gap - pace.mean_gap.div_ceil(8)
        } else {
            let widest = cost / (GUARANTEED_PART * share * usual_time.as_secs_f64().max(1e-8));
            // Dear reads cannot wait for the gap to grow: it starts at half of what the share allows.
            let narrowest = (widest * GUARANTEED_PART / 2.0) as u64;
            (pace.mean_gap + pace.mean_gap / 4 + 1).clamp(narrowest, widest as u64)
        };
        // A random gap cannot fall in step with a cycle in the program.
        self.random = self
            .random
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        pace.to_skip = if pace.mean_gap == 0 {
            0
        } else {
            (self.random >> 33) % (2 * pace.mean_gap + 1)
        };
    }
}

/// The place of a call's kind in an [`Activity`].
fn level(kind: Kind) -> usize {
    usize::from(kind != Kind::Region)
}

impl Probe for CountingProbe {
    fn enter(&mut self, call: &Call) -> Timing {
        if !(self.shared.wanted)(call) {
            self.open.push(Open::Ignored);
            return Timing::Native;
        }
        let calls = &self.activity[level(call.kind)];
        let pace = self.paces.entry(call.path);
        if pace.to_skip > 0 {
            (pace.to_skip, pace.skipped) = (pace.to_skip - 1, pace.skipped + 1);
            calls.begin();
            self.open.push(Open::Skipped);
            return Timing::Native;
        }
        let State { ledger, rotation } = &mut *lock(&self.shared.state);
        let launcher = *self
            .launcher
            .get_or_insert_with(|| ledger.join(self.activity.clone()));
        if let Some(rotation) = rotation {
            let cost = rotation.before_call(
                ledger,
                call.path,
                pace.usual_time.filter(|_| call.kind != Kind::Region),
            );
            if let Some((budget, _)) = self.shared.budget.as_ref().filter(|_| !cost.is_zero()) {
                budget.spend(cost.as_secs_f64());
            }
        }
        let began = (self.shared.budget.is_some() || rotation.is_some()).then(Instant::now);
        self.open.push(Open::Counted { began });
        ledger.read(began);
        ledger.begin_call(launcher, call.path, 1 + std::mem::take(&mut pace.skipped));
        calls.begin();
        Timing::Native
    }

    fn exit(&mut self, end: &End) {
        let (Some(open), Some(launcher)) = (self.open.pop(), self.launcher) else {
            return;
        };
        // The counts of a kernel that was slowed, as by instruction counting, are mostly not its own.
        let is_spoilt = end.disturbed && end.kind.is_kernel();
        if is_spoilt {
            lock(&self.shared.state)
                .ledger
                .mark_disturbed(launcher, end.path);
        }
        let began = match open {
            Open::Counted { began } => began,
            Open::Skipped => return self.activity[level(end.kind)].end(),
            Open::Ignored => return,
        };
        let mut state = lock(&self.shared.state);
        let ended = began.map(|_| Instant::now());
        state.ledger.read(ended);
        self.activity[level(end.kind)].end();
        state
            .ledger
            .end_call(launcher, !end.abandoned && !is_spoilt);
        if let Some(rotation) = &mut state.rotation {
            rotation.after_call(end.path);
        }
        drop(state);
        let Some((began, ended)) = began.zip(ended) else {
            return;
        };
        let call_time = (ended - began).saturating_sub(self.read_time);
        let was_sampled = self.paces.entry(end.path).mean_gap > 0;
        self.set_pace(end, call_time, ended);
        if !was_sampled && self.paces.entry(end.path).mean_gap > 0 {
            lock(&self.shared.state).ledger.mark_sampled(end.path);
        }
    }
}

impl Drop for CountingProbe {
    fn drop(&mut self) {
        if let Some(launcher) = self.launcher {
            lock(&self.shared.state).ledger.leave(launcher);
        }
    }
}
