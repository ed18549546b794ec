//! Builds a call tree from events, in whatever order they come.
//!
//! A [`Run`] holds what the threads share. Each launching thread has a [`Recorder`], which after a
//! path's first visit takes no lock, allocates nothing and shares no memory with other threads. A
//! [`Snapshot`] gathers the recorders into a profile at any moment.

mod course;
mod estimates;
mod gate;
mod handover;
mod inputs;
mod namesakes;
mod oddities;
mod omissions;
mod paths;
mod probes;
mod run;
mod sections;
mod shape;
mod snapshot;
mod steps;
mod thinning;
mod tree;
mod untimed;

pub use inputs::{Clock, Label, Site};
pub use run::{Names, Run};
pub use snapshot::Snapshot;

use std::collections::VecDeque;
use std::sync::Arc;

use crate::component::{Backend, Call, DeepCopy, End, Event, Space};
use crate::profile::{Kind, MAX_REGION_DEPTH, MAX_TREE_DEPTH};
use crate::settings::TIME_EVERY_CALL;
use omissions::Omitting;
use probes::Probes;
use thinning::{Ended, Start, Thinning};
use tree::{NodeId, Tree};
use untimed::Cursor;

/// Between the labels of the Views, in that of a deep copy.
const ARROW: &str = " <- ";

/// The id of a call that was not recorded; its end is ignored.
pub const UNRECORDED: u64 = u64::MAX;

/// The thread's number, in the bits above these, keeps ids apart between threads.
const THREAD_SHIFT: u32 = 48;

/// An open call.
#[derive(Debug, Clone, Copy, Default)]
struct Frame {
    id: u64,
    start: u64,
    node: NodeId,
    kind: Kind,
    how: Start,
    disturbed: bool,
    /// Whether it is, or is inside, a kernel that runs on the host.
    in_host_kernel: bool,
    /// Regions and copies that are open inside it, and that a limit kept from having a frame.
    unrecorded_regions: u32,
    unrecorded_copies: u32,
}

/// One launching thread's events.
pub struct Recorder<C> {
    clock: C,
    tree: Tree,
    /// The root's frame, then the open calls.
    stack: Vec<Frame>,
    last_id: u64,
    cursor: Cursor,
    thinning: Thinning,
    probes: Probes,
    omitting: Option<Omitting>,
    /// Whether its thread initialised Kokkos.
    is_first: bool,
    /// How many regions are around the open one that the gate matched and did not admit.
    rejected_at: Option<u32>,
    run: Arc<Run>,
    /// The latest calls that were given up for lost, in case their ends come after all.
    strays: VecDeque<Frame>,
    copy_label: Vec<u8>,
    allocated_bytes: u64,
}

impl<C: Clock> Recorder<C> {
    /// A recorder with probes for the calling thread.
    pub fn new(run: Arc<Run>, clock: C) -> Self {
        let mut stack = Vec::with_capacity(MAX_TREE_DEPTH);
        stack.push(Frame::default());
        let mut recorder = Self {
            clock,
            tree: Tree::default(),
            stack,
            last_id: 0,
            cursor: Cursor::default(),
            thinning: Thinning::default(),
            probes: Probes::default(),
            omitting: None,
            rejected_at: None,
            is_first: false,
            run,
            strays: VecDeque::new(),
            copy_label: Vec::new(),
            allocated_bytes: 0,
        };
        recorder.adopt();
        recorder
    }

    /// Gives the recorder to the calling thread, after [`Recorder::close_all`] on its last one.
    pub fn adopt(&mut self) {
        let number = self.run.count_thread();
        self.last_id = u64::from(number % 0xffff + 1) << THREAD_SHIFT;
        self.is_first = number == 0;
        let before = self.clock.now();
        self.probes = Probes::open(&self.run, &self.clock);
        if self.is_first && self.has_probes() {
            self.tree[0].probe_ticks += self.clock.now().saturating_sub(before);
        }
        let needs_each = self.run.context().settings.flag(&TIME_EVERY_CALL);
        let may_thin = !needs_each && !self.probes.need_every_call;
        self.thinning = Thinning::new(may_thin, self.clock.now(), self.last_id);
        self.shut_gate();
    }

    /// Whether any component watches this thread.
    pub fn has_probes(&self) -> bool {
        !self.probes.is_empty()
    }

    /// Whether a kernel is open on this thread.
    pub fn in_kernel(&self) -> bool {
        self.stack.iter().any(|frame| frame.kind.is_kernel())
    }

    /// Whether a kernel that runs on the host is open on this thread.
    #[inline(always)]
    pub fn in_host_kernel(&self) -> bool {
        self.stack.last().is_some_and(|frame| frame.in_host_kernel)
    }

