//! What every part of kroof shares: the profile format, the settings, the recorder that builds a
//! call tree from events, and the interface that components implement.
//!
//! Data flows one way: hook -> [`recorder`] -> [`component`] probes -> [`profile`].

#![forbid(unsafe_code)]

pub mod component;
pub mod files;
pub mod job;
pub mod names;
pub mod profile;
pub mod recorder;
pub mod sampling;
pub mod settings;
pub mod statistics;
pub mod text;
pub mod warnings;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks `mutex` even if a panic poisoned it: what was measured until then is still worth saving.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
