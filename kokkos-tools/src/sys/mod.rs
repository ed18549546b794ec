//! Safe wrappers around the operating system and the processor.

pub mod clock;
pub mod heap;
pub mod loader;
pub mod process;
pub mod program_state;
pub mod stack;
pub mod static_data;
pub mod sync;