    /// A kernel or a fence begins. Returns the id for [`Recorder::end`].
    #[inline(always)]
    pub fn begin<L: Label + ?Sized>(&mut self, kind: Kind, label: &L, space: Space) -> u64 {
        self.open(kind, label, space, None)
    }

    /// The kernel or fence `id` ends.
    #[inline(always)]
    pub fn end(&mut self, id: u64) {
        if !self.end_in_turn(id) {
            let now = self.now();
            self.end_out_of_turn(id, now);
        }
    }

    /// The same for the innermost call, or one that was not recorded. For any other it returns false.
    #[inline(always)]
    pub fn end_in_turn(&mut self, id: u64) -> bool {
        let is_innermost = self.top().id == id && id != 0;
        if is_innermost {
            self.close_innermost();
        }
        is_innermost || id == UNRECORDED
    }

    /// Whether another thread began the call `id`.
    pub fn is_foreign(&self, id: u64) -> bool {
        id != UNRECORDED && ![0, self.last_id >> THREAD_SHIFT].contains(&(id >> THREAD_SHIFT))
    }

    /// The labels of the open regions, outermost first.
    pub fn open_regions(&self) -> Vec<Arc<str>> {
        (self.open_calls().iter())
            .filter(|it| it.kind == Kind::Region)
            .map(|it| Arc::clone(&self.tree[it.node].text))
            .collect()
    }

    /// A region begins.
    #[inline(always)]
    pub fn push_region<L: Label + ?Sized>(&mut self, label: &L) {
        if self.stack.len() > MAX_REGION_DEPTH {
            self.push_too_deep();
        } else if self.open(Kind::Region, label, Space::default(), None) == UNRECORDED {
            self.top().unrecorded_regions += 1;
        }
    }

    /// The innermost region ends.
    #[inline(always)]
    pub fn pop_region(&mut self) {
        let top = self.top();
        if top.kind == Kind::Region && top.unrecorded_regions == 0 {
            self.close_innermost();
        } else {
            self.end_innermost(Kind::Region);
        }
    }

    /// A deep copy begins.
    pub fn begin_deep_copy(&mut self, copy: &DeepCopy) {
        let DeepCopy {
            to_label: to,
            to_space,
            from_label: from,
            from_space,
            ..
        } = *copy;
        if to_space == from_space {
            self.open_copy([to, ARROW, from].map(str::as_bytes), Some(copy));
        } else {
            self.open_copy(
                [to, " (", to_space, ") <- ", from, " (", from_space, ")"].map(str::as_bytes),
                Some(copy),
            );
        }
    }

    /// The same in less time, for a copy within one memory space on a thread without probes.
    #[inline(always)]
    pub fn begin_plain_copy(&mut self, to: &[u8], from: &[u8]) {
        self.open_copy([to, ARROW.as_bytes(), from], None);
    }

    #[inline(always)]
    fn open_copy<const N: usize>(&mut self, parts: [&[u8]; N], copy: Option<&DeepCopy>) {
        let mut label = std::mem::take(&mut self.copy_label);
        label.clear();
        for part in parts {
            label.extend_from_slice(part);
        }
        if self.open(Kind::DeepCopy, label.as_slice(), Space::default(), copy) == UNRECORDED {
            self.top().unrecorded_copies += 1;
        }
        self.copy_label = label;
    }

    /// The innermost deep copy ends.
    #[inline(always)]
    pub fn end_deep_copy(&mut self) {
        let top = self.top();
        if top.kind == Kind::DeepCopy && top.unrecorded_copies == 0 {
            self.close_innermost();
        } else {
            self.end_innermost(Kind::DeepCopy);
        }
    }

    /// The program marks a moment.
    pub fn mark<L: Label + ?Sized>(&mut self, label: &L) {
        if self.is_outside_gate() {
            return;
        }
        let parent = self.top().node;
        if let Some(node) = self
            .tree
            .child(parent, Kind::Mark, Backend::Unknown, label, &self.run)
        {
            self.tree.leave(node).native.add(0);
            let path = self.tree[parent].path;
            self.probes.event(
                &self.run,
                path,
                &Event::Mark {
                    label: &self.tree[node].text,
                },
            );
        }
    }

    /// Adds to the bytes that Kokkos has allocated.
    pub fn count_allocated(&mut self, bytes: u64) {
        self.allocated_bytes = self.allocated_bytes.saturating_add(bytes);
    }

    /// Passes an allocation or a free on to the probes.
    pub fn event(&mut self, event: &Event) {
        let node = self.top().node;
        self.probes.event(&self.run, self.tree[node].path, event);
    }

    /// Starts or stops the section `id`, which [`Run::create_section`] returned.
    pub fn switch_section(&mut self, id: u32, started: bool) {
        if let Some(label) = self.run.switch_section(id, started, self.clock.now()) {
            self.event(&Event::Section {
                label: &label,
                id,
                started,
            });
        }
    }

