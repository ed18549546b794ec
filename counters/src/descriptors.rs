//! File descriptors for counters, taken so that the program keeps its own.
//!
//! Each event takes one for each thread: thousands on a large node, where the soft limit is often 1024.
//! The limit binds only new descriptors. So it is raised while counters open, the low numbers are held
//! meanwhile, and afterwards the program finds its limit and its numbers, which `select` needs, untouched.

use std::fs::File;
use std::os::fd::{AsRawFd, RawFd};

use crate::perf::sys::Event;

/// Up to this many are taken from the low numbers.
const FEW: usize = 32;
/// Descriptors for the files that are opened while the counters are.
const WORKING_ROOM: usize = 16;

fn limits() -> (usize, usize) {
    let mut limit = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: the pointer is to a local.
    unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) };
    (limit.rlim_cur as usize, limit.rlim_max as usize)
}

fn set_soft_limit(soft: usize) {
    let limit = libc::rlimit {
        rlim_cur: soft as _,
        rlim_max: limits().1 as _,
    };
    // SAFETY: the pointer is to a local.
    unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &limit) };
}

fn open_descriptors() -> Vec<usize> {
    kroof_process::procfs::numbered_entries(&kroof_process::procfs::own("fd"))
}

/// How many fit above the program's soft limit, and how many below it, where it keeps a quarter.
fn room() -> (usize, usize) {
    let (soft, hard) = limits();
    let (above, below): (Vec<_>, Vec<_>) = open_descriptors()
        .into_iter()
        .partition(|&number| number >= soft);
    (
        (hard - soft).saturating_sub(above.len() + WORKING_ROOM),
        (soft - soft / 4).saturating_sub(below.len()),
    )
}

/// How many descriptors counters may take.
pub(crate) fn available() -> usize {
    let (above, below) = room();
    above.saturating_add(below)
}

/// While it lives, new descriptors get numbers that the program will not miss.
pub(crate) struct Room {
    soft_limit: usize,
    _held: Vec<File>,
}

impl Room {
    pub fn make(needed: usize) -> Option<Self> {
        let (soft, hard) = limits();
        let (above, below) = room();
        if needed > above.saturating_add(below) {
            return None;
        }
        if needed <= FEW.min(below) {
            return Some(Self {
                soft_limit: soft,
                _held: Vec::new(),
            });
        }
        // The first number to use: past what `select` can watch if possible, or else as high as fits.
        let from_below = needed.saturating_sub(above);
        let wanted = if needed <= below.saturating_sub(libc::FD_SETSIZE) {
            libc::FD_SETSIZE
        } else {
            soft
        };
        let first = wanted.min(soft.saturating_sub(if from_below > 0 {
            from_below + 2 * WORKING_ROOM
        } else {
            0
        }));
        set_soft_limit(hard);
        let held = placeholders()
            .take_while(|file| (file.as_raw_fd() as usize) < first)
            .collect();
        Some(Self {
            soft_limit: soft,
            _held: held,
        })
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        set_soft_limit(self.soft_limit);
    }
}

/// Descriptors of no use but to hold the lowest free numbers.
fn placeholders() -> impl Iterator<Item = File> {
    std::iter::from_fn(|| File::open("/").ok())
}

/// The numbers that the next `count` descriptors will get, and a few more in case another thread opens some.
pub(crate) fn next_free(count: usize) -> Vec<RawFd> {
    let held: Vec<File> = placeholders().take(count + 4).collect();
    held.iter().map(File::as_raw_fd).collect()
}

/// Marks the perf events among `candidates` close-on-exec. Returns them, if there are `expected` of them.
pub(crate) fn adopt_perf_events(candidates: &[RawFd], expected: usize) -> Vec<Event> {
    let adopt = |&descriptor: &RawFd| {
        let event = Event::at(descriptor)?;
        // SAFETY: the request takes no pointer.
        unsafe { libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC) };
        Some(event)
    };
    let events: Vec<_> = candidates.iter().filter_map(adopt).collect();
    if events.len() == expected {
        events
    } else {
        Vec::new()
    }
}
