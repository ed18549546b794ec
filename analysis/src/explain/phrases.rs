//! The parts of a diagnosis in words, for the terminal and the page alike. None of them is escaped.

use std::collections::BTreeMap;

use kroof_core::profile::{Kind, NEIGHBOURING_LINES};

use crate::diagnosis::{Basis, Diagnosis, Line, Pattern, Speedup, ViewUse};
use crate::roofline::Point;
use crate::table::{Column, Table};
use crate::units::{self, about, counted, percent, ratio, seconds};
use crate::view::Cell;

/// Source text by file and line number.
pub type Sources = BTreeMap<String, BTreeMap<u32, String>>;

const TAB: &str = "    ";
/// A kernel whose slowest rank takes this many times the mean is worth a word on it.
const NOTABLE_IMBALANCE: f64 = 1.1;

/// A kernel that could be no faster than this is at its limit, as far as a roof can tell.
const AT_THE_LIMIT: f64 = 1.15;

/// Such as `41.0% of the run, in 100 calls of 2.10 ms`.
pub fn time(point: &Point) -> String {
    if point.share_of_run == 0.0 {
        return format!("not measured; {}", counted(point.calls, "call"));
    }
    let mut text = format!("{} of the run", percent(point.share_of_run));
    if !matches!(point.kind, Kind::Root | Kind::Region) {
        let each = seconds(point.measured_seconds / point.calls.max(1) as f64);
        let (calls, each) = (
            counted(point.calls, "call"),
            about(point.time_is_estimate, each),
        );
        text += &format!(", in {calls} of {each}");
    }
    if let Some(ranks) = (point.ranks.as_ref()).filter(|it| it.imbalance >= NOTABLE_IMBALANCE) {
        let (rank, imbalance) = (ranks.slowest_rank, ratio(ranks.imbalance));
        text += &format!("; rank {rank} takes {imbalance} the mean");
    }
    text
}

/// Such as `3 to 7 times as fast`.
pub fn speedup(speedup: Speedup) -> String {
    let factor = |factor: f64| match factor {
        ..3.0 => ((factor * 10.0).round() / 10.0).to_string(),
        _ => format!("{factor:.0}"),
    };
    format!(
        "{} times as fast",
        range([speedup.low, speedup.high].map(factor))
    )
}

/// What `speedup` would save of a kernel that has `share` of the run, such as `27% to 35% of the run`.
pub fn saving(speedup: Speedup, share: f64) -> String {
    format!(
        "{} of the run",
        range(speedup.saves(share).map(whole_percent))
    )
}

/// A sentence on what there is to gain in `point`, if its diagnosis tells.
pub fn gain(point: &Point) -> Option<String> {
    let diagnosis = point.diagnosis.as_ref()?;
    let factors = diagnosis.speedup?;
    let saved = match point.share_of_run > 0.0 {
        true => format!(", which would save {}", saving(factors, point.share_of_run)),
        false => String::new(),
    };
    Some(match diagnosis.cause.is_limit() {
        true if factors.high < AT_THE_LIMIT => {
            "It is as fast as it can be: only doing less helps.".into()
        }
        true => format!(
            "It is near the machine's limit: tuning could make it at most about {}.",
            speedup(Speedup {
                low: factors.high,
                ..factors
            })
            .trim_start_matches("about ")
        ),
        false => format!("It could be {}{saved} (an estimate).", speedup(factors)),
    })
}

/// The lesser causes, such as `not vectorised, division`.
pub fn also(diagnosis: &Diagnosis) -> Option<String> {
    let titles: Vec<_> = diagnosis.also.iter().map(|cause| cause.title()).collect();
    (!titles.is_empty()).then(|| titles.join(", "))
}

/// Such as `flux.cpp:88`; without line tables, such as `heat::flux in libheat.so`.
pub fn place(line: &Line) -> String {
    match (&line.file, line.line, &line.function) {
        (Some(file), Some(number), _) => {
            format!("{}:{number}", file.rsplit('/').next().unwrap_or(file))
        }
        (.., Some(function)) => format!("{function} in {}", line.module),
        _ => line.module.clone(),
    }
}

/// A line with its whole path, and its function.
pub fn full_place(line: &Line) -> String {
    match (&line.file, line.line) {
        (Some(file), Some(number)) => format!("{file}:{number}{}", in_function(line)),
        _ => place(line),
    }
}

pub(super) fn in_function(line: &Line) -> String {
    let function = (line.function.as_ref()).filter(|it| line.line.is_some() && !it.is_empty());
    function.map_or(String::new(), |function| format!(" in {function}"))
}

