//! The CUDA driver and CUPTI, loaded at run time, behind safe wrappers.

mod ceilings;
pub mod cupti;
mod driver;
mod error;
mod sys;

use kroof_core::profile::Gpu;

pub use ceilings::measure_roofs;
pub use driver::{Context, Driver, Memory};
pub use error::Result;

/// The GPUs that this process may use. It starts the driver, so it is for the command alone.
pub fn gpus() -> Result<Vec<Gpu>> {
    Driver::load()?.gpus()
}
