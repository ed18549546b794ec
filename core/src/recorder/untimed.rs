//! The begins and ends of the calls that [go untimed](super::thinning), which no probe sees.
//!
//! These calls get no frames. A node has one parent, so the innermost of them tells which are open.
//! They happen between [`Recorder::allow_untimed`] and [`Recorder::catch_up`], and no other method that
//! changes the recorder may be called in between. Each either does all that its event needs, or does
//! nothing and says so.

use std::ffi::CStr;

use super::thinning::Start;
use super::tree::NodeId;
use super::{ARROW, Clock, Frame, Label, Recorder};
use crate::component::Backend;
use crate::profile::Kind;

/// No node has this parent.
const NOWHERE: NodeId = NodeId::MAX;

/// Where a thread is among its untimed calls.
#[derive(Debug, Clone, Copy)]
pub(super) struct Cursor {
    /// The node of the innermost open call.
    open: NodeId,
    /// That of the innermost frame.
    framed: NodeId,
}

impl Default for Cursor {
    fn default() -> Self {
        Self {
            open: NOWHERE,
            framed: NOWHERE,
        }
    }
}

impl<C: Clock> Recorder<C> {
    /// Lets calls go untimed from here on, if any are to.
    #[inline(always)]
    pub fn allow_untimed(&mut self) {
        if self.thinning.is_on() && self.omitting.is_none() {
            let open = self.top().node;
            self.cursor = Cursor { open, framed: open };
        }
    }

    /// Ends that, and gives the open untimed calls their frames.
    #[inline(always)]
    pub fn catch_up(&mut self) {
        if self.cursor.open != self.cursor.framed {
            self.frame_untimed();
        }
        self.cursor = Cursor::default();
    }

    #[inline(never)]
    fn frame_untimed(&mut self) {
        let (depth, mut node) = (self.stack.len(), self.cursor.open);
        while node != self.cursor.framed {
            self.stack.push(self.untimed_frame(node));
            node = self.tree[node].parent;
        }
        self.stack[depth..].reverse();
    }

    fn untimed_frame(&self, id: NodeId) -> Frame {
        let node = &self.tree[id];
        Frame {
            id: node.thinned.open_id,
            start: self.thinning.last_reading,
            node: id,
            kind: node.kind,
            how: Start::Untimed,
            in_host_kernel: node.kind.is_kernel() || self.tree[node.parent].kind.is_kernel(),
            ..Frame::default()
        }
    }

    /// The open calls, outermost first, whether or not they have frames.
    pub(super) fn open_calls(&self) -> Vec<Frame> {
        let (mut calls, mut node) = (Vec::new(), self.cursor.open);
        // A thread that was interrupted in an event may have set half of the cursor.
        while ![self.cursor.framed, NOWHERE, 0].contains(&node) && self.cursor.framed != NOWHERE {
            calls.push(self.untimed_frame(node));
            node = self.tree[node].parent;
        }
        calls.extend(self.stack[1..].iter().rev());
        calls.reverse();
        calls
    }

    /// A call begins whose label `is_label` recognises. Returns its id.
    #[inline(always)]
    pub fn begin_untimed(
        &mut self,
        kind: Kind,
        backend: Backend,
        is_label: impl FnOnce(&CStr) -> bool,
    ) -> Option<u64> {
        let (id, node) = self.tree.expected(self.cursor.open, kind, backend)?;
        if node.thinned.countdown == 0 || !is_label(node.label()) {
            return None;
        }
        self.last_id += 1;
        node.thinned.countdown -= 1;
        node.thinned.open_id = self.last_id;
        self.cursor.open = id;
        self.tree.enter(id);
        Some(self.last_id)
    }

    /// A deep copy within one memory space begins.
    #[inline(always)]
    pub fn begin_untimed_copy(&mut self, to: &impl Label, from: &impl Label) -> bool {
        let is_label = |known: &CStr| {
            let to = to.bytes();
            let rest = known.to_bytes().strip_prefix(to);
            rest.is_some_and(|rest| rest.starts_with(ARROW.as_bytes()))
                && from.is(&known[to.len() + ARROW.len()..])
        };
        (self.begin_untimed(Kind::DeepCopy, Backend::Unknown, is_label)).is_some()
    }

    /// The innermost call ends, if it is of that `kind` and has any `id` that is given.
    #[inline(always)]
    pub fn end_untimed(&mut self, kind: Kind, id: Option<u64>) -> bool {
        let Cursor { open, framed } = self.cursor;
        if open == framed {
            return false;
        }
        let node = &mut self.tree[open];
        if node.kind != kind || id.is_some_and(|id| id != node.thinned.open_id) {
            return false;
        }
        node.thinned.pending += 1;
        self.cursor.open = node.parent;
        self.tree.leave(open);
        true
    }
}
