//! Kokkos's allocations and copies, and the process's use of memory.

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::absent::{either, is_default};

/// Kokkos's allocations and copies, and the process's use of memory.
///
/// In a merged profile a peak is that of the rank where it was highest; all else is summed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Memory {
    /// The most physical memory that the process held, Kokkos's or not; null without `/proc`.
    pub peak_rss: Option<u64>,
    /// Each memory space in which Kokkos allocated.
    pub spaces: Vec<MemorySpace>,
    /// Deep copies, by direction.
    pub copies: Vec<DeepCopies>,
    /// Frees of memory whose allocation Kokkos never reported. They change no other figure.
    pub unmatched_frees: u64,
}

/// The allocations in one memory space.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct MemorySpace {
    /// Kokkos's name for it, such as `Host` or `Cuda`.
    pub name: String,
    /// How many allocations there were.
    pub allocations: u64,
    /// Their sizes, summed.
    pub allocated_bytes: u64,
    /// What was still allocated when the profile was saved.
    pub live_bytes: u64,
    /// When the most was allocated.
    pub peak: MemoryPeak,
    /// The sum of the ranks' peaks, which need not coincide; in one process, its peak.
    pub summed_peak_bytes: u64,
    /// The Views in `live_bytes`. In a complete profile they were never freed.
    pub live: Vec<Views>,
    /// Views that were freed and allocated again at one place, as in a loop, with all their allocations.
    pub repeated: Vec<Views>,
    /// Why the figures are estimates, if they are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimate: Option<String>,
}

/// The first moment at which a memory space held the most.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct MemoryPeak {
    /// What it held.
    pub bytes: u64,
    /// The time since Kokkos was initialised.
    pub seconds: f64,
    /// The labels of the calls that were open, outermost first.
    pub path: Vec<String>,
    /// The rank that these figures describe; absent outside MPI.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<u32>,
    /// The Views that were alive.
    pub views: Vec<Views>,
    /// That rank's run in equal steps.
    pub history: MemoryHistory,
}

/// The bytes allocated over time.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct MemoryHistory {
    /// The length of a step.
    pub step_seconds: f64,
    /// The most that was allocated during each step.
    pub bytes: Vec<u64>,
}

/// Allocations with one label, made at one place.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Views {
    /// Their label.
    pub label: String,
    /// The labels of the calls in which they were allocated, outermost first.
    pub path: Vec<String>,
    /// How many they are.
    pub count: u64,
    /// Their sizes, summed.
    pub bytes: u64,
    /// Whether they are Kokkos's own buffers, which it keeps until after the profile is saved.
    #[serde(skip_serializing_if = "is_default")]
    pub internal: bool,
    /// Whether this entry stands for all that the list does not name.
    #[serde(skip_serializing_if = "is_default")]
    pub folded: bool,
}

/// The deep copies in one direction.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct DeepCopies {
    /// The memory space read; null for fills with one value.
    pub from: Option<String>,
    /// The memory space written.
    pub to: String,
    /// How many there were, without `aliased_calls`.
    pub calls: u64,
    /// Their sizes, summed. Kokkos gives a View's span, which counts the gaps of a strided one.
    pub bytes: u64,
    /// Copies of a View onto itself, such as to its mirror on a CPU, which move nothing.
    pub aliased_calls: u64,
    /// The part of `bytes` copied element by element, perhaps with gaps: an upper bound.
    pub strided_bytes: u64,
    /// The part of `bytes` whose size and time are both known.
    pub timed_bytes: u64,
    /// The time that `timed_bytes` took, without waiting for earlier work.
    pub timed_seconds: Option<f64>,
    /// `timed_bytes` over `timed_seconds`.
    pub bytes_per_second: Option<f64>,
    /// Why some or all of the bytes were not timed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl Memory {
    /// Adds another rank of the same run.
    pub fn absorb(&mut self, other: &Self) {
        self.peak_rss = self.peak_rss.max(other.peak_rss);
        add(&mut self.unmatched_frees, other.unmatched_frees);
        let same_space = |a: &MemorySpace, b: &MemorySpace| a.name == b.name;
        join(
            &mut self.spaces,
            &other.spaces,
            same_space,
            MemorySpace::absorb,
        );
        let same_way = |a: &DeepCopies, b: &DeepCopies| a.from == b.from && a.to == b.to;
        join(
            &mut self.copies,
            &other.copies,
            same_way,
            DeepCopies::absorb,
        );
    }
}

impl MemorySpace {
    fn absorb(&mut self, other: &Self) {
        add(&mut self.allocations, other.allocations);
        add(&mut self.allocated_bytes, other.allocated_bytes);
        add(&mut self.live_bytes, other.live_bytes);
        add(&mut self.summed_peak_bytes, other.summed_peak_bytes);
        let height = |peak: &MemoryPeak| (peak.bytes, Reverse(peak.rank));
        if height(&other.peak) > height(&self.peak) {
            self.peak.clone_from(&other.peak);
        }
        let same =
            |a: &Views, b: &Views| (&a.label, &a.path, a.folded) == (&b.label, &b.path, b.folded);
        for (mine, theirs) in [
            (&mut self.live, &other.live),
            (&mut self.repeated, &other.repeated),
        ] {
            join(mine, theirs, same, Views::absorb);
            Views::shorten(mine);
        }
        self.estimate = self.estimate.take().or_else(|| other.estimate.clone());
    }
}

