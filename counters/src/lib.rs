//! CPU counters through perf_event and PAPI, for every thread of the process.
//!
//! An [`EventPlan`] turns names and [`Groups`] into sets of events that fit the counters, and a [`Meter`]
//! counts them for each call path. [`check_formulas`] tries a plan on known kernels first.

mod check;
mod cores;
mod cpu;
mod descriptors;
mod formula;
mod groups;
mod meter;
mod papi;
mod perf;
mod plan;
mod source;

pub use check::{check_formulas, level};
pub use cpu::cpu_id;
pub use groups::{Group, Groups};
pub use meter::{Meter, Nesting};
pub use perf::diagnosis::{counting_is_allowed, hardware_counters};
pub use plan::{EventPlan, Interface, PlannedMetric};
