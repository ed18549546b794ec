//! Which instructions a kernel's time went to.

use std::collections::BTreeMap;

use kroof_core::profile::{Address, Operation, Owner, Samples};

use super::answer::Basis;
use super::host::Host;
use super::listing::{Listing, Step};
use super::team::Team;
use crate::program::Program;

/// Fewer samples than this say less than counts and costs do.
const LEAST_SAMPLES: f64 = 20.0;

/// Shares of the time that the threads worked in the program, which add up to 1 if there was any.
pub(super) struct Times {
    pub basis: Basis,
    pub by_step: Vec<f64>,
    /// Of addresses that no counted block holds.
    pub elsewhere: Vec<(Address, f64)>,
}

impl Times {
    pub fn new(
        listing: &Listing,
        samples: Option<&Samples>,
        team: &Team,
        program: &Program,
        host: &Host,
    ) -> Self {
        let is_work =
            |address: Address| !matches!(program.owner(address), Owner::OpenMp | Owner::Kroof);
        // Counted calls run a copy of the code, whose addresses are in no module.
        let samples = samples.filter(|it| !it.counted);
        let of_all_threads = || {
            let all = samples.iter().flat_map(|it| &it.addresses);
            all.map(|(&address, &seconds)| (address, f64::from(seconds).max(0.0)))
        };
        // Threads outside the team account for code that the kernel's counts do not have.
        let mut uncounted = BTreeMap::<_, f64>::new();
        for (address, seconds) in of_all_threads().filter(|it| listing.number(it.0).is_none()) {
            *uncounted.entry(address.module).or_default() += seconds;
        }
        let own = |(address, seconds): (Address, f64)| {
            let outside = team
                .outside
                .get(&address.module)
                .filter(|_| listing.number(address).is_none());
            let part = outside.map_or(1.0, |it| (1.0 - it / uncounted[&address.module]).max(0.0));
            (address, seconds * part)
        };
        let sampled = || of_all_threads().map(own).filter(|it| it.1 > 0.0);
        let all: f64 = of_all_threads().map(|it| it.1).sum();
        let work: f64 = sampled().filter(|it| is_work(it.0)).map(|it| it.1).sum();

        let count = samples.map_or(0.0, |it| it.count as f64 * work / all);
        let mut times = Self {
            basis: Basis::Samples,
            by_step: vec![0.0; listing.steps.len()],
            elsewhere: Vec::new(),
        };
        if count >= LEAST_SAMPLES {
            // A sample lands on the instruction after the slow one, or inside a block copy.
            let before = listing.predecessors();
            for (address, seconds) in sampled().filter(|it| is_work(it.0)) {
                match listing.number(address) {
                    Some(step) if listing[step].operation() == Operation::Repeat => {
                        times.by_step[step] += seconds / work
                    }
                    Some(step) => {
                        times.by_step[before[step].map_or(step, |it| it.0)] += seconds / work
                    }
                    None => times.elsewhere.push((address, seconds / work)),
                }
            }
        } else {
            let costs = listing
                .steps
                .iter()
                .map(|step| expected_seconds(step, host));
            let all = costs.clone().sum::<f64>().max(f64::MIN_POSITIVE);
            (times.basis, times.by_step) = (Basis::Counts, costs.map(|cost| cost / all).collect());
        }
        times
    }
}

/// Roughly what all executions of `step` take, if nothing overlaps.
fn expected_seconds(step: &Step, host: &Host) -> f64 {
    let (instruction, costs) = (step.instruction, &host.latencies);
    let [latency, interval] = host.cost(
        step.operation(),
        instruction.element_bytes,
        instruction.lanes,
    );
    let far = costs.scattered_loads.last().map_or(0.0, |it| it.interval);
    let own = match step.operation() {
        Operation::Repeat => 100.0 * costs.cycle,
        _ => (latency + interval) / 2.0,
    };
    step.executions * own
        + step.mispredictions() * costs.branch_miss
        + step.all(|it| it.scattered) * far
        + step.all(|it| it.l1_misses) * 4.0 * costs.cycle
}
