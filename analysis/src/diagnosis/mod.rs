//! Why and where a kernel is slow.

mod answer;
mod cause;

pub use answer::{Basis, Diagnosis, Line, Pattern, Speedup, ViewUse};
pub use cause::Cause;
