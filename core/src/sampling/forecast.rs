//! Expects a launch to take as long as the one a period before it, or else as long as is usual.
//!
//! Every period is scored on every launch. Times are kept as square roots, so that neither the many
//! short launches nor a few interrupted ones decide the score.

const LONGEST_PERIOD: usize = 512;
/// One period is scored for each such part of a usual launch, which keeps the cost under 1%.
const SECONDS_FOR_A_PERIOD: f64 = 0.3e-6;
/// A score remembers this many launches twice over: to follow a change, and to recall a rare event.
const MEMORIES: [f32; 2] = [16.0, 1024.0];
/// Of so many periods some fit by chance, so one must beat the usual time by this factor.
const CLEARLY_BETTER: f32 = 0.7;

/// Fading sums of squared errors, one for each of [`MEMORIES`].
type Errors = [f32; 2];

#[derive(Debug, Default)]
pub(super) struct Forecast {
    /// The latest launches, the newest last.
    history: Vec<f32>,
    seen: f32,
    usual: f32,
    usual_errors: Errors,
    /// By period, from 1.
    errors: Vec<Errors>,
    next: f32,
}

impl Forecast {
    /// The seconds expected of the next launch; 0 before the first.
    pub fn seconds(&self) -> f64 {
        f64::from(self.next * self.next)
    }

    /// Adds a launch, of a kernel that takes `mean_seconds` on average.
    pub fn add(&mut self, seconds: f64, mean_seconds: f64) {
        let root = seconds.sqrt() as f32;
        if self.history.is_empty() {
            self.usual = root;
        }
        let affordable = ((mean_seconds / SECONDS_FOR_A_PERIOD) as usize).clamp(1, LONGEST_PERIOD);
        (self.errors).resize(affordable.min(self.history.len()), self.usual_errors);

        self.seen += 1.0;
        let keep = MEMORIES.map(|launches| 1.0 - 1.0 / launches);
        let span = MEMORIES.map(|launches| 1.0 / launches.min(self.seen));
        let score = |errors: &mut Errors, expected: f32| {
            // The constant keeps a fading sum from becoming subnormal, which is slow.
            let error = (root - expected) * (root - expected) + 1e-20;
            *errors = [errors[0] * keep[0] + error, errors[1] * keep[1] + error];
            errors[0] * span[0] + errors[1] * span[1]
        };
        let mut best = (
            CLEARLY_BETTER * score(&mut self.usual_errors, self.usual),
            0,
        );
        let mut period = 0;
        while period < self.errors.len() {
            let earlier = self.history[self.history.len() - 1 - period];
            let score = score(&mut self.errors[period], earlier);
            period += 1;
            if score < best.0 {
                best = (score, period);
            }
        }

        let step = (root - self.usual).min(2.0 * self.usual + 1e-4);
        self.usual += step / self.seen.min(32.0);
        if self.history.len() >= 2 * affordable.max(8) {
            self.history.drain(..self.history.len() - affordable);
        }
        self.history.push(root);
        self.next = match best.1 {
            0 => self.usual,
            period => self.history[self.history.len() - period],
        };
    }
}
