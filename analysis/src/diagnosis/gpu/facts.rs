//! All that the rules know of one GPU kernel.

use kroof_core::profile::{
    Addressing, Device, Gpu, GpuCounter, GpuOperation, Inspection, Level, Roof, RoofName, Stall,
};

use super::busy::Busy;
use super::inspected::Inspected;
use super::samples::{Samples, Step};
use super::shape::{Shape, WARP};
use crate::diagnosis::cause::Cause;
use crate::diagnosis::claim::{self, Claim, main_view};
use crate::program::Program;

pub(super) const SECTOR_BYTES: f64 = 32.0;
/// Real kernels keep a unit busy for about this share of the time at best.
const PRACTICAL_PEAK: f64 = 0.85;

pub(super) type Rule = claim::Rule<fn(&Facts) -> Option<Claim>>;

pub(super) struct Facts<'a> {
    pub inspected: &'a Inspected,
    pub inspection: &'a Inspection,
    pub program: &'a Program<'a>,
    /// Those that the counters cover.
    pub calls: f64,
    pub seconds_a_call: f64,
    pub shape: Option<Shape>,
    pub samples: Samples<'a>,
    pub busy: Busy,
    pub has_roofs: bool,
}

impl<'a> Facts<'a> {
    pub fn new(
        inspected: &'a Inspected,
        inspection: &'a Inspection,
        program: &'a Program<'a>,
        gpu: Option<&Gpu>,
        roofs: &[Roof],
    ) -> Self {
        let roof = |name| {
            roofs
                .iter()
                .find(|it| it.device == Device::Gpu && it.name == name)
                .map(|it| it.value)
        };
        let launch = inspected.details.launch.zip(gpu);
        let mut facts = Self {
            inspected,
            inspection,
            program,
            calls: inspected.counted_calls.max(1.0),
            seconds_a_call: inspected.seconds / inspected.launches.max(1.0),
            shape: launch.and_then(|(launch, gpu)| Shape::new(launch, gpu)),
            samples: Samples::new(inspection, program),
            busy: Busy::default(),
            has_roofs: roof(RoofName::Level(Level::Dram)).is_some(),
        };
        if let (Some(work), Some(cycles), Some(lanes)) =
            (&inspected.work, facts.cycles(), facts.lanes())
        {
            let of_roof = |name, amount: f64| {
                roof(name).map_or(0.0, |roof| amount / roof / inspected.counted_seconds)
            };
            facts.busy = Busy::new(
                work,
                |it| facts.count(it).unwrap_or(0.0),
                cycles,
                lanes,
                of_roof,
            );
        }
        facts
    }

    pub fn count(&self, counter: GpuCounter) -> Option<f64> {
        self.inspection.counters.get(&counter).copied()
    }

    fn ratio(&self, part: GpuCounter, whole: GpuCounter) -> Option<f64> {
        Some(self.count(part)? / self.count(whole)?).filter(|it| it.is_finite() && *it > 0.0)
    }

    pub fn is_counted(&self) -> bool {
        self.busy.issue > 0.0
    }

    /// Whether it has the evidence of every rule.
    pub fn is_complete(&self) -> bool {
        let is_metered = !self.inspection.accesses.is_empty() || self.wastes_no_sectors();
        let is_decoded = self.samples.steps.iter().any(|it| it.place.gpu.is_some());
        self.is_counted() && self.has_roofs && !self.samples.is_empty() && is_metered && is_decoded
    }

    fn wastes_no_sectors(&self) -> bool {
        self.ratio(GpuCounter::GlobalBytes, GpuCounter::GlobalSectors)
            .is_none_or(|bytes| bytes > 0.75 * SECTOR_BYTES)
    }

