//! The sections about the run as a whole.

use kroof_core::profile::{Kind, Status};

use super::Report;
use crate::run_text::{self, Names};
use crate::table::{Column, Table};
use crate::terminal::shorten;
use crate::{findings, units};

const LONGEST_COMMAND: usize = 200;
const REGIONS: usize = 5;
const THREADS: usize = 8;

pub(super) fn heading(report: &Report) -> String {
    let (profile, metadata) = (report.profile, &report.profile.metadata);
    let command = if metadata.command.is_empty() {
        profile.tree.name.clone()
    } else {
        metadata.command.join(" ")
    };
    let card = profile.hardware.gpu.as_ref().map(|card| card.model.clone());
    let facts = [
        Some(units::seconds(run_text::run_seconds(
            profile,
            &report.parts,
        ))),
        profile
            .ranks
            .as_ref()
            .map(|ranks| units::counted(ranks.count.into(), "rank")),
        metadata
            .threads
            .map(|threads| units::counted(threads.into(), "thread")),
        card,
        metadata
            .kokkos_version
            .as_ref()
            .map(|version| format!("Kokkos {version}")),
        Some(metadata.host.clone()),
        (metadata.started > 0.0).then(|| units::date(metadata.started)),
    ];
    let facts: Vec<_> = facts
        .into_iter()
        .flatten()
        .filter(|fact| !fact.is_empty())
        .collect();
    let mut text = report.terminal.heading(&format!(
        "Profile of {}",
        shorten(&command, LONGEST_COMMAND)
    )) + &report.line(&facts.join(", "));
    for line in run_text::caveats(profile, &report.parts) {
        text += &report.line(&line);
    }
    text
}

pub(super) fn ending(report: &Report) -> String {
    let profile = report.profile;
    let Some(how) = run_text::incomplete(profile) else {
        return String::new();
    };
    let mut text = report.terminal.heading(&format!("Incomplete: {how}"));
    let names = Names::of(&profile.tree);
    for labels in profile.running.iter().take(report.rows(THREADS)) {
        text += &report.terminal.paragraph("Running: ", &names.place(labels));
    }
    text + &report.rest(report.rows(THREADS), profile.running.len())
}

pub(super) fn findings(report: &Report) -> String {
    let findings = findings::find(report.profile);
    let mut text = if findings.is_empty() {
        String::new()
    } else {
        report.terminal.heading("Findings")
    };
    let each_rank = if report.profile.ranks.is_some() {
        " a rank"
    } else {
        ""
    };
    for (number, finding) in (1..).zip(findings) {
        let stake = format!(
            "{}{each_rank} at stake, {} of the run",
            units::seconds(finding.seconds),
            units::percent(finding.share)
        );
        text += &report.terminal.paragraph(
            &format!("{number}. "),
            &format!("{} ({stake})", finding.title),
        );
        text += &report.terminal.paragraph("   ", &finding.evidence);
        text += &report.terminal.paragraph("   ", finding.advice);
    }
    text
}

pub(super) fn breakdown(report: &Report) -> String {
    let parts = &report.parts;
    let has_device = parts.launches > 0.0;
    let mut table = Table::new([
        Column::text("Part"),
        Column::number("Time"),
        Column::number("Share"),
    ]);
    let mut row = |name: &str, seconds: f64| {
        if seconds > 0.0 {
            table.row([name, &units::seconds(seconds), &report.share(seconds)]);
        }
    };
    row(
        if has_device {
            "in host kernels"
        } else {
            "in kernels"
        },
        parts.kernels,
    );
    row("launching GPU kernels", parts.launches);
    row("in deep copies", parts.copies);
    row(
        if has_device {
            "waiting in fences"
        } else {
            "in fences"
        },
        parts.fences,
    );
    row("in folded nodes, kernels or not", parts.unresolved);
    row("in no kernel", parts.outside);

    let mut holders: Vec<_> = report
        .ranking
        .iter()
        .filter(|entry| entry.outside > 0.0)
        .collect();
    holders.sort_by(|a, b| b.outside.total_cmp(&a.outside));
    let (named, others) = holders.split_at(holders.len().min(report.rows(REGIONS)));
    for entry in named {
        row(
            &format!(
                "  {}",
                if entry.node.kind == Kind::Root {
                    "(in no region)"
                } else {
                    &entry.node.name
                }
            ),
            entry.outside,
        );
    }
    row(
        &format!(
            "  ({})",
            units::counted(others.len() as u64, "other region")
        ),
        others.iter().map(|entry| entry.outside).sum(),
    );

    let mut text = report.table(
        if has_device {
            "The host's time, during which the GPU may be busy"
        } else {
            "Where the time went"
        },
        &table,
    );
    if parts.whole() > 1.01 * parts.run {
        text += &report.line(&format!(
            "Threads launched at once, so all shares are of their {} together.",
            units::seconds(parts.whole())
        ));
    }
    text
}

pub(super) fn components(report: &Report) -> String {
    let mut text = String::new();
    for component in &report.profile.components {
        let state = match component.status {
            Status::Active => None,
            Status::Unavailable => Some("is unavailable"),
            Status::Failed => Some("failed during the run"),
        };
        if let Some(state) = state {
            let reason = component
                .reason
                .as_deref()
                .unwrap_or("no reason was recorded");
            text += &report
                .terminal
                .paragraph("- ", &format!("{} {state}: {reason}", component.name));
        }
        if let Some(remedy) = &component.remedy {
            text += &report
                .terminal
                .paragraph("  ", &format!("Remedy: {remedy}"));
        }
        for note in &component.notes {
            text += &report
                .terminal
                .paragraph("- ", &format!("{}: {note}", component.name));
        }
    }
    if text.is_empty() {
        text
    } else {
        report.terminal.heading("Components") + &text
    }
}

pub(super) fn warnings(report: &Report) -> String {
    let lines = report.profile.warnings.iter().map(|warning| {
        let times = if warning.count > 1 {
            format!(", {} times", warning.count)
        } else {
            String::new()
        };
        report.terminal.paragraph(
            "- ",
            &format!("{} ({}{times})", warning.message, warning.code),
        )
    });
    let text: String = lines.collect();
    if text.is_empty() {
        text
    } else {
        report.terminal.heading("Warnings") + &text
    }
}
