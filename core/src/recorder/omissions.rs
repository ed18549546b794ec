//! Time that a [`Recorder`] leaves out. It stays in the wall time of the node around it, and is
//! named there in `left_out_time`.

use super::{Clock, Recorder};
use crate::profile::{Kind, Omission};

/// A stretch that is being left out.
#[derive(Debug, Clone, Copy)]
pub(super) struct Omitting {
    pub why: Omission,
    /// The tick at which it began. A pause has none, since it is added up as it is noticed.
    pub since: Option<u64>,
}

impl<C: Clock> Recorder<C> {
    /// A Kokkos Graph is about to run, of whose kernels no hook tells. It lasts until the next event.
    pub fn begin_graph(&mut self) {
        self.end_pause();
        if self.omitting.is_none() && self.is_in_scope() {
            let now = self.now();
            self.leave_out(Omission::Graph, Some(now));
        }
    }

    /// Whether no event has come since [`Recorder::begin_graph`].
    pub fn is_in_graph(&self) -> bool {
        self.omitting.is_some_and(|it| it.why == Omission::Graph)
    }

    /// The program has its tools paused, for about the last `ticks`.
    pub fn add_pause(&mut self, ticks: u64) {
        if !self.is_outside_gate() && self.is_in_scope() {
            let is_new = self.omitting.is_none_or(|it| it.why != Omission::Paused);
            if let Some(node) = self.accountable_node().filter(|_| is_new) {
                self.tree[node].blurred_ticks += ticks;
            }
            self.take_up(self.clock.now());
            self.leave_out(Omission::Paused, None);
            self.add_omission(Omission::Paused, ticks);
        }
    }

    /// The program has resumed its tools.
    pub fn end_pause(&mut self) {
        if self.omitting.is_some_and(|it| it.why == Omission::Paused) {
            self.take_up(self.clock.now());
        }
    }

    fn is_in_scope(&self) -> bool {
        (self.stack.last()).is_some_and(|top| matches!(top.kind, Kind::Root | Kind::Region))
    }

    pub(super) fn is_outside_gate(&self) -> bool {
        self.omitting
            .is_some_and(|it| it.why == Omission::NotChosen)
    }

    /// Before a call begins: returns whether it is to be recorded.
    #[cold]
    pub(super) fn admits(&mut self, kind: Kind, label: &[u8]) -> bool {
        let admits = !self.is_outside_gate() || kind == Kind::Region && self.is_chosen(label);
        if admits {
            self.take_up(self.clock.now());
        }
        admits
    }

    fn is_chosen(&mut self, label: &[u8]) -> bool {
        let depth = self.stack[0].unrecorded_regions;
        self.rejected_at.take_if(|rejected| *rejected >= depth);
        let gate = self.run.gate.as_ref();
        let Some(gate) = gate.filter(|it| self.rejected_at.is_none() && it.matches(label)) else {
            return false;
        };
        self.rejected_at = (!gate.admits_next()).then_some(depth);
        self.rejected_at.is_none()
    }

    /// Leaves out what follows, if it is in none of the chosen regions.
    #[cold]
    pub(super) fn shut_gate(&mut self) {
        if self.stack.len() == 1 && self.run.gate.is_some() {
            self.leave_out(Omission::NotChosen, Some(self.clock.now()));
        }
    }

    fn leave_out(&mut self, why: Omission, since: Option<u64>) {
        self.omitting = Some(Omitting { why, since });
        self.probes.leave_out(&self.run, Some(why));
    }

    /// Ends the stretch that is being left out, if there is one.
    #[cold]
    pub(super) fn take_up(&mut self, now: u64) {
        if let Some(Omitting { why, since }) = self.omitting.take() {
            self.add_omission(why, now.saturating_sub(since.unwrap_or(now)));
            self.probes.leave_out(&self.run, None);
        }
    }

    fn add_omission(&mut self, why: Omission, ticks: u64) {
        if let Some(node) = self.accountable_node() {
            self.tree[node].omitted[why as usize] += ticks;
        }
    }

    /// The node whose time is passing. The root's is that of the first thread.
    pub(super) fn accountable_node(&self) -> Option<super::NodeId> {
        let node = self.stack.last()?.node;
        (node != 0 || self.is_first).then_some(node)
    }
}