    /// Whether what there is of the evidence can tell `cause` from its rivals.
    pub fn suffices_for(&self, cause: Cause) -> bool {
        let has_none = |counter| {
            self.count(counter) < self.count(GpuCounter::Instructions).map(|all| 0.005 * all)
        };
        let is_measured = self.is_counted() && self.has_roofs;
        match cause {
            Cause::LaunchOverhead | Cause::Unoptimised => true,
            Cause::TooFewThreads => self
                .shape
                .as_ref()
                .is_some_and(|it| it.blocks < it.multiprocessors / 2.0),
            Cause::ComputePeak => {
                is_measured
                    && has_none(GpuCounter::SpecialInstructions)
                    && self.lanes() > Some(0.75)
            }
            Cause::Bandwidth => {
                is_measured
                    && self.wastes_no_sectors()
                    && has_none(GpuCounter::LocalInstructions)
                    && self.busy.dram >= self.busy.l1
            }
            _ => false,
        }
    }

    /// The cycles of all multiprocessors in the native time of the counted calls.
    pub fn cycles(&self) -> Option<f64> {
        Some(
            1e9 * self.ratio(GpuCounter::Cycles, GpuCounter::Nanoseconds)?
                * self.inspected.counted_seconds,
        )
    }

    /// The share of the time in which a multiprocessor holds a warp.
    pub fn in_use(&self) -> Option<f64> {
        self.ratio(GpuCounter::ActiveCycles, GpuCounter::Cycles)
    }

    /// How many it then holds.
    pub fn warps(&self) -> Option<f64> {
        self.ratio(GpuCounter::WarpCycles, GpuCounter::ActiveCycles)
    }

    /// The part of a warp that takes part in an instruction.
    pub fn lanes(&self) -> Option<f64> {
        Some(
            (self.ratio(GpuCounter::ThreadInstructions, GpuCounter::Instructions)? / WARP).min(1.0),
        )
    }

    /// The share of the time that could go, if a unit must be busy for the share `needed`.
    pub fn slack(&self, needed: f64) -> f64 {
        (1.0 - needed / PRACTICAL_PEAK).max(0.0)
    }

    /// The share of the time that goes with the number of instructions, and not with memory or barriers.
    pub fn executing(&self) -> f64 {
        let waiting = self.samples.in_memory() + self.samples.stalled(&[Stall::Barrier]);
        let sampled = if self.samples.is_empty() {
            0.0
        } else {
            1.0 - waiting
        };
        sampled
            .max(1.0 - self.slack(self.busy.issue.max(self.busy.arithmetic)))
            .min(self.slack(self.busy.dram) + 0.15)
            .min(1.0)
    }

    /// The sectors of its accesses to global memory, each times its `weight`.
    pub fn sectors(&self, weight: impl Fn(&Step) -> f64) -> f64 {
        let global = self
            .samples
            .steps
            .iter()
            .filter(|it| it.instruction.operation.is_global());
        global.map(|step| step.access.taken * weight(step)).sum()
    }

    /// The share that DRAM would need, were each byte that it brings used.
    pub fn least_for_bytes(&self) -> f64 {
        let moved = self
            .inspected
            .work
            .as_ref()
            .and_then(|it| it.bytes.get(&Level::Dram));
        let used = self
            .count(GpuCounter::GlobalBytes)
            .zip(moved)
            .map(|(used, moved)| (used / moved).min(1.0));
        self.busy.dram * used.unwrap_or(1.0)
    }

    /// The least share that its arithmetic and its bytes need.
    pub fn least_for_work(&self) -> f64 {
        self.least_for_bytes()
            .max(self.busy.arithmetic * self.lanes().unwrap_or(1.0))
    }

    /// Whether its loads take no more sectors than they need.
    pub fn is_coalesced(&self) -> bool {
        let mut loads = self
            .samples
            .steps
            .iter()
            .filter(|it| it.instruction.operation == GpuOperation::Load);
        loads.all(|it| {
            it.access.taken <= 1.5 * it.access.needed
                && it.instruction.addressing != Addressing::Indirect
        })
    }

    /// The View with the most `weight`, unless accesses whose View is not known have more.
    pub fn main_view(&self, weight: impl Fn(&Step) -> f64) -> Option<String> {
        let global = self
            .samples
            .steps
            .iter()
            .filter(|it| it.instruction.operation.is_global());
        main_view(global.map(|step| (step.view.map_or("", String::as_str), weight(step))))
    }
}
