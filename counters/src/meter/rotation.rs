//! Whose turn it is, where the event sets do not fit the counters together.
//!
//! A call that is known to be short is given to one set from end to end, so that equal calls give exact
//! totals. Any other time is cut into slices by a thread of our own, so that a kernel which runs only once
//! is still seen by every set.

use super::attribution::Attribution;
use kroof_core::component::PathId;
use kroof_process::clocks;
use std::time::{Duration, Instant};

const SHORTEST_SLICE: Duration = Duration::from_millis(2);
/// A slice lasts at least this many times as long as a change of sets takes.
const SLICE_OVER_COST: u32 = 50;
/// Calls that usually take longer are sliced.
const LONGEST_WHOLE_CALL: Duration = Duration::from_millis(200);

pub(super) struct Rotation {
    turn_began: Instant,
    /// Until when a call keeps the live set to itself, and its path.
    held: Option<(Instant, PathId)>,
    /// The least time that a change has taken.
    cost: Option<Duration>,
}

impl Rotation {
    pub fn new() -> Self {
        Self {
            turn_began: Instant::now(),
            held: None,
            cost: None,
        }
    }

    fn slice(&self) -> Duration {
        SHORTEST_SLICE.max(self.cost.unwrap_or_default() * SLICE_OVER_COST)
    }

    fn is_held(&self, now: Instant) -> bool {
        self.held.is_some_and(|(until, _)| now < until)
    }

    /// Returns the processor time that it took, to which a preemption adds nothing.
    fn change_to(&mut self, attribution: &mut Attribution, set: usize) -> Duration {
        let began = clocks::own_cpu();
        attribution.rotate_to(set);
        let cost = Duration::from_nanos(clocks::own_cpu().saturating_sub(began));
        self.turn_began = Instant::now();
        self.cost = Some(self.cost.map_or(cost, |least| least.min(cost)));
        cost
    }

    /// Before a call at `path`, hands the counters to a set that has seen too little of it.
    /// `kernel_time` is how long it usually takes, if it is a kernel that has run before. Returns the cost.
    pub fn before_call(
        &mut self,
        attribution: &mut Attribution,
        path: PathId,
        kernel_time: Option<Duration>,
    ) -> Duration {
        let (Some(live), now) = (attribution.live_set(), Instant::now()) else {
            return Duration::ZERO;
        };
        if self.is_held(now) {
            return Duration::ZERO;
        }
        let seen_by = |set| {
            attribution
                .sums_at(path)
                .map_or(0, |sums| sums.seen_by(set))
        };
        let neediest = others(attribution, live)
            .min_by_key(|&set| seen_by(set))
            .unwrap_or(live);
        // Turns lengthen as calls add up, which keeps changes rare.
        let is_ahead = seen_by(live) > seen_by(neediest) + seen_by(neediest) / 8;
        let is_due = is_ahead || now - self.turn_began >= self.slice();
        let cost = if is_due {
            self.change_to(attribution, neediest)
        } else {
            Duration::ZERO
        };
        if let Some(time) = kernel_time.filter(|&time| time < LONGEST_WHOLE_CALL) {
            self.held = Some((now.max(self.turn_began) + 2 * time + 8 * self.slice(), path));
        }
        cost
    }

    pub fn after_call(&mut self, path: PathId) {
        self.held.take_if(|(_, holder)| *holder == path);
    }

    /// Starts the next slice if it is time. Returns how long to wait before asking again.
    pub fn tick(&mut self, attribution: &mut Attribution) -> Duration {
        let now = Instant::now();
        if let Some(left) = self.slice().checked_sub(now - self.turn_began) {
            return left;
        }
        let next = attribution
            .live_set()
            .and_then(|live| others(attribution, live).next());
        if let Some(next) = next.filter(|_| !self.is_held(now)) {
            self.change_to(attribution, next);
        }
        self.slice()
    }
}

/// The rotating sets after `live`, in turn.
fn others(attribution: &Attribution, live: usize) -> impl Iterator<Item = usize> {
    let sets = attribution.layout.rotating.iter().copied();
    sets.clone()
        .filter(move |&set| set > live)
        .chain(sets.filter(move |&set| set < live))
}
