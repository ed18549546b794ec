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

    /// The place that launches its kernel. Finding that is slow.
    fn site(&self) -> Option<Site> {
        None
    }

    /// Whether that place is `site`, quickly.
    fn is_from(&self, _site: &Site) -> bool {
        false
    }
}

/// A place in the program that launches a kernel.
#[derive(Debug, Clone, Copy)]
pub struct Site {
    /// Where its code is in its module, which is the same in every process.
    pub offset: u64,
    /// Whatever helps [`Label::is_from`].
    pub hint: [usize; 3],
}

impl Label for [u8] {
    fn is(&self, known: &CStr) -> bool {
        self == known.to_bytes()
    }

    fn bytes(&self) -> &[u8] {
        self
    }
}
