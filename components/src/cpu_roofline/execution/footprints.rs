//! How much of each View one call touches.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use kroof_core::profile::ViewTrace;
use rustc_hash::FxHashMap;

use super::first_level::{LINE, Resident};
use crate::allocations::Allocations;

/// If later bursts find this share of their lines seen before, the call sweeps the same data again.
const SWEPT_AGAIN: f64 = 0.5;

#[derive(Default)]
struct View {
    label: Arc<str>,
    /// The sizes of its allocations that were touched, by address.
    allocations: BTreeMap<u64, u64>,
    distinct_lines: u64,
    /// The lines that were new to a burst other than its first, and those that an earlier one had seen.
    later_lines: u64,
    seen_again: u64,
    first_burst: Option<u32>,
    lines_fetched: u64,
    bytes_used: u64,
    /// The lines of the whole call, were none used again after a burst's length.
    extrapolated: f64,
}

/// The Views that one call's bursts touched, by a small number. Number 0 is all other memory.
pub struct Footprints<'a> {
    allocations: &'a Allocations,
    /// Their changes when the call began. Later Views go unnamed.
    began: u64,
    views: Vec<View>,
    /// The last burst in which each line was fetched.
    fetched_in: FxHashMap<u64, u32>,
}

impl<'a> Footprints<'a> {
    pub fn new(allocations: &'a Allocations, began: u64) -> Self {
        Self {
            began,
            allocations,
            views: vec![View::default()],
            fetched_in: FxHashMap::default(),
        }
    }

    /// The View at `address`, and the addresses around it that are that View's too.
    pub fn find(&mut self, address: u64) -> (Range<u64>, usize) {
        let (range, holder) = self.allocations.around(address);
        let is_newer = self.allocations.is_newer(range.start, self.began);
        let Some(holder) = holder.filter(|it| !it.label.is_empty() && !is_newer) else {
            return (range, 0);
        };
        let known = self.views.iter().position(|it| it.label == holder.label);
        let number = known.unwrap_or(self.views.len());
        if known.is_none() {
            self.views.push(View {
                label: holder.label.clone(),
                ..View::default()
            });
        }
        self.views[number]
            .allocations
            .insert(range.start, holder.bytes);
        (range, number)
    }

    pub fn label(&self, view: usize) -> String {
        self.views[view].label.to_string()
    }

    /// Notes that `line` of `view` is fetched in `burst`, and returns whether that is the first time there.
    pub fn fetch(&mut self, view: usize, line: u64, burst: u32) -> bool {
        let (before, view) = (self.fetched_in.insert(line, burst), &mut self.views[view]);
        let is_later = before != Some(burst) && *view.first_burst.get_or_insert(burst) != burst;
        view.distinct_lines += u64::from(before.is_none());
        view.later_lines += u64::from(is_later);
        view.seen_again += u64::from(is_later && before.is_some());
        before != Some(burst)
    }

    /// Notes so many whole `lines` of a block copy.
    pub fn sweep(&mut self, view: usize, lines: u64) {
        self.views[view].lines_fetched += lines;
        self.views[view].bytes_used += lines * LINE;
    }

    pub fn evict(&mut self, Resident { used, view, .. }: Resident) {
        self.views[view].lines_fetched += u64::from(used != 0);
        self.views[view].bytes_used += u64::from(used.count_ones());
    }

    pub fn extrapolate(&mut self, view: usize, lines: f64) {
        self.views[view].extrapolated += lines;
    }

    pub fn finish(self) -> BTreeMap<String, ViewTrace> {
        let trace = |view: View| {
            let allocated_bytes = view.allocations.into_values().reduce(u64::saturating_add);
            let seen = view.distinct_lines as f64;
            let all = allocated_bytes.map_or(f64::MAX, |bytes| bytes.next_multiple_of(LINE) as f64);
            let again = view.seen_again as f64 / view.later_lines as f64;
            // Bursts are too few to tell a part of an allocation from all of it, unless the part is small.
            let lines = match again >= SWEPT_AGAIN && 4.0 * seen / again * (LINE as f64) < all {
                true => view.extrapolated.min(seen / again),
                false => view.extrapolated,
            };
            let footprint = (lines.max(seen) * LINE as f64).min(all).round();
            let View {
                lines_fetched,
                bytes_used,
                ..
            } = view;
            let trace = ViewTrace {
                allocated_bytes,
                footprint,
                swept_bytes: footprint,
                lines_fetched,
                bytes_used,
            };
            (view.label.to_string(), trace)
        };
        self.views
            .into_iter()
            .filter(|it| it.lines_fetched > 0)
            .map(trace)
            .collect()
    }
}
