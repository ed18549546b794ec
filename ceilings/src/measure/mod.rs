//! Measures the roofs: many short trials of each kernel, in turn, of which the best counts.

mod load;
mod team;
mod trials;

use std::io;

use kroof_core::profile::{CpuList, Device, Placement, Roof, RoofKind, RoofName};

use crate::kernels::Kernels;
use crate::topology::Topology;
use trials::{Trials, Work};

/// Why the roofs could not be measured.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// No kernels for this architecture.
    #[error("kroof can measure roofs only on x86-64 and AArch64")]
    Architecture,
    /// No CPUs were given.
    #[error("there is no CPU to measure on; name some with --cpus")]
    NoCpus,
    /// A CPU is offline or belongs to another job.
    #[error(
        "cannot run on CPU {0}; measure in a job that has this CPU, or choose others with --cpus"
    )]
    Pin(u32),
    /// Too little memory for a working set beyond the caches.
    #[error("measuring DRAM needs {} MiB of free memory; free some, or ask the batch system for more", .0 >> 20)]
    Memory(usize),
    /// The system refused a thread.
    #[error("cannot start a thread ({0}); raise `ulimit -u`, or use fewer with --threads")]
    Thread(#[source] io::Error),
}

/// Measures the roofs of this node under `placement`, in about four seconds.
///
/// `progress` hears the fraction that is done.
pub fn measure(placement: &Placement, progress: impl FnMut(f64)) -> Result<Vec<Roof>, Error> {
    let kernels = Kernels::widest().ok_or(Error::Architecture)?;
    let topology = Topology::of_this_node();
    let cpus = topology.place(placement.threads, &placement.cpus).pinned;
    if cpus.is_empty() {
        return Err(Error::NoCpus);
    }
    let trials = Trials::new(
        kernels,
        &capacities(&topology, &cpus),
        cpus.len(),
        load::free_memory(),
    )?;
    let neighbours = load::Neighbours::watch(&cpus);
    let outcome = team::run(&trials, &cpus, progress)?;
    let contended = outcome.interrupted || neighbours.were_busy();

    let model = topology.cpu().model;
    let mut roofs: Vec<Roof> = Vec::new();
    let mut triad = None;
    for (trial, rates) in trials.all.iter().zip(outcome.rates) {
        let Some(&value) = rates.last() else { continue };
        if trial.roof == RoofName::Triad {
            // A program's times are means, so this is the median, which under load tells nothing.
            triad = Some(rates[rates.len() / 2]).filter(|_| !contended);
            continue;
        }
        let kind = match trial.work {
            Work::Arithmetic(_) => RoofKind::Compute,
            Work::Cache { .. } | Work::Dram(_) => RoofKind::Bandwidth,
        };
        let roof = Roof {
            threads: Some(cpus.len() as u32),
            cpus: cpus.clone(),
            method: format!("{} {}", kernels.name, trials.describe(trial)),
            contended,
            ..Roof::new(trial.roof, Device::Cpu, kind, value, &model)
        };
        match roofs.iter_mut().find(|known| known.name == roof.name) {
            Some(known) if known.value < value => *known = roof,
            Some(_) => {}
            None => roofs.push(roof),
        }
    }
    raise_peaks(&mut roofs);
    if let Some(dram) = roofs.iter_mut().find(|roof| roof.name == RoofName::DRAM) {
        dram.triad_fraction = triad.map(|rate| rate / dram.value);
    }
    Ok(roofs)
}

/// Each cache's level, and the bytes of it that one of the threads on `cpus` can count on.
fn capacities(topology: &Topology, cpus: &CpuList) -> Vec<(u32, usize)> {
    let share = |(nth, cache): (usize, &kroof_core::profile::Cache)| {
        let mut instances = topology.cache_instances(nth, cpus);
        instances.sort_unstable();
        let sharers = instances
            .chunk_by(|a, b| a == b)
            .map(<[u32]>::len)
            .max()
            .unwrap_or(1);
        (cache.level, cache.bytes as usize / sharers)
    };
    topology.caches().enumerate().map(share).collect()
}

/// Where adds and multiplies have pipes of their own they match FMA, and may pass it by a hair.
fn raise_peaks(roofs: &mut [Roof]) {
    for index in 0..roofs.len() {
        if let RoofName::Peak(precision) = roofs[index].name
            && let Some(lower) = roofs
                .iter()
                .find(|roof| roof.name == RoofName::NoFma(precision))
                .cloned()
            && lower.value > roofs[index].value
        {
            (roofs[index].value, roofs[index].method) = (lower.value, lower.method);
        }
    }
}
