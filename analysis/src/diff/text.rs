//! A comparison of times in words and tables.

use kroof_core::profile::Kind;

use super::Diff;
use super::change::{Change, Verdict};
use super::controls::ENOUGH_RUNS;
use super::document::{Document, NAMES, ROWS, list, sign, spell_change};
use super::judge::Design;
use super::sequential::RESOLUTION;
use crate::diagnosis::Cause;
use crate::section::Detail;
use crate::table::{Column, Table};
use crate::units::{self, NOT_MEASURED};

impl Diff {
    /// What to print. `limit` is the slowdown, as a fraction, above which the comparison fails.
    pub fn document(&self, detail: Detail, limit: Option<f64>) -> Document {
        let (table, notes) = self.body(detail, limit);
        Document {
            headline: self.headline(),
            warnings: self.warnings.clone(),
            tables: vec![table],
            notes,
        }
    }

    /// The largest change so far, in a few words.
    pub fn largest_change(&self) -> Option<String> {
        let change = self
            .changes
            .iter()
            .find(|it| !it.inclusive && !it.calls.contains(&0.0))?;
        Some(within_noise(change))
    }

    fn headline(&self) -> String {
        let run = self
            .changes
            .iter()
            .find(|change| change.kind == Kind::Root && change.inclusive);
        let times = run.map(|run| {
            format!(
                "{} → {}",
                units::seconds(run.before),
                units::seconds(run.after)
            )
        });
        let has = |verdict| self.changes.iter().any(|change| change.verdict == verdict);
        match run.zip(times) {
            Some((run, times)) if run.verdict == Verdict::Slower => {
                format!("Slower: the run took {times}, {}", relative(run))
            }
            Some((run, times)) if run.verdict == Verdict::Faster => {
                format!("Faster: the run took {times}, {}", relative(run))
            }
            run => {
                let parts = match (has(Verdict::Slower), has(Verdict::Faster)) {
                    (true, true) => "Some parts are slower and some faster",
                    (true, false) => "Some parts are slower",
                    (false, true) => "Some parts are faster",
                    _ if has(Verdict::New) || has(Verdict::Vanished) => {
                        "Some parts are new or have vanished"
                    }
                    _ if self.changes.iter().any(|it| it.cannot_tell) => {
                        let [before, after] = self.runs;
                        let runs = match before == after {
                            true => format!("{} a side", units::counted(before as u64, "run")),
                            false => format!("{before} and {after} runs"),
                        };
                        let times = run.map(|run| format!(" ({})", run.1)).unwrap_or_default();
                        return format!("Result: cannot tell from {runs}{times}");
                    }
                    _ if self.changes.is_empty() => return "Nothing could be compared".into(),
                    _ => {
                        return format!(
                            "Result: no difference beyond the noise{}",
                            run.map(|run| format!(" ({})", run.1)).unwrap_or_default()
                        );
                    }
                };
                format!(
                    "{parts}{}",
                    run.map(|run| format!("; the whole run, {}, is within the noise", run.1))
                        .unwrap_or_default()
                )
            }
        }
    }

