//! What the library keeps from one `initialize` to its `finalize`, or to the process's end.

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use kroof_core::recorder::Run;

use crate::describe::{Description, EVENTS_OUTSIDE_RUN};
use crate::fencing::Fencing;
use crate::messages;
use crate::output::Output;
use crate::sys::{clock::Ticks, loader::Library, per_process::PerProcess};

pub type Recorder = kroof_core::recorder::Recorder<Ticks>;

pub static CURRENT: PerProcess<Option<Arc<Session>>> = PerProcess::new();
pub static SESSIONS_ENDED: AtomicU32 = AtomicU32::new(0);
/// The Kokkos that a session serves.
#[derive(Debug, Clone, Copy)]
pub struct Host {
    pub interface_version: u64,
    pub kokkos: Library,
    /// The hook that `exit()` is to call.
    pub at_exit: extern "C" fn(),
}

pub struct Session {
    pub run: Arc<Run>,
    pub clock: Ticks,
    pub host: Host,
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
}

/// The running session.
pub fn current() -> Option<Arc<Session>> {
    CURRENT.lock().clone()
}

/// Counts an event that no profile holds. Returns none, for use in a chain of options.
#[cold]
pub fn note_event_outside_run<T>() -> Option<T> {
    let first = EVENTS_OUTSIDE_RUN.fetch_add(1, Relaxed) == 0;
    if first && SESSIONS_ENDED.load(Relaxed) > 0 {
        messages::inform(
            "a kernel or region came after Kokkos was finalized, and is not in the saved profile",
        );
    }
    None
}
