//! The library that Kokkos loads: the `kokkosp_*` hooks, and the life cycle inside the program.
//!
//! [`exports`] turns C arguments into calls of [`events`], which feed each [`thread`]'s recorder. The
//! [`life_cycle`] keeps a [`session`] from `initialize` to `finalize`. Every profile is written by the
//! [`saver`] thread, which has its own stack and signal mask, and like all code here its own heap, so
//! that it can serve [`requests`] while the program lies stopped in a [`signals`] handler.

mod abi;
mod arguments;
mod blocks;
mod deferred;
mod describe;
mod events;
mod exclusion;
mod exports;
mod fencing;
mod fork;
mod forward;
mod interposed;
mod life_cycle;
mod messages;
mod output;
mod pauses;
mod requests;
mod saver;
mod session;
mod signals;
mod state;
mod sys;
mod thread;
