//! The roofline of a run: each kernel as a point, the roofs above it, and what limits it.
//!
//! A [`Survey`] takes a run's profiles one at a time and becomes a [`Roofline`], whose JSON form is
//! `roofline.json`.

mod csv;
mod document;
mod exact;
mod host;
mod kernel;
mod machines;
mod point;
mod regions;
mod remarks;
mod survey;
mod table;
mod triad;
mod verdict;
mod words;

pub use document::Roofline;
pub(crate) use exact::RUNS_DIFFER;
pub use exact::add_counts;

pub use machines::Machine;
pub use point::{AcrossRanks, Key, Point, Range};
pub use regions::{RegionTotal, totals_table};
pub use survey::Survey;
pub use table::{roofs_table, verdicts};
pub use words::describe_roof;
