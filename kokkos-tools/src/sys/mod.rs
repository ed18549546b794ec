//! Safe wrappers around the operating system and the processor.

pub mod clock;
pub mod heap;
pub mod launch_site;
pub mod loader;
pub mod offer;
pub mod per_process;
pub mod process;
pub mod program_state;
pub mod signal_stack;
pub mod stack;
pub mod standard_error;
pub mod static_data;
pub mod static_program;
pub mod sync;
