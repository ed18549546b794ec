//! Which batches of a long launch L1 is simulated for.
//!
//! L1 cannot be sampled by set, since a stride can keep to a few of its sets. But it forgets
//! quickly, so it can be sampled in time. A *window* is a batch that warms it and a batch that is
//! measured; the batches up to the next window are charged at that one's rate.

/// In a long launch, the gaps between windows are from one to two times this many batches.
const GAP: u64 = 24;

#[derive(Default)]
pub struct Windows {
    batch: u64,
    /// The last batch of the coming window.
    measured: u64,
    /// The traffic and the length of the batch that was measured last.
    rate: (u64, u64),
}

impl Windows {
    /// Whether L1 is simulated for the coming batch.
    pub fn is_open(&self) -> bool {
        self.batch + 1 >= self.measured
    }

    /// Ends a batch of `length`, in which L1 caused `traffic`. Returns the traffic to charge.
    pub fn end_batch(&mut self, length: u64, traffic: u64) -> u64 {
        if self.batch == self.measured {
            self.rate = (traffic, length);
            // The first two batches are both measured, so a short launch is exact. Later gaps
            // grow, and are irregular so as not to fall in step with the kernel.
            let shortest = (GAP / 2 * self.batch).min(GAP);
            let gap = shortest + ((super::lines::spread(self.batch * self.batch) * shortest) >> 32);
            self.measured += if self.batch == 0 { 1 } else { 2 + gap };
        }
        self.batch += 1;
        (self.rate.0 * length).checked_div(self.rate.1).unwrap_or(0)
    }
}
