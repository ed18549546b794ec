//! Which call a launching thread is in, and since when: all that a hook does for the samples.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};

use kroof_core::component::{Call, End, Event, PathId, Probe, Timing};
use kroof_core::profile::{MAX_TREE_DEPTH, Omission};
use kroof_process::clocks;
use kroof_process::threads::{self, ThreadId};

use super::views::Changes;

/// The account that a stretch of time goes to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Tag(u32);

impl Tag {
    /// Outside all calls.
    pub const ROOT: Self = Self(0);
    /// Time that goes to no account.
    pub const UNKNOWN: Self = Self(u32::MAX - Self::KERNEL);
    const KERNEL: u32 = 1;
    const COUNTED: u32 = 2;

    pub fn new(path: PathId, is_kernel: bool) -> Self {
        Self(path.0 << 2 | u32::from(is_kernel))
    }

    /// The same call, slowed by counting.
    pub fn counted(self) -> Self {
        Self(self.0 | Self::COUNTED)
    }

    pub fn is_kernel(self) -> bool {
        self.0 & Self::KERNEL != 0
    }

    pub fn is_counted(self) -> bool {
        self.0 & Self::COUNTED != 0
    }

    /// A small number for each tag.
    pub fn index(self) -> usize {
        match self {
            Self::UNKNOWN => 0,
            _ => self.0 as usize + 1,
        }
    }
}

/// A queue of changes of tag, from one launching thread to the collector.
pub struct Log {
    pub thread: ThreadId,
    times: Box<[AtomicU64]>,
    tags: Box<[AtomicU32]>,
    written: AtomicUsize,
    read: AtomicUsize,
    /// The tag of the present, even if the queue is full.
    current: AtomicU32,
    closed: AtomicBool,
}

impl Log {
    /// A log for the calling thread, with room for `changes`, a power of two.
    pub fn new(changes: usize) -> Self {
        Self {
            thread: threads::current(),
            times: (0..changes).map(|_| AtomicU64::new(0)).collect(),
            tags: (0..changes).map(|_| AtomicU32::new(0)).collect(),
            written: AtomicUsize::new(0),
            read: AtomicUsize::new(0),
            current: AtomicU32::new(Tag::UNKNOWN.0),
            closed: AtomicBool::new(false),
        }
    }

    /// The last free place says that what follows is unknown.
    #[inline]
    pub fn push(&self, time: u64, tag: Tag) {
        self.current.store(tag.0, Relaxed);
        let written = self.written.load(Relaxed);
        let tag = match self.times.len() - (written - self.read.load(Acquire)) {
            0 => return,
            1 => Tag::UNKNOWN,
            _ => tag,
        };
        let place = written & (self.times.len() - 1);
        self.times[place].store(time, Relaxed);
        self.tags[place].store(tag.0, Relaxed);
        self.written.store(written + 1, Release);
    }

    /// Takes the changes up to the time `until`, and returns the share of the queue that was in use.
    pub fn drain(&self, until: u64, mut take: impl FnMut(u64, Tag)) -> f64 {
        let (first, written) = (self.read.load(Relaxed), self.written.load(Acquire));
        let mut next = first;
        while next < written {
            let place = next & (self.times.len() - 1);
            let time = self.times[place].load(Relaxed);
            if time > until {
                break;
            }
            take(time, Tag(self.tags[place].load(Relaxed)));
            next += 1;
        }
        self.read.store(next, Release);
        (written - first) as f64 / self.times.len() as f64
    }

    /// The tag of the present, if no change is waiting.
    pub fn settled_tag(&self) -> Option<Tag> {
        let tag = Tag(self.current.load(Acquire));
        (self.written.load(Acquire) == self.read.load(Relaxed)).then_some(tag)
    }

    /// Whether its probe is gone, and all has been read.
    pub fn is_finished(&self) -> bool {
        self.closed.load(Acquire) && self.settled_tag().is_some()
    }
}

/// The probe: a reading of the clock and a few stores at each end of a call.
pub struct Logger {
    log: Arc<Log>,
    views: Arc<Changes>,
    /// The tags of the open calls.
    open: Vec<Tag>,
}

impl Logger {
    pub fn new(log: Arc<Log>, views: Arc<Changes>) -> Self {
        log.push(clocks::monotonic(), Tag::ROOT);
        let open = Vec::with_capacity(MAX_TREE_DEPTH);
        Self { log, views, open }
    }

    fn innermost(&self) -> Tag {
        self.open.last().copied().unwrap_or(Tag::ROOT)
    }
}

impl Probe for Logger {
    fn enter(&mut self, call: &Call) -> Timing {
        let around = self.innermost();
        if around.is_kernel() && !call.kind.is_kernel() {
            self.open.push(around);
        } else {
            let tag = Tag::new(call.path, call.kind.is_kernel());
            self.open.push(tag);
            self.log.push(clocks::monotonic(), tag);
        }
        Timing::Native
    }

    fn slowed(&mut self) {
        let Some((tag, around)) = self.open.split_last_mut() else {
            return;
        };
        if around.last() == Some(tag) {
            return;
        }
        let (log, native) = (&self.log, *tag);
        *tag = native.counted();
        // The time that the other probe took to start is not native either.
        let last = log.written.load(Relaxed).wrapping_sub(1) & (log.tags.len() - 1);
        if log.tags[last].load(Relaxed) == native.0 {
            log.tags[last].store(tag.0, Relaxed);
        }
        log.push(clocks::monotonic(), *tag);
    }

    fn exit(&mut self, _: &End) {
        if self.open.pop() != Some(self.innermost()) {
            self.log.push(clocks::monotonic(), self.innermost());
        }
    }

    fn leave_out(&mut self, why: Option<Omission>) {
        (self.log).push(
            clocks::monotonic(),
            why.map_or(self.innermost(), |_| Tag::UNKNOWN),
        );
    }

    fn event(&mut self, _: PathId, event: &Event) {
        self.views.notice(event);
    }
}

impl Drop for Logger {
    fn drop(&mut self) {
        self.log.push(clocks::monotonic(), Tag::UNKNOWN);
        self.log.closed.store(true, Release);
    }
}
