//! Passes each piece of GPU work on to whoever draws a timeline.

use std::sync::{Arc, Mutex, Weak};

use kroof_core::component::PathId;
use kroof_core::lock;

/// One kernel, copy or fill on a GPU.
#[derive(Debug, Clone, Copy)]
pub struct Interval<'a> {
    /// The Kokkos call that launched it.
    pub path: PathId,
    /// Its own name; none where it is the work of the Kokkos kernel at `path`, whose label names it.
    pub name: Option<&'a str>,
    /// The size of a copy or fill.
    pub bytes: Option<u64>,
    /// The GPU's ordinal.
    pub device: u32,
    /// The tracer's number for the stream.
    pub stream: u32,
    /// Nanoseconds on `CLOCK_MONOTONIC`.
    pub start: u64,
    /// Likewise.
    pub end: u64,
}

/// Receives intervals in batches, on any thread, up to some thousand launches late.
pub trait Watcher: Send + Sync {
    /// Takes one interval. It must not block.
    fn interval(&self, interval: &Interval);
}

static WATCHER: Mutex<Option<Weak<dyn Watcher>>> = Mutex::new(None);

/// Sends every interval to `watcher`, for as long as it lives. Nothing is kept for it.
pub fn watch(watcher: Weak<dyn Watcher>) {
    *lock(&WATCHER) = Some(watcher);
}

pub(super) fn watcher() -> Option<Arc<dyn Watcher>> {
    lock(&WATCHER).as_ref()?.upgrade()
}
