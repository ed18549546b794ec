//! A comparison of counts for a terminal or a pull request.

use kroof_core::profile::Device;

use super::{CountChange, CountDiff, LineChange};
use crate::diff::count::{Count, CountVerdict};
use crate::diff::document::{Document, NAMES, ROWS, list, sign, spell_change};
use crate::section::Detail;
use crate::table::{Column, Table};
use crate::times;
use crate::units::{self, NOT_MEASURED};

const EXACT: &str = "`kroof roofline --exact` counts every call";

impl CountDiff {
    /// What to print. `limit` is the growth, as a fraction, above which the comparison fails.
    pub fn document(&self, detail: Detail, limit: Option<f64>) -> Document {
        let is_listed = |it: &&CountChange| detail == Detail::All || it.differs();
        let (mut listed, same): (Vec<_>, Vec<_>) = self.changes.iter().partition(is_listed);
        let mut notes = Vec::new();
        if detail == Detail::Largest && listed.len() > ROWS {
            let more = listed.split_off(ROWS).len();
            notes.push(format!("… and {more} smaller changes; --all shows them."));
        }
        let mut sentence = |start: &str, items: Vec<String>, end: &str| {
            let items = list(items.into_iter(), detail.rows(NAMES));
            notes.extend((!items.is_empty()).then(|| format!("{start}: {items}.{end}")));
        };
        let unchanged = same
            .iter()
            .filter(|it| !it.cannot_tell)
            .map(|it| self.title(it));
        sentence("No difference", unchanged.collect(), "");
        let blind = self.changes.iter().filter(|it| it.cannot_tell).map(|it| {
            let count = &it.instructions;
            format!(
                "{} (~{}, margin {})",
                self.title(it),
                relative(count),
                margin(count)
            )
        });
        let why = format!(" Such counts are estimates, or are blurred by spinning; {EXACT}.");
        sentence("Cannot tell", blind.collect(), &why);
        let relabelled = (self.changes.iter())
            .filter_map(|it| Some(format!("{} → {}", it.label_before.as_ref()?, it.name)));
        sentence("Paired though the label changed", relabelled.collect(), "");
        let uncounted = self.uncounted.iter().map(|it| {
            let title = times::title(&it.name, it.kind);
            format!(
                "{title} ({} of the time; {})",
                units::percent(it.share),
                it.reason
            )
        });
        sentence("Not compared", uncounted.collect(), "");
        notes.extend(self.limits.iter().cloned());
        notes.extend(
            limit
                .filter(|_| self.obstacle.is_none())
                .map(|it| self.gate(it)),
        );
        Document {
            headline: self.headline(),
            warnings: self.warnings.clone(),
            tables: vec![self.counts(&listed), self.lines(&listed)],
            notes,
        }
    }

    fn headline(&self) -> String {
        let parts =
            |verdict| (self.changes.iter()).filter(move |it| it.instructions.verdict == verdict);
        let spell =
            |it: &CountChange| format!("{} ({})", self.title(it), relative(&it.instructions));
        let [more, fewer] = [CountVerdict::More, CountVerdict::Fewer].map(|verdict| {
            let has_rows = parts(verdict).any(|it| !it.inclusive);
            list(
                parts(verdict)
                    .filter(|it| it.inclusive != has_rows)
                    .map(spell),
                3,
            )
        });
        let has = |test: fn(&CountChange) -> bool| self.changes.iter().any(test);
        match (more.is_empty(), fewer.is_empty()) {
            (false, false) => format!("More instructions in {more}; fewer in {fewer}"),
            (false, true) => format!("More instructions in {more}"),
            (true, false) => format!("Fewer instructions in {fewer}"),
            _ if self.changes.is_empty() => "Nothing could be compared".into(),
            _ if has(|it| !it.is_on_both_sides()) => "Some parts are new or have vanished".into(),
            _ if has(CountChange::differs) => {
                "As many instructions, but other counts differ".into()
            }
            _ if has(|it| it.cannot_tell) => {
                "Result: no difference beyond the margins, but cannot tell for some parts".into()
            }
            _ => "Result: no difference in the counted work".into(),
        }
    }

    fn title(&self, change: &CountChange) -> String {
        let has_both = self.changes.iter().any(|it| it.device != change.device);
        match (change.inclusive, change.device) {
            (false, _) => times::title(&change.name, change.kind),
            (true, _) if !has_both => "all counted work".into(),
            (true, Device::Gpu) => "all counted work on the GPU".into(),
            (true, _) => "all counted work on the host".into(),
        }
    }

