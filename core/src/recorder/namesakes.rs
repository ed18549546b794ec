//! Tells apart the kernels to which Kokkos gives one name, by the place that launches each.
//!
//! An unlabelled kernel is named after its type, and GCC and NVCC spell all lambdas of a function alike.

use std::collections::BTreeMap;

use crate::profile::namesake_label;

/// Further places of one label share its first node.
pub(super) const MOST_SITES: usize = 256;

pub(super) fn may_have_namesakes(label: &str) -> bool {
    label.contains("<lambda(") || label.contains("lambda [")
}

/// For each such label, the places that have launched it, in the order of their first launches.
#[derive(Debug, Clone, Default)]
pub(super) struct Namesakes(pub BTreeMap<String, Vec<u64>>);

impl Namesakes {
    /// The label of the kernel that the code at `offset` launches under `label`.
    pub fn own_label(&mut self, label: &str, offset: u64) -> Option<String> {
        let offsets = self.0.entry(label.into()).or_default();
        if !offsets.contains(&offset) && offsets.len() < MOST_SITES {
            offsets.push(offset);
        }
        Some(namesake_label(
            label,
            offsets.iter().position(|&it| it == offset)?,
        ))
    }
}
