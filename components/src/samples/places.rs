//! Names the instruction of a sample, although libraries come and go.

use std::ops::Range;

use kroof_core::profile::Address;

use crate::modules::Modules;

/// The modules at both ends of one window.
#[derive(Default)]
pub struct Places {
    pub modules: Modules,
    /// The modules at the start, if they have been read again since.
    before: Option<Modules>,
    loads: Vec<(Range<u64>, u64)>,
}

impl Places {
    pub fn new() -> Self {
        Self {
            modules: Modules::read(),
            ..Self::default()
        }
    }

    /// Moves on to a window in which code was loaded at these addresses and times.
    pub fn advance(&mut self, loads: Vec<(Range<u64>, u64)>) {
        (self.before, self.loads) = (None, loads);
        if !self.loads.is_empty() {
            self.refresh();
        }
    }

    fn refresh(&mut self) {
        if self.before.is_none() {
            self.before = Some(self.modules.clone());
            self.modules.refresh();
        }
    }

    /// The place of the instruction that was `at` this address at that `time`.
    pub fn of(&mut self, at: u64, time: u64) -> Option<Address> {
        if !self.modules.is_executable(at) {
            self.refresh();
        }
        let before = self.before.as_ref().unwrap_or(&self.modules);
        let loads_here = self.loads.iter().filter(|load| load.0.contains(&at));
        let (past, future) = loads_here.fold((false, false), |(past, future), load| {
            (past || load.1 <= time, future || load.1 > time)
        });
        match (past, future) {
            (false, false) => before.address(at).or_else(|| self.modules.address(at)),
            (false, true) => before.address(at),
            (true, false) => self.modules.address(at),
            // The library came and went within the window.
            (true, true) => None,
        }
    }
}
