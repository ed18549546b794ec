//! Measures a GPU's roofs.

mod launch;
mod ptx;
mod tensor;

use kroof_core::component::Unavailable;
use kroof_core::profile::Precision::{Fp16, Fp32, Fp64};
use kroof_core::profile::RoofKind::{Bandwidth, Compute};
use kroof_core::profile::RoofName::{NoFma, Peak};
use kroof_core::profile::{Device, Gpu, Level, Roof, RoofName};

use crate::driver::{Context, Driver};
use crate::error::{self, Result};
use crate::sys::driver::*;
use launch::{Buffer, Kernel, Launch};
use ptx::Format::{Double, HalfPair, Single};
use ptx::{Source, TILE_BYTES};

/// A timed launch lasts this long, so that the cost of launching is a thousandth of it.
const LAUNCH_SECONDS: f64 = 5e-3;
const LARGEST_BUFFER: u64 = 4 << 30;

/// Measures the roofs of `gpu`, or else of a GPU of its model that this process can see.
/// `progress` gets each roof's name before it is measured.
pub fn measure_roofs(gpu: &Gpu, progress: &mut dyn FnMut(RoofName)) -> Result<Vec<Roof>> {
    let driver = Driver::load()?;
    let gpus = driver.gpus()?;
    let ordinal = (gpus.iter().position(|here| here.uuid == gpu.uuid))
        .or_else(|| gpus.iter().position(|here| here.same_model(gpu)))
        .ok_or_else(|| {
            Unavailable::new(
                format!("this machine has no {}", gpu.model),
                "run `kroof ceilings` on a node that has one",
            )
        })?;
    driver.with_gpu(ordinal, |context| Bench::new(context)?.roofs(progress))
}

/// The size of the buffer that is read from DRAM: a power of two that leaves the GPU some room,
/// and is so far over L2 that no sweep finds the last one's data there.
fn buffer_bytes(free: u64, l2_bytes: u64) -> Result<u64> {
    let bytes = floor_power_of_two((free / 4 * 3).min(LARGEST_BUFFER));
    if bytes < 8 * l2_bytes {
        Err(error::out_of_memory())
    } else {
        Ok(bytes)
    }
}

fn floor_power_of_two(value: u64) -> u64 {
    1 << value.max(1).ilog2()
}

/// Whether short launches in a row show the gaps in which another process had the GPU.
fn shows_gaps(mut seconds: Vec<f64>) -> bool {
    seconds.sort_by(f64::total_cmp);
    seconds.iter().sum::<f64>() > 1.2 * seconds[seconds.len() / 4] * seconds.len() as f64
}

struct Bench {
    context: Context,
    gpu: Gpu,
    buffer: Buffer,
    l2_bytes: u64,
    /// The blocks that fill the GPU once.
    wave: u32,
}

impl Bench {
    fn new(context: Context) -> Result<Self> {
        let gpu = context.gpu()?;
        let l2_bytes = context.attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?.into();
        let resident = context.attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?;
        let buffer = Buffer::new(context, buffer_bytes(context.memory()?.free, l2_bytes)?)?;
        let tiles = (buffer.bytes / TILE_BYTES) as u32;
        let fill = Kernel::compile(context, &ptx::fill().text)?;
        fill.launch(
            &buffer,
            Launch {
                blocks: tiles,
                iterations: 1,
                tiles,
            },
        )?;
        context.synchronize()?;
        let wave = gpu.multiprocessors * (resident / ptx::THREADS);
        Ok(Self {
            context,
            gpu,
            buffer,
            l2_bytes,
            wave,
        })
    }

