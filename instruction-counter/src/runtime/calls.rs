//! Calls that are not simply translated.

use std::sync::OnceLock;

use crate::counts::{Gap, Quantity};

/// How many detours a back end provides.
pub const DETOURS: usize = 1024;

/// What a detour calls, with its number.
pub static ON_DETOUR: OnceLock<unsafe fn(usize, &Arguments) -> u64> = OnceLock::new();

/// What happens when counted code calls a certain function.
#[derive(Clone, Copy)]
pub enum Intercept {
    Replace(&'static Replacement),
    /// It runs natively, for this reason.
    Unfollowed(Gap),
    /// It is translated, and its calls are counted as this.
    Tally(Quantity),
}

/// Runs natively in place of a function that returns an integer or nothing, and ends as a hook does.
pub struct Replacement {
    /// Whether it can take a call with these first arguments.
    pub check: fn([u64; 4]) -> Result<(), Gap>,
    pub run: unsafe fn(&InterceptedCall) -> u64,
}

impl Replacement {
    /// One that takes any call.
    pub const fn of(run: unsafe fn(&InterceptedCall) -> u64) -> Self {
        Self {
            check: |_| Ok(()),
            run,
        }
    }
}

/// The call that counted code was about to make.
pub struct InterceptedCall<'a> {
    pub function: u64,
    /// An integer argument by its position. One that the call lacks is a word of its caller's frame.
    pub argument: &'a dyn Fn(usize) -> u64,
    /// Where its return address is, just below its caller's frame.
    pub return_slot: *mut usize,
}

/// The arguments of a call. The callee ignores those that it does not take.
#[derive(Clone)]
#[repr(C)]
pub struct Arguments {
    /// The integers in registers, and then the words on the stack.
    pub words: [u64; Self::MAX],
    /// The floating-point numbers in registers.
    pub floats: [u64; 8],
}

impl Arguments {
    pub const MAX: usize = 64;

    pub fn new(words: impl IntoIterator<Item = u64>) -> Self {
        let mut words = words.into_iter().fuse();
        Self {
            words: std::array::from_fn(|_| words.next().unwrap_or(0)),
            floats: [0; 8],
        }
    }
}
