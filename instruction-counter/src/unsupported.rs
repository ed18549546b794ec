//! Stands in for the engine on other processors: code runs natively, and each reading has a gap.

use std::ffi::c_void;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::{CacheModel, Gap, Quantity, Tally};

pub fn check() -> Result<(), Gap> {
    Err(Gap::Processor)
}

pub fn read() -> Tally {
    static READINGS: AtomicU64 = AtomicU64::new(1);
    let mut tally = Tally::ZERO;
    tally[Quantity::Gap(Gap::Processor)] = READINGS.fetch_add(1, Ordering::Relaxed);
    tally
}

pub unsafe fn call(function: unsafe extern "C" fn(*mut c_void), argument: *mut c_void) {
    // SAFETY: the caller's promise.
    unsafe { function(argument) }
}

pub fn set_hooks(_: &[usize]) {}

pub fn start(_: Option<&'static CacheModel>) {}

pub fn stop() {}

pub fn is_counting() -> bool {
    false
}

pub fn claim(_: &Tally) {}

pub fn introduce_thread() {}

#[inline]
pub unsafe fn resume_after_hook(_: *mut usize) {}

pub fn stop_at_throw(_: bool) {}

pub fn has_thrown() -> bool {
    false
}

pub fn has_other_threads() -> bool {
    true
}
