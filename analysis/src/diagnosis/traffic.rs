//! The lines that a kernel moves at one memory level.

use std::ops::AddAssign;

use kroof_core::profile::Roof;

/// Bytes of whole lines, by what is done to them.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Traffic {
    /// Only read, updated in place, and only written.
    pub(super) plain: [f64; 3],
    /// Written by block copies and non-temporal stores, which fetch nothing first.
    pub(super) streamed: f64,
}

impl Traffic {
    /// The time that loops with this mix of reads and writes need under `roof`.
    pub fn seconds(&self, roof: &Roof) -> f64 {
        roof.seconds_for(self.plain) + self.streamed / roof.value
    }

    /// What crosses between the levels: a changed line comes and goes.
    pub fn moved(&self) -> f64 {
        let [read, updated, written] = self.plain;
        read + 2.0 * (updated + written) + self.streamed
    }

    /// The bytes of the lines.
    pub(super) fn lines(&self) -> f64 {
        self.plain.iter().sum::<f64>() + self.streamed
    }

    /// The same mix, `factor` times over.
    pub fn times(self, factor: f64) -> Self {
        Self {
            plain: self.plain.map(|bytes| bytes * factor),
            streamed: self.streamed * factor,
        }
    }
}

impl AddAssign for Traffic {
    fn add_assign(&mut self, other: Self) {
        self.plain = std::array::from_fn(|kind| self.plain[kind] + other.plain[kind]);
        self.streamed += other.streamed;
    }
}
