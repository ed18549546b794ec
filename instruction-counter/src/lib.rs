//! Counts executed FLOPs and bytes without hardware counters.

use std::sync::OnceLock;

static HOOKS: OnceLock<Vec<usize>> = OnceLock::new();

/// Names the functions that always run natively. Only the first call has an effect.
pub fn set_hooks(addresses: &[usize]) {
    let _ = HOOKS.set(addresses.to_vec());
}

/// Makes a hook return into counted code, if this thread is counting.
///
/// # Safety
/// `slot` is the address of the running hook's own return address, and this call is the hook's
/// last act.
#[inline]
pub unsafe fn resume_after_hook(slot: *mut usize) {
    let _ = slot;
}
