//! Everything that is known of one row, for the panel beneath the tree.

use kroof_analysis::table::{Column, Table};
use kroof_analysis::trend::sparkline;
use kroof_analysis::units::{self, NOT_MEASURED, seconds};
use kroof_analysis::view::{Cell, Row};
use kroof_core::profile::{Histogram, Metric, Node};
use kroof_core::text::printable;
use serde::Serialize;

const MOST_BARS: usize = 64;
/// The profile's histograms have this many bins from one time to its double.
const BINS_PER_OCTAVE: f64 = 16.0;

#[derive(Serialize)]
pub(super) struct Details {
    facts: Vec<(&'static str, String)>,
    /// The time at which each bar of the histogram begins, and its calls. The last only ends the one before.
    bars: Vec<(String, u64)>,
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
            bars: (row.calls()).map_or(Vec::new(), |time| bars(&time.histogram)),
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

/// Empty where there are too few bins to show a distribution.
fn bars(histogram: &Histogram) -> Vec<(String, u64)> {
    let bins = histogram
        .bins()
        .filter(|bin| (1e-18..1e18).contains(&bin.0));
    let number = |seconds: f64| (seconds.log2() * BINS_PER_OCTAVE).floor();
    let mut bins: Vec<_> = bins
        .map(|(middle, calls)| (number(middle), calls))
        .collect();
    bins.sort_by(|a, b| a.0.total_cmp(&b.0));
    let [(first, _), _, .., (last, _)] = bins[..] else {
        return Vec::new();
    };
    let width = ((last - first + 1.0) / MOST_BARS as f64).ceil();
    let place = |bin: f64| ((bin - first) / width) as usize;
    let start = |place: usize| seconds(((first + place as f64 * width) / BINS_PER_OCTAVE).exp2());
    let mut bars: Vec<_> = (0..=place(last) + 1).map(|at| (start(at), 0_u64)).collect();
    for (bin, calls) in bins {
        let sum = &mut bars[place(bin)].1;
        *sum = sum.saturating_add(calls);
    }
    bars
}