impl Views {
    /// A list names this many, the largest, and sums the rest in one folded entry.
    pub const LISTED: usize = 100;

    /// The entry that stands for Views that a list does not name.
    pub fn others() -> Self {
        Self {
            label: "(other Views)".into(),
            folded: true,
            ..Self::default()
        }
    }

    /// Sorts `list` by size, and folds all but the largest into one last entry.
    pub fn shorten(list: &mut Vec<Self>) {
        list.sort_by(|a, b| (a.folded, b.bytes, &a.label).cmp(&(b.folded, a.bytes, &b.label)));
        let named = list
            .iter()
            .take(Self::LISTED)
            .filter(|views| !views.folded)
            .count();
        let mut others = Self::others();
        list.drain(named..).for_each(|views| others.absorb(&views));
        list.extend((others.count > 0).then_some(others));
    }

    /// Adds the count and bytes of `other`.
    pub fn absorb(&mut self, other: &Self) {
        add(&mut self.count, other.count);
        add(&mut self.bytes, other.bytes);
    }
}

impl DeepCopies {
    /// Adds other copies in the same direction, and derives the rate.
    pub fn absorb(&mut self, other: &Self) {
        add(&mut self.calls, other.calls);
        add(&mut self.bytes, other.bytes);
        add(&mut self.aliased_calls, other.aliased_calls);
        add(&mut self.strided_bytes, other.strided_bytes);
        add(&mut self.timed_bytes, other.timed_bytes);
        self.timed_seconds = either(self.timed_seconds, other.timed_seconds, |a, b| a + b);
        let seconds = self.timed_seconds.filter(|&seconds| seconds > 0.0);
        self.bytes_per_second = seconds.map(|seconds| self.timed_bytes as f64 / seconds);
        self.reason = self.reason.take().or_else(|| other.reason.clone());
    }
}

fn add(sum: &mut u64, more: u64) {
    *sum = sum.saturating_add(more);
}

/// Absorbs each of `theirs` into its like in `mine`, or appends it.
fn join<T: Clone>(
    mine: &mut Vec<T>,
    theirs: &[T],
    same: impl Fn(&T, &T) -> bool,
    absorb: impl Fn(&mut T, &T),
) {
    for item in theirs {
        match mine.iter_mut().find(|known| same(known, item)) {
            Some(known) => absorb(known, item),
            None => mine.push(item.clone()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn views(label: &str, bytes: u64) -> Views {
        Views {
            label: label.into(),
            count: 1,
            bytes,
            ..Views::default()
        }
    }

    fn rank(rank: u32, bytes: u64, copy_seconds: f64) -> Memory {
        let peak = MemoryPeak {
            bytes,
            rank: Some(rank),
            views: vec![views("field", bytes)],
            ..MemoryPeak::default()
        };
        let space = MemorySpace {
            peak,
            summed_peak_bytes: bytes,
            live_bytes: 8,
            live: vec![views("leak", 8)],
            ..MemorySpace::default()
        };
        let copies = DeepCopies {
            timed_bytes: 600,
            timed_seconds: Some(copy_seconds),
            ..DeepCopies::default()
        };
        Memory {
            peak_rss: Some(10 * bytes),
            spaces: vec![space],
            copies: vec![copies],
            unmatched_frees: 0,
        }
    }

    #[test]
    fn merged_ranks_keep_the_highest_peak_and_sum_the_rest() {
        let mut merged = rank(0, 100, 1.0);
        merged.absorb(&rank(2, 300, 2.0));
        merged.absorb(&rank(1, 300, 3.0));
        let space = &merged.spaces[0];
        assert_eq!(
            (space.peak.bytes, space.peak.rank, space.summed_peak_bytes),
            (300, Some(1), 700)
        );
        assert_eq!(space.peak.views, [views("field", 300)]);
        assert_eq!(
            (space.live_bytes, space.live[0].count, space.live[0].bytes),
            (24, 3, 24)
        );
        assert_eq!(merged.peak_rss, Some(3000));
        assert_eq!(merged.copies[0].bytes_per_second, Some(300.0));
    }

    #[test]
    fn a_shortened_list_keeps_the_largest_and_the_sum() {
        let mut list: Vec<_> = (1..=150)
            .map(|bytes| views(&format!("v{bytes}"), bytes))
            .collect();
        Views::shorten(&mut list);
        Views::shorten(&mut list);
        assert_eq!((list.len(), list[0].bytes, list[99].bytes), (101, 150, 51));
        assert_eq!(
            (list[100].folded, list[100].count, list[100].bytes),
            (true, 50, 50 * 51 / 2)
        );
    }
}
