//! How a launch fits on the GPU.

use kroof_core::profile::{Gpu, Launch, Multiprocessor};

pub(super) const WARP: f64 = 32.0;
/// Registers are given to a thread in groups of so many.
const REGISTER_GROUP: u32 = 8;
/// What the driver takes of shared memory for each block.
const RESERVED_BYTES: f64 = 1024.0;
/// A multiprocessor holds a block for every so many of its threads.
const THREADS_A_SLOT: f64 = 64.0;

/// What keeps more blocks off a multiprocessor.
#[derive(Clone, Copy)]
pub(super) enum Limit {
    Registers,
    Scratch,
    Blocks,
}

pub(super) struct Shape {
    pub launch: Launch,
    pub blocks: f64,
    /// Of a block.
    pub threads: f64,
    pub multiprocessors: f64,
    capacity: Multiprocessor,
}

impl Shape {
    pub fn new(launch: Launch, gpu: &Gpu) -> Option<Self> {
        let [blocks, threads] =
            [launch.grid, launch.block].map(|sizes| sizes.map(f64::from).iter().product::<f64>());
        let shape = Self {
            launch,
            blocks,
            threads,
            multiprocessors: gpu.multiprocessors.into(),
            capacity: gpu.multiprocessor?,
        };
        Some(shape).filter(|it| {
            blocks * threads * it.multiprocessors * f64::from(it.capacity.threads) > 0.0
        })
    }

    /// The part of its warps' lanes that hold a thread.
    pub fn lanes(&self) -> f64 {
        self.threads / WARP / (self.threads / WARP).ceil()
    }

    /// How many blocks a multiprocessor holds at once, and why no more.
    fn resident(&self) -> (f64, Limit) {
        let (capacity, slots) = (self.capacity, self.threads / self.lanes());
        let registers = f64::from(self.launch.registers.max(1).div_ceil(REGISTER_GROUP))
            * f64::from(REGISTER_GROUP);
        let limits = [
            (
                f64::from(capacity.threads) / slots.max(THREADS_A_SLOT),
                Limit::Blocks,
            ),
            (
                f64::from(capacity.registers) / registers / slots,
                Limit::Registers,
            ),
            (
                f64::from(capacity.shared_bytes)
                    / (f64::from(self.launch.shared_bytes) + RESERVED_BYTES),
                Limit::Scratch,
            ),
        ];
        let (blocks, limit) =
            limits.into_iter().fold(
                limits[0],
                |least, next| if next.0 < least.0 { next } else { least },
            );
        (blocks.floor().max(1.0), limit)
    }

    /// The part of a multiprocessor's threads that it can have at once, and why no more.
    pub fn occupancy(&self) -> (f64, Limit) {
        let (blocks, limit) = self.resident();
        (
            blocks * self.threads / f64::from(self.capacity.threads),
            limit,
        )
    }

    /// How many times its blocks fill the GPU.
    pub fn waves(&self) -> f64 {
        self.blocks / self.multiprocessors / self.resident().0
    }

    /// Its threads, over those that the GPU holds at once.
    pub fn filled(&self) -> f64 {
        self.blocks * self.threads / self.multiprocessors / f64::from(self.capacity.threads)
    }
}
