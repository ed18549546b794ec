//! One thread's call tree, in an arena.
//!
//! Programs repeat themselves, so each node remembers which one came next. Where that has varied, the
//! guess is the node that last followed the same few calls. One string comparison confirms it, and a
//! hash table finds the node otherwise.

use std::ffi::{CStr, CString};
use std::hash::BuildHasher;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use foldhash::fast::FixedState;
use hashbrown::HashTable;

use super::course::Marks;
use super::inputs::{Label, Site};
use super::namesakes::{MOST_SITES, may_have_namesakes};
use super::paths::{Key, label_text};
use super::run::Run;
use super::steps::Families;
use super::thinning::{Samples, Thinned};
use crate::component::{Backend, PathId};
use crate::profile::{Kind, Omission};
use crate::statistics::Statistics;

/// An index into the arena. The root is 0, which is nobody's child, and so also means "none".
pub(super) type NodeId = u32;

const DEEPER_REGIONS: &CStr = c"(deeper regions)";
const OVERFLOW: &CStr = c"(overflow)";
/// Of the index into [`Tree::by_history`].
const HISTORY_BITS: u32 = 12;
/// In place of the next node, where that has varied.
const VARIES: NodeId = NodeId::MAX;

/// What a path takes beside its labels: here, in the shared table, and in a profile being saved.
const PATH_BYTES: usize = size_of::<(TreeNode, Marks)>() + Statistics::BYTES + 4096;

/// The fields that every call touches come first, so that they share cache lines.
#[derive(Debug, Default)]
#[repr(C, align(64))]
pub(super) struct TreeNode {
    label: Box<CStr>,
    pub parent: NodeId,
    pub kind: Kind,
    pub backend: Backend,
    folded: bool,
    /// Whether its label may stand for several kernels.
    pub has_namesakes: bool,
    /// The node that began next after this one last began, and after it last ended.
    next: [NodeId; 2],
    pub thinned: Thinned,
    /// Past so many native calls, `marks` gets another.
    next_mark: u64,
    pub native: Statistics,
    pub disturbed: Option<Box<Statistics>>,
    pub unfinished: u64,
    pub samples: Samples,
    /// Time in the probes of its children, which is part of its own self time.
    pub probe_ticks: u64,
    /// Likewise, the time that was left out, for each reason.
    pub omitted: [u64; Omission::ALL.len()],
    /// The time in which its pauses began: samples cannot tell what of that was paused.
    pub blurred_ticks: u64,
    pub marks: Box<Marks>,
    pub path: PathId,
    pub text: Arc<str>,
    /// The places that have launched its label here, each with the node of its kernel.
    sites: Vec<(Site, NodeId)>,
    hash: u64,
    newest_child: NodeId,
    older_sibling: NodeId,
    /// How many calls its parent had finished when it first appeared.
    parent_calls_before: u64,
}

impl TreeNode {
    #[inline(always)]
    pub fn add_call(&mut self, ticks: u64, disturbed: bool) {
        if disturbed {
            self.add_disturbed_call(ticks);
        } else {
            self.native.add(ticks);
        }
    }

    #[cold]
    fn add_disturbed_call(&mut self, ticks: u64) {
        self.disturbed.get_or_insert_default().add(ticks);
    }

    /// After a call that ended at `now`.
    #[inline(always)]
    pub fn mark_course(&mut self, now: u64) {
        if self.native.count() > self.next_mark {
            self.add_mark(now);
        }
    }

    #[cold]
    fn add_mark(&mut self, now: u64) {
        self.next_mark = self.marks.add(&self.native, now) - 1;
    }

    #[inline(always)]
    pub fn label(&self) -> &CStr {
        &self.label
    }

    pub fn finished_calls(&self) -> u64 {
        let disturbed = self.disturbed.as_ref().map_or(0, |calls| calls.count());
        self.native_calls() + disturbed
    }

    pub fn native_calls(&self) -> u64 {
        self.native.count() + u64::from(self.thinned.pending)
    }

    #[inline(always)]
    fn is<L: Label + ?Sized>(&self, place: Place, label: &L) -> bool {
        self.is_at(place) && label.is(&self.label)
    }

    #[inline(always)]
    fn is_at(&self, place: Place) -> bool {
        self.parent == place.parent
            && self.kind == place.kind
            && self.backend == place.backend
            && self.folded == place.folded
    }
}

/// A node's identity, but for its label.
#[derive(Debug, Clone, Copy, Hash)]
struct Place {
    parent: NodeId,
    kind: Kind,
    backend: Backend,
    folded: bool,
}

