//! What to do with a launch: which kernels matter, what they still lack, and what may be spent on it.

use kroof_core::sampling::Budget;

use super::samples::KernelSamples;
use super::vendor::Means;

/// Seconds that later samples may take however short the run.
const ALLOWANCE: f64 = 0.1;
/// For what a diagnosis needs of the kernels that matter: a share of the run, and seconds.
const MAJOR_BUDGET: (f64, f64) = (0.05, 20.0);
/// The share of the run that the first launches of the others get, beyond their seconds.
const MINOR_SHARE: f64 = 0.005;
/// A kernel matters from this share of the GPU's time on, and so many seconds.
const MAJOR: (f64, f64) = (0.02, 200e-6);
/// So do this many of the longest, down to this share.
const LONGEST: (usize, f64) = (5, 0.001);
/// In a run that is this short so far, so does any whose launches take so long.
const SHORT_RUN: (f64, f64) = (3.0, 50e-6);
/// Two samples show whether a kernel's work is steady.
const FIRST_ROUNDS: u32 = 2;
/// Warps are sampled until there are so many samples, or so many launches have had them.
const ENOUGH_STALLS: (f32, u32) = (2000.0, 4);
/// Counting by instruction can slow a kernel thirtyfold, so longer ones go without.
const LONGEST_METERED: f64 = 0.05;

/// Which launches to count.
pub struct Sampling {
    /// Whether all are.
    pub exact: bool,
    /// The share that later samples may add to the run.
    pub share: f64,
    /// The seconds for the first launches of kernels that are not known to matter.
    pub minor_seconds: f64,
    /// Whether to spend next to nothing beyond the diagnoses of the kernels that matter.
    pub is_brief: bool,
    /// Whether to collect what a diagnosis needs.
    pub inspects: bool,
    /// The quantities whose variation calls for more samples.
    pub watched: Vec<usize>,
}

pub struct Priority {
    pub sampling: Sampling,
    later: Budget,
    major: Budget,
    minor: Budget,
    /// The GPU's time so far, as far as the kernels' lengths are known.
    seconds: f64,
    /// The share of that from which a kernel matters.
    least_share: f64,
}

impl Priority {
    pub fn new(sampling: Sampling) -> Self {
        let allowance = if sampling.is_brief { 0.0 } else { ALLOWANCE };
        Self {
            later: Budget::new(sampling.share, allowance),
            major: Budget::new(MAJOR_BUDGET.0, MAJOR_BUDGET.1),
            minor: Budget::new(MINOR_SHARE, sampling.minor_seconds),
            sampling,
            seconds: 0.0,
            least_share: MAJOR.0,
        }
    }

