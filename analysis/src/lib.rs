//! Reads, merges, compares and explains profiles.
//!
//! [`runs`] finds the files of a run, [`read`] and [`merge`] make one profile of them, and [`times`]
//! says where its time went. The other modules turn that into text.

#![forbid(unsafe_code)]

pub mod diff;
mod error;
pub mod export;
pub mod findings;
pub mod memory_text;
pub mod merge;
pub mod read;
pub mod report;
pub mod roofline;
pub mod run_text;
pub mod runs;
pub mod table;
pub mod terminal;
pub mod times;
pub mod units;

pub use error::Error;