impl Place {
    fn hash_with(self, label: &[u8]) -> u64 {
        FixedState::default().hash_one((self, label))
    }
}

#[derive(Debug)]
pub(super) struct Tree {
    pub nodes: Vec<TreeNode>,
    /// The last event: its node, and 0 for a begin or 1 for an end.
    last: (NodeId, u8),
    /// `next` of the last event.
    guess: NodeId,
    /// The last eight nodes that began, a byte of each.
    history: u64,
    /// By a hash of such a history, the node that came next where that [`VARIES`].
    by_history: Box<[NodeId; 1 << HISTORY_BITS]>,
    table: HashTable<NodeId>,
    families: Families,
}

impl Default for Tree {
    fn default() -> Self {
        Self {
            nodes: vec![TreeNode::default()],
            last: (0, 0),
            guess: 0,
            history: 0,
            // Not by way of the stack, which may be small.
            by_history: (vec![0; 1 << HISTORY_BITS].try_into()).expect("the lengths are equal"),
            table: HashTable::new(),
            families: Families::default(),
        }
    }
}

impl Tree {
    /// Enters a child of `parent`; none if memory allows not even an overflow node.
    #[inline(always)]
    pub fn child<L: Label + ?Sized>(
        &mut self,
        parent: NodeId,
        kind: Kind,
        backend: Backend,
        label: &L,
        run: &Run,
    ) -> Option<NodeId> {
        let place = Place {
            parent,
            kind,
            backend,
            folded: false,
        };
        let mut id = self.guess();
        if !self[id].is(place, label) {
            id = self.look_up(place, label, run)?;
        }
        self.enter(id);
        Some(id)
    }

    #[inline(always)]
    fn guess(&self) -> NodeId {
        match self.guess {
            VARIES => self.by_history[self.history_index()],
            guess => guess,
        }
    }

    /// The node that is expected next, if it is such a child and its label tells it from all others.
    #[inline(always)]
    pub fn expected(
        &mut self,
        parent: NodeId,
        kind: Kind,
        backend: Backend,
    ) -> Option<(NodeId, &mut TreeNode)> {
        // As the fields lie in memory, so that one comparison does for all.
        let packed = |parent: NodeId, bytes: [u8; 4]| {
            u64::from(parent) | u64::from(u32::from_le_bytes(bytes)) << 32
        };
        let id = self.guess();
        let it = self.nodes.get_mut(id as usize)?;
        let found = [
            it.kind as u8,
            it.backend as u8,
            it.folded.into(),
            it.has_namesakes.into(),
        ];
        (packed(it.parent, found) == packed(parent, [kind as u8, backend as u8, 0, 0]))
            .then_some((id, it))
    }

    /// Notes that a call of `id` begins.
    #[inline(always)]
    pub fn enter(&mut self, id: NodeId) {
        (self.guess, self.last) = (self[id].next[0], (id, 0));
        self.history = self.history << 8 ^ u64::from(id);
    }

