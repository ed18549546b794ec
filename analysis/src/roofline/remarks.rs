//! What to know about the points, beyond their row: in a table's footnotes, or in a tooltip.

use std::collections::BTreeSet;

use kroof_core::profile::{Bounds, Level, RoofName};

use super::point::known;
use super::{Point, Roofline};
use crate::section::Section;
use crate::terminal::shorten;
use crate::units::{about, bandwidth, count, counted, percent, seconds};

const MOST_REMARKS: usize = 12;
/// A remark names this many of the kernels that have it.
const MOST_NAMES: usize = 3;

impl Point {
    /// `figure`, marked if the counts behind it are a lower bound or an estimate.
    pub fn qualified(&self, figure: String) -> String {
        if self.incomplete {
            format!(">{figure}")
        } else {
            about(self.estimate, figure)
        }
    }

    /// Its native time, where that reads differently from its measured time.
    pub(super) fn native_time(&self) -> Option<String> {
        let native = known(self.seconds).map(seconds);
        native.filter(|native| *native != seconds(self.measured_seconds))
    }

    /// The figures for which its row has no room, by name.
    pub fn facts(&self) -> Vec<(String, String)> {
        let traffic = self.traffic().filter_map(|(level, bytes)| {
            let name = match level {
                Level::Core => "loads and stores".into(),
                level => format!("{level} traffic"),
            };
            Some((name, self.qualified(bandwidth(self.rate(bytes)?))))
        });
        let vectorised = (self.vector_fraction)
            .map(|part| ("vectorised".into(), about(self.estimate, percent(part))));
        let calls = format!("{}, of which {} counted", self.calls, self.counted_calls);
        let others = vectorised.into_iter().chain([("calls".into(), calls)]);
        traffic.chain(others).collect()
    }

    /// Such as `its FLOPs are within 1.2% and its bytes within 0.9%, with 95% confidence`.
    fn margins(&self) -> Option<String> {
        let interval = self.interval?;
        let margin = |bounds: Bounds, total: Option<f64>| {
            let total = total.filter(|&total| total > 0.0)?;
            // Rounded up, so that the words hold too.
            let margin = (bounds.high - total).max(total - bounds.low) / total;
            Some(percent((margin * 1e3).ceil().max(1.0) / 1e3))
        };
        let bytes = margin(interval.bytes, self.bytes.get(&Level::Core).copied())?;
        Some(match margin(interval.flops, self.flops) {
            Some(flops) => format!(
                "its FLOPs are within {flops} and its bytes within {bytes}, with 95% confidence"
            ),
            None => format!("its bytes are within {bytes}, with 95% confidence"),
        })
    }

    /// Why its counts are missing or uncertain, and what to do.
    pub fn remarks(&self) -> BTreeSet<String> {
        let reason = self.reason.iter().map(|reason| match &self.remedy {
            Some(remedy) => format!("{}; {remedy}", reason.trim_end_matches('.')),
            None => reason.clone(),
        });
        let spread = self.spread.iter().filter(|_| self.estimate).map(|spread| {
            let [min, max] = [spread.min, spread.max].map(count);
            format!("counted launches had {min} to {max} {}", spread.of)
        });
        let spread = spread
            .chain(self.margins())
            .reduce(|a, b| format!("{a}; {b}"));
        let notes = self.notes.iter().map(ToString::to_string);
        reason.chain(notes).chain(spread).collect()
    }
}

impl Roofline {
    /// What stands beneath a table of `points`.
    pub fn footnotes(&self, points: &[&Point]) -> Section {
        let mut section = Section::default();
        key_to_marks(points).for_each(|(lead, line)| section.item(lead, line));
        if let Some(line) = self.expectation(points) {
            section.item("DRAM: ", line);
        }
        for line in remarks(points).iter().chain(&self.notes) {
            section.item("- ", line);
        }
        section
    }
}

/// Explains the marks and columns that `points` use.
fn key_to_marks(points: &[&Point]) -> impl Iterator<Item = (&'static str, &'static str)> {
    let any = |test: fn(&Point) -> bool| points.iter().any(|point| test(point));
    let key = [
        (
            any(|point| point.native_time().is_some()),
            "native time: ",
            "what its launches take when counting disturbs none; the rates rest on it.",
        ),
        (
            any(|point| point.possible_gain.is_some()),
            "gain: ",
            "the share of the run that reaching that roof would save. Few kernels get there; one that does less work may save more.",
        ),
        (
            any(Point::is_as_fast_as_triad),
            "* ",
            "Already about as fast as a STREAM triad, so expect little of that gain from tuning the loop.",
        ),
        (
            any(|point| point.has_mix && matches!(point.limited_by, Some(RoofName::Level(_)))),
            "of roof: ",
            "under a memory level, of what a plain loop with the kernel's mix of reads and writes sustains there.",
        ),
        (
            any(|point| point.diagnosis.is_some()),
            "cause: ",
            "`kroof explain` gives its evidence, its source line and a remedy.",
        ),
        (
            any(|point| point.above_roof),
            "! ",
            "Above its roof. The roof may have been measured under load or on fewer threads (`kroof ceilings` \
             measures it again for later runs), an estimate or a simulation may be off, or the kernel mixes adds with FMAs \
             on a processor that issues both at once.",
        ),
        (
            any(|point| point.time_is_estimate || point.estimate && !point.incomplete),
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

/// Each remark once, after the kernels that have it.
fn remarks(points: &[&Point]) -> Vec<String> {
    let mut remarks: Vec<(String, Vec<&Point>)> = Vec::new();
    for &point in points {
        for remark in point.remarks() {
            match remarks.iter_mut().find(|(known, _)| *known == remark) {
                Some((_, points)) => points.push(point),
                None => remarks.push((remark, vec![point])),
            }
        }
    }
    let spell = |(remark, points): &(String, Vec<&Point>)| {
        let named = points.iter().take(MOST_NAMES);
        let mut names = Vec::from_iter(named.map(|point| shorten(&point.title(), 40))).join(", ");
        if points.len() > MOST_NAMES {
            names += &format!(" and {} more", points.len() - MOST_NAMES);
        }
        format!("{names}: {}.", remark.trim_end_matches('.'))
    };
    let mut lines: Vec<String> = remarks.iter().take(MOST_REMARKS).map(spell).collect();
    if remarks.len() > MOST_REMARKS {
        let further = counted((remarks.len() - MOST_REMARKS) as u64, "further note");
        lines.push(format!("See roofline.json for {further}."));
    }
    lines
}
