//! The threads that work for one count and that no call waits for: a pool's workers, and new threads.

use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use kroof_core::lock;

use crate::counted::Counted;
use crate::counts::{Gap, Quantity};

/// How long the end of a count waits for workers, which are done and need only a processor to say
/// so, and for new threads, which may never end.
const PATIENCE: [Duration; 2] = [Duration::from_secs(2), Duration::from_millis(2)];

/// What a member is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Member {
    Worker,
    NewThread,
}

#[derive(Default)]
pub struct Crew {
    work: Mutex<Counted>,
    /// By [`Member`], how many have yet to hand in their work.
    busy: [AtomicUsize; 2],
    pub has_ended: Arc<AtomicBool>,
}

impl Crew {
    pub fn expect(&self, member: Member) {
        self.busy[member as usize].fetch_add(1, Release);
    }

    pub fn hand_in(&self, member: Member, work: Counted) {
        *lock(&self.work) += work;
        self.busy[member as usize].fetch_sub(1, Release);
    }

    /// What has been handed in since the last time.
    pub fn take(&self) -> Counted {
        std::mem::take(&mut lock(&self.work))
    }

    /// Takes the rest. Members that are still busy go on natively, and leave a gap.
    pub fn end(&self) -> Counted {
        let began = Instant::now();
        let is_done = |(busy, patience): (&AtomicUsize, Duration)| {
            while busy.load(Acquire) > 0 && began.elapsed() < patience {
                std::thread::yield_now();
            }
            busy.load(Acquire) == 0
        };
        let is_whole = self.busy.iter().zip(PATIENCE).all(is_done);
        self.has_ended.store(true, Release);
        let mut work = self.take();
        work.counts[Quantity::Gap(Gap::NewThread)] += u64::from(!is_whole);
        work
    }
}
