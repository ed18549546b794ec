//! What perf_event and PAPI have in common.

use crate::formula::Formula;
use kroof_core::component::Unavailable;
pub(crate) use kroof_process::threads::ThreadId;

/// An interface that knows events by name and counts them. Events go by the index that it gave them.
pub(crate) trait Source: Send {
    /// Turns a name into a formula over events.
    fn resolve(&mut self, name: &str) -> Result<Formula, Refusal>;

    /// Says that no more names will come.
    fn finish_resolving(&mut self) {}

    /// What a reader should know about how it counts.
    fn note(&self) -> Option<String> {
        None
    }

    /// Names to suggest for a mistyped one.
    fn known_names(&self) -> Vec<String>;

    /// Whether the event takes one of the PMU's few counters.
    fn needs_counter(&self, event: usize) -> bool;

    /// How many descriptors an event may take on each thread.
    fn descriptors_per_event(&self) -> usize {
        1
    }

    /// What a formula over `events` misses, where some kind of core lacks them.
    fn unseen_by(&mut self, _events: &[usize]) -> Option<Unseen> {
        None
    }

    /// Whether its readings have times.
    fn keeps_times(&self) -> bool {
        true
    }

    /// Opens events that count together, switched off, on a thread and the threads that it will make.
    fn open(&self, events: &[usize], thread: ThreadId) -> Result<Box<dyn EventSet>, Unavailable>;
}

/// The kinds of core on which a formula counts nothing.
pub(crate) struct Unseen {
    /// The names of their PMUs.
    pub kinds: Vec<String>,
    /// The share of the instructions that ran there.
    pub share: Formula,
}

/// Why a name gives no events.
pub(crate) enum Refusal {
    /// It means nothing here; the text says where to find valid names.
    Unknown(&'static str),
    Unavailable(Unavailable),
}

impl From<Unavailable> for Refusal {
    fn from(unavailable: Unavailable) -> Self {
        Self::Unavailable(unavailable)
    }
}

/// Open events on one thread.
pub(crate) trait EventSet: Send {
    /// Starts or stops counting, and keeps the counts. Returns whether it worked.
    fn switch(&mut self, on: bool) -> bool;

    /// The totals so far, or `None` where they cannot be read.
    fn read(&mut self) -> Option<Reading<'_>>;

    /// Whether it has stopped counting in a way that `read` cannot show. This may be slow.
    fn is_broken(&self) -> bool {
        false
    }
}

/// The totals of an [`EventSet`], unscaled.
pub(crate) struct Reading<'a> {
    /// Nanoseconds of thread time for which the set was switched on, and for which it was counting.
    /// `None` for a set that always counts while it is on.
    pub times: Option<[u64; 2]>,
    pub counts: &'a [u64],
}

/// The place of `item` in `items`, to which it is added if it is new.
pub(crate) fn intern<T: PartialEq>(items: &mut Vec<T>, item: T) -> usize {
    items
        .iter()
        .position(|known| *known == item)
        .unwrap_or_else(|| {
            items.push(item);
            items.len() - 1
        })
}
