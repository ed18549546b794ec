//! What the profiles recorded of one kernel, summed over its places in the tree and over the ranks.

use kroof_core::profile::{Activity, Execution, Level, Node, Samples, Work, absorb_part};

use crate::hotspots;
use crate::program::Program;
use crate::times::is_slowed;

/// The sums over those of a kernel's nodes whose code was counted or sampled.
#[derive(Default)]
pub struct Recorded {
    counted: Totals,
    only_sampled: Totals,
    /// Those of all nodes, with an `execution` or not.
    instructions: f64,
    pub(super) execution: Option<Box<Execution>>,
    pub(super) samples: Option<Box<Samples>>,
}

/// Calls, and what they took and did.
#[derive(Default)]
pub(super) struct Totals {
    pub calls: f64,
    /// Their native time.
    pub seconds: f64,
    /// Whether most of that is the time of calls that counting slowed.
    pub is_slowed: bool,
    slowed_seconds: f64,
    pub work: Option<Box<Work>>,
}

impl Totals {
    /// The traffic with main memory, if hardware counters measured it.
    pub fn counted_dram_bytes(&self) -> Option<f64> {
        let work = self
            .work
            .as_ref()
            .filter(|work| !work.simulated && work.incomplete.is_none())?;
        work.bytes.get(&Level::Dram).copied()
    }
}

impl Recorded {
    /// Adds `node`, whose own work takes `seconds` when it is not being counted.
    pub fn add(&mut self, node: &Node, seconds: f64) {
        self.instructions += (node.work.as_ref())
            .and_then(|it| it.instructions)
            .unwrap_or(0.0);
        let totals = match (&node.execution, &node.samples) {
            (Some(_), _) => &mut self.counted,
            (None, Some(_)) => &mut self.only_sampled,
            (None, None) => return,
        };
        totals.calls += node.calls as f64;
        totals.seconds += seconds;
        absorb_part(&mut totals.work, &node.work, Work::absorb);
        totals.slowed_seconds += f64::from(is_slowed(node)) * seconds;
        totals.is_slowed = totals.slowed_seconds > totals.seconds / 2.0;
        absorb_part(&mut self.execution, &node.execution, Execution::absorb);
        absorb_part(&mut self.samples, &node.samples, Samples::absorb);
    }

    /// The share of its sampled time that is in MPI.
    pub fn share_in_mpi(&self, program: &Program) -> f64 {
        let spots = self
            .samples
            .iter()
            .flat_map(|it| hotspots::shares(it, program));
        spots
            .filter(|it| it.0.activity == Activity::Mpi)
            .map(|it| it.1)
            .sum()
    }

    /// What scales the sums of `execution` to all nodes, of which the shortest have none.
    pub(super) fn scale_to_all(&self) -> f64 {
        (self.execution.as_ref()).map_or(1.0, |it| {
            (self.instructions / it.instructions.max(1.0)).max(1.0)
        })
    }

    /// Those of the calls that `execution` covers, if there is one.
    pub(super) fn totals(&self) -> &Totals {
        match self.execution {
            Some(_) => &self.counted,
            None => &self.only_sampled,
        }
    }
}
