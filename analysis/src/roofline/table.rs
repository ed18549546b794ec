//! The verdict, for a terminal.

use std::collections::BTreeSet;

use kroof_core::profile::{Device, Level, Precision, Roof, RoofName};

use super::point::known;
use super::words::{measured_on, roof_value};
use super::{Point, Range, Roofline, describe_roof, triad};
use crate::table::{Column, Table};
use crate::terminal::{Terminal, shorten};
use crate::units::{NOT_MEASURED, counted, percent, seconds, significant};

/// The verdict lists the longest kernels of a device, and then those with a real share of the run.
const LONGEST_ROWS: usize = 25;
const REAL_SHARE: f64 = 0.001;
const MOST_ROWS: usize = 60;
/// The tables by level and by rank list this many.
const MOST_DETAILED_ROWS: usize = 12;
const MOST_REMARKS: usize = 12;

/// `roofs`, with what each was measured on and how.
pub fn roofs_table(roofs: &[Roof], terminal: &Terminal) -> String {
    let of_one_device = |roofs: &[Roof]| {
        let mut table = Table::new([
            Column::text("roof"),
            Column::number("rate"),
            Column::text("kernel").optional(0),
        ]);
        let triad = roofs.iter().find_map(|roof| triad::beneath(roof, false));
        for roof in roofs.iter().chain(&triad) {
            table.row([&roof.name.to_string(), &roof_value(roof), &roof.method]);
        }
        terminal.heading(&format!("Roofs of {}", measured_on(&roofs[0]))) + &table.render(terminal)
    };
    roofs
        .chunk_by(|a, b| a.hardware == b.hardware)
        .map(of_one_device)
        .collect::<Vec<_>>()
        .join("\n")
}

impl Roofline {
    /// What limits each kernel, and what to know about those figures.
    pub fn table(&self, terminal: &Terminal) -> String {
        let mut text = terminal.heading(&format!("Roofline of {}", self.program));
        let mut shown = Vec::new();
        for device in [Device::Gpu, Device::Cpu] {
            let points: Vec<&Point> = self.points_on(device).collect();
            if !points.is_empty() {
                text += &self.section(device, &points, terminal);
                shown.extend(&points[..listed(&points)]);
            }
        }
        if shown.is_empty() {
            text += &terminal.paragraph("", "The program launched no kernel.");
        }
        for (lead, line) in key_to_marks(&shown) {
            text += &terminal.paragraph(lead, line);
        }
        if let Some(line) = self.expectation(&shown) {
            text += &terminal.paragraph("DRAM: ", &line);
        }
        for line in remarks(&shown).iter().chain(&self.notes) {
            text += &terminal.paragraph("- ", line);
        }
        text
    }

    fn section(&self, device: Device, points: &[&Point], terminal: &Terminal) -> String {
        let is_main = |roof: &&Roof| {
            !(roof.name.is_lower() || roof.name.precision().is_some_and(Precision::is_tensor))
                || points
                    .iter()
                    .any(|point| point.limited_by == Some(roof.name))
        };
        let roofs: Vec<String> = self
            .roofs_on(device)
            .filter(is_main)
            .chain(&self.triad(device))
            .map(describe_roof)
            .collect();
        let mut text = terminal.paragraph("", &format!("{}.", self.describe_roofs(device)));
        if !roofs.is_empty() {
            text += &terminal.paragraph("  ", &roofs.join(", "));
        }
        text += &terminal.paragraph("", &self.describe_counts(device));
        text += "\n";
        let (longest, rest) = points.split_at(listed(points));
        text += &verdicts(longest).render(terminal);
        if !rest.is_empty() {
            let share = percent(rest.iter().map(|point| point.share_of_run).sum());
            text += &terminal.paragraph(
                "",
                &format!(
                    "{} more, with {share} of the run, are in roofline.csv.",
                    rest.len()
                ),
            );
        }
        let detailed = &points[..points.len().min(MOST_DETAILED_ROWS)];
        for table in [self.by_level(detailed), by_rank(detailed)] {
            if !table.is_empty() {
                text += &format!("\n{}", table.render(terminal));
            }
        }
        text + "\n"
    }

