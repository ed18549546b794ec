//! Measures a card's roofs.

mod launch;
mod ptx;

use kroof_core::profile::Precision::{Fp16, Fp32, Fp64, Fp64Tensor};
use kroof_core::profile::RoofName::{NoFma, Peak};
use kroof_core::profile::{Device, Gpu, Level, Roof, RoofKind, RoofName};

use crate::sys::driver::*;
use crate::{Context, Driver, Error, Result};
use launch::{Buffer, Kernel, Launch};
use ptx::{Format, Source, TILE_BYTES};

/// A timed launch lasts this long, so that the cost of launching is a thousandth of it.
const LAUNCH_SECONDS: f64 = 5e-3;
const LARGEST_BUFFER: u64 = 4 << 30;

/// Measures the roofs of `card`, or else of a card of its model that this process can see.
/// `progress` gets each roof's name before it is measured.
pub fn measure_roofs(card: &Gpu, progress: &mut dyn FnMut(&str)) -> Result<Vec<Roof>> {
    let driver = Driver::load()?;
    let cards = driver.gpus()?;
    let ordinal = (cards.iter().position(|here| here.uuid == card.uuid))
        .or_else(|| cards.iter().position(|here| here.same_model(card)))
        .ok_or_else(|| {
            Error::new(
                format!("this machine has no {}", card.model),
                "run `kroof ceilings` on a node that has one",
            )
        })?;
    driver.with_card(ordinal, |context| Bench::new(context)?.roofs(progress))
}

/// The size of the buffer that is read from DRAM: a power of two that leaves the card some room,
/// and is so far over L2 that no sweep finds the last one's data there.
fn buffer_bytes(free: u64, l2_bytes: u64) -> Result<u64> {
    let bytes = floor_power_of_two((free / 4 * 3).min(LARGEST_BUFFER));
    if bytes < 8 * l2_bytes {
        Err(Error::out_of_memory())
    } else {
        Ok(bytes)
    }
}

fn floor_power_of_two(value: u64) -> u64 {
    1 << value.max(1).ilog2()
}

/// Whether short launches in a row show the gaps in which another process had the card.
fn shows_gaps(mut seconds: Vec<f64>) -> bool {
    seconds.sort_by(f64::total_cmp);
    seconds.iter().sum::<f64>() > 1.2 * seconds[seconds.len() / 4] * seconds.len() as f64
}

struct Bench {
    context: Context,
    card: Gpu,
    buffer: Buffer,
    l2_bytes: u64,
    /// The blocks that fill the card once.
    wave: u32,
}

impl Bench {
    fn new(context: Context) -> Result<Self> {
        let card = context.card()?;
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
        let wave = card.multiprocessors * (resident / ptx::THREADS);
        Ok(Self {
            context,
            card,
            buffer,
            l2_bytes,
            wave,
        })
    }

    fn roofs(&self, progress: &mut dyn FnMut(&str)) -> Result<Vec<Roof>> {
        let mut compute = vec![
            (
                Peak(Fp64),
                ptx::arithmetic(Format::Double, true),
                "FMA chains",
            ),
            (
                NoFma(Fp64),
                ptx::arithmetic(Format::Double, false),
                "chains of additions",
            ),
            (
                Peak(Fp32),
                ptx::arithmetic(Format::Single, true),
                "FMA chains",
            ),
            (
                NoFma(Fp32),
                ptx::arithmetic(Format::Single, false),
                "chains of additions",
            ),
            (
                Peak(Fp16),
                ptx::arithmetic(Format::HalfPair, true),
                "chains of paired FMAs",
            ),
        ];
        let major = self
            .context
            .attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        if major >= 8 {
            compute.push((
                Peak(Fp64Tensor),
                ptx::tensor(major),
                "chains of matrix products",
            ));
        }
        let mut roofs = Vec::new();
        let mut add = |name: RoofName, kind, method: String, (value, contended)| {
            let roof = Roof::new(name, Device::Gpu, kind, value, &self.card.model);
            roofs.push(Roof {
                method,
                contended,
                ..roof
            });
        };
        for (name, source, method) in compute {
            progress(&name.to_string());
            add(
                name,
                RoofKind::Compute,
                method.into(),
                self.best_rate(&source, TILE_BYTES)?,
            );
        }
        let levels = [
            (Level::L1, "ca", TILE_BYTES),
            (
                Level::L2,
                "cg",
                floor_power_of_two(self.l2_bytes / 2).max(TILE_BYTES),
            ),
            (Level::Dram, "cg", self.buffer.bytes),
        ];
        for (level, caching, bytes) in levels {
            let name = RoofName::Level(level);
            progress(&name.to_string());
            let method = format!("16-byte loads over {} KiB", bytes >> 10);
            add(
                name,
                RoofKind::Bandwidth,
                method,
                self.best_rate(&ptx::loads(caching), bytes)?,
            );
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
            Ok::<_, Error>((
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
        // Blocks that stay on the card drift apart, and would find each other's data in L2. So a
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
        assert_eq!(buffer_bytes(600 << 20, l2), Err(Error::out_of_memory()));
        assert_eq!(buffer_bytes(0, l2), Err(Error::out_of_memory()));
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
