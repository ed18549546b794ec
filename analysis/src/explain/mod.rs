//! The text of `kroof explain`: why and where, for the kernels that matter.

mod choice;
mod conditions;
mod kernel;
pub mod phrases;
mod unnamed;

pub use choice::KernelPattern;
pub use conditions::Conditions;
pub use unnamed::Unnamed;

use kroof_core::profile::Kind;

use crate::roofline::{Point, Roofline};
use crate::section::Section;
use crate::table::Table;
use crate::units::{counted, percent, seconds};

/// Of the kernels that a pattern chooses, this many are shown.
const MOST_CHOSEN: usize = 30;
/// A GPU that is idle for less of the run needs no explaining.
const NOTABLE_IDLE: f64 = 0.05;

/// A summary of each kernel that matters.
pub fn overview(roofline: &Roofline, conditions: &Conditions) -> Section {
    let (notable, rest) = choice::notable(roofline);
    let idle: f64 = roofline.gpu_idle.iter().map(|it| it.seconds).sum();
    let is_idle = idle >= NOTABLE_IDLE * roofline.seconds;
    // Behind a busy GPU, the host's own code costs the run nothing.
    let is_hidden =
        |it: &&Point| idle > 0.0 && !is_idle && matches!(it.kind, Kind::Root | Kind::Region);
    let (hidden, shown): (Vec<_>, Vec<_>) = notable.iter().partition(is_hidden);
    let summary = |(number, point)| kernel::summary(number, point, &roofline.sources);
    let mut body: Section = (1..).zip(shown.iter().copied()).map(summary).collect();
    if is_idle {
        body.append(crate::idle::section(&roofline.gpu_idle, roofline.seconds));
    }
    let mut ending = Section::default();
    if !roofline.points.iter().any(|point| point.kind.is_kernel()) {
        ending.text("The program launched no kernel.");
    }
    if !hidden.is_empty() {
        ending.text(format!(
            "The host's own code is not shown, since the GPU was idle for only {} of the run.",
            percent(idle / roofline.seconds)
        ));
    }
    if !rest.is_empty() {
        let share = percent(rest.iter().map(|point| point.share_of_run).sum());
        ending.text(format!(
            "Not shown: {} more, with {share} of the run.",
            rest.len()
        ));
    }
    if roofline.points.iter().any(|it| it.diagnosis.is_some()) {
        ending.text("`--kernel PATTERN` shows any kernel, with all of its lines and Views.");
    }
    body.append(ending);
    framed(roofline, conditions, &shown, body)
}

/// All that is known of the `chosen` points of `roofline`.
pub fn in_detail(roofline: &Roofline, conditions: &Conditions, chosen: &[&Point]) -> Section {
    let (shown, rest) = chosen.split_at(chosen.len().min(MOST_CHOSEN));
    let mut body = Section::default();
    for &point in shown {
        let longer = (roofline.points.iter()).take_while(|other| !std::ptr::eq(*other, point));
        body.append(kernel::summary(
            longer.count() + 1,
            point,
            &roofline.sources,
        ));
        body.append(kernel::details(point, &roofline.sources));
    }
    if !rest.is_empty() {
        let mut ending = Section::default();
        ending.text(format!("Not shown: {} more that match.", rest.len()));
        body.append(ending);
    }
    framed(roofline, conditions, shown, body)
}

/// `body` between the title and the notes. Without evidence, the reason and the times stand in for it.
fn framed(
    roofline: &Roofline,
    conditions: &Conditions,
    shown: &[&Point],
    body: Section,
) -> Section {
    let mut section = Section::default();
    let ranks = match roofline.ranks {
        0 | 1 => String::new(),
        ranks => format!(", the mean of {}", counted(ranks.into(), "rank")),
    };
    let (program, time) = (&roofline.program, seconds(roofline.seconds));
    section.heading(format!("Why and where in {program} ({time}{ranks})"));
    conditions
        .preemption()
        .into_iter()
        .for_each(|text| section.text(text));
    let is_bare = |point: &&Point| point.diagnosis.is_none();
    let lack = (conditions.lack_of_evidence()).filter(|_| shown.iter().all(is_bare));
    match lack {
        Some(lack) => {
            section.text(lack);
            section.append(times(shown));
        }
        None => section.append(body),
    }
    section.append(notes(roofline, conditions, shown));
    section
}

fn times(points: &[&Point]) -> Table {
    let mut table = Table::of_numbers("kernel", ["share"]);
    for point in points.iter().filter(|point| point.share_of_run > 0.0) {
        table.row([point.title(), percent(point.share_of_run)]);
    }
    table
}

/// Each note once. One that holds for only some of the kernels names them.
fn notes(roofline: &Roofline, conditions: &Conditions, shown: &[&Point]) -> Section {
    let diagnosed = || (shown.iter()).filter_map(|it| Some((it.title(), it.diagnosis.as_ref()?)));
    let own = diagnosed().flat_map(|(_, diagnosis)| &diagnosis.notes);
    let (mut section, mut seen) = (Section::default(), std::collections::HashSet::new());
    for note in own.chain(&roofline.notes).chain(conditions.notes()) {
        if !seen.insert(note) {
            continue;
        }
        let concerned = diagnosed().filter(|(_, diagnosis)| diagnosis.notes.contains(note));
        let names: Vec<_> = concerned.map(|(name, _)| name).collect();
        match names.len() {
            count if count == 0 || count == diagnosed().count() => section.item("- ", note),
            _ => section.item("- ", format!("{}: {note}", names.join(", "))),
        }
    }
    section.titled("Notes")
}
