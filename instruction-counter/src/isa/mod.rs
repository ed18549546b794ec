//! Chooses the back end for this processor. `runtime/backend.rs` says what one provides.

pub mod primitives;

#[cfg(not(target_arch = "x86_64"))]
pub use crate::unsupported::{backend, call, check_thread, describe, detour};
#[cfg(target_arch = "x86_64")]
pub use crate::x86_64::{backend, call, check_thread, describe, detour};
