//! Roofs kept between runs: one file for each processor and placement, and one for each GPU model.
//! A processor's latencies lie beside its roofs.

use std::path::{Path, PathBuf};
use std::{fs, io};

use kroof_core::files::write_atomically;
use kroof_core::profile::{Cpu, Device, Gpu, Hardware, Latencies, Placement, Roof};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Rises when the kernels change enough that older roofs should be measured again.
const METHOD: u32 = 1;
const LARGEST_FILE: u64 = 1 << 20;

/// The cached roofs of `hardware`'s processor and GPU.
///
/// With several `ranks_on_node`, these are the roofs of all the ranks' threads together.
pub fn cached_roofs(hardware: &Hardware, ranks_on_node: u32, cache_folder: &Path) -> Vec<Roof> {
    let cache = RoofCache::new(cache_folder);
    let Hardware {
        cpu,
        placement,
        gpu,
    } = hardware;
    let host = if ranks_on_node > 1 {
        let threads = placement
            .threads
            .saturating_mul(ranks_on_node)
            .min(cpu.logical_cpus);
        cache.find(cpu, threads, |roof| {
            roof.cpus.iter().any(|cpu| placement.cpus.contains(cpu))
        })
    } else {
        cache.of_cpu(cpu, placement)
    };
    let gpu = gpu.as_ref().and_then(|gpu| cache.of_gpu(gpu));
    host.into_iter().chain(gpu).flatten().collect()
}

/// The roofs in kroof's cache folder, which nodes may share.
pub struct RoofCache {
    folder: PathBuf,
}

impl RoofCache {
    /// The roofs kept beneath `cache_folder`.
    pub fn new(cache_folder: &Path) -> Self {
        Self {
            folder: cache_folder.join("roofs"),
        }
    }

    /// The roofs of `cpu` under `placement`, which may be that of a node's ranks together.
    pub fn of_cpu(&self, cpu: &Cpu, placement: &Placement) -> Option<Vec<Roof>> {
        if placement.threads_per_numa_node.is_empty() {
            return self.find(cpu, placement.busy_cpus(), |roof| placement.has_roof(roof));
        }
        read(&self.cpu_file(cpu, placement), Device::Cpu)
    }

    /// The roofs of GPUs like `gpu`.
    pub fn of_gpu(&self, gpu: &Gpu) -> Option<Vec<Roof>> {
        read(&self.gpu_file(gpu), Device::Gpu)
    }

    /// Keeps a processor's roofs, unless they were contended.
    pub fn keep_cpu(&self, cpu: &Cpu, placement: &Placement, roofs: &[Roof]) -> io::Result<()> {
        write(&self.cpu_file(cpu, placement), roofs)
    }

    /// Keeps a GPU's roofs, unless they were contended.
    pub fn keep_gpu(&self, gpu: &Gpu, roofs: &[Roof]) -> io::Result<()> {
        write(&self.gpu_file(gpu), roofs)
    }

    /// The latencies of `cpu`, which hold under any placement.
    pub fn latencies(&self, cpu: &Cpu) -> Option<Latencies> {
        read_json(&self.latencies_file(cpu)).filter(Latencies::is_sound)
    }

    /// Keeps a processor's latencies, unless they were contended.
    pub fn keep_latencies(&self, cpu: &Cpu, latencies: &Latencies) -> io::Result<()> {
        if latencies.contended {
            return Ok(());
        }
        write_json(&self.latencies_file(cpu), latencies)
    }

    /// The file that commands on `host` lock, so that they measure one at a time.
    pub fn lock_file(&self, host: &str) -> io::Result<fs::File> {
        fs::create_dir_all(&self.folder)?;
        fs::File::create(self.folder.join(format!("host-{:016x}.lock", hash(host))))
    }

    /// Roofs of `threads` threads that `suit`, whatever their placement.
    fn find(&self, cpu: &Cpu, threads: u32, suit: impl Fn(&Roof) -> bool) -> Option<Vec<Roof>> {
        let prefix = format!("{threads}threads-");
        let mut files: Vec<PathBuf> = (fs::read_dir(self.cpu_folder(cpu)).ok()?.flatten())
            .filter(|entry| entry.file_name().to_string_lossy().starts_with(&prefix))
            .map(|entry| entry.path())
            .collect();
        files.sort();
        let mut sets = files.iter().filter_map(|file| read(file, Device::Cpu));
        sets.find(|roofs| roofs.iter().all(&suit))
    }

    fn cpu_folder(&self, cpu: &Cpu) -> PathBuf {
        let fingerprint = serde_json::to_string(cpu).unwrap_or_default();
        self.folder.join(format!("cpu-{:016x}", hash(&fingerprint)))
    }

    fn latencies_file(&self, cpu: &Cpu) -> PathBuf {
        self.cpu_folder(cpu).join("latencies.json")
    }

    fn cpu_file(&self, cpu: &Cpu, placement: &Placement) -> PathBuf {
        let Placement {
            cores,
            last_level_caches,
            threads_per_numa_node,
            ..
        } = placement;
        let shape = hash(&format!(
            "{cores} {last_level_caches} {threads_per_numa_node:?}"
        ));
        self.cpu_folder(cpu).join(format!(
            "{}threads-{shape:016x}.json",
            placement.busy_cpus()
        ))
    }

