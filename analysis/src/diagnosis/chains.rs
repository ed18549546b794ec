//! The time that instructions must wait for each other's results.
//!
//! The processor is taken to have any number of units, and only a limited view ahead. Chains that
//! are short enough to overlap within that view cost nothing.

use std::collections::HashMap;

use kroof_core::profile::{Operation, Registers};

use super::listing::{Listing, Step};
use super::walk::LEAD_IN;

/// How many instructions a core looks past one that waits. Its schedulers fill before its reorder
/// buffer does, and those of current cores hold about this many.
const WINDOW: usize = 160;

/// What each step adds to a chain, in seconds.
pub(super) trait Delays {
    /// From its operands to its result.
    fn operation(&self, step: &Step) -> f64;
    /// From its address to its loaded value.
    fn load(&self, number: usize) -> f64;
    /// From a store to a load of the value, which may be a floating-point one.
    fn forwarding(&self, is_float: bool) -> f64;
}

#[derive(Clone, Copy, Default)]
struct Value {
    ready: f64,
    is_float: bool,
}

impl Value {
    fn latest(self, other: Self) -> Self {
        if other.ready > self.ready {
            other
        } else {
            self
        }
    }
}

#[derive(PartialEq, Eq, Hash)]
enum Cell {
    /// At this depth of calls, and this displacement.
    Frame(i32, i32),
    StoredBy(usize),
}

/// The seconds for each instruction of `stretches`, were chains the only limit.
pub(super) fn seconds_each(
    listing: &Listing,
    stretches: &[Vec<usize>],
    delays: &impl Delays,
) -> f64 {
    let of_one = |stretch: &Vec<usize>| {
        let retired = retirements(listing, stretch, delays);
        let measured = retired.len() - 1 - LEAD_IN;
        (retired[retired.len() - 1] - retired[LEAD_IN]) / measured as f64
    };
    stretches.iter().map(of_one).sum::<f64>() / stretches.len().max(1) as f64
}

fn retirements(listing: &Listing, stretch: &[usize], delays: &impl Delays) -> Vec<f64> {
    let mut registers = [Value::default(); Registers::LIMIT];
    let mut cells: HashMap<Cell, Value> = HashMap::new();
    let mut retired: Vec<f64> = Vec::with_capacity(stretch.len());
    let mut depth = 0;
    for &number in stretch {
        let step = &listing[number];
        let memory = step.memory();
        let seen = Value {
            ready: (retired.len().checked_sub(WINDOW)).map_or(0.0, |oldest| retired[oldest]),
            is_float: false,
        };
        let latest = |set: Registers| {
            let values = set.iter().map(|register| registers[usize::from(register)]);
            values.fold(seen, Value::latest)
        };
        let slot = || {
            step.is_frame_slot()
                .then_some(Cell::Frame(depth, memory.displacement))
        };

        let mut value = latest(step.instruction.reads);
        if memory.loads > 0 {
            let store = (step.access).and_then(|access| listing.number(access.forwarded_from?));
            let cell = store.map(Cell::StoredBy).or_else(slot);
            value = value.latest(Value {
                ready: latest(memory.address).ready + delays.load(number),
                is_float: false,
            });
            if let Some(&stored) = cell.and_then(|cell| cells.get(&cell)) {
                let ready = stored.ready + delays.forwarding(stored.is_float);
                value = value.latest(Value { ready, ..stored });
            }
        }
        value.ready += delays.operation(step);
        value.is_float |= step.is_float();

        for register in step.instruction.writes.iter() {
            registers[usize::from(register)] = value;
        }
        if memory.stores > 0 {
            cells.extend(
                slot()
                    .into_iter()
                    .chain([Cell::StoredBy(number)])
                    .map(|it| (it, value)),
            );
        }
        match step.operation() {
            Operation::Call if step.target.is_some() => depth += 1,
            Operation::Return => depth -= 1,
            _ => {}
        }
        retired.push(value.ready.max(retired.last().copied().unwrap_or(0.0)));
    }
    retired
}
