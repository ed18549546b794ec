//! The verdict as tables. The page has the same table of kernels as the terminal.

use kroof_core::profile::{Device, Level, Precision, Roof, RoofName};

use super::document::Roofline;
use super::point::{Point, Range, known};
use super::regions::totals_table;
use super::triad;
use super::words::{describe_roof, measured_on, roof_value};
use crate::section::Section;
use crate::table::{Column, Table};
use crate::terminal::Terminal;
use crate::units::{NOT_MEASURED, about, percent, ratio, seconds, significant};

/// The verdict lists the longest kernels of a device, and then those with a real share of the run.
const LONGEST_ROWS: usize = 25;
const REAL_SHARE: f64 = 0.001;
const MOST_ROWS: usize = 60;
/// The tables by level and by rank list this many.
const MOST_DETAILED_ROWS: usize = 12;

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
        let (mut text, mut shown) = (String::new(), Vec::new());
        for device in [Device::Gpu, Device::Cpu] {
            let points: Vec<&Point> = self.points_on(device).collect();
            if !points.is_empty() {
                text += &(self.section(device, &points).render(terminal) + "\n");
                shown.extend(&points[..listed(&points)]);
            }
        }
        if shown.is_empty() {
            text = terminal.paragraph("", "The program launched no kernel.");
        }
        terminal.heading(&format!("Roofline of {}", self.program))
            + &text
            + &self.footnotes(&shown).render(terminal)
    }

    fn section(&self, device: Device, points: &[&Point]) -> Section {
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
        let mut section = Section::default();
        section.text(format!("{}.", self.describe_roofs(device)));
        if !roofs.is_empty() {
            section.item("  ", roofs.join(", "));
        }
        section.text(self.describe_counts(device));
        let (longest, rest) = points.split_at(listed(points));
        section.append(verdicts(longest));
        if !rest.is_empty() {
            let share = percent(rest.iter().map(|point| point.share_of_run).sum());
            let more = rest.len();
            section.text(format!(
                "{more} more, with {share} of the run, are in roofline.csv."
            ));
        }
        let detailed = &points[..points.len().min(MOST_DETAILED_ROWS)];
        section.append(self.by_level(detailed));
        section.append(by_rank(detailed));
        section.append(totals_table(&self.totals, device));
        section
    }

    /// Each level's bandwidth, and how much of that level's roof it is.
    fn by_level(&self, points: &[&Point]) -> Table {
        let points: Vec<_> = points.iter().filter(|point| point.has_levels()).collect();
        let is_known = |level: &Level| points.iter().any(|point| point.bytes.contains_key(level));
        let levels: Vec<Level> = Level::ALL[1..].iter().copied().filter(is_known).collect();
        let first = if points.iter().any(|point| point.simulated) {
            "simulated GB/s (of roof)"
        } else {
            "GB/s (of roof)"
        };
        let mut table = Table::of_numbers(first, levels.iter().map(|level| level.as_str()));
        for point in points {
            let cell = |level: &Level| {
                let rate = point.rate(*point.bytes.get(level)?)?;
                let roof = self
                    .roofs_on(point.device)
                    .find(|roof| roof.name == RoofName::Level(*level));
                let fraction = roof.map_or(String::new(), |roof| {
                    format!(" ({})", point.qualified(percent(rate / roof.value)))
                });
                Some(point.qualified(significant(rate / 1e9)) + &fraction)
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

/// A row for each of `points`.
pub fn verdicts(points: &[&Point]) -> Table {
    let has_ranks = points.iter().any(|point| point.ranks.is_some());
    let mut table = Table::new([
        Column::text("kernel"),
        Column::number("share"),
        Column::number(if has_ranks { "time a rank" } else { "time" }).optional(0),
        Column::number("native time").optional(0),
        Column::number("GFLOP/s").optional(4),
        Column::number("GB/s").optional(3),
        Column::number("FLOP/B").optional(1),
        Column::number("limited by"),
        Column::number("of roof"),
        Column::number("gain").optional(2),
        Column::text("cause"),
    ]);
    for point in points {
        let rate = |rate: Option<f64>| rate.map(|rate| point.qualified(significant(rate / 1e9)));
        let marked =
            |text: String, is_marked: bool, mark: &str| text + if is_marked { mark } else { "" };
        let part = |fraction: f64| point.qualified(percent(fraction));
        // An incomplete point has no verdict, but may be above a roof all the same.
        let of_roof = point.fraction_of_roof.or(point.above_roof.then_some(1.0));
        let cells = [
            Some(point.title()),
            known(point.share_of_run).map(percent),
            known(point.measured_seconds).map(|time| about(point.time_is_estimate, seconds(time))),
            Some(point.native_time().unwrap_or_default()),
            rate(point.flops_per_second),
            rate(point.bytes_per_second),
            (point.intensity).map(|it| about(point.estimate && it > 0.0, significant(it))),
            point.limited_by.map(|roof| roof.to_string()),
            of_roof.map(|fraction| marked(part(fraction), point.above_roof, "!")),
            (point.possible_gain).map(|gain| marked(part(gain), point.is_as_fast_as_triad(), "*")),
            Some(
                (point.diagnosis.as_ref())
                    .map_or("", |it| it.cause.title())
                    .into(),
            ),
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
                (ranks.flops_per_second)
                    .map(|range| point.qualified(spell(range, |rate| significant(rate / 1e9)))),
            ),
            or_dash(
                ranks
                    .fraction_of_roof
                    .map(|range| point.qualified(spell(range, percent))),
            ),
            ratio(ranks.imbalance),
            ranks.slowest_rank.to_string(),
        ]);
    }
    table
}

fn or_dash(cell: Option<String>) -> String {
    cell.unwrap_or_else(|| NOT_MEASURED.into())
}
