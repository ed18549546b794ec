//! Counts a sample of each kernel's launches, spread over the whole run, and scales it to all.
//!
//! A component keeps one [`Budget`]. If it learns each launch's time as the launch ends, it keeps a
//! [`Sampler`] for each path, and else a [`Schedule`] and [`Samples`].
//!
//! A hook is not told the size of a launch, and counting hides its native time. So a [`Sampler`]
//! estimates the work of the native launches in two ways, and weighs them by their variances:
//!
//! - `strata` groups launches by the time that `forecast` expected of them. That assumes nothing,
//!   and is precise where sizes repeat or drift.
//! - `matching` gives a native launch the work of the counted ones that took as long, but for the
//!   slowdown. That is precise where sizes fall into classes, in whatever order.

mod budget;
mod estimate;
mod forecast;
mod judge;
mod matching;
mod sampler;
mod samples;
mod schedule;
mod slowdown;
mod strata;

pub use budget::Budget;
pub use estimate::Estimate;
pub use judge::judge;
pub use sampler::{Sampler, Ticket};
pub use samples::Samples;
pub use schedule::{Schedule, scramble};
