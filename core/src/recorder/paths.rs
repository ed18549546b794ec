//! The paths that any thread has visited, and the memory that they may take.

use std::collections::HashMap;
use std::sync::Arc;

use crate::component::{Backend, PathId};
use crate::profile::{Kind, Node};

/// What tells a path from all others.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub parent: PathId,
    pub kind: Kind,
    pub backend: Backend,
    pub label: Arc<str>,
    pub folded: bool,
}

#[derive(Debug)]
pub(super) struct Paths {
    /// By id, each with whether it only seemed to be inside its parent.
    list: Vec<(Key, bool)>,
    ids: HashMap<Key, PathId>,
}

impl Paths {
    pub fn new(root_label: &str) -> Self {
        let root = Key {
            parent: PathId::ROOT,
            kind: Kind::Root,
            backend: Backend::Unknown,
            label: root_label.into(),
            folded: false,
        };
        Self {
            list: vec![(root, false)],
            ids: HashMap::new(),
        }
    }

    pub fn id(&mut self, key: Key) -> PathId {
        *self.ids.entry(key).or_insert_with_key(|key| {
            self.list.push((key.clone(), false));
            PathId(self.list.len() as u32 - 1)
        })
    }

    /// Moves `path` up beside its parent.
    pub fn hoist(&mut self, path: PathId) {
        self.list[path.index()].1 = true;
    }

    /// Each path's parent and a node without calls.
    pub fn nodes(&self) -> Vec<(PathId, Node)> {
        let mut nodes: Vec<(PathId, Node)> = Vec::with_capacity(self.list.len());
        for (key, hoisted) in &self.list {
            let parent = if *hoisted {
                nodes[key.parent.index()].0
            } else {
                key.parent
            };
            let backend = (key.backend != Backend::Unknown).then(|| key.backend.as_str().into());
            nodes.push((
                parent,
                Node {
                    backend,
                    folded: key.folded,
                    ..Node::new(key.kind, &*key.label)
                },
            ));
        }
        nodes
    }
}

/// `bytes` as text, with those that are not UTF-8 written as `\xNN`.
pub(super) fn label_text(bytes: &[u8]) -> Arc<str> {
    crate::text::of_bytes(bytes).into()
}
