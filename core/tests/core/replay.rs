//! Made-up runs of one kernel, replayed through the real sampler by a clock of their own.

use std::cell::Cell;

use kroof_core::profile::Amount;
use kroof_core::sampling::{Estimate, Sampler};

/// What counting adds around each launch.
const OVERHEAD: f64 = 25e-6;

thread_local!(pub static NOW: Cell<f64> = const { Cell::new(0.0) });

/// Repeatable random numbers.
pub struct Random(u64);

impl Random {
    /// From 0 to 1.
    fn uniform(&mut self) -> f64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed >> 11) as f64 / 2f64.powi(53)
    }

    fn normal(&mut self) -> f64 {
        (0..12).map(|_| self.uniform()).sum::<f64>() - 6.0
    }
}

/// The size of a launch, from its number, how far the run is (from 0 to 1), and chance.
pub type Pattern = fn(u64, f64, &mut Random) -> f64;

const COLOURS: [f64; 9] = [200., 200., 200., 200., 200., 190., 60., 10., 1.];

pub const PATTERNS: [(&str, Pattern); 12] = [
    ("constant", |_, _, _| 1.0),
    ("colours", |n, _, _| COLOURS[n as usize % 9]),
    ("alternating", |n, _, _| [1.0, 10.0][n as usize % 2]),
    ("V-cycle", |n, _, _| 8f64.powi((n as i32 % 8 - 4).abs())),
    ("cycle of 50", |n, _, _| 0.1 + Random(n % 50).uniform()),
    ("growth", |_, part, _| 0.01 + part),
    ("decay", |_, part, _| (-6.0 * part).exp()),
    (
        "huge, every 100th",
        |n, _, _| if n % 100 == 99 { 100.0 } else { 1.0 },
    ),
    ("huge, 1% at random", |_, _, random| {
        if random.uniform() < 0.01 { 100.0 } else { 1.0 }
    }),
    ("three sizes at random", |_, _, random| {
        4f64.powf((3.0 * random.uniform()).floor())
    }),
    ("uniform", |_, _, random| random.uniform()),
    ("log-normal", |_, _, random| random.normal().exp()),
];

/// A replayed run.
pub struct Outcome {
    pub estimate: Estimate,
    pub truth: f64,
    pub counted: u64,
    /// What counting added, over the native time.
    pub cost: f64,
}

impl Outcome {
    pub fn error(&self) -> f64 {
        self.estimate.totals[0] / self.truth - 1.0
    }

    /// Whether the interval holds the truth; none if there is none.
    pub fn is_covered(&self) -> Option<bool> {
        let bounds = self.estimate.bounds.as_ref()?[0];
        Some((bounds.low..=bounds.high).contains(&self.truth))
    }
}

/// A run of about `seconds`, all of it in so many `launches`.
///
/// Time is no clean measure of work here: large launches run at half the rate and are slowed less,
/// the machine's speed wanders by 15% and jitters by 8%, and it is interrupted 100 times a second.
pub fn replay(pattern: Pattern, launches: u64, seconds: f64, seed: u64) -> Outcome {
    let mut random = Random(seed << 32);
    let size = |n| pattern(n + seed, n as f64 / launches as f64, &mut random);
    let sizes: Vec<f64> = (0..launches).map(size).collect();
    let mean = sizes.iter().sum::<f64>() / launches as f64;
    let largeness = |size: f64| size / (size + 4.0 * mean);
    let effort = |size: f64| size * (1.0 + largeness(size));
    let pace = seconds / sizes.iter().map(|&size| effort(size)).sum::<f64>();

    let budget = Sampler::budget(|| NOW.get());
    let mut sampler = Sampler::default();
    let (mut truth, mut native, mut added, mut drift) = (0.0, 0.0, 0.0, 0.0);
    for &size in &sizes {
        let clean = 1e-6 + pace * effort(size);
        let keep = (-clean / 0.3).exp();
        drift = keep * drift + (1.0 - keep * keep).sqrt() * random.normal();
        let mut time = clean * (0.15 * drift + 0.08 * random.normal()).exp();
        if random.uniform() < 100.0 * time {
            time += 300e-6 * random.uniform().powi(4);
        }
        let work = (size * 1e6).round();
        let ticket = sampler.launch(&budget);
        let slowdown = 1.6 - 0.4 * largeness(size);
        let extra = if ticket.is_due {
            OVERHEAD + time * (slowdown - 1.0)
        } else {
            0.0
        };
        NOW.set(NOW.get() + time + extra);
        if ticket.is_due {
            sampler.add_counted(ticket, &[work], time * slowdown, OVERHEAD, &budget);
            if sampler.samples().spread(0, Amount::Flops).is_some() {
                sampler.set_varying();
            }
        } else {
            sampler.add_native(ticket, time);
        }
        (truth, native, added) = (truth + work, native + time, added + extra);
    }
    Outcome {
        estimate: sampler
            .estimate(launches)
            .expect("the first launch is counted"),
        truth,
        counted: sampler.samples().count(),
        cost: added / native,
    }
}
