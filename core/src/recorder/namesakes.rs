//! Tells apart the kernels to which Kokkos gives one name, by the place that launches each.
//!
//! An unlabelled kernel is named after its type, and GCC and NVCC spell all lambdas of a function alike.

use std::collections::HashMap;
use std::sync::Arc;

/// Further places of one label share its first node.
pub(super) const MOST_SITES: usize = 256;

pub(super) fn may_have_namesakes(label: &str) -> bool {
    label.contains("<lambda(") || label.contains("lambda [")
}

/// For each such label, the addresses that have launched it, in the order of their first launches.
#[derive(Debug, Clone, Default)]
pub(super) struct Namesakes(HashMap<Arc<str>, Vec<usize>>);

impl Namesakes {
    /// The label of the kernel that `address` launches under `label`, unless that is the first.
    pub fn own_label(&mut self, label: &Arc<str>, address: usize) -> Option<String> {
        let addresses = self.0.entry(Arc::clone(label)).or_default();
        if !addresses.contains(&address) && addresses.len() < MOST_SITES {
            addresses.push(address);
        }
        let place = addresses.iter().position(|&known| known == address)?;
        (place > 0).then(|| format!("{label} #{}", place + 1))
    }
}