    #[inline(always)]
    fn top(&mut self) -> &mut Frame {
        self.stack
            .last_mut()
            .expect("the root's frame is never closed")
    }

    #[inline(always)]
    fn open<L: Label + ?Sized>(
        &mut self,
        kind: Kind,
        label: &L,
        space: Space,
        copy: Option<&DeepCopy>,
    ) -> u64 {
        if self.omitting.is_some() && !self.admits(kind, label.bytes()) {
            return UNRECORDED;
        }
        if !matches!(self.top().kind, Kind::Root | Kind::Region) {
            self.take_handed_ends();
            self.limit_nested_launches();
        }
        let parent = self.top().node;
        match self
            .tree
            .child(parent, kind, space.backend, label, &self.run)
        {
            Some(mut node) => {
                if kind.is_kernel() && self.tree[node].has_namesakes {
                    node = self.tree.namesake(node, label, &self.run);
                }
                self.open_node(node, kind, space, copy)
            }
            None => UNRECORDED,
        }
    }

    #[inline(always)]
    fn open_node(
        &mut self,
        node: NodeId,
        kind: Kind,
        space: Space,
        copy: Option<&DeepCopy>,
    ) -> u64 {
        let (mut start, mut disturbed) = (self.now(), false);
        if self.has_probes() {
            (start, disturbed) = self.enter_probes(node, start, Some(space), copy);
        }
        let in_host_kernel =
            self.in_host_kernel() || kind.is_kernel() && !space.backend.is_device();
        self.last_id += 1;
        self.thinning.read_id = self.last_id;
        self.stack.push(Frame {
            id: self.last_id,
            start,
            node,
            kind,
            disturbed,
            in_host_kernel,
            ..Frame::default()
        });
        self.last_id
    }

    /// Returns when the call starts, and whether a probe slows it. A call without a `space` began earlier, untimed.
    #[inline(never)]
    fn enter_probes(
        &mut self,
        node: NodeId,
        before: u64,
        space: Option<Space>,
        copy: Option<&DeepCopy>,
    ) -> (u64, bool) {
        let entered = &self.tree[node];
        let parent = entered.parent;
        let call = Call {
            path: entered.path,
            parent: self.tree[parent].path,
            kind: entered.kind,
            label: &entered.text,
            space: space.unwrap_or(Space {
                backend: entered.backend,
                ..Space::default()
            }),
            copy,
            is_late: space.is_none(),
        };
        let disturbed = self.probes.enter(&self.run, &call);
        let start = self.clock.now();
        self.tree[parent].probe_ticks += start.saturating_sub(before);
        (start, disturbed)
    }

    #[inline(always)]
    fn close_innermost(&mut self) {
        let top = self.top();
        let (node, is_untimed) = (top.node, top.how == Start::Untimed);
        if is_untimed && self.omitting.is_none() {
            self.tree.leave(node).thinned.pending += 1;
            self.stack.pop();
        } else {
            let now = self.now();
            self.close(now);
        }
    }

    /// Ends the innermost call at `now`.
    #[inline(always)]
    fn close(&mut self, now: u64) {
        self.close_as(now, false);
    }

    /// With `is_late`, the thread has done other things since, which the probes have measured too.
    #[inline(always)]
    fn close_as(&mut self, now: u64, is_late: bool) {
        // Field by field: a wide copy of the frame would wait for its narrow stores.
        let ended = Ended::of(self.top());
        if self.omitting.is_some() {
            self.take_up(now);
        }
        self.tree.leave(ended.node);
        let booked = self.book(ended, now);
        let depth = self.stack.len() - 1;
        if self.has_probes() {
            let now = if is_late { self.clock.now() } else { now };
            self.exit_probes(depth, now, (!is_late).then_some(booked));
        }
        self.stack.truncate(depth);
        if depth == 1 && self.run.gate.is_some() {
            self.shut_gate();
        }
    }

    /// The call stands for `booked` ticks of its node, or with none it is abandoned.
    #[inline(never)]
    fn exit_probes(&mut self, depth: usize, now: u64, booked: Option<u64>) {
        let frame = self.stack[depth];
        let node = &self.tree[frame.node];
        let end = End {
            path: node.path,
            kind: node.kind,
            backend: node.backend,
            seconds: now.saturating_sub(frame.start) as f64 * self.probes.seconds_per_tick,
            stands_for: booked.unwrap_or(0) as f64 * self.probes.seconds_per_tick,
            disturbed: frame.disturbed,
            abandoned: booked.is_none(),
        };
        let parent = node.parent;
        self.probes.exit(&self.run, &end);
        self.tree[parent].probe_ticks += self.clock.now().saturating_sub(now);
    }
}
