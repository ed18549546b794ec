//! Sectors that a warp takes beyond what its threads need, and what they cost.

use kroof_core::profile::{Addressing, GpuCounter, GpuOperation, Level};

use super::facts::{Facts, SECTOR_BYTES};
use super::samples::Step;
use crate::diagnosis::claim::subject;

/// An access that takes fewer times the sectors that it needs is only misaligned.
const MISALIGNED: f64 = 1.3;
/// If L1 serves this part of the sectors, each thread goes through data of its own in order.
const REUSED: f64 = 0.55;

pub(super) struct Waste {
    pub share: f64,
    pub left: f64,
    /// The sectors taken for each that is needed.
    pub factor: f64,
    pub view: Option<String>,
}

impl Waste {
    /// The start of a sentence.
    pub fn subject(&self) -> String {
        self.view
            .as_deref()
            .map_or("Global memory is".into(), |label| {
                subject(Some(label)) + " is"
            })
    }
}

pub(super) fn is_wasteful(step: &Step) -> bool {
    step.instruction.operation.is_global() && step.access.taken > MISALIGNED * step.access.needed
}

impl Facts<'_> {
    /// Whether a wasteful access goes to scattered places, as opposed to ones a stride apart.
    pub fn is_scattered(&self, step: &Step) -> bool {
        let bytes = |level| self.inspected.work.as_ref()?.bytes.get(&level).copied();
        let passed_on = bytes(Level::L2)
            .zip(bytes(Level::L1))
            .map_or(1.0, |(l2, l1)| l2 / l1);
        step.instruction.addressing == Addressing::Indirect && passed_on > 1.0 - REUSED
    }

    /// That of the accesses that are `scattered`, or else of the strided ones.
    pub fn waste(&self, scattered: bool) -> Option<Waste> {
        let is_chosen = |step: &Step| {
            is_wasteful(step)
                && self.is_scattered(step) == scattered
                && step.instruction.operation != GpuOperation::Atomic
        };
        let wasted = |step: &Step| {
            if is_chosen(step) {
                1.0 - step.access.needed / step.access.taken
            } else {
                0.0
            }
        };
        let (excess, taken) = (
            self.sectors(wasted),
            self.sectors(|step| is_chosen(step).into()),
        );
        let local =
            self.count(GpuCounter::LocalSectors).unwrap_or(0.0) * self.inspected.calls / self.calls;
        let part = excess / (self.sectors(|_| 1.0) + local);
        // DRAM brings whole pairs of sectors, so what it moves can exceed what was asked for.
        let needed = self.count(GpuCounter::GlobalBytes)?
            / SECTOR_BYTES
            / self.count(GpuCounter::GlobalSectors)?;
        let left = self
            .least_for_work()
            .max(self.busy.issue)
            .max(self.busy.l1 * needed.min(1.0 - part));
        let in_memory = self
            .samples
            .in_memory()
            .max(1.0 - self.slack(self.busy.memory()));
        (excess > 0.0).then(|| Waste {
            share: (in_memory * part.sqrt())
                .min(self.slack(left))
                .min(3.0 * self.busy.memory() * part.sqrt() + f64::from(scattered) * part),
            left,
            factor: taken / (taken - excess),
            view: self.main_view(|step| step.access.taken * wasted(step)),
        })
    }
}
