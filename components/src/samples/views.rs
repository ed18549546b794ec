//! Which View held an address at the time of a page fault, although it may be gone by now.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use kroof_core::component::Event;
use kroof_core::{lock, lock_soon};
use kroof_process::clocks;

use super::activity::Fault;
use crate::allocations::{Allocations, Change};

/// A smaller View shares its pages with other things.
const LEAST_BYTES: u64 = 4096;
const MOST_CHANGES: usize = 1 << 15;

/// The changes that the collector has yet to see, with their times. None means that some were lost.
#[derive(Default)]
pub struct Changes(Mutex<VecDeque<(u64, Option<Change>)>>);

impl Changes {
    pub fn notice(&self, event: &Event) {
        let Some(change) = Change::of(event, LEAST_BYTES) else {
            return;
        };
        let mut queue = lock(&self.0);
        if queue.len() < MOST_CHANGES {
            queue.push_back((clocks::monotonic(), Some(change)));
        } else if let Some(last) = queue.back_mut() {
            last.1 = None;
        }
    }
}

/// Replays the changes.
pub struct Views {
    changes: Arc<Changes>,
    live: Allocations,
}

impl Views {
    pub fn new(changes: Arc<Changes>) -> Self {
        Self {
            changes,
            live: Allocations::default(),
        }
    }

    /// Names the View of each of `faults`, and moves on to the time `until`, which none is after.
    pub fn name(&mut self, mut faults: Vec<&mut Fault>, until: u64) {
        let Some(mut queue) = lock_soon(&self.changes.0) else {
            return;
        };
        let due = queue.partition_point(|change| change.0 <= until);
        let changes: Vec<_> = queue.drain(..due).collect();
        drop(queue);
        let mut changes = changes.into_iter().peekable();
        faults.sort_unstable_by_key(|fault| fault.sample.time);
        for fault in faults {
            while let Some((_, change)) = changes.next_if(|it| it.0 <= fault.sample.time) {
                self.apply(change);
            }
            fault.view = self
                .live
                .around(fault.data)
                .1
                .map(|it| Arc::clone(&it.label));
        }
        changes.for_each(|(_, change)| self.apply(change));
    }

    fn apply(&mut self, change: Option<Change>) {
        match change {
            Some(change) => self.live.apply(change),
            None => self.live = Allocations::default(),
        }
    }
}
