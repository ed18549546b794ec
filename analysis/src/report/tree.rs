//! The call tree from the top down, and the ranking by self time.

use std::collections::HashSet;

use kroof_core::profile::{CPU_TIME, GPU_TIME, Kind, Node, WALL_TIME};

use super::{Report, cell, kind, title};
use crate::table::{Column, Table};
use crate::times::{
    is_on_device, is_scope, is_slowed, per_call, total_seconds, wall_seconds, wall_self_seconds,
};
use crate::units::{self, NOT_MEASURED};

/// The least and the most rows of a large tree; between them, a row needs a visible share of the run.
const TREE_ROWS: (usize, usize) = (30, 80);
const VISIBLE_SHARE: f64 = 0.001;
const RANKING_ROWS: usize = 15;
/// Deeper rows are indented no further, and state their depth.
const DEEPEST_INDENT: usize = 16;
/// In shorter calls, reading the CPU clock is much of what it shows.
const SHORTEST_FOR_RATIO: f64 = 10e-6;

pub(super) fn call_tree(report: &Report) -> String {
    let root = &report.profile.tree;
    let mut table = Table::new([
        Column::text("Name"),
        Column::text("Kind").optional(1),
        Column::number("Calls").optional(3),
        Column::number("Total"),
        Column::number("Share").optional(5),
        Column::number("Self").optional(2),
        Column::number("GPU").optional(6),
        Column::number("CPU/wall").optional(4),
    ]);
    let visible = root
        .walk()
        .filter(|node| report.parts.share(weight(node)) >= VISIBLE_SHARE)
        .count();
    let shown = largest(root, report.rows(visible.clamp(TREE_ROWS.0, TREE_ROWS.1)));
    let mut pending = vec![(root, 0)];
    while let Some((node, depth)) = pending.pop() {
        let level = if depth > DEEPEST_INDENT {
            format!("[{depth}] ")
        } else {
            String::new()
        };
        let marker = match node.kind {
            Kind::Section => " (section)",
            _ if node.folded && !node.name.starts_with('(') => " (folded)",
            _ => "",
        };
        let time = |seconds: Option<f64>| match seconds {
            Some(seconds) => marked(node, seconds),
            None if node.metrics.contains_key(WALL_TIME) => NOT_MEASURED.into(),
            None => String::new(),
        };
        table.row([
            format!(
                "{}{level}{}{marker}",
                "  ".repeat(depth.min(DEEPEST_INDENT)),
                node.name
            ),
            kind(node).into(),
            node.calls.to_string(),
            time(wall_seconds(node)),
            total_seconds(node)
                .map(|seconds| report.share(seconds))
                .unwrap_or_default(),
            time(wall_self_seconds(node)),
            cell(node.total(GPU_TIME), units::seconds),
            cpu_over_wall(node),
        ]);
        let mut children: Vec<_> = node
            .children
            .iter()
            .filter(|&child| shown.contains(&std::ptr::from_ref(child)))
            .collect();
        children.sort_by(|a, b| {
            (a.kind == Kind::Section)
                .cmp(&(b.kind == Kind::Section))
                .then(weight(b).total_cmp(&weight(a)))
        });
        pending.extend(children.into_iter().rev().map(|child| (child, depth + 1)));
    }
    let mut text =
        report.table("Call tree", &table) + &report.rest(shown.len(), root.walk().count());
    if root
        .children
        .iter()
        .any(|child| child.kind == Kind::Section)
    {
        text += &report.line("Sections overlap the other rows, and are in no sum.");
    }
    if report.parts.launches > 0.0 {
        text += &report.line("A GPU kernel's Total is its launch; its Share is of its GPU time.");
    }
    text
}

fn weight(node: &Node) -> f64 {
    wall_seconds(node)
        .unwrap_or(0.0)
        .max(node.total(GPU_TIME).unwrap_or(0.0))
}

/// The `count` longest nodes, and the nodes around them.
fn largest(root: &Node, count: usize) -> HashSet<*const Node> {
    let mut nodes = vec![(root, 0)];
    for parent in 0.. {
        let Some(&(node, _)) = nodes.get(parent) else {
            break;
        };
        nodes.extend(node.children.iter().map(|child| (child, parent)));
    }
    let mut order: Vec<usize> = (0..nodes.len()).collect();
    order.sort_by(|&a, &b| weight(nodes[b].0).total_cmp(&weight(nodes[a].0)));
    let mut shown = HashSet::new();
    for mut index in order.into_iter().take(count) {
        while shown.insert(std::ptr::from_ref(nodes[index].0)) {
            index = nodes[index].1;
        }
    }
    shown
}

fn marked(node: &Node, seconds: f64) -> String {
    let is_estimate = is_slowed(node) || node.time().is_some_and(|time| time.estimate);
    format!(
        "{}{}",
        if is_estimate { "~" } else { "" },
        units::seconds(seconds)
    )
}

/// How many cores the node kept busy.
fn cpu_over_wall(node: &Node) -> String {
    let ratio = || {
        let (cpu, wall) = (
            node.metrics.get(CPU_TIME)?,
            node.total(WALL_TIME).filter(|&wall| wall > 0.0)?,
        );
        let is_rough = cpu.estimate || wall < SHORTEST_FOR_RATIO * node.calls as f64;
        Some(format!(
            "{}{:.2}",
            if is_rough { "~" } else { "" },
            (cpu.total? / wall).min(1e6)
        ))
    };
    ratio().unwrap_or_default()
}

pub(super) fn ranking(report: &Report) -> String {
    let mut table = Table::new([
        Column::text("Name"),
        Column::number("Self"),
        Column::number("Share").optional(6),
        Column::text("On").optional(7),
        Column::number("Calls").optional(5),
        Column::number("Mean").optional(4),
        Column::number("Median").optional(2),
        Column::number("p99").optional(0),
        Column::number("Max").optional(1),
    ]);
    let has_device = report.ranking.iter().any(|entry| is_on_device(&entry.node));
    let rows = report.rows(RANKING_ROWS);
    for entry in report.ranking.iter().take(rows) {
        let node = &entry.node;
        // A region's calls include its kernels, which its self time does not.
        let calls = per_call(node)
            .filter(|_| !is_scope(node))
            .cloned()
            .unwrap_or_default();
        let clock = match node.kind {
            _ if !has_device => "",
            _ if is_on_device(node) => "GPU",
            Kind::Fence => "host, waiting",
            _ => "host",
        };
        let start = [
            title(node),
            marked(node, entry.seconds),
            report.share(entry.seconds),
            clock.into(),
            node.calls.to_string(),
        ];
        table.row(start.into_iter().chain(
            [calls.mean, calls.p50, calls.p99, calls.max].map(|value| cell(value, units::seconds)),
        ));
    }
    report.table("Ranking by self time", &table) + &report.rest(rows, report.ranking.len())
}
