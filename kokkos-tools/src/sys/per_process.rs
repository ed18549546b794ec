//! A lock that the child of a fork gets anew, since a thread that it lacks may hold the parent's.

use std::ptr::null_mut;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::{Mutex, MutexGuard};

pub struct PerProcess<T>(AtomicPtr<Mutex<T>>);

impl<T: Default + Send> PerProcess<T> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(null_mut()))
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        if self.0.load(Acquire).is_null() {
            let new = Box::into_raw(Box::default());
            let _ = self.0.compare_exchange(null_mut(), new, AcqRel, Acquire);
        }
        // SAFETY: it points to a leaked value, and only a child's one thread sets it to null.
        kroof_core::lock(unsafe { &*self.0.load(Acquire) })
    }

    /// In the child. The parent's value is never dropped.
    pub fn forget(&self) {
        self.0.store(null_mut(), Release);
    }
}