    fn gpu_file(&self, gpu: &Gpu) -> PathBuf {
        let fingerprint = format!("{} {}", gpu.model, gpu.multiprocessors);
        self.folder
            .join(format!("gpu-{:016x}.json", hash(&fingerprint)))
    }
}

/// FNV-1a, which unlike the standard hasher is the same in every build.
fn hash(text: &str) -> u64 {
    let bytes = METHOD.to_le_bytes().into_iter().chain(text.bytes());
    bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}

/// A damaged file counts as none, and the next measurement replaces it.
fn read_json<T: DeserializeOwned>(file: &Path) -> Option<T> {
    fs::metadata(file)
        .ok()
        .filter(|file| file.is_file() && file.len() <= LARGEST_FILE)?;
    let text = fs::read_to_string(file).ok()?;
    serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()
}

fn read(file: &Path, device: Device) -> Option<Vec<Roof>> {
    let roofs: Vec<Roof> = read_json(file)?;
    let sound = |roof: &Roof| roof.device == device && roof.is_sound();
    (!roofs.is_empty() && roofs.iter().all(sound)).then_some(roofs)
}

fn write(file: &Path, roofs: &[Roof]) -> io::Result<()> {
    if roofs.iter().any(|roof| roof.contended) {
        return Ok(());
    }
    write_json(file, &roofs)
}

fn write_json(file: &Path, value: &impl Serialize) -> io::Result<()> {
    fs::create_dir_all(file.parent().unwrap_or(file))?;
    write_atomically(file, |out| Ok(serde_json::to_writer_pretty(out, value)?))
}

#[cfg(test)]
mod tests {
    use kroof_core::profile::RoofKind;

    use super::*;

    fn node(threads: u32, cpus: &str, threads_per_numa_node: &[u32]) -> Hardware {
        Hardware {
            cpu: Cpu {
                model: "model".into(),
                logical_cpus: 16,
                ..Cpu::default()
            },
            placement: Placement {
                threads,
                cpus: cpus.parse().unwrap(),
                threads_per_numa_node: threads_per_numa_node.into(),
                ..Placement::default()
            },
            gpu: None,
        }
    }

    fn keep(folder: &Path, hardware: &Hardware, contended: bool) -> Vec<Roof> {
        let roofs = vec![Roof {
            threads: Some(hardware.placement.threads),
            cpus: hardware.placement.cpus.clone(),
            contended,
            ..Roof::new("DRAM", Device::Cpu, RoofKind::Bandwidth, 1e10, "model")
        }];
        RoofCache::new(folder)
            .keep_cpu(&hardware.cpu, &hardware.placement, &roofs)
            .unwrap();
        roofs
    }

    #[test]
    fn roofs_serve_only_the_same_processor_threads_and_placement() {
        let folder = tempfile::tempdir().unwrap();
        let roofs = keep(folder.path(), &node(4, "0-3", &[4]), false);
        let found = |hardware| cached_roofs(&hardware, 1, folder.path());
        assert_eq!(found(node(4, "8-11", &[4])), roofs);
        assert_eq!(found(node(2, "0-3", &[2])), []);
        assert_eq!(found(node(4, "0-1,8-9", &[2, 2])), []);
        let mut other = node(4, "0-3", &[4]);
        other.cpu.signature = "another generation".into();
        assert_eq!(found(other), []);
    }

    #[test]
    fn a_rank_gets_the_roofs_of_all_the_ranks_on_its_node() {
        let folder = tempfile::tempdir().unwrap();
        keep(folder.path(), &node(2, "2-3", &[2]), false);
        assert_eq!(cached_roofs(&node(2, "2-3", &[2]), 2, folder.path()), []);
        let together = keep(folder.path(), &node(4, "0-3", &[4]), false);
        assert_eq!(
            cached_roofs(&node(2, "2-3", &[2]), 2, folder.path()),
            together
        );
    }

    #[test]
    fn only_sound_and_uncontended_latencies_are_served() {
        let folder = tempfile::tempdir().unwrap();
        let (cache, cpu) = (RoofCache::new(folder.path()), node(1, "0", &[1]).cpu);
        let served = |cycle, contended| {
            let latencies = Latencies {
                cycle,
                issue: 1e-10,
                load_interval: 1e-10,
                store_interval: 1e-10,
                store_to_load: 1e-9,
                atomic: 1e-9,
                page_fault: 1e-6,
                contended,
                ..Latencies::default()
            };
            cache.keep_latencies(&cpu, &latencies).unwrap();
            cache.latencies(&cpu).map(|latencies| latencies.cycle)
        };
        assert_eq!(served(1e-9, true), None);
        assert_eq!(served(1e-9, false), Some(1e-9));
        assert_eq!(served(-1.0, false), None);
    }

    #[test]
    fn contended_and_damaged_roofs_are_not_served() {
        let folder = tempfile::tempdir().unwrap();
        let hardware = node(4, "0-3", &[4]);
        keep(folder.path(), &hardware, true);
        assert_eq!(cached_roofs(&hardware, 1, folder.path()), []);
        keep(folder.path(), &hardware, false);
        let file = RoofCache::new(folder.path()).cpu_file(&hardware.cpu, &hardware.placement);
        let negative = fs::read_to_string(&file)
            .unwrap()
            .replace("10000000000", "-1");
        for damaged in ["", "[]", "[{\"name\"", &negative] {
            fs::write(&file, damaged).unwrap();
            assert_eq!(cached_roofs(&hardware, 1, folder.path()), [], "{damaged}");
        }
    }
}
