//! The columns of the call tree and the ranking. Each has one name, one value and one spelling.
//!
//! A new one is a variant, its arms, and an entry in the lists of the tables that are to have it.

use kroof_core::profile::{CPU_TIME, GPU_TIME, Kind, Node, WALL_TIME};
use serde::Serialize;

use super::Row;
use crate::table::{Column, Table};
use crate::times::{is_estimate, is_on_device, wall_seconds};
use crate::units::{self, NOT_MEASURED};

/// In shorter calls, reading the CPU clock is much of what it shows.
const SHORTEST_FOR_RATIO: f64 = 10e-6;

/// Something that is known of a [`Row`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Figure {
    /// What it is, in few letters.
    Kind,
    /// Whether its time is that of the host or of the GPU.
    On,
    /// How often it began.
    Calls,
    /// [`Row::total`].
    Total,
    /// That as a share of the run.
    Share,
    /// [`Row::own`].
    Own,
    /// That as a share of the run.
    OwnShare,
    /// The GPU's time for it and all inside it.
    GpuTime,
    /// The host's time in launching it on the GPU.
    HostTime,
    /// How many cores it kept busy.
    Cores,
    /// The mean call: `Total` over `Calls`, and in the ranking `Own` over `Calls`.
    Mean,
    /// The median call.
    Median,
    /// The call that only one in a hundred exceeds.
    P99,
    /// The longest call.
    Max,
    /// The slowest rank over the mean.
    Imbalance,
}

/// A figure as it is written, and the number to sort it by. It is empty where the figure does not apply.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Cell(pub String, pub Option<f64>);

impl Cell {
    /// `value` as `spell` writes it, with a `~` if it `is_estimate`.
    pub fn of(value: Option<f64>, is_estimate: bool, spell: impl Fn(f64) -> String) -> Self {
        let text = value.map(|value| units::about(is_estimate, spell(value)));
        Self(text.unwrap_or_default(), value)
    }
}

impl Figure {
    /// The call tree's columns, each with its [importance](Column::optional).
    pub const TREE: &[(Self, Option<u8>)] = &[
        (Self::Kind, Some(1)),
        (Self::Calls, Some(3)),
        (Self::Total, None),
        (Self::Share, Some(5)),
        (Self::Own, Some(2)),
        (Self::GpuTime, Some(6)),
        (Self::HostTime, Some(0)),
        (Self::Cores, Some(4)),
    ];
    /// The ranking's.
    pub const RANKING: &[(Self, Option<u8>)] = &[
        (Self::Own, None),
        (Self::OwnShare, Some(6)),
        (Self::On, Some(7)),
        (Self::Calls, Some(5)),
        (Self::Mean, Some(4)),
        (Self::Median, Some(2)),
        (Self::P99, Some(0)),
        (Self::Max, Some(1)),
    ];

    /// Its heading.
    pub fn column(self) -> Column {
        match self {
            Self::Kind => Column::text("Kind"),
            Self::On => Column::text("On"),
            Self::Calls => Column::number("Calls"),
            Self::Total => Column::number("Total"),
            Self::Share => Column::number("Share"),
            Self::Own => Column::number("Self"),
            Self::OwnShare => Column::number("Self share"),
            Self::GpuTime => Column::number("GPU time"),
            Self::HostTime => Column::number("Host time"),
            Self::Cores => Column::number("CPU/wall"),
            Self::Mean => Column::number("Mean"),
            Self::Median => Column::number("Median"),
            Self::P99 => Column::number("p99"),
            Self::Max => Column::number("Max"),
            Self::Imbalance => Column::number("Imbalance"),
        }
    }

    /// Its cell in `row`.
    pub fn of(self, row: &Row) -> Cell {
        let node = row.node;
        let text = |text: &str| Cell(text.into(), None);
        let time = |seconds: Option<f64>, is_estimate| match seconds {
            None if node.metrics.contains_key(WALL_TIME) => text(NOT_MEASURED),
            _ => Cell::of(seconds, is_estimate, units::seconds),
        };
        let share = |seconds: Option<f64>| {
            let share = seconds.map(|seconds| row.parts.share(seconds));
            Cell::of(share, false, units::percent)
        };
        let seconds = |seconds| Cell::of(seconds, false, units::seconds);
        let call = |call: Option<(f64, bool)>| {
            let (seconds, is_estimate) = call.unzip();
            Cell::of(seconds, is_estimate == Some(true), units::seconds)
        };
        match self {
            Self::Kind => text(node.kind.as_str().trim_start_matches("parallel_")),
            Self::On if is_on_device(node) => text("GPU"),
            Self::On if !row.parts.has_gpu => Cell::default(),
            Self::On if node.kind == Kind::Fence => text("host, waiting"),
            Self::On => text("host"),
            Self::Calls => Cell(node.calls.to_string(), Some(node.calls as f64)),
            Self::Total => time(row.total, is_estimate(node)),
            Self::Share => share(row.total),
            Self::Own => time(row.own, row.own_is_estimate),
            Self::OwnShare => share(row.own),
            Self::GpuTime => node.metrics.get(GPU_TIME).map_or(Cell::default(), |time| {
                Cell::of(time.total, time.estimate, units::seconds)
            }),
            Self::HostTime => seconds(wall_seconds(node).filter(|_| is_on_device(node))),
            Self::Cores => cores(node).unwrap_or_default(),
            Self::Mean => Cell::of(row.mean(), is_estimate(node), units::seconds),
            Self::Median => call(row.percentile(|time| time.p50)),
            Self::P99 => call(row.percentile(|time| time.p99)),
            Self::Max => match row.ranks.zip(row.mean()) {
                // A rank's run is one call.
                Some((ranks, mean)) if node.kind == Kind::Root => {
                    seconds(Some(ranks.max.max(mean)))
                }
                _ => call(row.longest()),
            },
            Self::Imbalance => {
                Cell::of(row.ranks.map(|ranks| ranks.imbalance), false, units::ratio)
            }
        }
    }

    /// A table with the `figures` of `rows`, each after its name.
    pub(crate) fn table<'a>(
        figures: &[(Self, Option<u8>)],
        rows: impl IntoIterator<Item = (String, Row<'a>)>,
    ) -> Table {
        let columns = (figures.iter()).map(|&(figure, rank)| figure.column().optional(rank));
        let mut table = Table::new([Column::text("Name")].into_iter().chain(columns));
        for (name, row) in rows {
            let cells = figures.iter().map(|(figure, _)| figure.of(&row).0);
            table.row([name].into_iter().chain(cells));
        }
        table
    }
}

fn cores(node: &Node) -> Option<Cell> {
    let cpu = node.metrics.get(CPU_TIME)?;
    let wall = node.total(WALL_TIME).filter(|&wall| wall > 0.0)?;
    let is_rough = cpu.estimate || wall < SHORTEST_FOR_RATIO * node.calls as f64;
    let cores = (cpu.total? / wall).min(1e6);
    Some(Cell::of(Some(cores), is_rough, |n| format!("{n:.2}")))
}
