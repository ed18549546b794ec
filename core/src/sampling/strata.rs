//! The launches of which about the same time was expected, sampled apart from the others.

use super::samples::Samples;
use super::schedule::scramble;

/// A launch that takes this many times what was expected is a surprise.
const SURPRISE: f64 = 3.0;

/// Which of the `2^bits` parts of its octave `seconds` lies in, counted over all octaves.
pub(super) fn bin_of(seconds: f64, bits: u32) -> u16 {
    ((seconds as f32).to_bits() >> (f32::MANTISSA_DIGITS - 1 - bits)) as u16
}

#[derive(Debug, Default)]
pub(super) struct Stratum {
    pub launches: u64,
    pub samples: Samples,
    /// The chance of each launch to be counted, until it is set again.
    pub chance: f64,
    /// The expected seconds that may be launched before it is.
    pub chance_lasts: f64,
    /// The chances so far, summed. One launch is counted at a random point of each unit of them.
    credit: f64,
    drawn: u64,
    /// The launches that have ended, and their native time.
    ended: f64,
    seconds: f64,
    /// The surprises, and the sum of their squared excess.
    surprises: f64,
    surprise_squares: f64,
}

impl Stratum {
    /// Notes a launch, and draws whether it is to be counted. `key` tells the strata apart.
    pub fn draw(&mut self, key: u16) -> bool {
        self.launches += 1;
        self.credit += self.chance;
        let point = scramble(self.drawn << 16 | u64::from(key)) as f64 / 2f64.powi(32);
        let is_due = self.credit > self.drawn as f64 + point;
        self.drawn += u64::from(is_due);
        is_due && self.chance > 0.0
    }

    /// Adds the native `seconds` of a launch.
    pub fn add_time(&mut self, seconds: f64, expected: f64) {
        self.ended += 1.0;
        self.seconds += seconds;
        if seconds > SURPRISE * expected {
            self.surprises += 1.0;
            self.surprise_squares += (seconds - expected).powi(2);
        }
    }

    pub fn mean_seconds(&self) -> Option<f64> {
        (self.ended > 0.0).then(|| self.seconds / self.ended)
    }

    /// The launches that were not counted.
    pub fn missed(&self) -> f64 {
        self.launches.saturating_sub(self.samples.count()) as f64
    }

    /// The variance of one launch's count at `index`.
    ///
    /// Few samples may agree by chance, so they are joined by one more of the relative variance
    /// `prior`. And they may miss rare long launches, so those count too, as work at `rate` a
    /// second, up to the `range` of all samples.
    pub fn variance(&self, index: usize, prior: f64, rate: f64, range: f64) -> f64 {
        let count = self.samples.count().max(1) as f64;
        let mean = self.samples.sum(index) / count;
        let sampled = (self.samples.scatter(index) + prior * mean * mean) / count;
        let surprises = (self.surprise_squares * rate * rate).min(self.surprises * range * range);
        sampled.max(surprises / self.ended.max(1.0))
    }
}
