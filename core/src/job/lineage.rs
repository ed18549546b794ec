//! This process's ancestors.

use std::hash::BuildHasher;
use std::time::{Duration, UNIX_EPOCH};

use foldhash::quality::FixedState;

const MOST_ANCESTORS: usize = 16;

/// Fields of `/proc/PID/stat`, counted from the one after the name.
const PARENT: usize = 1;
const FLAGS: usize = 6;
const START: usize = 19;
/// The flag of a process that has run no program since its fork.
const FORKED_WITHOUT_EXEC: u64 = 0x40;

fn field(process: u32, number: usize) -> Option<u64> {
    let stat = std::fs::read(format!("/proc/{process}/stat")).ok()?;
    // The name, in brackets, may be any bytes.
    let fields = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
    fields.split_whitespace().nth(number)?.parse().ok()
}

fn link(path: &str) -> Option<std::path::PathBuf> {
    std::fs::read_link(format!("/proc/{path}")).ok()
}

/// This process and then its ancestors, by their ids in `/proc`, which may be another namespace's.
pub(super) fn line() -> impl Iterator<Item = u32> {
    let own = link("self").and_then(|id| id.to_str()?.parse().ok());
    let parent = |&process: &u32| field(process, PARENT)?.try_into().ok();
    std::iter::successors(own, parent).take(MOST_ANCESTORS)
}

/// The parent first.
pub(super) fn ancestors() -> impl Iterator<Item = u32> {
    line().skip(1)
}

/// If this process is a forked worker, the live one that started its program.
pub(super) fn founder() -> Option<u32> {
    let has_run_program = |&(_, process): &_| {
        field(process, FLAGS).is_none_or(|flags| flags & FORKED_WITHOUT_EXEC == 0)
    };
    let (generations, founder) = line().enumerate().find(has_run_program)?;
    (generations > 0 && link(&format!("{founder}/exe"))? == link("self/exe")?).then_some(founder)
}

/// A name for `process`: when it started, and a number that it shares with none in another container or on another node.
pub(super) fn name(process: u32) -> Option<String> {
    /// `/proc` counts in these on every architecture that Kokkos runs on.
    const TICKS_A_SECOND: u64 = 100;
    let system = std::fs::read_to_string("/proc/stat").ok()?;
    let booted: u64 = system
        .lines()
        .find_map(|line| line.strip_prefix("btime ")?.parse().ok())?;
    let (boot, start) = (
        std::fs::read("/proc/sys/kernel/random/boot_id").ok()?,
        field(process, START)?,
    );
    let hash = FixedState::default().hash_one((boot, link("self/ns/pid"), process, start));
    Some(super::run_id(
        UNIX_EPOCH + Duration::from_secs(booted + start / TICKS_A_SECOND),
        hash,
    ))
}
