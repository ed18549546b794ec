//! The call tree and the ranking as the scripts read them: flat lists of rows, parents first.

use std::collections::BTreeMap;

use kroof_analysis::hotspots;
use kroof_analysis::table::Column;
use kroof_analysis::times::{is_estimate, is_on_device, wall_seconds};
use kroof_analysis::units::{self, NOT_MEASURED};
use kroof_analysis::view::{Cell, Figure, Row, View};
use kroof_core::profile::{Kind, Spot, WALL_TIME};
use kroof_core::text::printable;
use serde::Serialize;

use super::details::{Details, spell};

const MOST_FUNCTIONS: usize = 50;
const IMBALANCE: (Figure, Option<u8>) = (Figure::Imbalance, Some(4));

#[derive(Serialize)]
pub(super) struct Grid<'a> {
    columns: Vec<Column>,
    /// Where room is short, the least important column goes first. One with null stays.
    importances: Vec<Option<u8>>,
    /// The column that stands for the rows' weights.
    share: Option<usize>,
    rows: Vec<Line<'a>>,
}

#[derive(Serialize)]
struct Line<'a> {
    parent: Option<usize>,
    name: String,
    /// Null where it is the name.
    label: Option<String>,
    kind: Kind,
    /// The class that colours it.
    colour: &'static str,
    weight: f64,
    own: Option<f64>,
    cells: Vec<Cell>,
    /// What may be added as a column: each metric as it was recorded.
    metrics: BTreeMap<&'a str, Cell>,
    /// For each metric of the flame graph: its width, its value, and that as a part of the root's width.
    frames: BTreeMap<&'a str, (f64, String, String)>,
    /// The frames of its own code, by the host's time.
    functions: Vec<Function>,
    details: Details,
}

#[derive(Serialize)]
struct Function {
    name: String,
    frame: (f64, String, String),
    facts: [(&'static str, String); 3],
}

pub(super) fn tree<'a>(view: &'a View) -> Grid<'a> {
    let rows = view.tree();
    let more = [(Figure::Mean, Some(1)), (Figure::Max, Some(0)), IMBALANCE];
    let mut grid = Grid::new(&rows, Figure::TREE, &more);
    let widths = widths(&rows);
    for ((line, row), own) in grid.rows.iter_mut().zip(&rows).zip(&widths) {
        for (&metric, &width) in own {
            let Cell(text, value) = frame_value(row, metric);
            let (text, part) = match value {
                Some(value) => (text, units::percent(value / widths[0][metric])),
                None => (NOT_MEASURED.into(), NOT_MEASURED.into()),
            };
            line.frames.insert(metric, (width, text, part));
        }
        let function = |(spot, seconds): (Spot, f64)| Function {
            name: printable(&hotspots::title(&spot)),
            frame: (
                seconds,
                units::about(true, units::seconds(seconds)),
                view.share(seconds),
            ),
            facts: [
                ("Activity", hotspots::noun(spot.activity).into()),
                (
                    "Line",
                    printable(&hotspots::line(&spot).unwrap_or_default()),
                ),
                ("Module", printable(&spot.module.unwrap_or_default())),
            ],
        };
        let functions = view.functions(row.node).into_iter().take(MOST_FUNCTIONS);
        line.functions = functions.map(function).collect();
    }
    grid
}

pub(super) fn labels<'a>(view: &'a View) -> Grid<'a> {
    Grid::new(&view.labels(), Figure::RANKING, &[IMBALANCE])
}

impl<'a> Grid<'a> {
    /// It has the columns of the terminal's `table`, and `more`, as far as any row fills them.
    fn new(
        rows: &[Row<'a>],
        table: &[(Figure, Option<u8>)],
        more: &[(Figure, Option<u8>)],
    ) -> Self {
        let is_filled = |figure: Figure| rows.iter().any(|row| !figure.of(row).0.is_empty());
        let all = table.iter().chain(more).copied();
        let (figures, importances): (Vec<_>, _) = all.filter(|it| is_filled(it.0)).unzip();
        let line = |row: &Row<'a>| {
            let (node, name) = (row.node, row.title());
            let metrics = node.metrics.iter();
            Line {
                parent: row.parent,
                label: (node.label != name).then(|| printable(&node.label)),
                name: printable(&name),
                kind: node.kind,
                colour: match node.kind {
                    Kind::DeepCopy | Kind::GpuCopy => "copy",
                    Kind::Fence => "fence",
                    _ if is_on_device(node) => "device",
                    kind if kind.is_kernel() => "kernel",
                    _ => "region",
                },
                weight: row.weight(),
                own: row.own,
                cells: figures.iter().map(|figure| figure.of(row)).collect(),
                metrics: metrics
                    .map(|(name, it)| (&**name, spell(name, it, it.total.or(it.mean))))
                    .collect(),
                frames: BTreeMap::new(),
                functions: Vec::new(),
                details: Details::of(row),
            }
        };
        Self {
            columns: figures.iter().map(|figure| figure.column()).collect(),
            importances,
            share: (figures.iter()).position(|it| matches!(it, Figure::Share | Figure::OwnShare)),
            rows: rows.iter().map(line).collect(),
        }
    }
}

/// In a flat profile a region stands beside its kernels, so a node without children counts only its own part.
fn frame_value(row: &Row, name: &str) -> Cell {
    let (node, is_leaf) = (row.node, row.node.children.is_empty());
    match node.metrics.get(name) {
        None => Cell::default(),
        Some(_) if name == WALL_TIME && is_on_device(node) => Figure::HostTime.of(row),
        Some(_) if name == WALL_TIME && is_leaf => Figure::Own.of(row),
        Some(_) if name == WALL_TIME => {
            Cell::of(wall_seconds(node), is_estimate(node), units::seconds)
        }
        Some(it) => spell(name, it, it.exclusive.filter(|_| is_leaf).or(it.total)),
    }
}

/// Each row's width by metric. Calls on several threads may sum to more than the call around them, which then widens.
fn widths<'a>(rows: &[Row<'a>]) -> Vec<BTreeMap<&'a str, f64>> {
    let mut widths = vec![BTreeMap::<&str, f64>::new(); rows.len()];
    for (index, row) in rows.iter().enumerate().rev() {
        let mut own = std::mem::take(&mut widths[index]);
        if row.node.kind == Kind::Section {
            continue;
        }
        for name in row.node.metrics.keys() {
            if let Some(value) = frame_value(row, name).1.filter(|&value| value > 0.0) {
                let width = own.entry(name).or_default();
                *width = width.max(value);
            }
        }
        for (parent, (name, width)) in row
            .parent
            .iter()
            .flat_map(|&at| std::iter::repeat(at).zip(&own))
        {
            *widths[parent].entry(name).or_default() += width;
        }
        widths[index] = own;
    }
    widths
}
