//! The code caches of the process. A thread borrows one while it counts, so threads that come and
//! go leave nothing behind, and it gets the same one again if it can. Nothing here blocks.

use std::cell::UnsafeCell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use super::code_cache::CodeCache;
use super::strangers::Watch;
use crate::{CacheModel, Gap};

/// More than any machine has threads; it bounds the caches that escapes can use up.
const MAX_SEATS: usize = 4096;

static SEATS: [OnceLock<&'static Seat>; MAX_SEATS] = [const { OnceLock::new() }; MAX_SEATS];
static SEAT_COUNT: AtomicUsize = AtomicUsize::new(0);

/// A code cache, and what else its borrower needs. It is never freed.
pub struct Seat {
    is_taken: AtomicBool,
    /// The address of the cache model that it feeds, or zero.
    model: usize,
    cache: UnsafeCell<CodeCache>,
    watch: UnsafeCell<Watch>,
}

// SAFETY: the cells are reached only through the one `Lease` that `is_taken` admits.
unsafe impl Sync for Seat {}

/// The right to use a seat. One that is dropped, not given back, keeps its seat taken for ever.
pub struct Lease(&'static Seat);

impl Lease {
    /// Takes the `usual` seat, or else one that was free, or else a new one.
    pub fn take(
        usual: Option<&'static Seat>,
        model: Option<&'static CacheModel>,
    ) -> Result<Self, Gap> {
        let address = model.map_or(0, |model| std::ptr::from_ref(model) as usize);
        let existing = SEATS.iter().take(SEAT_COUNT.load(Ordering::Relaxed));
        let mut seats = usual
            .into_iter()
            .chain(existing.filter_map(|seat| seat.get().copied()));
        let free = seats
            .find(|seat| seat.model == address && !seat.is_taken.swap(true, Ordering::Acquire));
        if let Some(seat) = free {
            return Ok(Self(seat));
        }
        let cache = CodeCache::new(model).ok_or(Gap::System)?;
        let place = SEATS
            .get(SEAT_COUNT.fetch_add(1, Ordering::Relaxed))
            .ok_or(Gap::System)?;
        Ok(Self(place.get_or_init(|| {
            Box::leak(Box::new(Seat {
                is_taken: AtomicBool::new(true),
                model: address,
                cache: UnsafeCell::new(cache),
                watch: UnsafeCell::default(),
            }))
        })))
    }

    pub fn give_back(self) {
        self.0.is_taken.store(false, Ordering::Release);
    }

    pub fn seat(&self) -> &'static Seat {
        self.0
    }

    pub fn cache(&mut self) -> &mut CodeCache {
        // SAFETY: this is the seat's only lease, and the dispatcher, the cache's other user, runs
        // only from translated code on the same thread.
        unsafe { &mut *self.0.cache.get() }
    }

    pub fn watch(&mut self) -> &mut Watch {
        // SAFETY: this is the seat's only lease.
        unsafe { &mut *self.0.watch.get() }
    }
}
