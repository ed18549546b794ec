//! Lets an arrow join runs of which only one has bytes by memory level.

use std::collections::HashMap;

use kroof_core::profile::Level;

use crate::roofline::Roofline;

/// Names the traffic at the core in `before` as `after` does: `L1` stands in for `core`, its equal.
pub fn match_levels(before: &mut Roofline, after: &Roofline) {
    let has_l1: HashMap<_, _> = after
        .points
        .iter()
        .map(|point| (point.key(), point.bytes.contains_key(&Level::L1)))
        .collect();
    for point in &mut before.points {
        match (
            has_l1.get(&point.key()).copied(),
            point.bytes.get(&Level::Core),
        ) {
            (Some(true), Some(&core)) => {
                point.bytes.entry(Level::L1).or_insert(core);
            }
            (Some(false), Some(_)) => {
                point.bytes.remove(&Level::L1);
            }
            _ => {}
        }
    }
}
