//! Why and where a kernel is slow. [`gpu`] has the facts and rules of GPUs; those of the host are here.
//!
//! ```text
//! recorded ─► listing, roles ─► times, bounds, memory ─► facts ─► rules ─► choice ─► answer
//! ```
//!
//! Samples tell where the time went, and counts what ran there. Counts times measured costs bound
//! the time from below. Each file of `rules/` turns those facts into a claim on a share of the time.

mod answer;
mod bounds;
mod cause;
mod chains;
mod choice;
mod claim;
mod cpu;
mod facts;
pub(crate) mod gpu;
mod host;
mod lines;
mod listing;
mod memory;
mod notes;
mod recorded;
mod roles;
mod rules;
mod spinning;
mod team;
mod times;
mod traffic;
mod views;
mod walk;
mod working;

pub use answer::{Basis, Diagnosis, Line, Pattern, Speedup, ViewUse};
pub use cause::Cause;
pub(crate) use cpu::diagnose;
pub(crate) use host::Host;
pub(crate) use recorded::Recorded;
pub(crate) use traffic::Traffic;
pub(crate) use working::{Origin, Working};
