//! Each diagnosed kernel, as a row that opens its evidence, its source with time by line, and its Views.

use kroof_analysis::diagnosis::{Diagnosis, Line};
use kroof_analysis::explain::Conditions;
use kroof_analysis::explain::phrases::{self, Excerpt, Sources};
use kroof_analysis::roofline::Point;
use kroof_analysis::section::Section;
use kroof_analysis::units::percent;
use kroof_analysis::view::View;
use kroof_core::text::markup;

use super::markup::{blocks, folded, note, pairs};

const MOST_KERNELS: usize = 100;
/// The kernels after so many are behind one more click.
const LISTED: usize = 10;

/// Empty if no kernel has a diagnosis.
pub(super) fn section(view: &View) -> String {
    let Some(roofline) = &view.roofline else {
        return String::new();
    };
    let diagnosed =
        (roofline.points.iter()).filter_map(|point| Some((point, point.diagnosis.as_ref()?)));
    let mut rows: Vec<_> = (diagnosed.take(MOST_KERNELS).enumerate())
        .map(|(nth, (point, diagnosis))| kernel(point, diagnosis, &roofline.sources, nth == 0))
        .collect();
    if rows.len() > LISTED {
        let rest = rows.split_off(LISTED);
        rows.push(folded(
            &format!("{} shorter ones", rest.len()),
            &rest.concat(),
        ));
    }
    let preemption = Conditions::of(view.profile)
        .preemption()
        .filter(|_| !rows.is_empty());
    preemption.map_or(String::new(), |it| note(&it)) + &rows.concat()
}

fn kernel(point: &Point, diagnosis: &Diagnosis, sources: &Sources, is_open: bool) -> String {
    let place = diagnosis
        .lines
        .first()
        .map(phrases::place)
        .unwrap_or_default();
    let [label, title, share, cause, place] = [
        &point.label,
        &point.title(),
        &percent(point.share_of_run),
        diagnosis.cause.title(),
        &place,
    ]
    .map(markup);
    let parts = [
        ("Time", Some(phrases::time(point))),
        ("Why", Some(diagnosis.evidence.join(" "))),
        ("Also", phrases::also(diagnosis)),
        ("Try", diagnosis.remedy.clone()),
        ("Gain", phrases::gain(point)),
    ];
    let excerpts = phrases::excerpts(&diagnosis.lines, sources);
    let bare = (diagnosis.lines.iter()).filter(|line| phrases::text(line, sources).is_none());
    let bare: String = bare
        .map(|line| row(Some(line), diagnosis, "", &phrases::full_place(line)))
        .collect();
    let body = [
        pairs(
            "answer",
            parts.map(|(name, text)| (name, text.unwrap_or_default())),
        ),
        excerpts.iter().map(|it| source(it, diagnosis)).collect(),
        if bare.is_empty() {
            bare
        } else {
            listing(&bare)
        },
        blocks(&Section::from(phrases::views_table(point, "")).0),
        diagnosis.notes.iter().map(|it| note(it)).collect(),
    ];
    format!(
        "<details class=\"why\" data-kernel=\"{label}\"{}><summary><span>{share}</span><strong>{title}</strong>\
         <span>{cause}</span><code>{place}</code></summary>\n{}</details>\n",
        if is_open { " open" } else { "" },
        body.concat()
    )
}

fn source(excerpt: &Excerpt, diagnosis: &Diagnosis) -> String {
    let line = |(number, text): &(u32, String)| {
        row(
            excerpt.hot(*number, diagnosis),
            diagnosis,
            &number.to_string(),
            text,
        )
    };
    note(excerpt.file) + &listing(&excerpt.lines.iter().map(line).collect::<String>())
}

fn listing(rows: &str) -> String {
    format!("<div class=\"scroll\"><table class=\"source\">{rows}</table></div>\n")
}

fn row(hot: Option<&Line>, diagnosis: &Diagnosis, number: &str, text: &str) -> String {
    let share = hot.map_or(String::new(), |line| {
        markup(&phrases::share(line, diagnosis))
    });
    format!(
        "<tr{}><td class=\"share\" style=\"--share:{:.0}%\">{share}</td><td>{number}</td><td>{}</td></tr>\n",
        if hot.is_some() { " class=\"hot\"" } else { "" },
        100.0 * hot.map_or(0.0, |line| line.share),
        markup(text)
    )
}
