//! The least time that a core needs for a kernel's instructions, by what they wait for.
//!
//! The bounds hold for a thread that has its core to itself.

use kroof_core::profile::Operation::{self, *};

use super::chains::{Delays, seconds_each};
use super::host::Host;
use super::listing::{Listing, Step};
use super::roles::Role;
use super::walk::stretches;

/// A bound that is this many times the measured time rests on a wrong assumption, and is dropped.
const REFUTED: f64 = 1.6;

/// Each is a share of the kernel's time. They leave out libraries and barriers.
#[derive(Debug, Default)]
pub(super) struct Bounds {
    /// Issuing the instructions, and passing them through the load, store and arithmetic units.
    pub issue: f64,
    /// The part of that in the floating-point units alone.
    pub arithmetic: f64,
    /// The divider's time, or that of a chain through it.
    pub division: f64,
    /// Chains of arithmetic, other than division.
    pub chain: f64,
    /// The same with loads from L1, and with loads from where their data lies.
    pub chain_with_loads: f64,
    pub chain_with_misses: f64,
    pub branch_misses: f64,
}

struct Costs<'a> {
    host: &'a Host<'a>,
    divides: bool,
    load: &'a dyn Fn(usize) -> f64,
}

impl Delays for Costs<'_> {
    fn operation(&self, step: &Step) -> f64 {
        match step.operation() {
            _ if step.is_division() && !self.divides => 0.0,
            Gather | Atomic => 0.0,
            operation => self.host.cost(
                operation,
                step.instruction.element_bytes,
                step.instruction.lanes,
            )[0],
        }
    }

    fn load(&self, number: usize) -> f64 {
        (self.load)(number)
    }

    fn forwarding(&self, is_float: bool) -> f64 {
        // Current cores can hand an integer from a store to a load in no time.
        if is_float {
            self.host.latencies.store_to_load
        } else {
            0.0
        }
    }
}

impl Bounds {
    /// `scale` turns seconds of all threads into a share, and `miss_delay` gives a step's mean wait for its data.
    pub fn new(
        listing: &Listing,
        roles: &[Role],
        host: &Host,
        scale: f64,
        miss_delay: &dyn Fn(usize) -> f64,
    ) -> Self {
        let costs = &host.latencies;
        let work = || {
            (listing.steps.iter().zip(roles))
                .filter(|it| *it.1 == Role::Work)
                .map(|it| it.0)
        };
        let sum =
            |of: &dyn Fn(&Step) -> f64| work().map(|step| step.executions * of(step)).sum::<f64>();
        let units = |operations: &[Operation]| {
            sum(&|step| match operations.contains(&step.operation()) {
                true => host.cost(
                    step.operation(),
                    step.instruction.element_bytes,
                    step.instruction.lanes,
                )[1],
                false => 0.0,
            })
        };
        let share = |seconds: f64| {
            Some(seconds * scale)
                .filter(|it| *it <= REFUTED)
                .map_or(0.0, |it| it.min(1.0))
        };
        // Some cores add and multiply in the same units, and some do not.
        let arithmetic = units(&[FloatAdd]).max(units(&[FloatMultiply, FloatFma]));
        let issue = [
            // A branch is issued together with its comparison.
            sum(&|step| f64::from(step.operation() != Branch) * costs.issue),
            sum(&|step| step.taken * costs.cycle),
            sum(&|step| f64::from(step.memory().loads > 0) * costs.load_interval),
            sum(&|step| f64::from(step.memory().stores > 0) * costs.store_interval),
            units(&[IntegerMultiply]),
            units(&[Shuffle, Gather]),
            units(&[FloatOther]),
            arithmetic,
        ];

        let walks = stretches(listing, |number| roles[number] == Role::Work);
        let l1 = costs
            .scattered_loads
            .first()
            .map_or(4.0 * costs.cycle, |it| it.latency)
            .min(5.0 * costs.cycle);
        let chain = |divides, load: &dyn Fn(usize) -> f64| {
            sum(&|_| 1.0)
                * seconds_each(
                    listing,
                    &walks,
                    &Costs {
                        host,
                        divides,
                        load,
                    },
                )
        };
        let (with_loads, with_divisions) = (chain(false, &|_| l1), chain(true, &|_| l1));
        let through_divider = units(&[IntegerDivide]).max(units(&[FloatDivide, FloatSqrt]));
        Self {
            issue: issue
                .into_iter()
                .map(|it| (it * scale).min(1.0))
                .fold(0.0, f64::max),
            arithmetic: (arithmetic * scale).min(1.0),
            division: share(through_divider).max(share(with_divisions - with_loads)),
            chain: share(chain(false, &|_| 0.0)),
            chain_with_loads: share(with_loads),
            chain_with_misses: (chain(false, &|number| l1 + miss_delay(number)) * scale).min(1.0),
            branch_misses: share(work().map(Step::mispredictions).sum::<f64>() * costs.branch_miss),
        }
    }

    /// The time that the kernel would need with all of its data in L1.
    pub fn core(&self) -> f64 {
        (self.issue.max(self.division).max(self.chain_with_loads) + self.branch_misses).min(1.0)
    }
}
