//! Stands in for a back end on other processors: code runs natively, and each reading has a gap.

use kroof_core::profile::{Instruction, Storage};

use crate::counts::Gap;
use crate::runtime::calls::Arguments;

pub struct Cpu;

pub fn check_thread() -> Result<(), Gap> {
    Err(Gap::Processor)
}

pub fn backend<Arena, Backend>(_: &mut Arena) -> Option<Backend> {
    None
}

pub unsafe fn call(function: u64, arguments: &Arguments) -> u64 {
    // SAFETY: the caller's promise; with no back end, only `count_call` calls this.
    unsafe { std::mem::transmute::<u64, extern "C" fn(u64) -> u64>(function)(arguments.words[0]) }
}

/// Nothing is intercepted, so none is asked for.
pub fn detour(_: usize) -> u64 {
    0
}

pub fn describe(_: &[u8], _: u64, _: &[Storage]) -> Vec<Instruction> {
    Vec::new()
}

pub fn sift(_: &[u64; 64]) -> u64 {
    u64::MAX
}
