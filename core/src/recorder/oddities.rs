//! What a [`Recorder`] does when events do not nest, or nest too deeply.
//!
//! A kernel that throws has a begin and no end, and what follows looks nested in it. That shows only
//! when something around it ends. The call is then *abandoned*: it counts, but has no time, and what
//! was first seen inside it moves up beside it.

use super::handover::ANY_COPY;
use super::thinning::Ended;
use super::{Clock, Frame, Recorder};
use crate::component::Space;
use crate::profile::{Kind, MAX_REGION_DEPTH};

/// More launches than this, directly inside one another, are taken for kernels that threw.
const MAX_NESTED_LAUNCHES: usize = 16;
const MAX_STRAYS: usize = 256;

impl<C: Clock> Recorder<C> {
    /// Ends all open calls, because the thread or the run is over.
    ///
    /// Probes belong to their thread: from another, call [`Recorder::drop_probes`] first.
    pub fn close_all(&mut self) {
        self.take_handed_ends();
        let now = self.now();
        self.unwind_to(0, now);
        self.take_up(now);
        self.stack[0] = Frame::default();
        self.drop_probes();
    }

    /// Has the probes finish the open calls, which stay open, and drops them.
    pub fn finish_probes(&mut self) {
        let now = self.now();
        if self.has_probes() {
            for depth in (1..self.stack.len()).rev() {
                let Frame { kind, start, .. } = self.stack[depth];
                let booked = (kind == Kind::Region).then_some(now.saturating_sub(start));
                self.exit_probes(depth, now, booked);
            }
        }
        self.drop_probes();
    }

    /// Goes on without probes.
    pub fn drop_probes(&mut self) {
        self.probes.close(&self.run);
    }

    #[cold]
    pub(super) fn end_out_of_turn(&mut self, id: u64, now: u64) {
        self.take_handed_ends();
        if let Some(depth) = self
            .stack
            .iter()
            .rposition(|frame| frame.id == id && id != 0)
        {
            self.unwind_to(depth, now);
            self.close(now);
        } else if let Some(stray) = self
            .strays
            .iter()
            .position(|stray| stray.id == id)
            .and_then(|at| self.strays.remove(at))
        {
            self.end_stray(&stray, now);
        } else if self.is_foreign(id) {
            self.hand_over(id, now);
        } else {
            self.run.warn_of_unmatched_end(&self.tree.whereabouts());
        }
    }

    fn end_stray(&mut self, stray: &Frame, now: u64) {
        self.tree[stray.node].unfinished -= 1;
        self.book(Ended::of(stray), now);
        let label = &self.tree[stray.node].text;
        self.run.warnings().count("overlapping_calls", || {
            format!("`{label}` ended after the call around it; its time is right, but overlaps that of others")
        });
    }

    /// Leaves the end of a call for the thread that began it.
    fn hand_over(&self, id: u64, now: u64) {
        if !self.run.handover.post(id, now) {
            self.run.warn_of_unmatched_end("");
        }
    }

    /// Ends the calls whose ends have come on other threads.
    #[inline]
    pub(super) fn take_handed_ends(&mut self) {
        if self.run.handover.has_any() {
            self.end_handed_calls();
        }
    }

    #[cold]
    fn end_handed_calls(&mut self) {
        self.now();
        while let Some(tick) =
            (self.stack.last()).and_then(|top| self.run.handover.end_of(top, true))
        {
            self.close_as(tick, true);
        }
        for stray in std::mem::take(&mut self.strays) {
            match self.run.handover.end_of(&stray, true) {
                Some(tick) => self.end_stray(&stray, tick),
                None => self.strays.push_back(stray),
            }
        }
    }

    /// Ends the innermost region or deep copy, which have no ids.
    #[cold]
    pub(super) fn end_innermost(&mut self, kind: Kind) {
        let now = self.now();
        self.take_handed_ends();
        for depth in (0..self.stack.len()).rev() {
            let frame = &mut self.stack[depth];
            let unrecorded = if kind == Kind::Region {
                &mut frame.unrecorded_regions
            } else {
                &mut frame.unrecorded_copies
            };
            if *unrecorded > 0 {
                *unrecorded -= 1;
                return self.unwind_to(depth, now);
            }
            if frame.kind == kind {
                self.unwind_to(depth, now);
                return self.close(now);
            }
        }
        if kind == Kind::Region {
            self.run.warnings().count("unmatched_pop", || {
                let place = self.tree.whereabouts();
                format!(
                    "popRegion was called with no region open on that thread{place}; it was ignored"
                )
            });
        } else if self.run.threads() > 1 {
            self.hand_over(ANY_COPY, now);
        } else {
            self.run.warn_of_unmatched_end(&self.tree.whereabouts());
        }
    }

    #[cold]
    pub(super) fn push_too_deep(&mut self) {
        self.run.warnings().count("depth_limit", || {
            format!("regions nest deeper than {MAX_REGION_DEPTH}; the deeper ones share one node. Is a popRegion missing?")
        });
        let parent = self.top().node;
        let fold = (self.stack.len() == MAX_REGION_DEPTH + 1)
            .then(|| self.tree.deeper_regions(parent, &self.run));
        match fold.flatten() {
            Some(node) => drop(self.open_node(node, Kind::Region, Space::default(), None)),
            None => self.top().unrecorded_regions = self.top().unrecorded_regions.saturating_add(1),
        }
    }

    #[inline(never)]
    pub(super) fn limit_nested_launches(&mut self) {
        let region = self
            .stack
            .iter()
            .rposition(|frame| frame.kind == Kind::Region)
            .unwrap_or(0);
        if self.stack.len() - region > MAX_NESTED_LAUNCHES {
            let unrecorded = self.stack[region..]
                .iter()
                .map(|frame| frame.unrecorded_regions)
                .fold(0, u32::saturating_add);
            let now = self.now();
            self.unwind_to(region, now);
            self.top().unrecorded_regions = unrecorded;
        }
    }

    /// Leaves the frame at `depth` on top.
    fn unwind_to(&mut self, depth: usize, now: u64) {
        while self.stack.len() > depth + 1 {
            let frame = *self.top();
            if frame.kind == Kind::Region {
                let label = &self.tree[frame.node].text;
                self.run.warnings().count("unclosed_region", || {
                    format!("the region `{label}` was never popped; it was closed with the call, thread or run around it")
                });
                self.close(now);
                continue;
            }
            if let Some(tick) = self.run.handover.end_of(&frame, true) {
                self.close_as(tick, true);
                continue;
            }
            self.tree.abandon(frame.node, &self.run);
            if !self.probes.is_empty() {
                self.exit_probes(self.stack.len() - 1, now, None);
            }
            self.stack.pop();
            if self.strays.len() == MAX_STRAYS {
                self.strays.pop_front();
            }
            self.strays.push_back(frame);
        }
    }
}