    fn roofs(&self, progress: &mut dyn FnMut(RoofName)) -> Result<Vec<Roof>> {
        let mut roofs = Vec::new();
        let mut measure = |name: RoofName, kind, source: Source, bytes, method: &str| {
            progress(name);
            let (value, contended) = self.best_rate(&source, bytes)?;
            roofs.push(Roof {
                method: method.into(),
                contended,
                ..Roof::new(name, Device::Gpu, kind, value, &self.gpu.model)
            });
            Result::Ok(())
        };
        for (name, format, method) in [
            (Peak(Fp64), Double, "FMA chains"),
            (NoFma(Fp64), Double, "chains of additions"),
            (Peak(Fp32), Single, "FMA chains"),
            (NoFma(Fp32), Single, "chains of additions"),
            (Peak(Fp16), HalfPair, "chains of paired FMAs"),
        ] {
            let source = ptx::arithmetic(format, !name.is_lower());
            measure(name, Compute, source, TILE_BYTES, method)?;
        }
        let major = (self.context).attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor = (self.context).attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        for (precision, source) in tensor::all(major, minor) {
            measure(
                Peak(precision),
                Compute,
                source,
                TILE_BYTES,
                "chains of matrix products",
            )?;
        }
        let in_l2 = floor_power_of_two(self.l2_bytes / 2).max(TILE_BYTES);
        for (level, caching, bytes) in [
            (Level::L1, "ca", TILE_BYTES),
            (Level::L2, "cg", in_l2),
            (Level::Dram, "cg", self.buffer.bytes),
        ] {
            let (name, source) = (RoofName::Level(level), ptx::loads(caching));
            let method = format!("16-byte loads over {} KiB", bytes >> 10);
            measure(name, Bandwidth, source, bytes, &method)?;
        }
        Ok(roofs)
    }

    /// The best work per second over the first `bytes` of the buffer, and whether others competed.
    fn best_rate(&self, source: &Source, bytes: u64) -> Result<(f64, bool)> {
        let mut kernel = Kernel::compile(self.context, &source.text)?;
        let tiles = (bytes / TILE_BYTES) as u32;
        let mut time = |blocks, iterations: f64, count| {
            let launch = Launch {
                blocks,
                iterations: iterations.clamp(1.0, 1e6) as u32,
                tiles,
            };
            let seconds = kernel.time(&self.buffer, launch, count)?;
            let least = seconds.iter().copied().fold(f64::INFINITY, f64::min);
            Ok::<_, Unavailable>((
                source.work * f64::from(blocks) * f64::from(launch.iterations) / least,
                seconds,
            ))
        };
        let (mut best, _) = time(self.wave, 16.0, 8)?;
        let block_iterations = best * LAUNCH_SECONDS / source.work;
        let (_, short) = time(
            self.wave,
            block_iterations / 25.0 / f64::from(self.wave),
            100,
        )?;
        // Blocks that stay on the GPU drift apart, and would find each other's data in L2. So a
        // buffer with more tiles than that is read in order, by a new block for each tile.
        if tiles > self.wave {
            let sweeps = (block_iterations / f64::from(tiles))
                .ceil()
                .clamp(1.0, 1024.0) as u32;
            best = time(sweeps * tiles, 1.0, 8)?.0;
        } else {
            for blocks in [self.wave, 4 * self.wave, 16 * self.wave] {
                best = best.max(time(blocks, block_iterations / f64::from(blocks), 4)?.0);
            }
        }
        Ok((best, shows_gaps(short)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_buffer_fits_in_free_memory_and_is_far_over_l2() {
        let l2 = 50 << 20;
        assert_eq!(buffer_bytes(79 << 30, l2), Ok(4 << 30));
        assert_eq!(buffer_bytes(700 << 20, l2), Ok(512 << 20));
        assert_eq!(buffer_bytes(600 << 20, l2), Err(error::out_of_memory()));
        assert_eq!(buffer_bytes(0, l2), Err(error::out_of_memory()));
    }

    #[test]
    fn time_slices_of_another_process_show_as_gaps() {
        let mut seconds = vec![2e-4; 100];
        seconds[7] = 4e-4;
        assert!(!shows_gaps(seconds.clone()));
        seconds
            .iter_mut()
            .step_by(10)
            .for_each(|launch| *launch += 2e-3);
        assert!(shows_gaps(seconds));
    }
}
