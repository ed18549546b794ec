//! The time outside kernels by function, and how long calls took as the run went on.

use kroof_core::profile::{Activity, Kind};

use super::tree::VISIBLE_SHARE;
use crate::hotspots;
use crate::section::{Detail, Section};
use crate::table::{Column, Table};
use crate::trend::{Trend, sparkline};
use crate::units;
use crate::view::{Figure, Row, View};

const FUNCTIONS: usize = 12;
const COURSES: usize = 5;

/// Empty without samples.
pub fn functions(view: &View, detail: Detail) -> Section {
    let mut table = Table::new([
        Column::text("Function"),
        Column::text("Line").optional(2),
        Column::text("In"),
        Column::text("Activity").optional(1),
        Column::number("Time").optional(0),
        Figure::Share.column(),
    ]);
    let functions = view.own_code();
    let shares = functions.iter().map(|it| view.parts.share(it.seconds));
    let visible = shares
        .clone()
        .filter(|&it| detail == Detail::All || it >= VISIBLE_SHARE)
        .count();
    if visible == 0 {
        return Section::default();
    }
    let shown = detail.rows_of(FUNCTIONS, shares).min(visible);
    for it in functions.iter().take(shown) {
        table.row([
            hotspots::title(&it.spot),
            hotspots::line(&it.spot).unwrap_or_default(),
            if it.kind == Kind::Root {
                "(no region)".into()
            } else {
                view.name(&it.label).into()
            },
            if it.spot.activity == Activity::Compute {
                ""
            } else {
                hotspots::noun(it.spot.activity)
            }
            .into(),
            units::about(true, units::seconds(it.seconds)),
            view.share(it.seconds),
        ]);
    }
    let mut section = Section::from(table).titled("Outside kernels, by function");
    section.rest(shown, functions.len());
    section
}

/// The folded time steps, and the kernels that get slower.
pub fn courses(view: &View, detail: Detail) -> Section {
    let mut table = Table::new([
        Column::text("Name"),
        Figure::Calls.column().optional(0),
        Column::number("Early call"),
        Column::number("Late call"),
        Column::text("Course"),
    ]);
    let is_shown = |row: &Row, trend: &Trend| match row.node.kind {
        Kind::Region => row.node.label.contains('#'),
        kind => kind.is_kernel() && trend.is_slowing,
    };
    let mut rows = view.tree();
    rows.sort_by(|a, b| b.weight().total_cmp(&a.weight()));
    let shown = rows
        .iter()
        .filter_map(|row| Some((row, row.trend().filter(|it| is_shown(row, it))?)));
    for (row, trend) in shown.take(detail.rows(COURSES)) {
        let [early, late] = [trend.early, trend.late].map(units::seconds);
        table.row([
            row.title(),
            Figure::Calls.of(row).0,
            early,
            late,
            sparkline(&row.node.course),
        ]);
    }
    Section::from(table).titled("Over the run")
}
