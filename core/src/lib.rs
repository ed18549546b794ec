//! What every part of kroof shares: the profile format, the settings, the recorder that builds a
//! call tree from events, and the interface that components implement.
//!
//! Data flows one way: hook -> [`recorder`] -> [`component`] probes -> [`profile`].

#![forbid(unsafe_code)]

pub mod component;
pub mod files;
pub mod gpu_activity;
pub mod job;
pub mod names;
pub mod panics;
pub mod profile;
pub mod recorder;
pub mod sampling;
pub mod settings;
pub mod statistics;
pub mod text;
pub mod warnings;

use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};
use std::time::{Duration, Instant};

/// Locks `mutex` even if a panic poisoned it: what was measured until then is still worth saving.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Locks, unless the holder seems to have been stopped by a signal.
pub fn lock_soon<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    let deadline = Instant::now() + Duration::from_millis(500);
    loop {
        match mutex.try_lock() {
            Ok(guard) => return Some(guard),
            Err(TryLockError::Poisoned(poisoned)) => return Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) if Instant::now() > deadline => return None,
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_micros(50)),
        }
    }
}
