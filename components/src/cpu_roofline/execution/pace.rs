//! Which counted calls of a path have bursts traced, and where in them.

use kroof_core::sampling::Budget;
use kroof_instruction_counter::BurstPlan;

/// The share of the run, and the seconds more, that tracing may take.
pub const SHARE: f64 = 0.01;
pub const ALLOWANCE: f64 = 0.05;
/// About what it takes to record and study one event.
const EVENT_SECONDS: f64 = 40e-9;
/// A burst must overflow L1. A large team shares the larger number among its threads.
const BURST_EVENTS: [u64; 2] = [4 << 10, 16 << 10];
const TEAM_EVENTS: u64 = 64 << 10;
const BURSTS: u32 = 4;
/// A path needs no more events than this, and as many again whenever its time doubles.
const ENOUGH_EVENTS: f64 = 250e3;
/// One that has taken less time is not worth a second translation.
const LEAST_SECONDS: f64 = 0.001;
/// A first call must make so many turns before its first burst: within the budget, and beyond it.
const FIRST_GAPS: [u64; 2] = [16 << 10, 1 << 20];

#[derive(Default)]
pub struct Pace {
    calls: u32,
    events: f64,
    /// Of one thread in the last counted call.
    turns: u64,
    instructions: u64,
    was_traced: bool,
}

impl Pace {
    /// For the next counted call of a path that has taken `seconds` so far, on at most `threads`.
    pub fn plan(&self, seconds: f64, threads: u64, budget: &Budget) -> Option<BurstPlan> {
        let events = (TEAM_EVENTS / threads.max(1)).clamp(BURST_EVENTS[0], BURST_EVENTS[1]);
        let all_events = events * u64::from(BURSTS);
        let is_affordable = budget.affords((all_events * threads) as f64 * EVENT_SECONDS);
        if self.calls == 0 {
            // Nothing tells how long it is, so the gaps grow with it.
            let first_gap = FIRST_GAPS[usize::from(!is_affordable)];
            let gap = 3 * first_gap;
            return Some(BurstPlan {
                bursts: 2 * BURSTS,
                first_gap,
                gap,
                growth: 4,
                events,
            });
        }
        let earned = SHARE * seconds / EVENT_SECONDS
            + if is_affordable {
                all_events as f64
            } else {
                0.0
            };
        let wanted = earned.min(ENOUGH_EVENTS * (2.0 + seconds).log2());
        // Launch sampling learns nothing from the time of a traced call, so it gets every other.
        if seconds < LEAST_SECONDS || self.events >= wanted || self.was_traced {
            return None;
        }
        let gap = self.turns / u64::from(BURSTS);
        Some(match self.instructions <= 2 * all_events || gap == 0 {
            true => BurstPlan {
                bursts: 1,
                first_gap: 0,
                gap,
                growth: 1,
                events: all_events,
            },
            false => {
                let phase = (f64::from(self.calls) * 0.618_034).fract();
                let first_gap = (phase * gap as f64) as u64;
                BurstPlan {
                    bursts: BURSTS,
                    first_gap,
                    gap,
                    growth: 1,
                    events,
                }
            }
        })
    }

    /// Notes a counted call, with the `turns` and `instructions` of one thread and all of its `events`.
    pub fn add(&mut self, turns: u64, instructions: u64, events: usize) {
        self.was_traced = events > 0 && self.calls > 0;
        (self.turns, self.instructions) = (turns, instructions);
        self.calls += 1;
        self.events += events as f64;
    }
}
