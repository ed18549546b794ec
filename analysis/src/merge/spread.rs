//! The spread of one time across ranks, gathered one rank at a time.

use kroof_core::profile::RankSpread;

#[derive(Debug, Default)]
pub(crate) struct RankTimes {
    /// The rank that is being added to, and its seconds so far.
    open: Option<(u32, f64)>,
    sum: f64,
    /// The ranks before the open one; `mean` and `imbalance` are not yet set.
    closed: RankSpread,
}

impl RankTimes {
    /// Adds seconds to `rank`. All additions to one rank must come together.
    pub fn add(&mut self, rank: u32, seconds: f64) {
        match &mut self.open {
            Some((open, sum)) if *open == rank => *sum += seconds,
            _ => {
                self.close();
                self.open = Some((rank, seconds));
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.open.is_none()
    }

    /// How many ranks were added to.
    pub fn count(&self) -> u32 {
        self.closed.count + u32::from(self.open.is_some())
    }

    fn close(&mut self) {
        let Some((rank, seconds)) = self.open.take() else {
            return;
        };
        let spread = &mut self.closed;
        if spread.count == 0 || seconds > spread.max {
            (spread.max, spread.slowest_rank) = (seconds, rank);
        }
        spread.min = if spread.count == 0 {
            seconds
        } else {
            spread.min.min(seconds)
        };
        spread.count += 1;
        self.sum += seconds;
    }

    /// The spread across `ranks` ranks, of which those never added took no time.
    pub fn finish(mut self, ranks: u32) -> RankSpread {
        self.close();
        let min = if self.closed.count < ranks {
            0.0
        } else {
            self.closed.min
        };
        let mean = (self.sum / f64::from(ranks)).max(min).min(self.closed.max);
        RankSpread {
            min,
            mean,
            imbalance: if mean > 0.0 {
                self.closed.max / mean
            } else {
                1.0
            },
            ..self.closed
        }
    }
}