    /// Each level's bandwidth, and how much of that level's roof it is.
    fn by_level(&self, points: &[&Point]) -> Table {
        let points: Vec<_> = points.iter().filter(|point| point.has_levels()).collect();
        let is_known = |level: &Level| points.iter().any(|point| point.bytes.contains_key(level));
        let levels: Vec<Level> = Level::ALL[1..].iter().copied().filter(is_known).collect();
        let is_simulated = points.iter().any(|point| point.simulated);
        let first = Column::text(if is_simulated {
            "simulated GB/s (of roof)"
        } else {
            "GB/s (of roof)"
        });
        let mut table = Table::new(
            [first]
                .into_iter()
                .chain(levels.iter().map(|level| Column::number(level.as_str()))),
        );
        for point in points {
            let cell = |level: &Level| {
                let rate = point.rate(*point.bytes.get(level)?)?;
                let roof = self
                    .roofs_on(point.device)
                    .find(|roof| roof.name == RoofName::Level(*level));
                let fraction = roof.map_or(String::new(), |roof| {
                    format!(" ({})", percent(rate / roof.value))
                });
                Some(qualified(point, significant(rate / 1e9)) + &fraction)
            };
            table.row(
                [point.title()]
                    .into_iter()
                    .chain(levels.iter().map(cell).map(or_dash)),
            );
        }
        table
    }
}

/// How many of `points` get a row.
fn listed(points: &[&Point]) -> usize {
    let real = points
        .iter()
        .take_while(|point| point.share_of_run >= REAL_SHARE)
        .count();
    real.clamp(LONGEST_ROWS, MOST_ROWS).min(points.len())
}

fn verdicts(points: &[&Point]) -> Table {
    let mut table = Table::new([
        Column::text("kernel"),
        Column::number("share"),
        Column::number("time").optional(0),
        Column::number("GFLOP/s"),
        Column::number("GB/s").optional(3),
        Column::number("FLOP/B").optional(1),
        Column::number("limited by"),
        Column::number("of roof"),
        Column::number("gain").optional(2),
    ]);
    for point in points {
        let rate = |rate: Option<f64>| rate.map(|rate| qualified(point, significant(rate / 1e9)));
        let marked =
            |text: String, is_marked: bool, mark: &str| text + if is_marked { mark } else { "" };
        let part = |fraction: f64| qualified(point, percent(fraction));
        // An incomplete point has no verdict, but may be above a roof all the same.
        let of_roof = point.fraction_of_roof.or(point.above_roof.then_some(1.0));
        let cells = [
            Some(point.title()),
            known(point.share_of_run).map(percent),
            known(point.seconds).map(seconds),
            rate(point.flops_per_second),
            rate(point.bytes_per_second),
            point.intensity.map(significant),
            point
                .limited_by
                .map(|roof| marked(roof.to_string(), point.inferred, "?")),
            of_roof.map(|fraction| marked(part(fraction), point.above_roof, "!")),
            (point.possible_gain).map(|gain| marked(part(gain), point.is_as_fast_as_triad(), "*")),
        ];
        table.row(cells.map(or_dash));
    }
    table
}

fn by_rank(points: &[&Point]) -> Table {
    let mut table = Table::new([
        Column::text("ranks: min / mean / max"),
        Column::number("time"),
        Column::number("GFLOP/s").optional(1),
        Column::number("of roof").optional(0),
        Column::number("imbalance"),
        Column::number("slowest rank"),
    ]);
    let spell = |range: Range, unit: fn(f64) -> String| {
        [range.min, range.mean, range.max].map(unit).join(" / ")
    };
    for (point, ranks) in points
        .iter()
        .filter_map(|point| Some((point, point.ranks.as_ref()?)))
    {
        table.row([
            point.title(),
            spell(ranks.seconds, seconds),
            or_dash(
                ranks
                    .flops_per_second
                    .map(|range| spell(range, |rate| significant(rate / 1e9))),
            ),
            or_dash(ranks.fraction_of_roof.map(|range| spell(range, percent))),
            format!("{:.2}x", ranks.imbalance),
            ranks.slowest_rank.to_string(),
        ]);
    }
    table
}

