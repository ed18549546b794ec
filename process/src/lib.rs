//! What every part of the tool library needs to live inside someone else's process.
//!
//! Nothing here keeps state, so a `fork` leaves nothing to mend. Every thread of kroof's in the
//! program is started by [`threads::spawn`].

pub mod apart;
mod cancellation;
pub mod clocks;
mod errno;
pub mod images;
pub mod imports;
pub mod modules;
pub mod perf_ring;
pub mod procfs;
pub mod scheduling;
pub mod signals;
pub mod threads;
pub mod unwind;

pub use cancellation::Uncancellable;
pub use errno::Errno;
