//! One kernel's part of the explanation.

use kroof_core::text::printable;
use unicode_width::UnicodeWidthStr;

use super::phrases::{self, Sources};
use crate::diagnosis::{Diagnosis, Line};
use crate::roofline::Point;
use crate::section::Section;
use crate::terminal::shorten;

const INDENT: &str = "   ";
/// The summary shows a kernel's hottest line, and the next few that have this share of it.
const NOTABLE_SHARE: f64 = 0.05;
const MOST_LINES: usize = 3;
/// A longer place would leave no room for the line's text.
const WIDEST_PLACE: usize = 36;

/// The `number`th kernel's time, cause, hottest lines, evidence and remedy.
pub(super) fn summary(number: usize, point: &Point, sources: &Sources) -> Section {
    let mut section = Section::default();
    let cause = (point.diagnosis.as_ref()).map_or("not diagnosed", |it| it.cause.title());
    section.heading(format!("{number}. {}: {cause}", point.title()));
    section.item(&lead("time"), phrases::time(point));
    let Some(diagnosis) = &point.diagnosis else {
        section.item(&lead("note"), why_undiagnosed(point));
        return section;
    };
    hottest_lines(diagnosis, sources, &mut section);
    for (nth, sentence) in diagnosis.evidence.iter().enumerate() {
        section.item(&lead(if nth == 0 { "why" } else { "" }), sentence);
    }
    let parts = [
        ("also", phrases::also(diagnosis)),
        ("try", diagnosis.remedy.clone()),
        ("gain", phrases::gain(point)),
    ];
    for (word, text) in parts {
        text.into_iter()
            .for_each(|text| section.item(&lead(word), text));
    }
    section
}

/// All of its lines among their neighbours, and its Views.
pub(super) fn details(point: &Point, sources: &Sources) -> Section {
    let mut section = Section::default();
    if let Some(diagnosis) = &point.diagnosis {
        let share = |line: &Line| format!("{INDENT}{:>5}  ", phrases::share(line, diagnosis));
        for excerpt in phrases::excerpts(&diagnosis.lines, sources) {
            let mut listing = Section::default();
            listing.item(INDENT, excerpt.file);
            for &(number, ref text) in &excerpt.lines {
                let share = excerpt
                    .hot(number, diagnosis)
                    .map_or_else(|| format!("{INDENT}{:7}", ""), share);
                let gap = if text.is_empty() { "" } else { " " };
                listing.item(&format!("{share}{number:>5} |{gap}"), text);
            }
            section.append(listing);
        }
        let mut without_text = Section::default();
        for line in (diagnosis.lines.iter()).filter(|it| phrases::text(it, sources).is_none()) {
            without_text.item(&share(line), phrases::full_place(line));
        }
        section.append(without_text);
    }
    section.append(phrases::views_table(point, INDENT));
    section
}

fn lead(word: &str) -> String {
    format!("{INDENT}{word:7}")
}

fn hottest_lines(diagnosis: &Diagnosis, sources: &Sources, section: &mut Section) {
    let notable = (diagnosis.lines).partition_point(|line| line.share >= NOTABLE_SHARE);
    let lines = || diagnosis.lines.iter().take(notable.clamp(1, MOST_LINES));
    let place = |line| shorten(&printable(&phrases::place(line)), WIDEST_PLACE);
    let with_text = lines().filter(|line| phrases::text(line, sources).is_some());
    let places_width = with_text.map(|line| place(line).width()).max().unwrap_or(0);
    let shares = lines().map(|line| phrases::share(line, diagnosis));
    let shares_width = shares.clone().map(|it| it.len()).max().unwrap_or(0);
    for (nth, (line, share)) in lines().zip(shares).enumerate() {
        let start =
            lead(if nth == 0 { "where" } else { "" }) + &format!("{share:>shares_width$}  ");
        match phrases::text(line, sources) {
            Some(text) => {
                let padding = " ".repeat(places_width - place(line).width());
                section.item(&format!("{start}{}{padding}  ", place(line)), text);
            }
            None => section.item(&start, phrases::place(line) + &phrases::in_function(line)),
        }
    }
}

fn why_undiagnosed(point: &Point) -> String {
    match (&point.reason, &point.remedy) {
        (Some(reason), Some(remedy)) => format!("Its code was not recorded: {reason}; {remedy}."),
        (Some(reason), None) => format!("Its code was not recorded: {reason}."),
        _ => "Too little of its code was sampled or counted.".into(),
    }
}
