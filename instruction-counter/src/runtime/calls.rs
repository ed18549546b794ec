//! Calls that are not simply translated.

use crate::counts::Gap;

/// What happens when counted code calls a certain function.
#[derive(Clone, Copy)]
pub enum Intercept {
    Replace(&'static Replacement),
    /// It runs natively, for this reason.
    Unfollowed(Gap),
    /// Every exception is thrown through it.
    Throw,
}

/// Runs natively in place of a function that returns no value, and ends as a hook does.
pub struct Replacement {
    /// Whether it can take a call with these first arguments.
    pub check: fn([u64; 4]) -> Result<(), Gap>,
    pub run: unsafe fn(&InterceptedCall),
}

/// The call that counted code was about to make.
pub struct InterceptedCall<'a> {
    pub function: u64,
    /// An integer argument by its position. One that the call lacks is a word of its caller's frame.
    pub argument: &'a dyn Fn(usize) -> u64,
    /// Where its return address is, just below its caller's frame.
    pub return_slot: *mut usize,
}

/// The integer arguments of a call. The callee ignores those that it does not take.
#[derive(Clone)]
#[repr(C)]
pub struct Arguments(pub [u64; Self::MAX]);

impl Arguments {
    pub const MAX: usize = 64;

    pub fn new(words: impl IntoIterator<Item = u64>) -> Self {
        let mut words = words.into_iter().fuse();
        Self(std::array::from_fn(|_| words.next().unwrap_or(0)))
    }
}
