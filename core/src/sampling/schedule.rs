//! Which launches to count, where their native times are not known as they end.

use super::budget::Budget;

/// However far over budget the run is, a paced path may spend this part of the share of its own time.
const GUARANTEED_PART: f64 = 1.0 / 16.0;
/// At a debt of this part of the allowance, it spends just that share.
const STEADY_DEBT: f64 = 1.0 / 8.0;
/// Gaps begin to open when the budget has only so many counts left.
const RESERVE: f64 = 4.0;

/// Which launches of one path to count. The first always is, so that every kernel gets a value, and
/// the gaps are random, so that they do not fall in step with a cycle in the program.
///
/// Counting that slows a launch asks [`Schedule::launch`]. Counting that is cheap enough for every
/// launch of most programs asks [`Schedule::next_due`], and then tells [`Schedule::pace`] what it cost.
#[derive(Debug, Clone, Default)]
pub struct Schedule {
    launches: u64,
    due: u64,
    cost: f64,
    dense: bool,
    mean_gap: u64,
}

impl Schedule {
    /// Notes a launch, and returns its number (from 0) if it is due to be counted.
    #[inline]
    pub fn next_due(&mut self) -> Option<u64> {
        self.launches += 1;
        (self.launches > self.due).then_some(self.launches - 1)
    }

    /// Charges the `cost` of counting a launch that usually takes `seconds`. Gaps open as the
    /// budget runs out, unless the path is `exempt`. Returns whether they just opened.
    ///
    /// They follow the shortfall in proportion, and settle unless counts are dear and launches far apart.
    /// Gaps that swing leave most of the estimate to the few launches that follow the widest.
    pub fn pace(&mut self, budget: &Budget, cost: f64, seconds: f64, exempt: bool) -> bool {
        budget.spend(cost);
        let (gap, funds) = (self.mean_gap, budget.funds());
        let reserve = RESERVE * cost;
        let shortfall = (reserve - funds.balance) / (reserve + STEADY_DEBT * funds.allowance);
        let steady_gap = cost / (budget.share() * seconds.max(1e-8));
        // A debt may pass, and must not have cost a young path the rest of its samples by then.
        let widest = (self.launches as f64).clamp(steady_gap, steady_gap / GUARANTEED_PART);
        self.mean_gap = match exempt {
            true => 0,
            false => gap.midpoint((steady_gap * shortfall).min(widest) as u64),
        };
        if self.mean_gap > 0 {
            self.due = self.launches + scramble(self.launches) % (2 * self.mean_gap + 1);
        }
        gap == 0 && self.mean_gap > 0
    }

    /// Like [`Schedule::next_due`], but two launches in a row are never counted, so that the kernel
    /// gets a native time. The gaps grow with the launches so far, which covers a run of any length.
    #[inline]
    pub fn launch(&mut self, budget: &Budget) -> Option<u64> {
        let number = self.next_due()?;
        let mean_gap = number / if self.dense { 32 } else { 4 };
        let gap = scramble(number) % (2 * mean_gap + 2);
        if number > 0 && !budget.affords(self.cost) {
            self.due = number + 1 + gap / 8;
            return None;
        }
        self.due = number + 2 + gap;
        Some(number)
    }

    /// Charges what counting a launch added, and expects as much of the next.
    pub fn charge(&mut self, budget: &Budget, seconds: f64) {
        budget.spend(seconds);
        self.cost = seconds;
    }

    /// Samples eight times as often from now on, for a kernel whose work varies.
    pub fn densify(&mut self) {
        self.dense = true;
    }

    /// How many launches it has seen.
    pub fn launches(&self) -> u64 {
        self.launches
    }
}

/// Repeatable noise of 32 bits, so that two runs sample the same launches.
pub fn scramble(number: u64) -> u64 {
    let mixed = number.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 32
}
