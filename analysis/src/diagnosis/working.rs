//! A node's instructions without its spinning, and the user's lines that they belong to.

use std::collections::BTreeMap;

use kroof_core::profile::{Execution, Operation, Storage};

use super::lines::{charge_callers, line_for};
use super::listing::{Listing, Step};
use super::{roles, spinning};
use crate::program::Program;

/// A line of the user's or, where there is none, a function.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Origin {
    pub file: Option<String>,
    pub line: Option<u32>,
    /// Failing a symbol, the module's name.
    pub function: String,
}

/// What an [`Execution`]'s blocks come to. Amounts are totals over all calls.
#[derive(Debug, Default)]
pub struct Working {
    /// Those of the blocks, without spinning.
    pub instructions: f64,
    /// What they would be if each call were like the least, and the most, of the counted ones.
    pub range: Option<[f64; 2]>,
    /// The instructions of the blocks that the profile did not keep.
    pub unlisted: f64,
    /// The instructions, FLOPs and bytes of spinning.
    pub spinning: [f64; 3],
    /// Those that the simulated L1 cache had in bursts, scaled; none if too little was traced.
    pub l1_misses: Option<f64>,
    pub lines: BTreeMap<Origin, f64>,
}

impl Working {
    pub fn of(execution: &Execution, program: &Program) -> Self {
        /// So much of the accesses must be those of traced instructions.
        const TRACED: f64 = 0.9;
        let listing = Listing::new(execution, program);
        let (roles, library_calls) = roles::assign(&listing);
        let waiting = spinning::executions(&listing, &roles);
        let steps = || listing.steps.iter().zip(&waiting);
        let mut by_step: Vec<_> = steps()
            .map(|(step, waiting)| step.executions - waiting)
            .collect();
        let instructions: f64 = by_step.iter().sum();
        let spun =
            |each: fn(&Step) -> f64| steps().map(|(step, waiting)| each(step) * waiting).sum();
        let spinning: [f64; 3] = [spun(|_| 1.0), spun(flops), spun(bytes)];

        let share: Vec<_> = steps()
            .map(|(step, waiting)| 1.0 - waiting / step.executions)
            .collect();
        let mut range = None;
        for (&start, block) in &execution.blocks {
            let numbers = std::iter::successors(listing.number(start), |&it| listing[it].next);
            let length: f64 = numbers
                .take(block.instructions as usize)
                .map(|it| share[it])
                .sum();
            let [least, most] = block.range.unwrap_or([block.executions; 2]);
            let [low, high] = range.unwrap_or([0.0; 2]);
            range = Some([low + least * length, high + most * length]);
        }

        let data = || (listing.steps.iter().zip(&share)).filter(|it| it.0.touches(Storage::Data));
        let sum = |of: fn(&Step) -> f64| data().map(|(step, share)| of(step) * share).sum::<f64>();
        let traced = sum(|it| it.all(|access| access.traced));
        let l1_misses = (traced >= TRACED * sum(|it| it.accesses()))
            .then(|| sum(|it| it.all(|access| access.l1_misses)));

        charge_callers(&listing, &roles, &library_calls, &mut by_step);
        let mut lines = BTreeMap::new();
        for (number, &count) in by_step.iter().enumerate().filter(|it| *it.1 > 0.0) {
            let (step, line) = (&listing[number], line_for(&listing, number));
            let function = line.map(|it| &it.function).or(step.place.symbol.as_ref());
            let module = program.module(step.address).map_or("", |it| it.name());
            let origin = Origin {
                file: line.map(|it| it.file.clone()),
                line: line.map(|it| it.line),
                function: function.map_or(module, String::as_str).into(),
            };
            *lines.entry(origin).or_default() += count;
        }
        Self {
            instructions,
            range: range.filter(|_| execution.blocks.values().any(|it| it.range.is_some())),
            unlisted: (execution.instructions - instructions - spinning[0]).max(0.0),
            spinning,
            l1_misses,
            lines,
        }
    }
}

fn flops(step: &Step) -> f64 {
    use Operation::*;
    let each = match step.operation() {
        FloatFma => 2.0,
        FloatAdd | FloatMultiply | FloatDivide | FloatSqrt => 1.0,
        _ => 0.0,
    };
    each * f64::from(step.instruction.lanes.max(1))
}

fn bytes(step: &Step) -> f64 {
    let memory = step.memory();
    f64::from(step.touches(Storage::Data)) * (f64::from(memory.loads) + f64::from(memory.stores))
}
