//! The model of this machine's caches.

use kroof_core::component::Unavailable;
use kroof_core::profile::{Cache, Level};
use kroof_instruction_counter::{CacheLevel, CacheModel, Quantity};

/// Taken where the system does not tell.
const USUAL_L1: CacheLevel = CacheLevel {
    bytes: 32 << 10,
    ways: 8,
};

pub struct Caches {
    pub model: &'static CacheModel,
    /// Each memory level past L1, nearest first, and the traffic that it serves.
    pub levels: Vec<(Level, Quantity)>,
    /// The capacity of all instances of the last level.
    pub capacity: u64,
    pub description: String,
}

impl Caches {
    /// The caches of a process that is one of `ranks` on its node, which share the last level.
    pub fn of_this_machine(ranks: u32) -> Result<Self, Unavailable> {
        let cpu = kroof_ceilings::cpu();
        let mut shapes: Vec<_> = cpu.caches.iter().map(shape).collect();
        let instance_of_cpu = last_level_instances(cpu.logical_cpus);
        let instances = instance_of_cpu.iter().max().map_or(1, |most| most + 1) as u64;
        let mut capacity = 0;
        if let Some(last) = shapes.last_mut() {
            last.bytes /= u64::from(ranks).div_ceil(instances).max(1);
            let reached = kroof_ceilings::hardware(cpu.logical_cpus)
                .placement
                .last_level_caches;
            capacity = last.bytes * u64::from(reached.max(1));
        }
        let model = CacheModel::new(&shapes, instance_of_cpu).ok_or_else(|| {
            Unavailable::new(
                "the caches are not simulated, because the system does not describe them",
                "make /sys/devices/system/cpu readable",
            )
        })?;

        let names: Vec<_> = cpu
            .caches
            .iter()
            .map(|cache| Level::cache(cache.level))
            .collect();
        let sizes = names.iter().zip(&shapes);
        let sizes: Vec<_> = sizes
            .map(|(name, shape)| format!("{name} {} KiB", shape.bytes >> 10))
            .collect();
        let behind = names.iter().skip(1).copied().chain([Level::Dram]);
        Ok(Self {
            // Code caches keep referring to it for as long as the process lives.
            model: Box::leak(Box::new(model)),
            levels: behind.zip((0..).map(Quantity::TrafficBehind)).collect(),
            capacity,
            description: format!("simulated {}, without prefetching", sizes.join(", ")),
        })
    }

    /// The traffic with main memory.
    pub fn memory(&self) -> Quantity {
        Quantity::TrafficBehind(self.levels.len() - 1)
    }
}

fn shape(cache: &Cache) -> CacheLevel {
    CacheLevel {
        bytes: cache.bytes,
        ways: cache.ways.filter(|&ways| ways > 0).unwrap_or(USUAL_L1.ways),
    }
}

/// The shape of this machine's L1 data cache.
pub fn first_level() -> CacheLevel {
    let caches = kroof_ceilings::cpu().caches;
    let first = caches.first().filter(|it| it.level == 1 && it.bytes > 0);
    first.map_or(USUAL_L1, shape)
}

/// Numbers the instances of the last level, and gives each processor's.
fn last_level_instances(cpus: u32) -> Vec<usize> {
    let mut instances = Vec::new();
    let mut number = |cpu| {
        let sharers = (0..).map_while(|index| {
            let cache = format!("/sys/devices/system/cpu/cpu{cpu}/cache/index{index}");
            std::fs::read_to_string(cache + "/shared_cpu_list").ok()
        });
        let sharers = sharers.last();
        instances
            .iter()
            .position(|known| *known == sharers)
            .unwrap_or_else(|| {
                instances.push(sharers);
                instances.len() - 1
            })
    };
    (0..cpus).map(&mut number).collect()
}
