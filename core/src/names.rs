//! Short, readable and distinct names for labels.

use crate::profile::Node;

/// Sets the `name` of every node in `tree` from its `label`.
pub fn assign(tree: &mut Node) {
    tree.walk_mut(|node| node.name.clone_from(&node.label));
}
