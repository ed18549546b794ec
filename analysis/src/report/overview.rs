//! The sections about the run as a whole.

use kroof_core::profile::{ComponentStatus, Kind, Lack, Status, Warning};

use crate::explain::Conditions;
use crate::hotspots::{self, sums};
use crate::section::{Detail, Section};
use crate::table::{Column, Table};
use crate::terminal::shorten;
use crate::view::{Figure, View};
use crate::{findings, units};

const LONGEST_COMMAND: usize = 200;
const PARTS_OUTSIDE: usize = 5;
const THREADS: usize = 8;

pub(super) fn heading(view: &View) -> Section {
    let (profile, metadata) = (view.profile, &view.profile.metadata);
    let command = if metadata.command.is_empty() {
        profile.tree.name.clone()
    } else {
        metadata.command.join(" ")
    };
    let summed = if profile.warns_of(Warning::FORKED_WORKERS) {
        " summed over its processes"
    } else {
        ""
    };
    let facts = [
        Some(units::seconds(view.run_seconds()) + summed),
        (profile.ranks.as_ref()).map(|ranks| units::counted(ranks.count.into(), "rank")),
        (metadata.threads).map(|threads| units::counted(threads.into(), "thread")),
        profile.hardware.gpu.as_ref().map(|gpu| gpu.model.clone()),
        (metadata.kokkos_version.as_ref()).map(|version| format!("Kokkos {version}")),
        Some(metadata.host.clone()),
        (metadata.started > 0.0).then(|| units::date(metadata.started)),
    ];
    let facts = facts.into_iter().flatten().filter(|fact| !fact.is_empty());
    let mut section = Section::default();
    section.heading(format!("Profile of {}", shorten(&command, LONGEST_COMMAND)));
    section.text(Vec::from_iter(facts).join(", "));
    view.caveats().iter().for_each(|line| section.text(line));
    (Conditions::of(profile).preemption())
        .into_iter()
        .for_each(|line| section.text(line));
    section
}

/// Why the profile ends before the run's end; empty if it is complete.
pub fn ending(view: &View, detail: Detail) -> Section {
    let (profile, mut section) = (view.profile, Section::default());
    if profile.complete {
        return section;
    }
    section.heading(match profile.ended_by.as_str() {
        "checkpoint" => "Incomplete: this is a checkpoint of a program that is still running, or was killed outright".into(),
        "exit" => "Incomplete: the program called exit without Kokkos::finalize".into(),
        other => format!("Incomplete: the run was ended by {other}"),
    });
    for labels in profile.running.iter().take(detail.rows(THREADS)) {
        section.item("Running: ", view.place(labels));
    }
    section.rest(detail.rows(THREADS), profile.running.len());
    section
}

pub(super) fn findings(view: &View) -> Section {
    let mut section = Section::default();
    for (number, finding) in (1..).zip(findings::find(view)) {
        let (gain, share) = (finding.gain(view), units::percent(finding.share));
        let line = format!("{} ({gain}, {share} of the run)", finding.title);
        section.item(&format!("{number}. "), line);
        section.item("   ", finding.evidence);
        section.item("   ", finding.advice);
    }
    section.titled("Findings")
}

pub(super) fn breakdown(view: &View, detail: Detail) -> Section {
    let parts = &view.parts;
    let mut table = Table::new([
        Column::text("Part"),
        Column::number("Time"),
        Figure::Share.column(),
    ]);
    let mut row = |name: &str, seconds: f64| {
        if seconds > 0.0 {
            table.row([name, &units::seconds(seconds), &view.share(seconds)]);
        }
    };
    for (name, seconds) in parts.named() {
        row(name, seconds);
    }

    let outside = parts_outside(view);
    let shares = outside.iter().map(|part| parts.share(part.1));
    let (named, others) =
        outside.split_at(outside.len().min(detail.rows_of(PARTS_OUTSIDE, shares)));
    named
        .iter()
        .for_each(|(name, seconds)| row(&format!("  {name}"), *seconds));
    row(
        &format!("  ({} more)", others.len()),
        others.iter().map(|part| part.1).sum(),
    );

    let mut section = Section::from(table).titled(if parts.launches > 0.0 {
        "The host's time, during which the GPU may be busy"
    } else {
        "Where the time went"
    });
    if parts.whole() > 1.01 * parts.run {
        section.text(format!(
            "Threads launched at once, so all shares are of their {} together.",
            units::seconds(parts.whole())
        ));
    }
    section
}

/// The time in no kernel, longest first: by activity where it was sampled, and else by region.
fn parts_outside<'a>(view: &'a View) -> Vec<(&'a str, f64)> {
    let functions = view.own_code();
    let regions = view.ranking.iter().filter(|entry| entry.outside > 0.0);
    match functions.is_empty() {
        true if view.lacks(Lack::Nesting) => Vec::new(),
        false => sums(
            functions
                .iter()
                .map(|it| (hotspots::noun(it.spot.activity), it.seconds)),
        ),
        true => sums(regions.map(|entry| match entry.node.kind {
            Kind::Root => ("(in no region)", entry.outside),
            _ => (&*entry.node.name, entry.outside),
        })),
    }
}

/// What went wrong with `components`, the remedies, and their notes.
pub fn components<'a>(components: impl IntoIterator<Item = &'a ComponentStatus>) -> Section {
    let mut section = Section::default();
    for component in components {
        let (name, reason) = (&component.name, component.reason.as_deref());
        let reason = reason.unwrap_or("no reason was recorded");
        match component.status {
            Status::Active => {}
            Status::Unavailable => section.item("- ", format!("{name} is unavailable: {reason}")),
            Status::Failed => section.item("- ", format!("{name} failed during the run: {reason}")),
        }
        if let Some(remedy) = &component.remedy {
            section.item("  ", format!("Remedy: {remedy}"));
        }
        for note in &component.notes {
            section.item("- ", format!("{name}: {note}"));
        }
    }
    section.titled("Components")
}

/// Each kind of oddity, and how often it happened.
pub fn warnings(view: &View) -> Section {
    let mut section = Section::default();
    for warning in &view.profile.warnings {
        let times = match warning.count {
            ..=1 => String::new(),
            count => format!(", {count} times"),
        };
        section.item(
            "- ",
            format!("{} ({}{times})", warning.message, warning.code),
        );
    }
    section.titled("Warnings")
}
