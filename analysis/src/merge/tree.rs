//! The sum of many call trees.

use std::collections::HashMap;

use kroof_core::profile::{
    GPU_TIME, Kind, LEFT_OUT_TIME, LabelSpread, NATIVE_TIME, Node, TOOL_TIME,
};

use super::spread::RankTimes;
use crate::times;

#[derive(Debug, Default)]
pub(super) struct Tree {
    /// The root comes first, and every parent before its children.
    places: Vec<Place>,
    /// By parent, kind, label and back end.
    place_of: HashMap<(usize, Kind, String, Option<String>), usize>,
    /// The self time of each label, in order of first appearance.
    labels: Vec<(Kind, String, RankTimes)>,
    label_of: HashMap<(Kind, String), usize>,
}

#[derive(Debug)]
struct Place {
    /// Without its children.
    node: Node,
    parent: usize,
    label: usize,
    time: RankTimes,
}

impl Tree {
    pub fn add(&mut self, root: Node, rank: u32) {
        let mut pending = vec![(root, 0)];
        while let Some((mut node, parent)) = pending.pop() {
            let (total, own) = (times::total_seconds(&node), times::self_seconds(&node));
            let children = std::mem::take(&mut node.children);
            let index = self.add_node(node, parent);
            let place = &mut self.places[index];
            if let (Some(total), Some(own)) = (total, own) {
                place.time.add(rank, total);
                self.labels[place.label].2.add(rank, own);
            }
            pending.extend(children.into_iter().rev().map(|child| (child, index)));
        }
    }

    fn add_node(&mut self, mut node: Node, parent: usize) -> usize {
        // The ranks of a run may be different programs, and still share the root.
        let is_later_root = node.kind == Kind::Root && !self.places.is_empty();
        let key = (
            parent,
            node.kind,
            std::mem::take(&mut node.label),
            node.backend.take(),
        );
        if let Some(index) = if is_later_root {
            Some(0)
        } else {
            self.place_of.get(&key).copied()
        } {
            absorb(&mut self.places[index].node, node);
            return index;
        }
        (node.label, node.backend) = (key.2.clone(), key.3.clone());
        let label = *self
            .label_of
            .entry((node.kind, node.label.clone()))
            .or_insert_with(|| {
                self.labels
                    .push((node.kind, node.label.clone(), RankTimes::default()));
                self.labels.len() - 1
            });
        self.place_of.insert(key, self.places.len());
        self.places.push(Place {
            node,
            parent,
            label,
            time: RankTimes::default(),
        });
        self.places.len() - 1
    }

    /// The tree and, if there are `ranks`, the spread of each node and label across them.
    pub fn finish(mut self, ranks: Option<u32>) -> (Node, Vec<LabelSpread>) {
        let mut root = Node::default();
        while let Some(Place {
            mut node,
            parent,
            time,
            ..
        }) = self.places.pop()
        {
            node.children.reverse();
            node.ranks = ranks
                .filter(|_| !time.is_empty())
                .map(|ranks| Box::new(time.finish(ranks)));
            match self.places.get_mut(parent) {
                Some(parent) => parent.node.children.push(node),
                None => root = node,
            }
        }
        let timed = self
            .labels
            .into_iter()
            .filter(|(.., time)| !time.is_empty());
        let spread = |(kind, label, time): (_, _, RankTimes)| {
            Some(LabelSpread {
                kind,
                label,
                spread: time.finish(ranks?),
            })
        };
        (root, timed.filter_map(spread).collect())
    }
}

/// Adds `other` to `sum`, and marks what only one of them measured: its total is then too small.
fn absorb(sum: &mut Node, mut other: Node) {
    const PARTIAL: &str = "not every rank measured it, so the total is too small";
    let mark_unmatched = |node: &mut Node, against: &Node| {
        if against.calls == 0 {
            return;
        }
        for (name, metric) in &mut node.metrics {
            let may_be_absent =
                [NATIVE_TIME, TOOL_TIME, LEFT_OUT_TIME, GPU_TIME].contains(&name.as_str());
            if metric.total.is_some() && !may_be_absent && !against.metrics.contains_key(name) {
                metric.mark_estimate(PARTIAL);
            }
        }
        if let (Some(work), None) = (&mut node.work, &against.work) {
            work.incomplete.get_or_insert_with(|| PARTIAL.into());
        }
    };
    mark_unmatched(sum, &other);
    mark_unmatched(&mut other, sum);
    times::add_values(sum, &other);
}