    #[inline(always)]
    fn history_index(&self) -> usize {
        (self.history.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - HISTORY_BITS)) as usize
    }

    /// The node, `first` or one beside it, of the kernel that is being launched under the label of `first`.
    #[inline(never)]
    pub fn namesake<L: Label + ?Sized>(&mut self, first: NodeId, label: &L, run: &Run) -> NodeId {
        let node = &self[first];
        if let Some(&(_, known)) = node.sites.iter().find(|it| label.is_from(&it.0)) {
            return known;
        }
        let Some(site) = (node.sites.len() < MOST_SITES)
            .then(|| label.site())
            .flatten()
        else {
            return first;
        };
        let place = Place {
            parent: node.parent,
            kind: node.kind,
            backend: node.backend,
            folded: false,
        };
        let own_label = crate::lock(&run.namesakes).own_label(&node.text, site.offset);
        let own = own_label.and_then(|label| self.find_or_add(place, label.as_bytes(), run));
        self[first].sites.push((site, own.unwrap_or(first)));
        own.unwrap_or(first)
    }

    /// Where the thread is, for a warning: such as `, after the end of "solve"`.
    pub fn whereabouts(&self) -> String {
        match self.last {
            (0, _) => ", before any region or kernel of its thread".into(),
            (id, 0) => format!(", in `{}`", self[id].text),
            (id, _) => format!(", just after the end of `{}`", self[id].text),
        }
    }

    /// Notes that a call of `id` ends.
    #[inline(always)]
    pub fn leave(&mut self, id: NodeId) -> &mut TreeNode {
        let node = &mut self.nodes[id as usize];
        (self.guess, self.last) = (node.next[1], (id, 1));
        node
    }

    /// The node for all regions beyond the depth limit.
    pub fn deeper_regions(&mut self, parent: NodeId, run: &Run) -> Option<NodeId> {
        let place = Place {
            parent,
            kind: Kind::Region,
            backend: Backend::Unknown,
            folded: true,
        };
        self.find_or_add(place, DEEPER_REGIONS.to_bytes(), run)
    }

    /// Gives up on a call of `id`, and moves what was first seen inside that call up beside it.
    pub fn abandon(&mut self, id: NodeId, run: &Run) {
        self[id].unfinished += 1;
        let mut child = self[id].newest_child;
        while child != 0 && self[child].parent_calls_before == self[id].finished_calls() {
            run.paths().hoist(self[child].path);
            child = self[child].older_sibling;
        }
    }

    #[inline(never)]
    fn look_up<L: Label + ?Sized>(&mut self, place: Place, label: &L, run: &Run) -> Option<NodeId> {
        let id = self
            .find(place, label.bytes())
            .or_else(|| self.add_or_share(place, label.bytes(), run))
            .or_else(|| self.overflow(place, run))?;
        let (last, event) = self.last;
        let next = &mut self[last].next[usize::from(event)];
        if [0, id].contains(next) {
            *next = id;
        } else {
            *next = VARIES;
            self.by_history[self.history_index()] = id;
        }
        Some(id)
    }

    #[cold]
    fn overflow(&mut self, place: Place, run: &Run) -> Option<NodeId> {
        run.warnings().count("path_limit", || {
            let remedy = run.memory_remedy();
            format!("there is no room for more labels and paths; further ones share nodes called (overflow). {remedy}")
        });
        let already_folded = place.kind == Kind::Region && self[place.parent].folded;
        let place = Place {
            folded: true,
            ..place
        };
        if already_folded {
            None
        } else {
            self.find_or_add(place, OVERFLOW.to_bytes(), run)
        }
    }

    fn find(&self, place: Place, label: &[u8]) -> Option<NodeId> {
        let is_it = |&id: &NodeId| self[id].is_at(place) && self[id].label.to_bytes() == label;
        self.table.find(place.hash_with(label), is_it).copied()
    }

    fn find_or_add(&mut self, place: Place, label: &[u8], run: &Run) -> Option<NodeId> {
        (self.find(place, label)).or_else(|| self.add(place, label, run))
    }

    /// A node for a new label, or the one that it shares with other time steps.
    fn add_or_share(&mut self, place: Place, label: &[u8], run: &Run) -> Option<NodeId> {
        if place.kind != Kind::Region {
            return self.add(place, label, run);
        }
        let mut families = std::mem::take(&mut self.families);
        let shared = families.admit(place.parent, label, self.nodes.len());
        let id = self.find_or_add(place, shared.unwrap_or(label), run);
        self.families = families;
        id
    }

    #[cold]
    fn add(&mut self, place: Place, label: &[u8], run: &Run) -> Option<NodeId> {
        let hash = place.hash_with(label);
        if !run.claim_memory(PATH_BYTES + 5 * label.len(), place.folded) {
            return None;
        }
        let Place {
            parent,
            kind,
            backend,
            folded,
        } = place;
        let id = self.nodes.len() as NodeId;
        let text = label_text(label);
        let path = run.paths().id(Key {
            parent: self[parent].path,
            kind,
            backend,
            label: Arc::clone(&text),
            folded,
        });
        let node = TreeNode {
            label: CString::new(label).unwrap_or_default().into(),
            has_namesakes: kind.is_kernel() && may_have_namesakes(&text),
            parent,
            kind,
            backend,
            folded,
            path,
            text,
            hash,
            older_sibling: std::mem::replace(&mut self[parent].newest_child, id),
            parent_calls_before: self[parent].finished_calls(),
            ..TreeNode::default()
        };
        self.nodes.push(node);
        self.table
            .insert_unique(hash, id, |&id| self.nodes[id as usize].hash);
        Some(id)
    }
}

impl Index<NodeId> for Tree {
    type Output = TreeNode;

    #[inline(always)]
    fn index(&self, id: NodeId) -> &TreeNode {
        &self.nodes[id as usize]
    }
}

impl IndexMut<NodeId> for Tree {
    #[inline(always)]
    fn index_mut(&mut self, id: NodeId) -> &mut TreeNode {
        &mut self.nodes[id as usize]
    }
}