/// A line's share of its kernel, such as `93%`, with a `~` if no samples stand behind it.
pub fn share(line: &Line, diagnosis: &Diagnosis) -> String {
    let is_estimate = diagnosis.lines_from == Some(Basis::Counts);
    about(is_estimate, whole_percent(line.share))
}

/// The text of `line`, without its indentation.
pub fn text(line: &Line, sources: &Sources) -> Option<String> {
    let text = sources.get(line.file.as_ref()?)?.get(&line.line?)?;
    Some(text.trim().replace('\t', " "))
}

/// Consecutive lines of one file, around one or more hot ones.
#[derive(Debug)]
pub struct Excerpt<'a> {
    /// The file's path.
    pub file: &'a str,
    /// Each line's number and text, without the indentation that all of them have.
    pub lines: Vec<(u32, String)>,
}

impl Excerpt<'_> {
    /// The line of `diagnosis` that has this `number` here, if it is a hot one.
    pub fn hot<'a>(&self, number: u32, diagnosis: &'a Diagnosis) -> Option<&'a Line> {
        let here = (Some(self.file), Some(number));
        (diagnosis.lines.iter()).find(|it| (it.file.as_deref(), it.line) == here)
    }
}

/// Those of `lines` whose text is known, with their neighbours; the first line's excerpt comes first.
pub fn excerpts<'a>(lines: &'a [Line], sources: &Sources) -> Vec<Excerpt<'a>> {
    let hot = (lines.iter().filter(|line| text(line, sources).is_some()))
        .filter_map(|line| Some((line.file.as_deref()?, line.line?)));
    let mut hot: Vec<_> = hot.zip(0_usize..).collect();
    hot.sort_unstable();
    let touch = |a: &((&str, u32), _), b: &((&str, u32), _)| {
        a.0.0 == b.0.0 && b.0.1 - a.0.1 <= 2 * NEIGHBOURING_LINES + 1
    };
    let mut groups: Vec<_> = hot.chunk_by(touch).collect();
    groups.sort_by_key(|group| group.iter().map(|(_, rank)| *rank).min());
    let excerpt = |group: &[((&'a str, u32), usize)]| {
        let ((file, first), (_, last)) = (group[0].0, group[group.len() - 1].0);
        let numbers =
            first.saturating_sub(NEIGHBOURING_LINES)..=last.saturating_add(NEIGHBOURING_LINES);
        let mut lines: Vec<_> = (sources[file].range(numbers))
            .map(|(number, text)| (*number, text.replace('\t', TAB)))
            .collect();
        let indent = (lines.iter().filter_map(|(_, text)| text.find(|c| c != ' '))).min();
        for (_, text) in &mut lines {
            text.drain(..indent.unwrap_or(0).min(text.len()));
        }
        Excerpt { file, lines }
    };
    groups.into_iter().map(excerpt).collect()
}

/// How the accesses follow each other, such as `strided, by 16384 B`.
pub fn pattern(view: &ViewUse) -> String {
    let Some(pattern) = view.pattern else {
        return "not traced".into();
    };
    match (pattern, view.stride) {
        (Pattern::Constant, _) => "constant".into(),
        (Pattern::Contiguous, _) => "contiguous".into(),
        (Pattern::Strided, Some(stride)) => format!("strided, by {stride} B"),
        (Pattern::Strided, None) => "strided".into(),
        (Pattern::Irregular, _) => "irregular".into(),
    }
}

/// What one call of `point` does with each View. `indent` begins each row.
pub fn views_table(point: &Point, indent: &str) -> Table {
    let mut table = Table::new([
        Column::text(format!("{indent}View")),
        Column::number("read a call"),
        Column::number("written a call"),
        Column::number("footprint").optional(0),
        Column::text("pattern"),
    ]);
    let estimate = |bytes: Option<f64>| Cell::of(bytes, bytes > Some(0.0), units::bytes).0;
    let calls = point.calls.max(1) as f64;
    for view in &point.views {
        table.row([
            format!("{indent}{}", view.label),
            estimate(view.bytes_read.map(|all| all / calls)),
            estimate(view.bytes_written.map(|all| all / calls)),
            estimate(view.footprint),
            pattern(view),
        ]);
    }
    table
}

fn range([low, high]: [String; 2]) -> String {
    if low == high {
        format!("about {low}")
    } else {
        format!("{low} to {high}")
    }
}

/// Samples and estimates do not bear a decimal, unless it is all that there is.
fn whole_percent(share: f64) -> String {
    match share {
        0.0095.. => format!("{:.0}%", share * 100.0),
        _ => units::percent(share),
    }
}
