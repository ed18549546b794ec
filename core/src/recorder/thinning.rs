//! Times a sample of the calls that are very short and very frequent, and only counts the rest.
//!
//! Reading the clock twice is most of what such a call costs. So a node whose calls have been short
//! leaves a random number of them untimed, and the next timed call stands for those too.
//!
//! A long call must not hide among the untimed ones, and three things see to that. A reading of the
//! clock gives the open untimed calls a start, so that they are *watched*. Another thread sends a
//! [beat](Recorder::beat) now and then, which shows the call that a thread has stayed in. And a long
//! stretch that neither explains is *lost*: every call is timed while those exceed 2% of the run.

use super::tree::NodeId;
use super::{Clock, Frame, Recorder};
use crate::profile::Kind;
use crate::statistics::Statistics;

/// The ticks from one timed call of a thread to the next, on average: 20 to 30 µs of a time-stamp counter.
const GRAIN: u64 = 1 << 16;
/// Timing adds under 2% to a thread whose calls are further apart than this.
const CLOSE: u64 = GRAIN / 8;
/// It adds under 1% to calls that are longer than this.
const SHORT: u64 = GRAIN / 4;
/// A call longer than this stands for no other.
const LONG: u64 = 4 * GRAIN;
/// About what it costs to time a call.
const TIMING_TICKS: u64 = 128;
/// Each node has a timed call at least this often.
const NODE_GRAIN: u64 = 32 * GRAIN;
const MOST_SKIPPED: u64 = 64;
/// A node's first calls are all timed, and the very first may be slow for their own reasons.
const FIRST_CALLS: u64 = 256;
const COLD_CALLS: u64 = 16;
const RUN_OVER_LOST: u64 = 50;
/// One sample that is not short, as when an interrupt hits it, moves a node's time by this part at most.
const TOTAL_OVER_SWING: u64 = 32;

/// What the clock knows of an open call.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Start {
    /// When it began.
    #[default]
    Timed,
    /// Only the reading before it. The probes have not seen it.
    Untimed,
    /// A moment near its beginning. It is timed if it turns out to be long.
    Watched,
}

/// A thread's side.
#[derive(Debug, Default)]
pub(super) struct Thinning {
    /// How many calls go untimed for each that is timed, on average; 0 while all are timed.
    skip: u64,
    pub last_reading: u64,
    /// The id of the last call that began before that reading, or with it.
    pub read_id: u64,
    is_allowed: bool,
    began: u64,
    lost: u64,
    /// The tick of the last beat, and the last id then.
    last_beat: (u64, u64),
    /// What a reading adds to the call that it times.
    reading_ticks: u64,
    random: u64,
}

/// A node's side.
#[derive(Debug, Clone, Copy)]
pub(super) struct Thinned {
    /// The calls that are still to go untimed before the next sample.
    pub countdown: u32,
    /// The untimed calls that wait for that sample.
    pub pending: u32,
    /// The id of the latest of them.
    pub open_id: u64,
    /// Up to so many calls, all are timed.
    timed_until: u64,
}

/// What a node needs only when it takes a sample.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Samples {
    last_ticks: u64,
    last_at: u64,
    /// The ticks that were not read but estimated; none while every call was timed.
    estimated: Option<u64>,
}

impl Samples {
    /// Gives each of the `pending` calls the last sample's time in `calls`. Returns their ticks.
    fn settle(&mut self, pending: u32, calls: &mut Statistics) -> u64 {
        let ticks = self.last_ticks * u64::from(pending);
        if pending > 0 {
            calls.add_many(self.last_ticks, pending);
            *self.estimated.get_or_insert(0) += ticks;
        }
        ticks
    }

    /// `calls` with the `pending` ones, and how many of their ticks are estimated; none if all were timed.
    pub fn complete(mut self, pending: u32, calls: &Statistics) -> Option<(Statistics, u64)> {
        let mut calls = (pending > 0 || self.estimated.is_some()).then(|| calls.clone())?;
        self.settle(pending, &mut calls);
        Some((calls, self.estimated?))
    }
}

