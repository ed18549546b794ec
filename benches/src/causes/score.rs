//! Holds diagnoses against the truth, and prints the confusion table and the scores.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;

use serde::Deserialize;

use crate::suite::Case;

/// How far outside the promised range a twin's speed-up may lie, as a factor.
const LEEWAY: f64 = 2.0;
/// The column of the kernels that got no diagnosis.
const MISSING: &str = "(none)";

/// The scored fields of a point's `diagnosis`, read as another program would.
#[derive(Deserialize)]
pub struct Diagnosis {
    cause: String,
    view: Option<String>,
    speedup: Option<Range>,
    #[serde(default)]
    lines: Vec<Line>,
}

#[derive(Deserialize)]
struct Range {
    low: f64,
    high: f64,
}

#[derive(Deserialize)]
struct Line {
    file: Option<PathBuf>,
    line: Option<u64>,
}

/// What `kroof explain` said of one case.
pub struct Answer {
    pub configuration: String,
    pub case: Case,
    pub diagnosis: Option<Diagnosis>,
}

impl Answer {
    fn cause(&self) -> &str {
        self.diagnosis.as_ref().map_or(MISSING, |said| &said.cause)
    }

    fn view(&self) -> Option<&String> {
        self.diagnosis.as_ref()?.view.as_ref()
    }

    fn range(&self) -> Option<&Range> {
        self.diagnosis.as_ref()?.speedup.as_ref()
    }

    fn first_line(&self) -> Option<(&PathBuf, u64)> {
        let first = self.diagnosis.as_ref()?.lines.first()?;
        first.file.as_ref().zip(first.line)
    }

    fn has_right_cause(&self) -> bool {
        self.cause() == self.case.cause
    }

    fn has_false_cause(&self) -> bool {
        !self.has_right_cause() && !["unclear", MISSING].contains(&self.cause())
    }

    fn has_right_line(&self) -> bool {
        self.first_line().is_some_and(|(path, number)| {
            let mut right = self.case.lines.iter();
            right.any(|(file, line)| path.ends_with(file) && number == *line)
        })
    }

    fn has_wrong_view(&self) -> bool {
        self.view()
            .is_some_and(|view| !self.case.views.contains(view))
    }

    fn has_right_view(&self) -> bool {
        self.view().is_some() && !self.has_wrong_view()
    }

    fn has_right_range(&self) -> bool {
        let both = self.range().zip(self.case.speedup);
        both.is_some_and(|(range, real)| (range.low / LEEWAY..=range.high * LEEWAY).contains(&real))
    }
}

/// The truth, then what was said, with `!` before each part that is wrong or missing.
impl fmt::Display for Answer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let part = |right: bool, said: Option<String>| {
            format!(
                "{}{}",
                if right { ' ' } else { '!' },
                said.as_deref().unwrap_or("-")
            )
        };
        let cause = part(self.has_right_cause(), Some(self.cause().into()));
        let range = part(
            self.has_right_range() || !self.case.has_twin,
            self.range()
                .map(|range| format!("{:.1} to {:.1}", range.low, range.high)),
        );
        let line = part(
            self.has_right_line(),
            self.first_line().map(|(path, line)| {
                format!("{}:{line}", path.file_name().unwrap_or_default().display())
            }),
        );
        let view = part(
            self.has_right_view() || (self.view().is_none() && self.case.views.is_empty()),
            self.view().cloned(),
        );
        write!(
            formatter,
            "{} {cause:<18}{range:<16}{line:<26}{view}",
            self.case
        )
    }
}

pub fn print_summary(answers: &[Answer]) {
    let (scored, unproved): (Vec<_>, Vec<_>) =
        answers.iter().partition(|answer| answer.case.is_proved());
    let those = |test: fn(&Answer) -> bool| -> Vec<&Answer> {
        scored
            .iter()
            .copied()
            .filter(|answer| test(answer))
            .collect()
    };
    print_confusion(&scored);
    print_list("Not proved, and left out of the scores", &unproved);
    print_list("False causes", &those(Answer::has_false_cause));
    print_list("Wrong Views", &those(Answer::has_wrong_view));

    println!();
    print_score("Right cause", &scored, Answer::has_right_cause);
    print_score("False cause", &scored, Answer::has_false_cause);
    print_score("Right line", &scored, Answer::has_right_line);
    print_score(
        "Right View, of those named",
        &those(|answer| answer.view().is_some()),
        Answer::has_right_view,
    );
    print_score(
        "Right View, of those due",
        &those(|answer| !answer.case.views.is_empty()),
        Answer::has_right_view,
    );
    print_score(
        "Twin within a factor of two of the range",
        &those(|answer| answer.case.has_twin),
        Answer::has_right_range,
    );
}

/// A row for each true cause, and a column for each of those and for whatever else was said.
fn print_confusion(answers: &[&Answer]) {
    let truths: BTreeSet<_> = answers
        .iter()
        .map(|answer| answer.case.cause.as_str())
        .collect();
    let said: BTreeSet<_> = answers.iter().map(|answer| answer.cause()).collect();
    let columns: Vec<_> = truths.iter().chain(said.difference(&truths)).collect();
    print!("\n{:<22}", "True cause \\ named");
    (1..=columns.len()).for_each(|number| print!("{number:>4}"));
    println!();
    for (number, &row) in (1..).zip(&columns) {
        print!("{number:>2} {row:<19}");
        for &column in columns.iter().filter(|_| truths.contains(row)) {
            let in_cell =
                |answer: &&&Answer| answer.case.cause == *row && answer.cause() == *column;
            match answers.iter().filter(in_cell).count() {
                0 => print!("{:>4}", "."),
                count => print!("{count:>4}"),
            }
        }
        println!();
    }
}

fn print_list(title: &str, answers: &[&Answer]) {
    println!("\n{title}: {}", answers.len());
    for answer in answers {
        println!("  {:<18}{answer}", answer.configuration);
    }
}

fn print_score(title: &str, answers: &[&Answer], test: fn(&Answer) -> bool) {
    let count = answers.iter().filter(|answer| test(answer)).count();
    print!("{title:<42}{count:>4} of {:<4}", answers.len());
    if !answers.is_empty() {
        print!("{:>6.1}%", 100.0 * count as f64 / answers.len() as f64);
    }
    println!();
}
