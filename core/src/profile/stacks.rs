//! The call stacks of a launching thread, as a tree that grows from their outermost frames.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::code::Address;
use super::vocabulary::vocabulary;

vocabulary! {
    /// What a thread did at the top of a stack.
    State {
        Running = "running",
        PageFault = "page_fault",
        /// In a system call that reads.
        Reading = "reading",
        /// In one that writes.
        Writing = "writing",
        /// In another one on a file or a socket.
        Io = "io",
        Sleeping = "sleeping",
        /// For another thread or process.
        Waiting = "waiting",
        /// In any other system call.
        System = "system",
        /// In the operating system, somewhere beneath the stack's innermost frame.
        Beneath = "beneath",
    }
}

/// Sampled stacks, on the processor and off it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Stacks {
    /// `[caller, address]`: the place here of the frame that called it, or null, and an address in
    /// its instruction or call. Callers come first, and frames deep inside one module may be missing.
    frames: Vec<(Option<u32>, Address)>,
    /// `[frame, state, seconds]`, where the frame is the innermost, or null if none is known.
    times: Vec<(Option<u32>, State, f32)>,
}

impl Stacks {
    /// Whether it holds no time.
    pub fn is_empty(&self) -> bool {
        self.times.is_empty()
    }

    /// Each stack's frames, innermost first, its state and its seconds.
    pub fn iter(&self) -> impl Iterator<Item = (Vec<Address>, State, f64)> {
        // In a damaged file, a frame may be its own caller.
        let caller = |&frame: &u32| (self.frames.get(frame as usize)?.0).filter(|&it| it < frame);
        self.times.iter().map(move |&(innermost, state, seconds)| {
            let frames = std::iter::successors(innermost, caller).take(Self::MOST_FRAMES);
            let addresses = frames.filter_map(|frame| Some(self.frames.get(frame as usize)?.1));
            (addresses.collect(), state, f64::from(seconds).max(0.0))
        })
    }

    /// The addresses of all frames.
    pub fn addresses(&self) -> impl Iterator<Item = Address> {
        self.frames.iter().map(|frame| frame.1)
    }

    /// Adds the stacks of other calls.
    pub fn absorb(&mut self, other: &Self) {
        *self = self.iter().chain(other.iter()).collect();
    }

    /// No stack has more.
    pub const MOST_FRAMES: usize = 32;
}

impl FromIterator<(Vec<Address>, State, f64)> for Stacks {
    fn from_iter<I: IntoIterator<Item = (Vec<Address>, State, f64)>>(all: I) -> Self {
        let (mut stacks, mut frames, mut times) = (Self::default(), HashMap::new(), HashMap::new());
        for (addresses, state, seconds) in all {
            let innermost = addresses.iter().rev().fold(None, |caller, &address| {
                Some(*frames.entry((caller, address)).or_insert_with(|| {
                    stacks.frames.push((caller, address));
                    stacks.frames.len() as u32 - 1
                }))
            });
            let place = *times.entry((innermost, state)).or_insert_with(|| {
                stacks.times.push((innermost, state, 0.0));
                stacks.times.len() - 1
            });
            stacks.times[place].2 += seconds as f32;
        }
        stacks
    }
}
