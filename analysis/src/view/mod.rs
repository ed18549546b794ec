//! The view model: what the terminal, the page, the plot and the exports show of a profile.
//!
//! Outputs arrange what is here, and compute and spell no figure of their own.
//!
//! - A [`View`] holds the figures of a whole run.
//! - A [`Row`] is a node of the call tree, or a label, and a [`Figure`] is one of its columns.
//! - A kernel's counted work and verdict are its [`Point`](crate::roofline::Point).
//! - [`report`](crate::report) arranges these as [sections](crate::section), for a terminal and a page alike.

mod figure;
mod row;
mod run;

pub use figure::{Cell, Figure};
pub use row::Row;
pub use run::View;
