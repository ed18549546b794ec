//! Gives the kernels that share a label the same numbers on every rank.
//!
//! Each process numbers them in the order of its own first launches.

use std::collections::{BTreeMap, HashMap};

use kroof_core::names;
use kroof_core::profile::{Profile, namesake_label};

/// For each such label, the places that launch it, in the order of their numbers.
pub(crate) type Namesakes = BTreeMap<String, Vec<u64>>;

pub(crate) fn extend(all: &mut Namesakes, more: &Namesakes) {
    for (label, places) in more {
        let known = all.entry(label.clone()).or_default();
        let new: Vec<_> = places.iter().filter(|it| !known.contains(it)).collect();
        known.extend(new);
    }
}

/// Numbers the kernels of `profile` as in `all`.
pub(crate) fn renumber(profile: &mut Profile, all: &Namesakes) {
    let mut labels = HashMap::new();
    for (label, places) in &profile.metadata.namesakes {
        for (own, place) in places.iter().enumerate() {
            let shared = all
                .get(label)
                .and_then(|all| all.iter().position(|it| it == place));
            if let Some(shared) = shared.filter(|&it| it != own) {
                labels.insert(namesake_label(label, own), namesake_label(label, shared));
            }
        }
    }
    profile.metadata.namesakes.clone_from(all);
    if labels.is_empty() {
        return;
    }
    let relabel = |label: &mut String| *label = labels.get(label).unwrap_or(label).clone();
    profile.tree.walk_mut(|node| relabel(&mut node.label));
    profile
        .hotspots
        .iter_mut()
        .for_each(|it| relabel(&mut it.label));
    profile.running.iter_mut().flatten().for_each(relabel);
    names::assign(&mut profile.tree);
}
