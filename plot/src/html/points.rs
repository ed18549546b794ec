//! The roofline: the plot and the verdicts that `kroof roofline` gives, and what a kernel's tooltip adds.

use kroof_analysis::roofline::{Point, Roofline, totals_table, verdicts};
use kroof_analysis::section::{Block, Section};
use kroof_analysis::table::Column;
use kroof_analysis::units::percent;
use kroof_core::profile::Device;
use kroof_core::text::printable;
use serde::Serialize;

use super::markup::{advice, blocks, folded, heading, substitute};
use crate::RooflinePlot;

const DEVICES: [(Device, &str); 2] = [(Device::Gpu, "On the GPU"), (Device::Cpu, "On the host")];

#[derive(Serialize)]
pub(super) struct Verdicts {
    device: &'static str,
    columns: Vec<Column>,
    points: Vec<Line>,
}

#[derive(Serialize)]
struct Line {
    /// Its `data-point` in the plot.
    id: usize,
    label: String,
    share: String,
    cells: Vec<String>,
    facts: Vec<(String, String)>,
    notes: Vec<String>,
}

pub(super) fn section(roofline: Option<&Roofline>) -> String {
    let Some(roofline) = roofline.filter(|it| it.has_counts()) else {
        return advice(
            "No FLOPs or bytes were counted. For a roofline:",
            "kroof roofline -- ./app",
        );
    };
    let points: Vec<_> = roofline.points.iter().collect();
    let plot = RooflinePlot::of(roofline);
    let totals = DEVICES.map(|(device, name)| {
        let table = blocks(&Section::from(totals_table(&roofline.totals, device)).0);
        let is_named = !table.is_empty() && points.iter().any(|point| point.device != device);
        if is_named {
            heading(name) + &table
        } else {
            table
        }
    });
    let (mut of_run, mut key, mut remarks) = (Vec::new(), Vec::new(), Vec::new());
    for block in roofline.footnotes(&points).0 {
        match &block {
            Block::Text(_, text) if roofline.notes.contains(text) => of_run.push(block),
            Block::Text(lead, _) if lead == "- " => remarks.push(block),
            _ => key.push(block),
        }
    }
    let notes = totals.concat()
        + &blocks(&of_run)
        + &folded("What the columns and marks mean", &blocks(&key))
        + &folded("Notes on single kernels", &blocks(&remarks));
    let values = [("{plot}", plot.svg()), ("{notes}", &notes)];
    substitute(include_str!("assets/roofline.html"), &values)
}

/// Each device that has points, the GPU first.
pub(super) fn by_device(roofline: &Roofline) -> Vec<Verdicts> {
    let of_device = |(device, name): (Device, _)| {
        let points = roofline.points.iter().enumerate();
        let (ids, points): (Vec<_>, Vec<&Point>) =
            points.filter(|(_, point)| point.device == device).unzip();
        let table = verdicts(&points);
        let line = |((id, point), cells): ((_, &Point), _)| Line {
            id,
            label: printable(&point.label),
            share: percent(point.share_of_run),
            cells,
            facts: point.facts(),
            notes: point.remarks().iter().map(|it| printable(it)).collect(),
        };
        let lines = ids.into_iter().zip(points).zip(table.rows());
        (!table.is_empty()).then(|| Verdicts {
            device: name,
            columns: table.columns(),
            points: lines.map(line).collect(),
        })
    };
    DEVICES
        .into_iter()
        .filter(|_| roofline.has_counts())
        .filter_map(of_device)
        .collect()
}
