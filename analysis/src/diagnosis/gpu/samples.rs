//! The warps' time, by the instruction that caused each wait.
//!
//! A sample lands on the instruction that needs a result. Here it goes to the one that makes it.

use std::collections::BTreeMap;

use kroof_core::profile::{
    Address, GivenView, GpuAccess, GpuInstruction, GpuOperation, Inspection, Place, Stall,
};

use crate::program::Program;

pub(super) struct Step<'a> {
    pub address: Address,
    pub place: &'a Place,
    /// A plain one where the code could not be read.
    pub instruction: GpuInstruction,
    pub access: GpuAccess,
    /// The View that its address comes from, if that is sure.
    pub view: Option<&'a String>,
    /// Shares of all samples.
    stalls: BTreeMap<Stall, f64>,
}

impl Step<'_> {
    pub fn stalled(&self, why: Stall) -> f64 {
        self.stalls.get(&why).copied().unwrap_or(0.0)
    }

    pub fn all(&self) -> f64 {
        self.stalls.values().sum()
    }

    pub fn is_shared(&self) -> bool {
        matches!(
            self.instruction.operation,
            GpuOperation::Shared | GpuOperation::SharedAtomic
        )
    }
}

pub(super) struct Samples<'a> {
    pub steps: Vec<Step<'a>>,
}

/// Whether an instruction of this kind can be the reason for such a wait.
fn can_cause(operation: GpuOperation, why: Stall) -> bool {
    use GpuOperation::*;
    match why {
        Stall::LongScoreboard => matches!(operation, Load | Store | Atomic | Local),
        Stall::ShortScoreboard => matches!(operation, Shared | SharedAtomic | Division),
        Stall::Barrier => operation == Barrier,
        Stall::Drain | Stall::Membar => matches!(operation, Store | Atomic),
        _ => false,
    }
}

fn only_view<'a>(instruction: &GpuInstruction, given: &'a [GivenView]) -> Option<&'a String> {
    let mut labels = given
        .iter()
        .filter(|it| instruction.arguments.contains(&it.argument))
        .map(|it| &it.label);
    labels
        .next()
        .filter(|&first| !first.is_empty() && labels.all(|other| other == first))
}

impl<'a> Samples<'a> {
    pub fn new(inspection: &'a Inspection, program: &Program<'a>) -> Self {
        let step = |address: Address| {
            let place = program.place(address);
            let instruction = place.gpu.clone().unwrap_or_default();
            let access = inspection
                .accesses
                .get(&address)
                .copied()
                .unwrap_or_default();
            (
                address,
                Step {
                    address,
                    place,
                    view: only_view(&instruction, &inspection.views),
                    instruction,
                    access,
                    stalls: BTreeMap::new(),
                },
            )
        };
        let awaited = |address: Address| {
            program
                .place(address)
                .gpu
                .iter()
                .flat_map(|it| &it.waits_for)
                .map(move |&offset| address.at(offset))
        };
        let mut steps: BTreeMap<_, _> = inspection
            .addresses()
            .chain(inspection.stalls.keys().flat_map(|&it| awaited(it)))
            .map(step)
            .collect();

        let stalls = inspection.stalls.iter().flat_map(|(&address, it)| {
            it.iter()
                .map(move |(&why, &count)| (address, why, f64::from(count)))
        });
        let stalls = stalls.filter(|it| it.2 > 0.0);
        let all: f64 = stalls.clone().map(|it| it.2).sum();
        for (address, why, count) in stalls {
            let suspects: Vec<_> = match why {
                Stall::Drain | Stall::Membar => steps
                    .keys()
                    .copied()
                    .filter(|it| it.module == address.module)
                    .collect(),
                _ => awaited(address).collect(),
            };
            // One that took more sectors, or ran at all, is the likelier.
            let weight = |it: Address| {
                (
                    it,
                    steps[&it].access.taken.max(0.0) + f64::MIN_POSITIVE.sqrt(),
                )
            };
            let mut causes: Vec<_> = suspects
                .into_iter()
                .filter(|it| can_cause(steps[it].instruction.operation, why))
                .map(weight)
                .collect();
            causes.extend(causes.is_empty().then_some((address, 1.0)));
            let sum: f64 = causes.iter().map(|it| it.1).sum();
            for (cause, weight) in causes {
                steps.entry(cause).and_modify(|step| {
                    *step.stalls.entry(why).or_default() += count / all * weight / sum
                });
            }
        }
        Self {
            steps: steps.into_values().collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.steps.iter().all(|step| step.stalls.is_empty())
    }

    pub fn share(&self, is: impl Fn(&Step, Stall) -> bool) -> f64 {
        let of_step = |step: &Step| {
            step.stalls
                .iter()
                .filter(|it| is(step, *it.0))
                .map(|it| it.1)
                .sum::<f64>()
        };
        self.steps.iter().map(of_step).sum()
    }

    pub fn stalled(&self, reasons: &[Stall]) -> f64 {
        self.share(|_, why| reasons.contains(&why))
    }

    /// The share of waiting for global or local memory.
    pub fn in_memory(&self) -> f64 {
        let is_queued = |step: &Step, why| {
            why == Stall::MioThrottle
                && (step.instruction.operation.is_global()
                    || step.instruction.operation == GpuOperation::Local)
        };
        self.stalled(&[
            Stall::LongScoreboard,
            Stall::LgThrottle,
            Stall::Drain,
            Stall::Membar,
        ]) + self.share(is_queued)
    }
}
