//! The ends of calls that came on another thread than their beginnings, as in a task runtime.
//!
//! Only its own thread may touch a recorder's probes. So the end waits here with its time, and that
//! thread takes it up with its next event.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::Frame;
use crate::lock;
use crate::profile::Kind;

const MOST_WAITING: usize = 1024;

/// Stands for the id of a deep copy, which Kokkos gives none.
pub(super) const ANY_COPY: u64 = 0;

#[derive(Debug, Default)]
pub(super) struct Handover {
    /// Each end's id and tick, oldest first.
    ends: Mutex<VecDeque<(u64, u64)>>,
    has_any: AtomicBool,
}

impl Handover {
    /// Leaves an end. Returns false if that displaced one which nobody took.
    pub fn post(&self, id: u64, tick: u64) -> bool {
        let mut ends = lock(&self.ends);
        ends.push_back((id, tick));
        self.has_any.store(true, Relaxed);
        ends.len() <= MOST_WAITING || ends.pop_front().is_none()
    }

    #[inline]
    pub fn has_any(&self) -> bool {
        self.has_any.load(Relaxed)
    }

    /// The tick at which the call of `frame` ended, if it has; with `take`, no other call gets it.
    pub fn end_of(&self, frame: &Frame, take: bool) -> Option<u64> {
        let mut ends = self.has_any().then(|| lock(&self.ends))?;
        let place = ends.iter().position(|&(id, tick)| match id {
            ANY_COPY => frame.kind == Kind::DeepCopy && tick >= frame.start,
            _ => id == frame.id,
        })?;
        let (_, tick) = if take {
            ends.remove(place)?
        } else {
            ends[place]
        };
        self.has_any.store(!ends.is_empty(), Relaxed);
        Some(tick)
    }

    /// Forgets the ends that nobody took, and returns how many there were.
    pub fn clear(&self) -> usize {
        lock(&self.ends).drain(..).count()
    }
}