impl Default for Thinned {
    fn default() -> Self {
        Self {
            countdown: 0,
            pending: 0,
            open_id: 0,
            timed_until: FIRST_CALLS,
        }
    }
}

impl Thinned {
    /// After a call that was not short, all are timed until that has cost as much as the call did.
    /// So a node whose long calls matter more than the clock's cost is never thinned.
    #[inline(always)]
    fn note(&mut self, ticks: u64, calls: u64) {
        if ticks > SHORT && calls > COLD_CALLS {
            self.timed_until = self.timed_until.max(calls + ticks / TIMING_TICKS);
        }
    }
}

impl Thinning {
    /// For a thread that starts at the tick `now`, and whose next call follows `last_id`.
    pub fn new(is_allowed: bool, now: u64, last_id: u64) -> Self {
        Self {
            is_allowed,
            began: now,
            last_reading: now,
            read_id: last_id,
            last_beat: (now, last_id),
            random: last_id,
            ..Self::default()
        }
    }

    #[inline(always)]
    pub fn is_on(&self) -> bool {
        self.skip > 0
    }

    fn has_lost_much(&self, now: u64) -> bool {
        self.lost > now.saturating_sub(self.began) / RUN_OVER_LOST
    }

    /// From 0 to twice `mean`, so that the samples do not fall in step with a cycle of the program.
    fn draw(&mut self, mean: u64) -> u32 {
        self.random = (self.random.wrapping_mul(0x5851_f42d_4c95_7f2d)).wrapping_add(1);
        (((self.random >> 32) * (2 * mean + 1)) >> 32) as u32
    }
}

impl<C: Clock> Recorder<C> {
    /// Another thread read the clock at `tick`, and this one has had no event since.
    ///
    /// Every call is timed until the first beat, and beats decide whether calls are frequent enough to thin.
    #[cold]
    pub fn beat(&mut self, tick: u64) {
        let now = self.clock.now();
        if now.saturating_sub(tick) > LONG / 4 {
            // The thread has stayed where it is, so that is where the time since the last reading went.
            self.watch_untimed(self.thinning.last_reading);
            self.thinning.read_id = self.last_id;
        }
        let now = self.now();
        let thinning = &mut self.thinning;
        let (then, last_id) = std::mem::replace(&mut thinning.last_beat, (now, self.last_id));
        let pace = now.saturating_sub(then).checked_div(self.last_id - last_id);
        let may_thin = thinning.is_allowed && !thinning.has_lost_much(now);
        thinning.skip = match pace {
            Some(pace) if may_thin && pace < CLOSE => (GRAIN / pace.max(1)).min(MOST_SKIPPED),
            _ => 0,
        };
        if thinning.skip > 0 {
            let readings = [(); 4].map(|()| self.clock.now());
            let gaps = readings.windows(2).map(|it| it[1].saturating_sub(it[0]));
            thinning.reading_ticks = gaps.min().unwrap_or(0);
        }
    }

    /// Reads the clock. After that no open call is [`Start::Untimed`].
    #[inline(always)]
    pub(super) fn now(&mut self) -> u64 {
        let now = self.clock.now();
        if self.thinning.read_id != self.last_id {
            self.follow_untimed(now);
        }
        self.thinning.last_reading = now;
        now
    }

    #[inline(never)]
    fn follow_untimed(&mut self, now: u64) {
        let thinning = &mut self.thinning;
        thinning.read_id = self.last_id;
        let stretch = now.saturating_sub(thinning.last_reading);
        if stretch > LONG {
            thinning.lost += stretch;
            if thinning.has_lost_much(now) {
                thinning.skip = 0;
            }
        }
        self.watch_untimed(now);
    }

    /// Has the open untimed calls start at `start`.
    fn watch_untimed(&mut self, start: u64) {
        let known = self.stack.iter().rposition(|it| it.how != Start::Untimed);
        for depth in known.unwrap_or(0) + 1..self.stack.len() {
            let frame = &mut self.stack[depth];
            (frame.how, frame.start) = (Start::Watched, start);
            let node = frame.node;
            if self.has_probes() {
                self.enter_probes(node, self.clock.now(), None, None);
            }
        }
    }

