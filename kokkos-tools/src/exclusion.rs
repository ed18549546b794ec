//! A value that its owner reaches with no atomic instruction, and that other threads may visit.
//!
//! The owner raises `busy` and then looks at `visited`; a visitor raises `visited` and then looks at
//! `busy`. The memory barrier that both need in between is issued for all threads by the visitor alone.
//!
//! `tests/exclusion.rs` runs this file under the model checker loom, with its own `sys::sync`.

use std::cell::UnsafeCell;
use std::mem::ManuallyDrop;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use crate::sys::sync::{self, AtomicBool, poll};

/// How long an owner waits for a visitor before it drops an event, and a visitor for the owner.
const OWNER_PATIENCE: Duration = Duration::from_secs(30);
pub const VISITOR_PATIENCE: Duration = Duration::from_secs(5);
/// It outlasts a visitor that is itself waiting for the owner.
const THAW_PATIENCE: Duration = Duration::from_secs(8);

#[derive(Default)]
#[repr(C)]
pub struct Exclusive<T> {
    busy: AtomicBool,
    visited: AtomicBool,
    /// Whether the owner, `busy` or not, will not run until the profile is saved.
    frozen: AtomicBool,
    value: UnsafeCell<T>,
}

// SAFETY: `value` is reached only under the protocol that the module describes.
unsafe impl<T: Send> Sync for Exclusive<T> {}

/// Lowers a flag when dropped, even by a panic.
struct Raised<'a>(&'a AtomicBool);

impl Drop for Raised<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.store(false, Release);
    }
}

impl<T> Exclusive<T> {
    /// Runs `action` for the owner; none if the owner is already inside, or a visitor is and, if the
    /// owner `waits`, never leaves.
    ///
    /// # Safety
    /// One thread at a time is the owner, and only that one calls this.
    #[inline(always)]
    pub unsafe fn own<R>(&self, waits: bool, action: impl FnOnce(&mut T) -> R) -> Option<R> {
        if self.is_busy() {
            return None;
        }
        self.busy.store(true, Relaxed);
        let _busy = Raised(&self.busy);
        if self.is_visited() && !(waits && self.give_way(&self.busy, true, OWNER_PATIENCE)) {
            return None;
        }
        // SAFETY: `busy` is up and `visited` was down after that, so no visitor is or gets inside.
        Some(action(unsafe { &mut *self.value.get() }))
    }

    /// For the owner, which has just set a flag that keeps visitors out.
    #[inline(always)]
    fn is_visited(&self) -> bool {
        sync::light_barrier();
        self.visited.load(Acquire)
    }

    /// Sets `flag` to `keep_out` at a moment with no visitor. Until then it lets the visitor in.
    #[cold]
    fn give_way(&self, flag: &AtomicBool, keep_out: bool, patience: Duration) -> bool {
        poll(patience, || {
            flag.store(keep_out, Release);
            let is_free = !self.is_visited();
            flag.store(is_free == keep_out, Release);
            is_free
        })
    }

    /// Runs `action` while the owner is kept out; none if the owner stays inside for too long.
    ///
    /// # Safety
    /// `by_owner`, which saves the barrier, is true only on the owner's thread.
    pub unsafe fn change<R>(&self, by_owner: bool, action: impl FnOnce(&mut T) -> R) -> Option<R> {
        let _visit = self.visit(by_owner, || !self.busy.load(Acquire))?;
        // SAFETY: the owner is outside, and no other visitor is inside.
        Some(action(unsafe { &mut *self.value.get() }))
    }

    /// Like [`Exclusive::change`], but it only looks, and so may also do that while the owner is frozen inside.
    ///
    /// # Safety
    /// The same.
    pub unsafe fn inspect<R>(&self, by_owner: bool, action: impl FnOnce(&T) -> R) -> Option<R> {
        let _visit = self.visit(by_owner, || !self.busy.load(Acquire) || self.is_frozen())?;
        // A frozen owner still holds its `&mut`, so no second reference is made. As a debugger
        // would, this reads the bytes as they stand, which may be halfway through an event.
        // SAFETY: nothing writes until the visit ends, and the copy is never dropped.
        let copy = ManuallyDrop::new(unsafe { self.value.get().read_volatile() });
        Some(action(&copy))
    }

    fn visit(&self, by_owner: bool, is_safe: impl FnMut() -> bool) -> Option<Raised<'_>> {
        let enter = || (self.visited.compare_exchange(false, true, Acquire, Relaxed)).is_ok();
        let visit = poll(VISITOR_PATIENCE, enter).then(|| Raised(&self.visited))?;
        if !by_owner {
            sync::heavy_barrier();
        }
        poll(VISITOR_PATIENCE, is_safe).then_some(visit)
    }

    /// Lets visitors inspect while the owner, which was interrupted, waits in `wait`.
    ///
    /// # Safety
    /// As for [`Exclusive::own`].
    pub unsafe fn freeze_during(&self, wait: impl FnOnce()) {
        if self.is_frozen() {
            return wait();
        }
        self.frozen.store(true, Release);
        let _frozen = Raised(&self.frozen);
        wait();
        // The next save may have begun, and the interrupted code must not go on beneath it.
        self.give_way(&self.frozen, false, THAW_PATIENCE);
    }

    /// For the owner: whether it is inside.
    #[inline(always)]
    pub fn is_busy(&self) -> bool {
        self.busy.load(Relaxed)
    }

    pub fn is_frozen(&self) -> bool {
        self.frozen.load(Acquire)
    }
}
