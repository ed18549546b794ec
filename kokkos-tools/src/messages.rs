//! What the library prints. All of it goes to standard error.

use std::fmt::Write;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use kroof_core::job::Job;
use kroof_core::profile::{Node, Profile};
use kroof_core::settings::{LAUNCHER, QUIET, SUMMARY, Settings};
use kroof_core::text::printable;

use crate::sys::per_process::PerProcess;
use crate::sys::standard_error::write_error;

const SUMMARY_ROWS: usize = 15;
const SHOWN_DEPTH: usize = 12;

/// Whether to leave out what the profile holds too: on request, or because `kroof run` will report.
static RETICENT: AtomicBool = AtomicBool::new(false);

/// Whether this process is the one that speaks for its run.
static SPEAKS: AtomicBool = AtomicBool::new(false);
/// What it would have said so far, if it were.
static UNSAID: PerProcess<Vec<String>> = PerProcess::new();

/// The first rank speaks from the start, and its workers do not.
pub fn configure(settings: &Settings, job: &Job) {
    RETICENT.store(settings.flag(&QUIET) || settings.is_set(&LAUNCHER), Relaxed);
    SPEAKS.store(
        job.rank.unwrap_or(0) == 0 && job.forked_from.is_none(),
        Relaxed,
    );
    UNSAID.lock().clear();
}

/// Has this process speak, and catch up, if `claim` finds that no other of its run does.
pub fn speak_if(claim: impl FnOnce() -> bool) {
    if !RETICENT.load(Relaxed) && claim() {
        SPEAKS.store(true, Relaxed);
        let unsaid = std::mem::take(&mut *UNSAID.lock());
        unsaid.iter().for_each(|message| warn(message));
    }
}

pub fn speaks() -> bool {
    SPEAKS.load(Relaxed)
}

/// In the child of a fork.
pub fn forget() {
    UNSAID.forget();
}

/// Prints what the user could learn in no other way.
pub fn warn(message: &str) {
    write_error(&format!("kroof: {}\n", printable(message)));
}

/// Prints what the profile also holds.
pub fn inform(message: &str) {
    match (RETICENT.load(Relaxed), speaks()) {
        (true, _) => {}
        (_, true) => warn(message),
        _ => UNSAID.lock().push(message.into()),
    }
}

/// Makes sure that the first rank prints a warning which cannot wait for the report.
pub fn warn_unless_informing(message: &str) {
    if RETICENT.load(Relaxed) && speaks() {
        warn(message);
    }
}

/// Says how the run ended and where its profile is, or gives its gist if it is nowhere.
pub fn saved(profile: &Profile, path: Option<&Path>, settings: &Settings) {
    let crashed =
        ["SIGSEGV", "SIGBUS", "SIGFPE", "SIGILL", "SIGABRT"].contains(&profile.ended_by.as_str());
    let place = path
        .map(|path| format!("; the profile so far is in {}", path.display()))
        .unwrap_or_default();
    if crashed {
        let rank = profile
            .metadata
            .ranks
            .and(profile.metadata.rank)
            .map(|rank| format!(" on rank {rank}"));
        warn(&format!(
            "{}{} {}{place}",
            profile.ended_by,
            rank.unwrap_or_default(),
            whereabouts(profile)
        ));
    } else if speaks() && !profile.complete {
        let ending = if profile.ended_by == "exit" {
            "exit() before finalize"
        } else {
            &profile.ended_by
        };
        inform(&format!("{ending} {}{place}", whereabouts(profile)));
    } else if let Some(folder) = path.and_then(Path::parent).filter(|_| speaks()) {
        let here = std::env::current_dir().unwrap_or_default();
        let folder = folder
            .strip_prefix(here)
            .ok()
            .filter(|short| *short != Path::new(""))
            .unwrap_or(folder);
        inform(&format!(
            "profile saved; to read it: kroof report {}",
            folder.display()
        ));
    }
    if speaks() && (path.is_none() || settings.flag(&SUMMARY) && !settings.is_set(&LAUNCHER)) {
        write_error(&summary(profile));
    }
}

fn whereabouts(profile: &Profile) -> String {
    let stack = |labels: &Vec<String>| {
        let skipped = labels.len().saturating_sub(SHOWN_DEPTH);
        let name = |label: &String| {
            profile
                .tree
                .walk()
                .find(|node| node.label == *label)
                .map_or(label.clone(), |node| node.name.clone())
        };
        let names: Vec<_> = labels[skipped..].iter().map(name).collect();
        format!(
            "in {}{}",
            if skipped > 0 { "... > " } else { "" },
            names.join(" > ")
        )
    };
    let stacks: Vec<_> = profile.running.iter().take(8).map(stack).collect();
    if stacks.is_empty() {
        "outside any region or kernel".into()
    } else {
        stacks.join(", and ")
    }
}

fn summary(profile: &Profile) -> String {
    let seconds = |node: &Node| node.time().and_then(|time| time.exclusive);
    let mut rows: Vec<_> = profile
        .tree
        .walk()
        .filter_map(|node| Some((seconds(node)?, node)))
        .collect();
    rows.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut text = format!("kroof: {:>12} {:>10}  name\n", "self time", "calls");
    for (seconds, node) in rows.into_iter().take(SUMMARY_ROWS) {
        let _ = writeln!(
            text,
            "kroof: {seconds:>10.6} s {:>10}  {} ({})",
            node.calls,
            printable(&node.name),
            node.kind.as_str()
        );
    }
    text
}
