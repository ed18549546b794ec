//! The call tree from the top down, and the ranking by self time.
//!
//! Median, p99 and Max are left out where over a tenth of the calls' time is not the row's own.

use kroof_core::profile::Kind;

use crate::section::{Detail, Section};
use crate::view::{Figure, Row, View};

/// The least and the most rows of a large tree; between them, a row needs a visible share of the run.
const TREE_ROWS: (usize, usize) = (30, 80);
pub(super) const VISIBLE_SHARE: f64 = 0.001;
const RANKING_ROWS: usize = 15;
/// Deeper rows are indented no further, and state their depth.
const DEEPEST_INDENT: usize = 16;

pub(super) fn call_tree(view: &View, detail: Detail) -> Section {
    let rows = view.tree();
    let shown = largest(&rows, detail);
    let named = shown.iter().map(|&row| {
        let indent = "  ".repeat(row.depth.min(DEEPEST_INDENT));
        match row.depth {
            ..=DEEPEST_INDENT => (indent + &row.title(), row),
            depth => (format!("{indent}[{depth}] {}", row.title()), row),
        }
    });
    let mut section = Section::from(Figure::table(Figure::TREE, named)).titled("Call tree");
    section.rest(shown.len(), rows.len());
    if rows.iter().any(|row| row.node.kind == Kind::Section) {
        section.text("Sections overlap the other rows, and are in no sum.");
    }
    if view.parts.launches > 0.0 {
        section.text(super::gpu::KERNEL_TIMES);
    }
    section
}

/// The longest rows and those around them, parents first and the longest child next.
fn largest<'a>(rows: &[Row<'a>], detail: Detail) -> Vec<Row<'a>> {
    let weights: Vec<f64> = rows.iter().map(Row::weight).collect();
    let visible = weights.iter().filter(|&&share| share >= VISIBLE_SHARE);
    let count = detail.rows_of(
        visible.count().clamp(TREE_ROWS.0, TREE_ROWS.1),
        weights.iter().copied(),
    );
    let mut order: Vec<usize> = (0..rows.len()).collect();
    order.sort_by(|&a, &b| {
        (weights[b].total_cmp(&weights[a])).then(rows[a].depth.cmp(&rows[b].depth))
    });
    let mut is_shown = vec![false; rows.len()];
    for &index in order.iter().take(count) {
        let path = std::iter::successors(Some(index), |&index| rows[index].parent);
        path.for_each(|index| is_shown[index] = true);
    }

    order.sort_by_key(|&index| rows[index].node.kind == Kind::Section);
    let mut children = vec![Vec::new(); rows.len()];
    for index in order.into_iter().filter(|&index| is_shown[index]) {
        if let Some(parent) = rows[index].parent {
            children[parent].push(index);
        }
    }
    let (mut shown, mut pending) = (Vec::new(), vec![0]);
    while let Some(index) = pending.pop() {
        shown.push(rows[index]);
        pending.extend(children[index].iter().rev());
    }
    shown
}

pub(super) fn ranking(view: &View, detail: Detail) -> Section {
    let most = detail.rows_of(
        RANKING_ROWS,
        view.ranking.iter().map(|it| view.parts.share(it.seconds)),
    );
    let rows = view.labels().into_iter().take(most);
    let table = Figure::table(Figure::RANKING, rows.map(|row| (row.title(), row)));
    let mut section = Section::from(table).titled("Ranking by self time");
    section.rest(most, view.ranking.len());
    section
}
