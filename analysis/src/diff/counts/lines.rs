//! Which lines' instructions changed, when an edit has also moved lines and may have renamed files.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::diagnosis::Origin;
use crate::diff::sample::Sources;

const MOST_LINES: usize = 5;
/// A line with less of the largest change is not named.
const LEAST_PART: f64 = 0.1;
/// Files with more pairs of lines than this are paired by line number.
const MOST_PAIRS: usize = 1 << 22;

/// The instructions of one line, or of a function that has no lines, on both sides.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct LineChange {
    /// The file after the change, or before it if the line has gone.
    pub file: Option<String>,
    /// Its number after the change; null if it no longer runs.
    pub line: Option<u32>,
    /// Its number before; null if it did not run.
    pub line_before: Option<u32>,
    /// The function that it is in.
    pub function: String,
    /// Its text, if the profile holds it.
    pub text: Option<String>,
    /// Its instructions before.
    pub before: f64,
    /// Its instructions after.
    pub after: f64,
}

#[derive(Clone, Copy)]
struct Line<'a> {
    origin: &'a Origin,
    text: Option<&'a str>,
    count: f64,
}

type Pair<'a> = [Option<Line<'a>>; 2];

/// The largest changes between the `lines` of two sides, those in the direction of their sum first.
pub(super) fn changed(
    lines: [&BTreeMap<Origin, f64>; 2],
    sources: [&Sources; 2],
) -> Vec<LineChange> {
    // Lines on one side alone would all seem new.
    let [had_lines, has_lines] = lines.map(|it| it.keys().any(|origin| origin.line.is_some()));
    if had_lines != has_lines || lines.iter().any(|it| it.is_empty()) {
        return Vec::new();
    }
    let mut changes: Vec<_> = (by_file(lines, sources).iter())
        .flat_map(|[before, after]| align(before, after))
        .filter_map(change)
        .collect();
    let sign = changes
        .iter()
        .map(|it| it.after - it.before)
        .sum::<f64>()
        .signum();
    let size = |it: &LineChange| sign * (it.after - it.before);
    let largest = changes.iter().map(size).fold(1.0, f64::max);
    changes.retain(|it| size(it).abs() >= LEAST_PART * largest);
    changes.sort_by(|a, b| {
        (size(b) > 0.0)
            .cmp(&(size(a) > 0.0))
            .then(size(b).abs().total_cmp(&size(a).abs()))
    });
    changes.truncate(MOST_LINES);
    changes
}

fn change([before, after]: Pair) -> Option<LineChange> {
    let shown = after.or(before)?;
    Some(LineChange {
        file: shown.origin.file.clone(),
        line: after.and_then(|it| it.origin.line),
        line_before: before.and_then(|it| it.origin.line),
        function: shown.origin.function.clone(),
        text: shown.text.map(String::from),
        before: before.map_or(0.0, |it| it.count.round()),
        after: after.map_or(0.0, |it| it.count.round()),
    })
}

/// The lines of each file, in order, and each function without lines. Two checkouts have other folders.
fn by_file<'a>(
    lines: [&'a BTreeMap<Origin, f64>; 2],
    sources: [&'a Sources; 2],
) -> Vec<[Vec<Line<'a>>; 2]> {
    let mut files = BTreeMap::<_, [Vec<Line>; 2]>::new();
    for side in 0..2 {
        for (origin, &count) in lines[side] {
            let name = origin.file.as_ref().and_then(|it| it.rsplit('/').next());
            let known = &mut files.entry(name.ok_or(&origin.function)).or_default()[side];
            let text = || sources[side].get(origin.file.as_ref()?)?.get(&origin.line?);
            match known.last_mut() {
                Some(last)
                    if (&last.origin.file, last.origin.line) == (&origin.file, origin.line) =>
                {
                    last.count += count;
                }
                _ => known.push(Line {
                    origin,
                    text: text().map(|it| it.trim()),
                    count,
                }),
            }
        }
    }
    let lone = |side: usize| {
        let mut lone = files
            .iter()
            .filter(|(name, it)| name.is_ok() && it[1 - side].is_empty());
        lone.next()
            .filter(|_| lone.next().is_none())
            .map(|it| *it.0)
    };
    if let (Some(old), Some(new)) = (lone(0), lone(1)) {
        let [before, _] = files.remove(&old).unwrap_or_default();
        files.entry(new).or_default()[0] = before;
    }
    files.into_values().collect()
}

/// Pairs lines in their order, so that the most instructions are explained.
fn align<'a>(before: &[Line<'a>], after: &[Line<'a>]) -> Vec<Pair<'a>> {
    if before.len() * after.len() > MOST_PAIRS {
        let mut pairs = BTreeMap::<_, Pair>::new();
        for (side, lines) in [before, after].into_iter().enumerate() {
            lines
                .iter()
                .for_each(|it| pairs.entry(it.origin.line).or_default()[side] = Some(*it));
        }
        return pairs.into_values().collect();
    }
    // More elements or calls scale every line alike.
    let total = |lines: &[Line]| lines.iter().map(|it| it.count).sum::<f64>().max(1.0);
    let scale = total(after) / total(before);
    let gain = |i: usize, j: usize| {
        let (old, new) = (before[i], after[j]);
        let shift = |i: usize, j: usize| {
            Some(i64::from(after.get(j)?.origin.line?) - i64::from(before.get(i)?.origin.line?))
        };
        let neighbours = [
            shift(i.wrapping_sub(1), j.wrapping_sub(1)),
            shift(i + 1, j + 1),
            Some(0),
        ];
        let moves_along = neighbours.iter().filter(|&&it| it == shift(i, j)).count();
        let likeness = |count: f64| count.min(new.count) / count.max(new.count).max(1.0);
        let by_text = old
            .text
            .zip(new.text)
            .map_or(0.0, |(a, b)| if a == b { 4.0 } else { -0.5 });
        let by_count = likeness(old.count).max(likeness(scale * old.count));
        by_text + by_count + 0.2 * moves_along as f64 - 0.25
    };
    // `best[i][j]` is the most that the lines from there on can gain.
    let mut best = vec![vec![0.0_f64; after.len() + 1]; before.len() + 1];
    for i in (0..before.len()).rev() {
        for j in (0..after.len()).rev() {
            best[i][j] = (best[i + 1][j + 1] + gain(i, j))
                .max(best[i + 1][j])
                .max(best[i][j + 1]);
        }
    }
    let (mut pairs, mut i, mut j) = (Vec::new(), 0, 0);
    while i < before.len() || j < after.len() {
        let takes = match (before.get(i), after.get(j)) {
            (Some(_), Some(_)) if best[i][j] == best[i + 1][j + 1] + gain(i, j) => [true, true],
            (Some(_), _) if best[i][j] == best[i + 1][j] => [true, false],
            _ => [false, true],
        };
        pairs.push([takes[0].then(|| before[i]), takes[1].then(|| after[j])]);
        (i, j) = (i + usize::from(takes[0]), j + usize::from(takes[1]));
    }
    pairs
}
