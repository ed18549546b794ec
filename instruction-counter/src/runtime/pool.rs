//! The code caches of the process. A thread borrows one while it counts, so threads that come and
//! go leave nothing behind, and it gets the same one again if it can. Nothing here blocks.

use std::cell::UnsafeCell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use super::code_cache::CodeCache;
use crate::cache_model::CacheModel;
use crate::counts::Gap;

/// More than any machine has threads; it bounds the caches that escapes can use up.
const MAX_ENTRIES: usize = 4096;

static ENTRIES: [OnceLock<&'static Entry>; MAX_ENTRIES] = [const { OnceLock::new() }; MAX_ENTRIES];
static ENTRY_COUNT: AtomicUsize = AtomicUsize::new(0);

/// A code cache in the pool. It is never freed.
pub struct Entry {
    is_taken: AtomicBool,
    /// The address of the cache model that it feeds, or zero.
    model: usize,
    cache: UnsafeCell<CodeCache>,
}

// SAFETY: the cell is reached only through the one `Lease` that `is_taken` admits.
unsafe impl Sync for Entry {}

/// The right to use an entry. One that is dropped, not given back, keeps its entry taken for ever.
pub struct Lease(&'static Entry);

impl Lease {
    /// Takes the `usual` entry, or else one that was free, or else a new one.
    pub fn take(
        usual: Option<&'static Entry>,
        model: Option<&'static CacheModel>,
    ) -> Result<Self, Gap> {
        let address = model.map_or(0, |model| std::ptr::from_ref(model) as usize);
        let existing = ENTRIES.iter().take(ENTRY_COUNT.load(Ordering::Relaxed));
        let mut entries = usual
            .into_iter()
            .chain(existing.filter_map(|entry| entry.get().copied()));
        let free = entries
            .find(|entry| entry.model == address && !entry.is_taken.swap(true, Ordering::Acquire));
        if let Some(entry) = free {
            return Ok(Self(entry));
        }
        let cache = CodeCache::new(model).ok_or(Gap::System)?;
        let place = ENTRIES
            .get(ENTRY_COUNT.fetch_add(1, Ordering::Relaxed))
            .ok_or(Gap::System)?;
        Ok(Self(place.get_or_init(|| {
            Box::leak(Box::new(Entry {
                is_taken: AtomicBool::new(true),
                model: address,
                cache: UnsafeCell::new(cache),
            }))
        })))
    }

    pub fn give_back(self) {
        self.0.is_taken.store(false, Ordering::Release);
    }

    pub fn entry(&self) -> &'static Entry {
        self.0
    }

    pub fn cache(&mut self) -> &mut CodeCache {
        // SAFETY: this is the entry's only lease, and the dispatcher, the cache's other user, runs
        // only from translated code on the same thread.
        unsafe { &mut *self.0.cache.get() }
    }
}