    /// Finds anew which of the `kernels` are the longest.
    pub fn rank<'a>(&mut self, kernels: impl Iterator<Item = &'a KernelSamples>) {
        let mut totals: Vec<_> = kernels.map(KernelSamples::total_seconds).collect();
        totals.sort_by(|a, b| b.total_cmp(a));
        // Midway to the next, since their shares waver from launch to launch.
        let at = |place| totals.get(place).unwrap_or(&0.0) / totals.iter().sum::<f64>();
        let share = f64::midpoint(at(LONGEST.0 - 1), at(LONGEST.0));
        self.least_share = share.max(LONGEST.1).min(MAJOR.0);
    }

    fn matters(&self, kernel: &KernelSamples) -> bool {
        let each = kernel.seconds.unwrap_or(0.0);
        kernel.total_seconds() >= MAJOR.1.max(self.least_share * self.seconds)
            || !self.sampling.is_brief
                && each >= SHORT_RUN.1
                && self.major.run_seconds() < SHORT_RUN.0
    }

    /// Whether its next sample can wait for the run to pay for it. A second one usually costs a change
    /// of instruments too, so a brief run takes it at once only where the first is in doubt.
    fn has_first_samples(&self, kernel: &KernelSamples) -> bool {
        let one_will_do = self.sampling.is_brief && kernel.times.is_some() && !kernel.is_untypical;
        kernel.rounds >= if one_will_do { 1 } else { FIRST_ROUNDS }
    }

    fn budget_of(&self, kernel: &KernelSamples, means: Means) -> &Budget {
        match means {
            Means::Counters if self.has_first_samples(kernel) => &self.later,
            Means::Counters if !self.matters(kernel) => &self.minor,
            _ => &self.major,
        }
    }

    /// Notes a launch.
    pub fn launch(&mut self, kernel: &mut KernelSamples) {
        self.seconds += kernel.seconds.unwrap_or(0.0);
        let budget = self.budget_of(kernel, Means::Counters);
        let is_due = kernel.schedule.launch(budget).is_some();
        let is_spared = self.sampling.is_brief && kernel.rounds > 0 && !self.matters(kernel);
        kernel.owed |= is_due && !is_spared || self.sampling.exact;
    }

    /// What to do with that launch, among the means that are `offered`, and whether it cannot wait.
    pub fn choose(
        &self,
        kernel: &KernelSamples,
        offered: impl Fn(Means) -> bool,
    ) -> Option<(Means, bool)> {
        let (number, matters) = (kernel.schedule.launches() - 1, self.matters(kernel));
        let affords = |means| offered(means) && self.budget_of(kernel, means).affords(0.0);
        let is_first = kernel.rounds == 0;
        if self.sampling.exact && offered(Means::Counters)
            || is_first && kernel.series.is_empty() && kernel.owed && affords(Means::Counters)
        {
            return Some((Means::Counters, true));
        }
        let (code, inspects) = (&kernel.code, self.sampling.inspects && matters);
        let lacks_stalls =
            code.samples() < ENOUGH_STALLS.0 && code.sampled_launches < ENOUGH_STALLS.1;
        // A kernel may have grown since its first launch.
        let is_time_due =
            number.is_power_of_two() && (kernel.seconds.is_none() || !matters && number >= 8);
        let wishes = [
            // Passes on different launches make a kernel unfit for sampling, so they wait for it.
            (
                Means::Stalls,
                inspects && lacks_stalls,
                is_first && kernel.split,
            ),
            (Means::Counters, kernel.owed && is_first, matters),
            (
                Means::Accesses,
                inspects && !code.is_metered && kernel.seconds < Some(LONGEST_METERED),
                false,
            ),
            (Means::Counters, kernel.owed, false),
            (Means::Clock, is_time_due, true),
        ];
        let is_granted = |&(means, is_wanted, _): &_| {
            is_wanted && (affords(means) || means == Means::Counters && !is_first && offered(means))
        };
        wishes
            .into_iter()
            .find(is_granted)
            .map(|(means, _, is_urgent)| (means, is_urgent))
    }

    /// Notes that an inspection added `seconds`.
    pub fn charge(&self, kernel: &mut KernelSamples, means: Means, seconds: f64) {
        let budget = self.budget_of(kernel, means);
        match means {
            Means::Counters => kernel.schedule.charge(budget, seconds),
            _ => budget.spend(seconds),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether a brief run with no budget counts a long kernel again after its first sample.
    fn is_counted_again(is_untypical: bool) -> bool {
        let mut priority = Priority::new(Sampling {
            exact: false,
            share: 0.0,
            minor_seconds: 0.0,
            is_brief: true,
            inspects: false,
            watched: Vec::new(),
        });
        let mut kernel = KernelSamples::default();
        priority.launch(&mut kernel);
        priority.charge(&mut kernel, Means::Counters, 0.05);
        kernel.times.get_or_insert_default().add(1_000_000);
        (kernel.seconds, kernel.rounds, kernel.owed) = (Some(1e-3), 1, false);
        kernel.is_untypical = is_untypical;
        (0..10).for_each(|_| priority.launch(&mut kernel));
        kernel.owed
    }

    #[test]
    fn a_brief_run_takes_a_second_sample_only_if_the_first_is_in_doubt() {
        assert!(is_counted_again(true) && !is_counted_again(false));
    }
}
