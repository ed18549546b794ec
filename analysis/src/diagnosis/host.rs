//! What one rank has of the machine that it ran on.

use kroof_core::profile::{Latencies, Level, Operation, Roof, RoofName};

/// The facts of the hardware that rules draw on.
pub struct Host<'a> {
    pub latencies: Latencies,
    /// Whether those are an ordinary processor's, for want of measured ones.
    pub is_assumed: bool,
    /// Whether it is an Arm processor, whose instructions cannot be counted.
    pub is_arm: bool,
    /// The rank's share of the host's roofs.
    pub roofs: Vec<&'a Roof>,
    /// Its share of each cache, nearest first: for one thread, and for all of its threads.
    pub caches: Vec<(Level, [f64; 2])>,
    pub threads: usize,
    /// How many threads of the run there are for each processor that they may use.
    pub crowding: f64,
    /// The widest vector, in bytes.
    pub vector_bytes: f64,
}

impl Host<'_> {
    pub fn roof(&self, name: RoofName) -> Option<&Roof> {
        self.roofs.iter().copied().find(|roof| roof.name == name)
    }

    /// The seconds of an instruction that waits for the one before, and of one among independent ones.
    pub(super) fn cost(&self, operation: Operation, element_bytes: u8, lanes: u8) -> [f64; 2] {
        let Latencies {
            cycle,
            issue,
            atomic,
            ..
        } = self.latencies;
        match (
            operation,
            self.latencies.cost(operation, element_bytes, lanes),
        ) {
            (_, Some(cost)) => [cost.latency, cost.interval],
            (Operation::Atomic, _) => [atomic; 2],
            (Operation::Integer | Operation::Other, _) => [cycle, issue],
            _ => [0.0, issue],
        }
    }

    /// The nearest level that holds `bytes`, for `threads` threads.
    pub(super) fn level_for(&self, bytes: f64, threads: usize) -> Level {
        let holds = |(_, [one, all]): &&(Level, [f64; 2])| bytes <= all.min(one * threads as f64);
        self.caches
            .iter()
            .find(holds)
            .map_or(Level::Dram, |cache| cache.0)
    }

    /// The memory levels, nearest first.
    pub(super) fn levels(&self) -> impl DoubleEndedIterator<Item = Level> {
        self.caches.iter().map(|cache| cache.0).chain([Level::Dram])
    }
}
