//! Statistics of a value over any number of calls, in fixed memory.

use crate::profile::{Histogram, Metric};

/// Each power of two is cut into 2^4 bins.
const BIN_BITS: u32 = 4;
/// Values from 2^46 up (hours of clock ticks) share the last bin.
const BINS: usize = (46 - BIN_BITS as usize + 1) << BIN_BITS;

/// Count, sum, extremes, deviation and histogram of whole numbers, such as clock ticks.
#[derive(Debug, Clone)]
pub struct Statistics {
    count: u64,
    sum: u64,
    min: u64,
    max: u64,
    squares: u128,
    bins: Box<Bins>,
}

#[derive(Debug, Clone)]
struct Bins {
    low: [u32; BINS],
    /// A bin's number, once for each time that its 32-bit count wrapped.
    carries: Vec<u16>,
}

impl Default for Statistics {
    fn default() -> Self {
        let bins = Box::new(Bins {
            low: [0; BINS],
            carries: Vec::new(),
        });
        Self {
            count: 0,
            sum: 0,
            min: u64::MAX,
            max: 0,
            squares: 0,
            bins,
        }
    }
}

impl Statistics {
    /// The memory that one of these takes.
    pub(crate) const BYTES: usize = size_of::<Self>() + size_of::<Bins>();

    /// Adds one call.
    #[inline(always)]
    pub fn add(&mut self, value: u64) {
        self.add_many(value, 1);
    }

    /// Adds one or more `calls` that each have the `value`.
    #[inline(always)]
    pub fn add_many(&mut self, value: u64, calls: u32) {
        let sum = value.wrapping_mul(calls.into());
        self.count += u64::from(calls);
        self.sum = self.sum.wrapping_add(sum);
        self.min = self.min.min(value);
        self.max = self.max.max(value);
        self.squares = (self.squares).wrapping_add(u128::from(value) * u128::from(sum));
        let bin = bin_of(value);
        let low = &mut self.bins.low[bin];
        let carries;
        (*low, carries) = low.overflowing_add(calls);
        if carries {
            self.carry(bin);
        }
    }

    #[cold]
    fn carry(&mut self, bin: usize) {
        self.bins.carries.push(bin as u16);
    }

    /// How many calls were added.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The sum of their values.
    pub fn sum(&self) -> u64 {
        self.sum
    }

    /// These calls as a metric, with each value multiplied by `scale`. It is empty without a call.
    pub fn metric(&self, scale: f64) -> Metric {
        if self.count == 0 {
            return Metric::default();
        }
        let count = self.count as f64;
        // Whole numbers keep the difference exact where floats would cancel.
        let squared_mean_sum = u128::from(self.sum).pow(2) / u128::from(self.count);
        let variance = self.squares.saturating_sub(squared_mean_sum) as f64 / count;
        let mut metric = Metric {
            total: Some(self.sum as f64 * scale),
            min: Some(self.min as f64 * scale),
            max: Some(self.max as f64 * scale),
            mean: Some(self.sum as f64 / count * scale),
            stddev: Some(variance.sqrt() * scale),
            histogram: self.histogram(scale),
            ..Metric::default()
        };
        metric.update_percentiles();
        metric
    }

    fn histogram(&self, scale: f64) -> Histogram {
        let mut histogram = Histogram::default();
        let low =
            (bin_of(self.min)..=bin_of(self.max)).map(|bin| (bin, u64::from(self.bins.low[bin])));
        let carried = self
            .bins
            .carries
            .iter()
            .map(|&bin| (usize::from(bin), 1 << u32::BITS));
        for (bin, calls) in low.chain(carried).filter(|entry| entry.1 > 0) {
            histogram.add(
                middle_of(bin).clamp(self.min, self.max) as f64 * scale,
                calls,
            );
        }
        histogram
    }
}

/// The exponent and the four leading bits of `value`; small values have a bin each.
#[inline]
fn bin_of(value: u64) -> usize {
    let shift = (value | 1 << BIN_BITS).ilog2() - BIN_BITS;
    (((shift as usize) << BIN_BITS) + (value >> shift) as usize).min(BINS - 1)
}

fn middle_of(bin: usize) -> u64 {
    let shift = (bin >> BIN_BITS).saturating_sub(1);
    let leading = (bin - (shift << BIN_BITS)) as u64;
    (leading << shift) + (1 << shift >> 1)
}
