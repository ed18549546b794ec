//! Measures the roofs: many short trials of each kernel, in turn.
//!
//! A core and its own caches are only ever slowed by noise, so their best trial counts. The shared
//! cache and main memory have lucky moments that no program sustains, so their median trial does.
//!
//! Threads are spread over NUMA nodes, then last-level caches, then cores, and each touches its own memory
//! first. A measurement is contended, and never cached, if a thread lost a tenth of its time or the node's
//! other CPUs were busy.

mod team;
mod trials;

use std::collections::BTreeMap;

use kroof_core::profile::{CpuList, Device, Level, Placement, Roof, RoofKind, RoofName, Streams};

use crate::error::Error;
use crate::kernels::Kernels;
use crate::load;
use crate::topology::Topology;
use trials::{Trials, Work};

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
    let mut sustained: BTreeMap<RoofName, BTreeMap<Streams, f64>> = BTreeMap::new();
    for (trial, rates) in trials.all.iter().zip(outcome.rates) {
        let Some(&best) = rates.last() else { continue };
        let (kind, value) = match trial.work {
            Work::Arithmetic(_) => (RoofKind::Compute, best),
            Work::Cache { kernel, .. } | Work::Dram(kernel) => {
                // Under load the median tells of the load.
                let is_private = matches!(trial.roof, RoofName::Level(Level::L1 | Level::L2));
                let rate = if contended || is_private {
                    best
                } else {
                    rates[rates.len() / 2]
                };
                if let Some(pattern) = kernel.pattern {
                    let known = sustained
                        .entry(trial.roof)
                        .or_default()
                        .entry(pattern)
                        .or_default();
                    *known = rate.max(*known);
                }
                if !kernel.names_its_traffic() {
                    continue;
                }
                (RoofKind::Bandwidth, rate)
            }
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
    for roof in &mut roofs {
        let rates = sustained.remove(&roof.name).unwrap_or_default();
        roof.streams = rates
            .into_iter()
            .map(|(pattern, rate)| (pattern, rate / roof.value))
            .collect();
        roof.triad_fraction =
            (roof.streams.get(&Streams::Triad).copied()).filter(|_| roof.name == RoofName::DRAM);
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
