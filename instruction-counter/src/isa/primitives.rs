//! The part of a back end that the runtime's data is built on, and that needs none of that data.

#[cfg(not(target_arch = "x86_64"))]
pub use crate::unsupported::{Cpu, sift};
#[cfg(target_arch = "x86_64")]
pub use crate::x86_64::{cpu::Cpu, sift::sift};