fn or_dash(cell: Option<String>) -> String {
    cell.unwrap_or_else(|| NOT_MEASURED.into())
}

fn qualified(point: &Point, figure: String) -> String {
    match (point.incomplete, point.estimate) {
        (true, _) => format!(">{figure}"),
        (_, true) => format!("~{figure}"),
        _ => figure,
    }
}

/// Explains the marks and columns that `points` use.
fn key_to_marks(points: &[&Point]) -> impl Iterator<Item = (&'static str, &'static str)> {
    let any = |test: fn(&Point) -> bool| points.iter().any(|point| test(point));
    let key = [
        (
            any(|point| point.possible_gain.is_some()),
            "gain: ",
            "the share of the run that reaching that roof would save: a bound, which few kernels come near.",
        ),
        (
            any(Point::is_as_fast_as_triad),
            "* ",
            "Already about as fast as a STREAM triad, so expect little of that gain from tuning the loop.",
        ),
        (
            any(|point| point.inferred && point.device == Device::Cpu),
            "? ",
            "Inferred: only the nearest roof above the point. `kroof roofline --simulate-cache` finds out which memory level limits it.",
        ),
        (
            any(|point| point.inferred && point.device == Device::Gpu),
            "? ",
            "Inferred: its DRAM traffic was not counted. `kroof roofline --exact` counts every launch.",
        ),
        (
            any(|point| point.above_roof),
            "! ",
            "Above its roof. The roof may have been measured under load or on fewer threads (`kroof ceilings` \
             measures it again for later runs), an estimate or a simulation may be off, or the kernel mixes adds with FMAs \
             on a processor that issues both at once.",
        ),
        (
            any(|point| point.estimate && !point.incomplete),
            "~ ",
            "An estimate.",
        ),
        (
            any(|point| {
                point.incomplete && point.flops_per_second.or(point.bytes_per_second).is_some()
            }),
            "> ",
            "Incomplete: a lower bound.",
        ),
    ];
    key.into_iter()
        .filter(|(is_used, ..)| *is_used)
        .map(|(_, lead, line)| (lead, line))
}

/// Each reason and note once, after the kernels that have it.
fn remarks(points: &[&Point]) -> Vec<String> {
    let mut remarks: Vec<(String, Vec<&Point>)> = Vec::new();
    for &point in points {
        let reason = point.reason.iter().map(|reason| match &point.remedy {
            Some(remedy) => format!("{}; {remedy}", reason.trim_end_matches('.')),
            None => reason.clone(),
        });
        let spread = point
            .spread
            .iter()
            .filter(|_| point.estimate)
            .map(|spread| {
                let range = [spread.min, spread.max]
                    .map(crate::units::count)
                    .join(" to ");
                format!(
                    "counted launches had {range} {}, with a deviation of {}",
                    spread.of,
                    percent(spread.relative_stddev)
                )
            });
        for remark in reason
            .chain(point.notes.iter().map(ToString::to_string))
            .chain(spread)
            .collect::<BTreeSet<_>>()
        {
            match remarks.iter_mut().find(|(known, _)| *known == remark) {
                Some((_, points)) => points.push(point),
                None => remarks.push((remark, vec![point])),
            }
        }
    }
    let spell = |(remark, points): &(String, Vec<&Point>)| {
        let names: Vec<String> = points
            .iter()
            .take(3)
            .map(|point| shorten(&point.title(), 40))
            .collect();
        let more = if points.len() > 3 {
            format!(" and {} more", points.len() - 3)
        } else {
            String::new()
        };
        format!(
            "{}{more}: {}.",
            names.join(", "),
            remark.trim_end_matches('.')
        )
    };
    let mut lines: Vec<String> = remarks.iter().take(MOST_REMARKS).map(spell).collect();
    if let Some(rest) = remarks.len().checked_sub(MOST_REMARKS + 1) {
        lines.push(format!(
            "See roofline.json for {}.",
            counted(rest as u64 + 1, "further note")
        ));
    }
    lines
}
