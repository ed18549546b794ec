//! What the caller gives a recorder: the time, and labels.

use std::ffi::CStr;

/// A source of time.
pub trait Clock {
    /// The time in ticks. Ticks of all threads are comparable.
    fn now(&self) -> u64;

    /// The length of a tick, to the best of the clock's knowledge so far.
    fn seconds_per_tick(&self) -> f64;
}

/// A label as it arrives. Comparing it need not find its length first.
pub trait Label {
    /// Whether it equals `known`.
    fn is(&self, known: &CStr) -> bool;

    /// Its bytes, of which none is 0.
    fn bytes(&self) -> &[u8];
}

impl Label for [u8] {
    fn is(&self, known: &CStr) -> bool {
        self == known.to_bytes()
    }

    fn bytes(&self) -> &[u8] {
        self
    }
}
