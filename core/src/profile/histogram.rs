//! The distribution of a value over calls, on one fixed grid so that histograms add exactly.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const BINS_PER_OCTAVE: i32 = 16;
/// 2^(1/32), half of a bin. Its powers stand in for `log2` and `exp2`, which would page in libm.
const HALF_BIN: f64 = 1.021_897_148_654_116_6;

/// The bin of 2^-1023, below any normal number, which holds the zeros.
const ZERO_BIN: i16 = -1023 * BINS_PER_OCTAVE as i16;

/// `[bin, calls]` pairs in rising order. Bin `i` holds values from 2^(i/16) up to 2^((i+1)/16).
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Histogram(Vec<(i16, u64)>);

impl Histogram {
    /// Adds `calls` calls of about `value`.
    pub fn add(&mut self, value: f64, calls: u64) {
        let octave = (value.to_bits() >> 52 & 0x7ff) as i32 - 1023;
        let mantissa = f64::from_bits(value.to_bits() & (u64::MAX >> 12) | 1.0_f64.to_bits());
        let steps = (1..BINS_PER_OCTAVE).take_while(|step| HALF_BIN.powi(2 * step) <= mantissa);
        self.add_to_bin(
            (octave * BINS_PER_OCTAVE + steps.count() as i32) as i16,
            calls,
        );
    }

    fn add_to_bin(&mut self, bin: i16, calls: u64) {
        match self.0.binary_search_by_key(&bin, |entry| entry.0) {
            Ok(at) => self.0[at].1 = self.0[at].1.saturating_add(calls),
            Err(at) => self.0.insert(at, (bin, calls)),
        }
    }

    /// Adds the calls of `other`.
    pub fn absorb(&mut self, other: &Self) {
        for &(bin, calls) in &other.0 {
            self.add_to_bin(bin, calls);
        }
    }

    /// Whether it holds no call.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The middle value and the calls of each bin.
    pub fn bins(&self) -> impl Iterator<Item = (f64, u64)> + '_ {
        let middle = |bin: i16| match bin {
            ..=ZERO_BIN => 0.0,
            _ => HALF_BIN.powi(2 * i32::from(bin) + 1),
        };
        self.0.iter().map(move |&(bin, calls)| (middle(bin), calls))
    }

    /// The least value that the share `quantile` of the calls do not exceed, to within a bin.
    pub fn quantile(&self, quantile: f64) -> Option<f64> {
        let calls: f64 = self.0.iter().map(|entry| entry.1 as f64).sum();
        let mut remaining = calls * quantile;
        self.bins().find_map(|(value, calls)| {
            remaining -= calls as f64;
            (remaining < 1e-9).then_some(value)
        })
    }
}