    /// The table of changes, and the sentences beneath it.
    fn body(&self, detail: Detail, limit: Option<f64>) -> (Table, Vec<String>) {
        let mut table = Table::new([
            Column::text("Name"),
            Column::number("Before").optional(1),
            Column::number("After").optional(2),
            Column::number("Time").optional(3),
            Column::number("Change"),
            Column::number("Noise").optional(0),
            Column::text("Cause"),
        ]);
        let is_listed =
            |change: &&Change| detail == Detail::All || change.verdict != Verdict::NoDifference;
        let (mut listed, same): (Vec<_>, Vec<_>) = self.changes.iter().partition(is_listed);
        let mut notes = Vec::new();
        if detail == Detail::Largest && listed.len() > ROWS {
            notes.push(format!(
                "… and {} smaller changes; --all shows them.",
                listed.split_off(ROWS).len()
            ));
        }
        listed.iter().for_each(|change| table.row(row(change)));
        if listed.iter().any(|change| change.estimate) {
            notes.push(match self.design {
                Design::Fixed => "A time with ~ is the calls times a typical call: interruptions blurred the sum.".into(),
                Design::Sequential => "A time with ~ is the calls times the fastest call, which a busy machine slows least.".into(),
            });
        }
        if listed.iter().any(|change| change.scaled) {
            notes.push("A time with ~ is an estimate in its profile, for example from a sample of its calls.".into());
        }
        let most = detail.rows(ROWS);
        let mut relabelled = Vec::new();
        for change in listed.iter().chain(&same) {
            let pair = change
                .name_before
                .as_ref()
                .map(|before| format!("{before} → {}", change.name));
            relabelled.extend(pair.filter(|pair| !relabelled.contains(pair)));
        }
        if !relabelled.is_empty() {
            notes.push(format!(
                "Paired though the label changed: {}.",
                list(relabelled.into_iter(), most)
            ));
        }
        for (start, cannot_tell) in [("Cannot tell", true), ("Within the noise", false)] {
            let rows = same.iter().filter(|it| it.cannot_tell == cannot_tell);
            let rows = list(rows.map(|it| within_noise(it)), NAMES);
            notes.extend((!rows.is_empty()).then(|| format!("{start}: {rows}.")));
        }
        // A cause that only comes or goes, with no change in time, is too likely to be noise.
        let is_clear = |causes: &[Cause; 2]| !causes.contains(&Cause::Unclear);
        notes.extend(same.iter().filter_map(|change| {
            let words = super::cause::change_of_cause(change.diagnosis.filter(is_clear)?)?;
            Some(format!("In {}, {words}.", title(change)))
        }));
        notes.push(match self.runs {
            _ if self.design == Design::Sequential => format!(
                "The noise is judged from {} a side, made in turn. No difference means none of over {} of a row or 1% of the run.",
                units::counted(self.runs[1] as u64, "run"),
                units::percent(RESOLUTION)
            ),
            runs if runs.iter().any(|&it| it < ENOUGH_RUNS) => "With so few runs, a change counts only if counts account for it, other kernels stayed as they were, or it is huge. `kroof compare -- A… -- B…` repeats the runs until it can tell, and `--by instructions` has no noise.".into(),
            [before, after] => format!("The noise is judged from {} before and {after} after.", units::counted(before as u64, "run")),
        });
        notes.extend(
            limit
                .filter(|_| self.obstacle.is_none())
                .map(|limit| self.gate(limit)),
        );
        (table, notes)
    }

    fn gate(&self, limit: f64) -> String {
        let spell = |change: &Change| format!("{} ({})", title(change), relative(change));
        let (failed, doubtful) = (
            list(self.regressions(limit).map(spell), NAMES),
            list(self.above(limit).map(spell), NAMES),
        );
        let (fraction, limit) = (limit, units::percent(limit));
        match (failed.is_empty(), doubtful.is_empty()) {
            (false, _) => format!("Failed the limit of {limit}: {failed}."),
            (true, true)
                if self.design == Design::Sequential && !self.is_settled(Some(fraction)) =>
            {
                format!(
                    "Passed the limit of {limit}, though only more runs could rule a slowdown out."
                )
            }
            (true, true) => format!("Passed the limit of {limit}."),
            (true, false) => format!(
                "Passed the limit of {limit}, though only more runs could clear {doubtful}."
            ),
        }
    }
}

fn row(change: &Change) -> [String; 7] {
    let about = if change.estimate || change.scaled {
        "~"
    } else {
        ""
    };
    let time = |seconds, calls: f64| {
        if calls > 0.0 {
            format!("{about}{}", units::seconds(seconds))
        } else {
            NOT_MEASURED.into()
        }
    };
    let gained = change.after - change.before;
    [
        title(change),
        time(change.before, change.calls[0]),
        time(change.after, change.calls[1]),
        format!("{}{}", sign(gained), units::seconds(gained.abs())),
        relative(change),
        noise(change),
        if change.cannot_tell {
            [&["cannot tell".into()], &change.causes[..]]
                .concat()
                .join("; ")
        } else if change.verdict == Verdict::NoDifference {
            "no difference".into()
        } else {
            change.causes.join("; ")
        },
    ]
}

fn within_noise(change: &Change) -> String {
    let noise = change.noise.map_or("unknown".into(), units::percent);
    let causes = change.causes.iter().filter(|_| change.cannot_tell);
    let causes: String = causes.map(|cause| format!(", with {cause}")).collect();
    format!(
        "{} ({}, noise {noise}{causes})",
        title(change),
        relative(change)
    )
}

fn title(change: &Change) -> String {
    match (change.kind, change.inclusive) {
        (Kind::Root, true) => "the whole run".into(),
        (Kind::Region, true) => format!("{} (in all)", change.name),
        (Kind::Root | Kind::Region, false) => format!("{} (own code)", change.name),
        (Kind::Section, _) => format!("{} (section)", change.name),
        _ => change.name.clone(),
    }
}

fn relative(change: &Change) -> String {
    match (change.verdict, change.slowdown()) {
        (Verdict::New, _) => "new".into(),
        (Verdict::Vanished, _) => "vanished".into(),
        (_, slowdown) => spell_change(slowdown),
    }
}

fn noise(change: &Change) -> String {
    change.noise.map(units::percent).unwrap_or_default()
}
