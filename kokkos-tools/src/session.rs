//! What the library keeps from one `initialize` to its `finalize`, or to the process's end.

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use kroof_core::lock;
use kroof_core::recorder::Run;

use crate::describe::{Description, EVENTS_OUTSIDE_RUN};
use crate::fencing::Fencing;
use crate::messages;
use crate::output::Output;
use crate::sys::{clock::Ticks, loader::Library};

pub type Recorder = kroof_core::recorder::Recorder<Ticks>;

pub static CURRENT: Mutex<Option<Arc<Session>>> = Mutex::new(None);
pub static SESSIONS_ENDED: AtomicU32 = AtomicU32::new(0);
/// Set in a child that was forked during a session. Its locks may be held by threads that it lacks.
pub static FORKED: AtomicBool = AtomicBool::new(false);

pub struct Session {
    pub run: Arc<Run>,
    pub clock: Ticks,
    pub interface_version: u64,
    pub fencing: Fencing,
    pub description: Description,
    pub output: Output,
    pub start: u64,
    /// The tick at which it was finalized, or 0.
    pub end: AtomicU64,
    pub finalized: AtomicBool,
    pub exiting: AtomicBool,
    /// The recorders that were taken from their threads at the end.
    pub retired: Mutex<Vec<Recorder>>,
    pub arguments: Vec<(String, String)>,
    pub kokkos: Library,
}

/// The running session.
pub fn current() -> Option<Arc<Session>> {
    if FORKED.load(Relaxed) {
        None
    } else {
        lock(&CURRENT).clone()
    }
}

/// Counts an event that no profile holds. Returns none, for use in a chain of options.
#[cold]
pub fn note_event_outside_run<T>() -> Option<T> {
    let first = EVENTS_OUTSIDE_RUN.fetch_add(1, Relaxed) == 0;
    if first && SESSIONS_ENDED.load(Relaxed) > 0 && !FORKED.load(Relaxed) {
        messages::inform(
            "a kernel or region came after Kokkos was finalized, and is not in the saved profile",
        );
    }
    None
}
