//! A comparison for a terminal or a pull request.

use kroof_core::profile::Kind;
use kroof_core::text::markdown;

use super::{Change, Diff, Verdict};
use crate::diagnosis::Cause;
use crate::section::Detail;
use crate::table::{Column, Table};
use crate::terminal::Terminal;
use crate::units::{self, NOT_MEASURED};

const ROWS: usize = 25;
/// How many names a sentence lists.
pub(super) const NAMES: usize = 5;

impl Diff {
    /// For a terminal. `limit` is the slowdown, as a fraction, above which the comparison fails.
    pub fn render(&self, terminal: Terminal, detail: Detail, limit: Option<f64>) -> String {
        let (table, notes) = self.body(detail, limit);
        let mut text = terminal.heading(&self.headline());
        text.extend(
            self.warnings
                .iter()
                .map(|warning| terminal.paragraph("Warning: ", warning)),
        );
        if !table.is_empty() {
            text += &format!("\n{}\n", table.render(&terminal));
        }
        text.extend(notes.iter().map(|note| terminal.paragraph("", note)));
        text
    }

    /// For a pull request.
    pub fn markdown(&self, detail: Detail, limit: Option<f64>) -> String {
        let (table, notes) = self.body(detail, limit);
        let mut blocks = vec![format!("### {}\n", markdown(&self.headline()))];
        blocks.extend(
            self.warnings
                .iter()
                .map(|warning| format!("> **Warning:** {}\n", markdown(warning))),
        );
        blocks.extend((!table.is_empty()).then(|| table.markdown()));
        blocks.extend(notes.iter().map(|note| markdown(note) + "\n"));
        blocks.join("\n")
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
            notes.push(
                "A time with ~ is the calls times a typical call: interruptions blurred the sum."
                    .into(),
            );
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
        if !same.is_empty() {
            let spell = |change: &&Change| {
                format!(
                    "{} ({}, noise {})",
                    title(change),
                    relative(change),
                    noise(change)
                )
            };
            notes.push(format!(
                "Within the noise: {}.",
                list(same.iter().map(spell), NAMES)
            ));
        }
        // A cause that only comes or goes, with no change in time, is too likely to be noise.
        let is_clear = |causes: &[Cause; 2]| !causes.contains(&Cause::Unclear);
        notes.extend(same.iter().filter_map(|change| {
            let words = super::cause::change_of_cause(change.diagnosis.filter(is_clear)?)?;
            Some(format!("In {}, {words}.", title(change)))
        }));
        notes.push(match self.runs {
            [1, 1] => "The noise is judged from the calls of one run a side; folders with five runs each measure it.".into(),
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
        let limit = units::percent(limit);
        match (failed.is_empty(), doubtful.is_empty()) {
            (false, _) => format!("Failed the limit of {limit}: {failed}."),
            (true, true) => format!("Passed the limit of {limit}."),
            (true, false) => format!(
                "Passed the limit of {limit}, though only more runs could clear {doubtful}."
            ),
        }
    }
}

fn row(change: &Change) -> [String; 7] {
    let about = if change.estimate { "~" } else { "" };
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
        if change.verdict == Verdict::NoDifference {
            "no difference".into()
        } else {
            change.causes.join("; ")
        },
    ]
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

fn sign(value: f64) -> &'static str {
    if value < 0.0 { "-" } else { "+" }
}

fn relative(change: &Change) -> String {
    match (change.verdict, change.slowdown()) {
        (Verdict::New, _) => "new".into(),
        (Verdict::Vanished, _) => "vanished".into(),
        (_, slowdown) if !slowdown.is_finite() => NOT_MEASURED.into(),
        (_, slowdown) if slowdown >= 9.0 => format!("{}x", units::significant(slowdown + 1.0)),
        (_, slowdown) => format!("{}{:.1}%", sign(slowdown), 100.0 * slowdown.abs()),
    }
}

fn noise(change: &Change) -> String {
    change.noise.map(units::percent).unwrap_or_default()
}

pub(super) fn list(items: impl Iterator<Item = String>, most: usize) -> String {
    let mut items: Vec<_> = items.collect();
    if items.len() > most {
        let more = items.split_off(most).len();
        items.push(format!("and {more} more"));
    }
    items.join(", ")
}
