//! Everything that is known of one row, for the panel beneath the tree.

use kroof_analysis::table::{Column, Table};
use kroof_analysis::trend::sparkline;
use kroof_analysis::units::{self, NOT_MEASURED, seconds};
use kroof_analysis::view::{Cell, Row};
use kroof_core::profile::{Metric, Node};
use kroof_core::text::printable;
use serde::Serialize;

use super::histogram::Distribution;

#[derive(Serialize)]
pub(super) struct Details {
    facts: Vec<(&'static str, String)>,
    histogram: Option<Distribution>,
    /// The table of its metrics.
    columns: Vec<Column>,
    rows: Vec<Vec<String>>,
}

impl Details {
    pub fn of(row: &Row) -> Self {
        let node = row.node;
        let kind = node.kind.as_str();
        let backend = node.backend.as_ref().map(|it| format!("{kind} on {it}"));
        let launch = node.gpu.as_ref().and_then(|gpu| gpu.launch).map(|launch| {
            let [grid, block] = [launch.grid, launch.block].map(units::shape);
            let (registers, shared) = (launch.registers, units::bytes(launch.shared_bytes.into()));
            format!("grid {grid}, block {block}, {registers} registers, {shared} shared")
        });
        let ranks = row.ranks.map(|ranks| {
            let [min, mean, max] = [ranks.min, ranks.mean, ranks.max].map(seconds);
            format!(
                "{min} to {max}, mean {mean}; most on rank {}",
                ranks.slowest_rank
            )
        });
        let calls = match node.unfinished_calls {
            0 => node.calls.to_string(),
            open => format!("{}, of which {open} never ended", node.calls),
        };
        let folded = "It also holds what a limit or a setting kept from having its own row.";
        let facts = [
            ("Kind", backend.or(Some(kind.into()))),
            ("Calls", Some(calls)),
            ("Folded", node.folded.then(|| folded.into())),
            (
                "Over the run",
                row.trend().map(|trend| {
                    let [early, late] = [trend.early, trend.late].map(seconds);
                    format!("{early} {} {late}", sparkline(&node.course))
                }),
            ),
            ("Longest launch", launch),
            ("One rank", ranks),
        ];
        let metrics = metrics(node);
        Self {
            facts: (facts.into_iter())
                .filter_map(|(name, fact)| Some((name, printable(&fact?))))
                .collect(),
            histogram: Distribution::of(row),
            columns: metrics.columns(),
            rows: metrics.rows(),
        }
    }
}

/// `value` of the `metric` called `name`.
pub(super) fn spell(name: &str, metric: &Metric, value: Option<f64>) -> Cell {
    let in_unit = |value| printable(&units::of_metric(name, metric.unit.as_deref(), value));
    Cell::of(value, metric.estimate, in_unit)
}

fn metrics(node: &Node) -> Table {
    let numbers = [
        "Total",
        "Self",
        "Mean",
        "Min",
        "Median",
        "p99",
        "Max",
        "Deviation",
    ];
    let columns = [Column::text("As recorded")].into_iter();
    let mut table = Table::new(
        columns
            .chain(numbers.map(Column::number))
            .chain([Column::text("")]),
    );
    let mut metrics: Vec<_> = node.metrics.iter().collect();
    metrics.sort_by_key(|(name, _)| !name.ends_with("_time"));
    for (name, it) in metrics {
        let spread = [it.min, it.p50, it.p99, it.max, it.stddev];
        let spread = spread.map(|value| value.filter(|_| node.calls > 1));
        let values = [it.total, it.exclusive, it.mean].into_iter().chain(spread);
        let mut cells = vec![name.clone()];
        cells.extend(values.map(|value| spell(name, it, value).0));
        if it.total.is_none() {
            cells[1] = NOT_MEASURED.into();
        }
        cells.push(Vec::from_iter(it.reason.iter().chain(&it.remedy).cloned()).join("; "));
        table.row(cells);
    }
    table
}
