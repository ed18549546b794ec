//! How much of a node one rank has.

use std::collections::BTreeSet;

use kroof_core::profile::{Cache, Device, Latencies, Level, Roof};

use super::machines::Machine;
use crate::diagnosis::Host;

impl Machine {
    /// What the diagnosis needs to know of it, for a rank that has these `roofs`.
    pub(super) fn host<'a>(&self, roofs: &'a [Roof]) -> Host<'a> {
        let (cpu, placement) = (&self.hardware.cpu, &self.hardware.placement);
        let threads = (placement.threads / placement.ranks.unwrap_or(1).max(1)).max(1);
        let cache = |level| {
            let [one, all] = [1, threads].map(|threads| self.cache_bytes(level, threads));
            Some((level, [one? as f64, all? as f64]))
        };
        Host {
            latencies: self.latencies.clone().unwrap_or_else(Latencies::ordinary),
            is_assumed: self.latencies.is_none(),
            is_arm: cpu.signature.starts_with("aarch64"),
            roofs: roofs
                .iter()
                .filter(|roof| roof.device == Device::Cpu)
                .collect(),
            caches: Level::ALL.into_iter().filter_map(cache).collect(),
            threads: threads as usize,
            crowding: f64::from(placement.threads) / placement.cpus.len().max(1) as f64,
            vector_bytes: match cpu.vectors.as_str() {
                "avx512" => 64.0,
                "avx2" | "avx" => 32.0,
                _ => 16.0,
            },
        }
    }
    /// The bytes that `threads` threads of one rank can keep in `level` alone, while the node's other
    /// ranks use their share. More threads than the rank has count as all of them. None if the
    /// profile knows no such cache.
    fn cache_bytes(&self, level: Level, threads: u32) -> Option<u64> {
        let cache = self.cache(level)?;
        let instances = self.instances(cache);
        let ranks = self.hardware.placement.ranks.unwrap_or(1).max(1);
        let of = |instances: u32| cache.bytes.saturating_mul(instances.into());
        Some(of(threads.max(1)).min(of(instances) / u64::from(ranks)))
    }

    fn cache(&self, level: Level) -> Option<&Cache> {
        let mut caches = self.hardware.cpu.caches.iter();
        caches.find(|cache| Level::cache(cache.level) == level && cache.bytes > 0)
    }

    /// How many caches like `cache` the run's threads reach; at least one.
    fn instances(&self, cache: &Cache) -> u32 {
        let (cpu, placement) = (&self.hardware.cpu, &self.hardware.placement);
        let per_core = cpu.caches[0].shared_by.max(1);
        let recorded = match cache.shared_by <= per_core {
            true => placement.cores,
            false if cpu.caches.last() == Some(cache) => placement.last_level_caches,
            false => 0,
        };
        if recorded > 0 {
            return recorded;
        }
        // No rank knows how the others lie. Linux usually numbers the cores in order, and then
        // their second hardware threads.
        let cores = (cpu.logical_cpus / per_core).max(1);
        let cores_per_cache = (cache.shared_by / per_core).max(1);
        let reached: BTreeSet<u32> = (placement.cpus.iter())
            .map(|cpu| cpu % cores / cores_per_cache)
            .collect();
        (reached.len() as u32).min(placement.busy_cpus()).max(1)
    }
}

#[cfg(test)]
mod tests {
    use kroof_core::profile::{Cpu, Hardware, Placement};

    use super::*;

    const MIB: u64 = 1 << 20;

    /// 64 cores of two threads, with 1 MiB of L2 each and 32 MiB of L3 for every eight.
    fn node(placement: Placement) -> Machine {
        let cache = |(level, bytes, shared_by)| Cache {
            level,
            bytes,
            shared_by,
            ..Cache::default()
        };
        let cpu = Cpu {
            logical_cpus: 128,
            caches: [(1, 32 << 10, 2), (2, MIB, 2), (3, 32 * MIB, 16)]
                .map(cache)
                .into(),
            ..Cpu::default()
        };
        let hardware = Hardware {
            cpu,
            placement,
            gpu: None,
        };
        Machine::new("node".into(), hardware)
    }

    #[test]
    fn a_process_has_the_caches_that_its_threads_reach() {
        let machine = node(Placement {
            threads: 32,
            cpus: "0-15,64-79".parse().unwrap(),
            cores: 16,
            last_level_caches: 2,
            ..Placement::default()
        });
        assert_eq!(machine.cache_bytes(Level::L2, 32), Some(16 * MIB));
        assert_eq!(machine.cache_bytes(Level::L3, 32), Some(64 * MIB));
        assert_eq!(machine.cache_bytes(Level::L3, 1), Some(32 * MIB));

        assert_eq!(machine.cache_bytes(Level::Dram, 32), None);
    }

    #[test]
    fn ranks_divide_the_caches_that_they_share() {
        let machine = node(Placement {
            threads: 16,
            cpus: "0-15,64-79".parse().unwrap(),
            ranks: Some(16),
            ..Placement::default()
        });
        assert_eq!(machine.cache_bytes(Level::L2, 1), Some(MIB));
        assert_eq!(machine.cache_bytes(Level::L3, 1), Some(4 * MIB));
    }
}
