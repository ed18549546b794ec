//! What an instruction set must provide. Its folder gives `isa/` these items:
//!
//! | Item | Job |
//! |---|---|
//! | `backend` | Writes the shared routines into a new arena, and returns its [`Backend`] |
//! | `Cpu` | Where the program's registers are saved |
//! | `check_thread` | Whether this thread can run translated code |
//! | `call` | Calls a function with `Arguments` |
//! | `detour` | The address of one of `DETOURS` functions, each of which hands its arguments to `ON_DETOUR` |
//! | `describe` | A block's instructions, in the profile's terms |
//! | `sift` | Which of 64 trace records the sampled sets need; all of them is always right |
//!
//! The program must not be able to tell translated code from its own:
//!
//! - The stack holds the program's own return addresses, so exceptions and `longjmp` work, and
//!   nothing is written below the stack pointer.
//! - A borrowed register is given back before its block ends; flags change only where they are dead.
//! - The dispatcher is called on the arena's private stack, with signals blocked.

use std::ffi::c_long;

use super::arena::Arena;
use super::calls::Replacement;
use super::modules::Module;
use super::translations::Translations;
use crate::counts::Gap;
use crate::isa::primitives::Cpu;

/// Writes the code of one cache, and reads the registers that it has saved.
pub trait Backend {
    /// The routine that goes to the translation of the context's `target`.
    fn entrance(&self) -> u64;
    /// The address to which the callee of `isa::call` returns.
    fn return_address_of_call(&self) -> u64;

    /// Translates the block at `address`, which the program is about to run, and aims the branch
    /// at `link` at it. Returns the translation.
    fn add_block(
        &self,
        translations: &mut Translations,
        module: &Module,
        address: u64,
        link: u64,
    ) -> Result<u64, Gap>;
    /// Enters `target` in the lookup table. Returns code that goes there.
    fn add_lookup(&self, translations: &mut Translations, target: u64) -> Result<u64, Gap>;
    /// Aims the branch at `link` at `destination`.
    fn link(&self, arena: &mut Arena, link: u64, destination: u64);

    fn stack_pointer(&self, cpu: &Cpu) -> u64;
    /// The first arguments of the function that is being called.
    fn arguments(&self, cpu: &Cpu) -> [u64; 4];
    /// The number and first arguments of the system call that is being made. A fork is a `clone`.
    fn system_call(&self, cpu: &Cpu) -> (c_long, [u64; 4]);
    /// Returns native code that hands the call of `function` to `replacement`.
    fn divert(&self, cpu: &mut Cpu, function: u64, replacement: &'static Replacement) -> u64;
}