    /// Adds a call of `node` that the clock saw end at `now`. Returns the ticks that it stands for.
    #[inline(always)]
    pub(super) fn book(&mut self, frame: Ended, now: u64) -> u64 {
        let ticks = now.saturating_sub(frame.start);
        let node = &mut self.tree[frame.node];
        let calls = node.native.count();
        node.thinned.note(ticks, calls);
        if frame.how != Start::Timed && ticks <= LONG {
            node.thinned.pending += 1;
            return 0;
        }
        node.add_call(ticks, frame.disturbed);
        node.mark_course(now);
        let Thinned {
            countdown,
            pending,
            timed_until,
            ..
        } = node.thinned;
        let is_steady = self.thinning.is_on() && calls >= timed_until;
        // A steady node's call that was timed before its turn stands only for itself.
        let ends_a_round = match is_steady {
            true => countdown == 0,
            false => countdown | pending != 0,
        };
        if ends_a_round || frame.how != Start::Timed {
            return ticks + self.take_sample(frame, now);
        }
        ticks
    }

    /// Settles the node's untimed calls and plans the next ones. Returns their ticks.
    #[inline(never)]
    fn take_sample(&mut self, frame: Ended, now: u64) -> u64 {
        let needs_each = self.needs_each_call(frame.node);
        let (thinning, node) = (&mut self.thinning, &mut self.tree[frame.node]);
        let (thinned, samples) = (&mut node.thinned, &mut node.samples);
        let ticks = now.saturating_sub(frame.start);
        if frame.how != Start::Timed {
            // Its start is not exact.
            samples.estimated.get_or_insert(0);
        } else if thinned.countdown == 0 && ticks <= LONG {
            samples.last_ticks = match ticks > SHORT {
                true => {
                    let swing = node.native.sum() / TOTAL_OVER_SWING;
                    ticks.min(samples.last_ticks + swing / u64::from(thinned.pending + 1))
                }
                false => ticks.saturating_sub(thinning.reading_ticks),
            };
        }
        let since = now.saturating_sub(std::mem::replace(&mut samples.last_at, now));
        let in_node_grain = NODE_GRAIN * u64::from(thinned.pending + 1) / since.max(1);
        let settled = samples.settle(std::mem::take(&mut thinned.pending), &mut node.native);
        let is_steady = node.native.count() > thinned.timed_until && !needs_each;
        thinned.countdown = match is_steady {
            true => thinning.draw(thinning.skip.min(in_node_grain)),
            false => 0,
        };
        settled
    }

    /// Whether the begins and ends of `node` take more than counting.
    fn needs_each_call(&self, node: NodeId) -> bool {
        let [around @ .., call] = &self.stack[..] else {
            return true;
        };
        let in_kernel = around.iter().any(|it| it.kind.is_kernel());
        let is_in_host_kernel = |it: &Frame| it.kind.is_kernel() && it.in_host_kernel;
        let is_its_fence = call.kind == Kind::Fence && around.last().is_some_and(is_in_host_kernel);
        let in_copy = || self.stack.iter().any(|it| it.kind == Kind::DeepCopy);
        let is_outermost = around.len() == 1;
        // One that ended out of turn is not where its frame was.
        let is_stray = call.node != node;
        is_stray ||
        self.tree[node].backend.is_asynchronous()
            || in_kernel && !is_its_fence
            || is_outermost && self.run.gate.is_some()
            // Probes see all of those, for their bytes.
            || self.has_probes() && in_copy()
    }
}

/// What is needed of a call that ends.
#[derive(Clone, Copy)]
pub(super) struct Ended {
    pub node: NodeId,
    pub start: u64,
    pub how: Start,
    pub disturbed: bool,
}

impl Ended {
    #[inline(always)]
    pub fn of(frame: &Frame) -> Self {
        Self {
            node: frame.node,
            start: frame.start,
            how: frame.how,
            disturbed: frame.disturbed,
        }
    }
}
