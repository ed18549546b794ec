//! The hot path: which calls of a launching thread are counted, and the reads around them.

use super::attribution::Activity;
use super::{Nesting, Shared, State};
use kroof_core::component::{Call, End, PerPath, Probe, Timing};
use kroof_core::lock;
use kroof_core::profile::Kind;
use kroof_core::sampling::Schedule;
use kroof_process::threads;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// The calls of a path that are always counted, for each set.
const FIRST_CALLS: u64 = 4;

/// How often one path is counted on this thread.
#[derive(Default)]
struct Pace {
    schedule: Schedule,
    /// How many calls, from the first on, the counted ones stand for.
    covered: u64,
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
    /// Its number among the launching threads, from its first call on.
    caller: Option<usize>,
    paces: PerPath<Pace>,
    open: Vec<Open>,
    /// How many of those are kernels that are not ignored.
    open_kernels: u32,
    has_launched: bool,
    /// What one read has lately cost.
    read_time: Duration,
    counted_calls: u64,
}

impl CountingProbe {
    pub fn new(shared: Arc<Shared>) -> Self {
        Self {
            open_kernels: 0,
            has_launched: threads::current() == shared.first_thread,
            shared,
            activity: Arc::default(),
            caller: None,
            paces: PerPath::default(),
            open: Vec::new(),
            read_time: Duration::ZERO,
            counted_calls: 0,
        }
    }

    /// Charges a counted call to the budget, and decides how many calls of its path to leave out next.
    fn set_pace(&mut self, end: &End, call_time: Duration, read_began: Instant) {
        // Reads cost much the same each time, and asking the clock is not free either.
        if self.counted_calls < 16 || self.counted_calls.is_multiple_of(7) {
            // A read during which the thread lost its CPU says little about the next.
            let read = read_began.elapsed();
            let usual = match self.read_time {
                Duration::ZERO => read / 4,
                usual => usual.min(4 * read),
            };
            self.read_time = (3 * usual + read.min(4 * usual)) / 4;
        }
        self.counted_calls += 1;
        let pace = self.paces.entry(end.path);
        let usual_time = pace
            .usual_time
            .map_or(call_time, |usual| (3 * usual + call_time) / 4);
        pace.usual_time = Some(usual_time);
        pace.counted += 1;
        let Some(budget) = &self.shared.budget else {
            return;
        };
        let (cost, seconds) = ((2 * self.read_time).as_secs_f64(), usual_time.as_secs_f64());
        let exempt = pace.counted < FIRST_CALLS * self.shared.sets;
        if pace.schedule.pace(budget, cost, seconds, exempt) {
            lock(&self.shared.state).attribution.mark_sampled(end.path);
        }
    }
}

/// The place of a call's kind in an [`Activity`].
fn level(kind: Kind) -> usize {
    usize::from(kind != Kind::Region)
}

impl Probe for CountingProbe {
    fn enter(&mut self, call: &Call) -> Timing {
        self.has_launched |= call.kind.is_kernel();
        let nesting = Nesting {
            in_kernel: self.open_kernels > 0,
            on_launching_thread: self.has_launched,
        };
        if !(self.shared.wanted)(call, nesting) {
            self.open.push(Open::Ignored);
            return Timing::Native;
        }
        self.open_kernels += u32::from(call.kind.is_kernel());
        let calls = &self.activity[level(call.kind)];
        let pace = self.paces.entry(call.path);
        let Some(number) = pace.schedule.next_due() else {
            calls.begin();
            self.open.push(Open::Skipped);
            return Timing::Native;
        };
        let weight = number + 1 - std::mem::replace(&mut pace.covered, number + 1);
        let State {
            attribution,
            rotation,
        } = &mut *lock(&self.shared.state);
        let caller = *self
            .caller
            .get_or_insert_with(|| attribution.join(self.activity.clone()));
        if let Some(rotation) = rotation {
            let cost = rotation.before_call(
                attribution,
                call.path,
                pace.usual_time.filter(|_| call.kind != Kind::Region),
            );
            if let Some(budget) = self.shared.budget.as_ref().filter(|_| !cost.is_zero()) {
                budget.spend(cost.as_secs_f64());
            }
        }
        let is_timed = self.shared.budget.is_some() || rotation.is_some();
        attribution.read(is_timed.then(Instant::now));
        // After the read, which on many threads takes far longer than a short call.
        let began = is_timed.then(Instant::now);
        self.open.push(Open::Counted { began });
        attribution.begin_call(caller, call.path, weight);
        calls.begin();
        Timing::Native
    }

    fn own_code_slowed(&mut self) {
        lock(&self.shared.state)
            .attribution
            .mark_inflated(self.caller);
    }

    fn exit(&mut self, end: &End) {
        let (Some(open), Some(caller)) = (self.open.pop(), self.caller) else {
            return;
        };
        self.open_kernels -= u32::from(end.kind.is_kernel() && !matches!(open, Open::Ignored));
        // The counts of a kernel that was slowed, as by instruction counting, are mostly not its own.
        let is_spoilt = end.disturbed && end.kind.is_kernel();
        if is_spoilt {
            lock(&self.shared.state)
                .attribution
                .mark_disturbed(caller, end.path);
        }
        let began = match open {
            Open::Counted { began } => began,
            Open::Skipped => return self.activity[level(end.kind)].end(),
            Open::Ignored => return,
        };
        let mut state = lock(&self.shared.state);
        let ended = began.map(|_| Instant::now());
        state.attribution.read(ended);
        self.activity[level(end.kind)].end();
        state
            .attribution
            .end_call(caller, !end.abandoned && !is_spoilt);
        if let Some(rotation) = &mut state.rotation {
            rotation.after_call(end.path);
        }
        drop(state);
        let Some((began, ended)) = began.zip(ended) else {
            return;
        };
        self.set_pace(end, ended - began, ended);
    }
}

impl Drop for CountingProbe {
    fn drop(&mut self) {
        if let Some(caller) = self.caller {
            lock(&self.shared.state).attribution.leave(caller);
        }
    }
}