    fn counts(&self, listed: &[&CountChange]) -> Table {
        let mut table = Table::new([
            Column::text("Name"),
            Column::number("Before").optional(2),
            Column::number("After").optional(3),
            Column::number("Instructions"),
            Column::number("Margin").optional(1),
            Column::number("Calls").optional(0),
            Column::number("FLOPs").optional(4),
            Column::number("Bytes").optional(4),
            Column::number("L1 misses").optional(4),
            Column::number("DRAM bytes").optional(4),
        ]);
        for change in listed {
            let (count, is_paired) = (&change.instructions, change.is_on_both_sides());
            let amount = |value: f64, calls: f64| match calls > 0.0 {
                true => units::about(change.estimate, units::count(value.round())),
                false => NOT_MEASURED.into(),
            };
            let [calls_before, calls_after] = change.calls.map(units::count);
            let cells = [
                self.title(change),
                amount(count.before, change.calls[0]),
                amount(count.after, change.calls[1]),
                judged(count),
                if is_paired {
                    margin(count)
                } else {
                    String::new()
                },
                if calls_before == calls_after {
                    String::new()
                } else {
                    format!("{calls_before} → {calls_after}")
                },
            ];
            let other = |it: Option<Count>| {
                it.filter(|_| is_paired)
                    .as_ref()
                    .map(judged)
                    .unwrap_or_default()
            };
            table.row(cells.into_iter().chain(change.others().map(other)));
        }
        table
    }

    fn lines(&self, listed: &[&CountChange]) -> Table {
        let mut table = Table::new([
            Column::text("In"),
            Column::text("Line"),
            Column::number("Instructions"),
            Column::text("Source"),
        ]);
        for change in listed {
            for line in &change.lines {
                let gained = line.after - line.before;
                table.row([
                    self.title(change),
                    place(line),
                    units::about(
                        change.estimate,
                        format!("{}{}", sign(gained), units::count(gained.abs())),
                    ),
                    line.text.clone().unwrap_or_default(),
                ]);
            }
        }
        table
    }

    fn gate(&self, limit: f64) -> String {
        let spell =
            |it: &CountChange| format!("{} ({})", self.title(it), relative(&it.instructions));
        let may_exceed = |it: &&CountChange| {
            it.is_on_both_sides()
                && it.instructions.growth() + it.instructions.relative_margin()
                    > limit.max(super::BLIND)
        };
        let failed = list(self.regressions(limit).map(spell), NAMES);
        let doubtful = list(self.changes.iter().filter(may_exceed).map(spell), NAMES);
        let limit = units::percent(limit);
        match (failed.is_empty(), doubtful.is_empty()) {
            (false, _) => format!("Failed the limit of {limit}: {failed}."),
            (true, true) => format!("Passed the limit of {limit}."),
            (true, false) => {
                format!("Passed the limit of {limit}, though the margins cannot clear {doubtful}.")
            }
        }
    }
}

/// What a comparison of these `changes` cannot show.
pub(super) fn limits(changes: &[CountChange]) -> Vec<String> {
    let has = |test: fn(&CountChange) -> bool| changes.iter().any(test);
    let lacks_lines = |it: &CountChange| {
        let is_real = it.is_on_both_sides() && it.instructions.differs() && !it.inclusive;
        is_real && it.device != Device::Gpu && it.lines.iter().all(|line| line.file.is_none())
    };
    let sampled = format!(
        "Counts with ~ are scaled from a sample of the calls, which can miss a change in a few of them; {EXACT}."
    );
    [
        (true, "Counts are not time: they cannot see waiting, contention, imbalance, I/O, or what an instruction or a miss costs. `kroof compare` measures time."),
        (has(|it| it.device != Device::Gpu), "Spinning, the OpenMP runtime, MPI and the operating system are left out."),
        (has(|it| it.device != Device::Gpu && it.dram_bytes.is_none()), "Misses are those of a simulated L1 cache; --simulate-cache on both sides adds the traffic with memory."),
        (has(|it| it.device == Device::Gpu), "A GPU's instructions count once for a warp, include its spinning, and are not known by line."),
        (has(|it| it.estimate), &sampled),
        (has(lacks_lines), "To see the lines that changed, compile both sides with -g1, and keep each build until kroof has read its profile."),
    ]
    .into_iter()
    .filter(|&(applies, _)| applies).map(|(_, sentence)| sentence.into())
    .collect()
}

fn place(change: &LineChange) -> String {
    let file = change.file.as_ref().and_then(|it| it.rsplit('/').next());
    match (file, change.line, change.line_before) {
        (Some(file), Some(line), Some(_)) => format!("{file}:{line}"),
        (Some(file), Some(line), None) => format!("{file}:{line} (new)"),
        (Some(file), None, Some(line)) => format!("{file}:{line} (gone)"),
        _ => change.function.clone(),
    }
}

fn relative(count: &Count) -> String {
    match count.verdict {
        CountVerdict::New => "new".into(),
        CountVerdict::Vanished => "vanished".into(),
        _ if count.before == 0.0 => format!("0 → {}", units::count(count.after.round())),
        _ => spell_change(count.growth()),
    }
}

/// The change, if there is one beyond the margin.
fn judged(count: &Count) -> String {
    match count.differs() {
        true => relative(count),
        false if count.relative_margin() > super::BLIND && count.before != count.after => {
            "unsure".into()
        }
        false => "same".into(),
    }
}

fn margin(count: &Count) -> String {
    count.margin.map_or("unknown".into(), |_| {
        units::percent(count.relative_margin())
    })
}
