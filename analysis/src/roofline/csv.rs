//! The points as CSV.

use std::fmt::Display;

use kroof_core::profile::{Interval, Level};
use kroof_core::text::csv_field;

use super::point::known;
use super::{AcrossRanks, Point, Roofline};

impl Roofline {
    /// A header, and a row for each point. What was not measured is empty.
    pub fn csv(&self) -> String {
        let line = |cells: Vec<String>| cells.join(",") + "\n";
        let header = cells(&Point::default())
            .into_iter()
            .map(|(name, _)| name)
            .collect();
        let row = |point| line(cells(point).into_iter().map(|(_, cell)| cell).collect());
        line(header) + &self.points.iter().map(row).collect::<String>()
    }
}

fn text(value: &Option<impl Display>) -> String {
    (value.as_ref()).map_or(String::new(), |value| csv_field(&value.to_string()))
}

/// Each column's name, which is that of the JSON field, and its cell.
fn cells(point: &Point) -> Vec<(String, String)> {
    let number = |value: Option<f64>| value.map_or(String::new(), |value| value.to_string());
    let ranks = |part: fn(&AcrossRanks) -> f64| number(point.ranks.as_ref().map(part));
    let bound = |end: fn(Interval) -> f64| number(point.interval.map(end));
    let diagnosis = point.diagnosis.as_ref();
    let (line, speedup) = (
        diagnosis.and_then(|it| it.lines.first()),
        diagnosis.and_then(|it| it.speedup),
    );
    let before = [
        ("name", csv_field(&point.name)),
        ("label", csv_field(&point.label)),
        ("kind", point.kind.as_str().into()),
        ("device", point.device.to_string()),
        ("calls", point.calls.to_string()),
        ("counted_calls", point.counted_calls.to_string()),
        ("seconds", number(known(point.seconds))),
        ("share_of_run", number(known(point.share_of_run))),
        ("flops", number(point.flops)),
    ];
    let after = [
        ("flops_per_second", number(point.flops_per_second)),
        ("level", text(&point.level)),
        ("bytes_per_second", number(point.bytes_per_second)),
        ("intensity", number(point.intensity)),
        ("limited_by", text(&point.limited_by)),
        ("inferred", point.inferred.to_string()),
        ("fraction_of_roof", number(point.fraction_of_roof)),
        ("fraction_of_triad", number(point.fraction_of_triad)),
        ("above_roof", point.above_roof.to_string()),
        ("possible_gain", number(point.possible_gain)),
        ("source", text(&point.source)),
        ("simulated", point.simulated.to_string()),
        ("estimate", point.estimate.to_string()),
        ("incomplete", point.incomplete.to_string()),
        ("reason", text(&point.reason)),
        ("ranks", ranks(|ranks| ranks.count.into())),
        ("rank_seconds_min", ranks(|ranks| ranks.seconds.min)),
        ("rank_seconds_max", ranks(|ranks| ranks.seconds.max)),
        ("slowest_rank", ranks(|ranks| ranks.slowest_rank.into())),
        ("measured_seconds", number(known(point.measured_seconds))),
        ("flops_low", bound(|interval| interval.flops.low)),
        ("flops_high", bound(|interval| interval.flops.high)),
        ("bytes_core_low", bound(|interval| interval.bytes.low)),
        ("bytes_core_high", bound(|interval| interval.bytes.high)),
        ("cause", text(&diagnosis.map(|it| it.cause.key()))),
        ("view", text(&diagnosis.and_then(|it| it.view.as_ref()))),
        ("file", text(&line.and_then(|it| it.file.as_ref()))),
        ("line", text(&line.and_then(|it| it.line))),
        ("speedup_low", number(speedup.map(|it| it.low))),
        ("speedup_high", number(speedup.map(|it| it.high))),
    ];
    let named = |(name, cell): (&str, String)| (name.to_owned(), cell);
    let bytes = Level::ALL.map(|level| {
        (
            format!("bytes_{level}"),
            number(point.bytes.get(&level).copied()),
        )
    });
    before
        .map(named)
        .into_iter()
        .chain(bytes)
        .chain(after.map(named))
        .collect()
}
