//! Reads, merges, compares and explains profiles.
//!
//! [`runs`] finds the files of a run, and [`read`] and [`merge`] make one profile of them. [`times`] and
//! [`roofline`] derive its figures, and [`view`] gathers, names and spells them for every output.

#![forbid(unsafe_code)]

pub mod diagnosis;
pub mod diff;
mod error;
pub mod explain;
pub mod export;
pub mod findings;
pub mod hotspots;
pub mod idle;
pub mod import;
pub mod merge;
mod namesakes;
mod pairing;
mod program;
mod purpose;
pub mod read;
pub mod report;
pub mod roofline;
pub mod runs;
pub mod section;
pub mod table;
pub mod terminal;
pub mod times;
pub mod totals;
pub mod trend;
pub mod units;
pub mod view;
mod whole_numbers;

pub use error::Error;
