//! Reshapes a finished tree as the settings ask. No time is lost: it moves to the node that remains.

use regex_lite::Regex;

use super::steps;
use crate::profile::{Course, Kind, LEFT_OUT_TIME, NATIVE_TIME, Node, WALL_TIME};
use crate::settings::{FILTER, FLAT, MAX_DEPTH, Settings};

const FILTERED: &str = "(filtered out)";

/// A node with less of the run, or with fewer stages, does not keep its course.
const LEAST_SHARE: f64 = 0.005;
const LEAST_STAGES: usize = 4;

pub(super) fn apply(root: &mut Node, settings: &Settings) {
    // A path has no calls yet if its thread first met it while the snapshot was being taken.
    root.walk_mut(|node| node.children.retain(|child| child.calls > 0));
    if let Some(pattern) = settings.pattern(&FILTER) {
        filter(root, &pattern);
    }
    steps::fold(root);
    root.update_percentiles();
    if let Some(depth) = settings.number(&MAX_DEPTH) {
        cut(root, depth as usize);
    }
    if settings.flag(&FLAT) {
        let mut flat = Vec::new();
        for child in std::mem::take(&mut root.children) {
            flatten(child, &mut Vec::new(), &mut flat);
        }
        root.children = flat;
        root.join_twins();
    }
    let seconds = |node: &Node, name| node.total(name).unwrap_or(0.0);
    let least = LEAST_SHARE * (seconds(root, WALL_TIME) - seconds(root, LEFT_OUT_TIME));
    root.walk_mut(|node| {
        if seconds(node, WALL_TIME) < least || node.course.0.len() < LEAST_STAGES {
            node.course = Course::default();
        }
    });
}

/// Regions that do not match give way to their children; other nodes lose only their label.
fn filter(node: &mut Node, pattern: &Regex) {
    for mut child in std::mem::take(&mut node.children) {
        filter(&mut child, pattern);
        if pattern.is_match(&child.label) || matches!(child.kind, Kind::GpuKernel | Kind::GpuCopy) {
            node.children.push(child);
        } else if child.kind == Kind::Region {
            for (name, metric) in &mut node.metrics {
                if let (Some(own), Some(more)) = (
                    &mut metric.exclusive,
                    child.metrics.get(name).and_then(|it| it.exclusive),
                ) {
                    *own += more;
                }
            }
            node.children.append(&mut child.children);
        } else if !matches!(child.kind, Kind::Section | Kind::Mark) {
            node.children.push(Node {
                label: FILTERED.into(),
                folded: true,
                ..child
            });
        }
    }
}

fn cut(node: &mut Node, depth: usize) {
    if depth > 0 {
        node.children
            .iter_mut()
            .for_each(|child| cut(child, depth - 1));
    } else if !std::mem::take(&mut node.children).is_empty() {
        node.folded = true;
        for metric in node.metrics.values_mut() {
            metric.exclusive = metric.total;
        }
    }
}

/// Lists `node` and all beneath it. A label inside itself adds nothing to its total a second time.
fn flatten(mut node: Node, around: &mut Vec<(Kind, String)>, flat: &mut Vec<Node>) {
    let key = (node.kind, node.label.clone());
    if around.contains(&key) {
        for (_, metric) in node
            .metrics
            .iter_mut()
            .filter(|entry| entry.0 != NATIVE_TIME)
        {
            metric.total = metric.total.map(|_| 0.0);
        }
    }
    let children = std::mem::take(&mut node.children);
    flat.push(node);
    around.push(key);
    children
        .into_iter()
        .for_each(|child| flatten(child, around, flat));
    around.pop();
}
