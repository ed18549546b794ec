//! The share of a kernel's time that each unit of the GPU needs for what it was given.

use kroof_core::profile::{GpuCounter, Level, Precision, RoofName, Work};

/// Of a multiprocessor. Each issues an instruction a cycle.
pub(super) const SCHEDULERS: f64 = 4.0;
/// L1 serves a line a cycle, which holds so many sectors.
const SECTORS_A_LINE: f64 = 4.0;

/// Each is 0 where it is not known.
#[derive(Default)]
pub(super) struct Busy {
    pub issue: f64,
    /// That of the busiest precision's units, whether or not all lanes of a warp take part.
    pub arithmetic: f64,
    pub precision: Option<Precision>,
    /// With shared memory, which is the same unit.
    pub l1: f64,
    pub l2: f64,
    pub dram: f64,
}

impl Busy {
    /// `of_roof` turns an amount into a share of the time, `cycles` are those of that time, and
    /// `lanes` is the part of a warp that takes part in an instruction.
    pub fn new(
        work: &Work,
        count: impl Fn(GpuCounter) -> f64,
        cycles: f64,
        lanes: f64,
        of_roof: impl Fn(RoofName, f64) -> f64,
    ) -> Self {
        use GpuCounter::*;
        let level = |level| {
            of_roof(
                RoofName::Level(level),
                work.bytes.get(&level).copied().unwrap_or(0.0),
            )
        };
        let of_precision = |(&precision, &flops): (&Precision, &f64)| {
            // An addition takes a unit for as long as an FMA does.
            let slots = match precision {
                Precision::Fp64 => 2.0 * count(Fp64Instructions) / lanes,
                Precision::Fp32 => 2.0 * count(Fp32Instructions) / lanes,
                _ => flops,
            };
            // Small matrix shapes keep a tensor core busy below its peak.
            let on_tensor_cores = f64::from(precision.is_tensor() && flops > 0.0)
                * count(TensorCycles)
                / SCHEDULERS
                / cycles;
            let share = of_roof(RoofName::Peak(precision), slots.max(flops));
            (precision, share.max(on_tensor_cores.min(2.0 * share)))
        };
        let busiest = work
            .flops_by_precision
            .iter()
            .map(of_precision)
            .max_by(|a, b| a.1.total_cmp(&b.1));
        let share = |share: f64| if share > 0.0 { share.min(1.0) } else { 0.0 };
        Self {
            issue: share(count(Instructions) / SCHEDULERS / cycles),
            arithmetic: share(busiest.map_or(0.0, |it| it.1)),
            precision: busiest.filter(|it| it.1 > 0.0).map(|it| it.0),
            l1: share(
                ((count(GlobalLines)
                    + count(LocalSectors) / SECTORS_A_LINE
                    + count(SharedWavefronts))
                    / cycles)
                    .max(level(Level::L1)),
            ),
            l2: share(level(Level::L2)),
            dram: share(level(Level::Dram)),
        }
    }

    pub fn memory(&self) -> f64 {
        self.l1.max(self.l2).max(self.dram)
    }

    pub fn most(&self) -> f64 {
        self.memory().max(self.issue).max(self.arithmetic)
    }
}
