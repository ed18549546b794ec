//! Finds the roofs and latencies that a run's profiles lack: in the cache, or by measuring this machine.
//!
//! Like nodes share one measurement, which is made when the last rank has ended.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Result, bail};
use kroof_analysis::roofline::Machine;
use kroof_core::profile::{
    Cpu, CpuList, Device, Gpu, Hardware, Latencies, Placement, Profile, Roof,
};
use kroof_core::settings::Settings;

use crate::commands::ceilings::Meter;

/// Each takes seconds, and a job on shared nodes may lie differently on every one.
const MOST_MEASUREMENTS: u32 = 4;

pub struct Supplier {
    meter: Meter,
    measurements: u32,
    /// Why nothing may be measured now.
    hindrance: Option<&'static str>,
    /// What came of each kind of node so far: a thousand like nodes need one measurement.
    answers: HashMap<String, Vec<Roof>>,
    /// The roofs that were added, by host.
    supplied: HashMap<String, Vec<Roof>>,
    /// What came of each processor's latencies so far.
    latencies: Vec<(Cpu, Option<Latencies>)>,
    /// What is still missing, and how to get it.
    pub notes: BTreeSet<String>,
}

impl Supplier {
    pub fn new(settings: &Settings, hindrance: Option<&'static str>) -> Self {
        let meter = Meter::new(settings);
        Self {
            meter,
            measurements: 0,
            hindrance,
            answers: HashMap::new(),
            supplied: HashMap::new(),
            latencies: Vec::new(),
            notes: BTreeSet::new(),
        }
    }

    /// Adds what `machine` lacks, and replaces roofs that were contended once better ones are cached.
    pub fn supply(&mut self, machine: &mut Machine) {
        if machine.is_imported {
            let advice = "The imported files hold no roofs, and kroof cannot measure those of another tool's run. For an AMD GPU, import rocprof-compute's roofline.csv with them.";
            let lacks_roofs = machine.roofs.is_empty() && !machine.counted_on.is_empty();
            return self.notes.extend(lacks_roofs.then(|| advice.into()));
        }
        for device in machine.counted_on.clone() {
            let own = || machine.roofs.iter().filter(|roof| roof.device == device);
            let roofs = match own().next() {
                None => self.find(machine, device),
                Some(_) if own().any(|roof| roof.contended) => {
                    self.cached(&machine.hardware, device).unwrap_or_default()
                }
                Some(_) => continue,
            };
            if !roofs.is_empty() {
                machine.roofs.retain(|roof| roof.device != device);
                machine.roofs.extend_from_slice(&roofs);
                self.supplied
                    .entry(machine.host.clone())
                    .or_default()
                    .extend(roofs);
            }
        }
        if machine.counted_on.contains(&Device::Cpu) {
            let better = match &machine.latencies {
                // A saved profile gives the same answer every time, until better ones are cached.
                Some(own) if own.contended => self.cached_latencies(&machine.hardware.cpu),
                Some(own) if has_all_for(own, &machine.hardware.placement) => None,
                _ => self.find_latencies(&machine.hardware),
            };
            machine.latencies = better.or(machine.latencies.take());
        }
    }

    /// Whether [`Self::add_to`] has anything to add.
    pub fn has_supplied(&self) -> bool {
        !self.supplied.is_empty() || self.latencies.iter().any(|(_, found)| found.is_some())
    }

    /// Puts what was supplied for its node into `profile`, and tells whether there was anything.
    pub fn add_to(&self, profile: &mut Profile) -> bool {
        let roofs = self.supplied.get(&profile.metadata.host);
        if let Some(roofs) = roofs {
            (profile.roofs).retain(|old| roofs.iter().all(|new| new.device != old.device));
            profile.roofs.extend_from_slice(roofs);
        }
        let latencies = self
            .answer_for(&profile.hardware.cpu)
            .and_then(Option::as_ref);
        if latencies.is_some() {
            profile.latencies = latencies.cloned();
        }
        roofs.is_some() || latencies.is_some()
    }

    fn answer_for(&self, cpu: &Cpu) -> Option<&Option<Latencies>> {
        let answer = self.latencies.iter().find(|(known, _)| known == cpu);
        answer.map(|(_, latencies)| latencies)
    }

    fn cached_latencies(&self, cpu: &Cpu) -> Option<Latencies> {
        self.meter.cache.as_ref()?.latencies(cpu)
    }

    fn find_latencies(&mut self, hardware: &Hardware) -> Option<Latencies> {
        let Hardware { cpu, placement, .. } = hardware;
        if let Some(answer) = self.answer_for(cpu) {
            return answer.clone();
        }
        let cached = || self.cached_latencies(cpu);
        let complete = || cached().filter(|known| has_all_for(known, placement));
        let measured = || {
            let may = kroof_ceilings::HAS_LATENCIES && self.hindrance.is_none();
            (may && *cpu == kroof_ceilings::cpu()).then_some(())?;
            let _turn = self.meter.take_turn();
            let cpus = placement_here(placement).cpus;
            // Another command may have measured meanwhile.
            complete().or_else(|| self.meter.measure_latencies(cpu, &cpus).ok())
        };
        let latencies = complete().or_else(measured).or_else(cached);
        self.latencies.push((cpu.clone(), latencies.clone()));
        latencies
    }

    fn find(&mut self, machine: &Machine, device: Device) -> Vec<Roof> {
        let hardware = &machine.hardware;
        let kind_of_node = match (device, &hardware.gpu) {
            (Device::Gpu, gpu) => format!(
                "{:?}",
                gpu.as_ref().map(|gpu| (&gpu.model, gpu.multiprocessors))
            ),
            _ => format!("{:?}", (&hardware.cpu, &hardware.placement)),
        };
        if let Some(roofs) = self.answers.get(&kind_of_node) {
            return roofs.clone();
        }
        let roofs = self
            .cached(hardware, device)
            .map_or_else(|| self.measure(hardware, device), Ok);
        let roofs = roofs.unwrap_or_else(|cause| {
            self.notes.insert(advice(machine, device, &cause));
            Vec::new()
        });
        self.answers.insert(kind_of_node, roofs.clone());
        roofs
    }

    fn cached(&self, hardware: &Hardware, device: Device) -> Option<Vec<Roof>> {
        let cache = self.meter.cache.as_ref()?;
        match device {
            Device::Cpu => cache.of_cpu(&hardware.cpu, &hardware.placement),
            _ => cache.of_gpu(hardware.gpu.as_ref()?),
        }
    }

    fn measure(&mut self, hardware: &Hardware, device: Device) -> Result<Vec<Roof>> {
        let is_here = |gpu: &Gpu| {
            kroof_cuda::gpus().is_ok_and(|gpus| gpus.iter().any(|own| own.same_model(gpu)))
        };
        let gpu = hardware.gpu.as_ref().filter(|_| device == Device::Gpu);
        let matches = match device {
            Device::Cpu => hardware.cpu == kroof_ceilings::cpu(),
            _ => gpu.is_some_and(is_here),
        };
        if !matches {
            bail!("this machine's hardware is different");
        } else if let Some(hindrance) = self.hindrance {
            bail!(hindrance);
        } else if gpu.is_none() && hardware.placement.cpus.is_empty() {
            bail!("the profile does not name the program's CPUs");
        }
        let _turn = self.meter.take_turn();
        let here = Hardware {
            placement: placement_here(&hardware.placement),
            ..hardware.clone()
        };
        // Another command may have measured meanwhile, or other ranks may have lain the same way.
        if let Some(roofs) = self.cached(&here, device) {
            return Ok(roofs);
        }
        self.measurements += 1;
        match gpu {
            _ if self.measurements > MOST_MEASUREMENTS => {
                bail!("the run has too many kinds of node")
            }
            Some(gpu) => self.meter.measure_gpu(gpu),
            None => self.meter.measure_cpu(&here.cpu, &here.placement),
        }
    }
}

/// Latencies that were measured on a single core lack what threads cost each other.
fn has_all_for(latencies: &Latencies, placement: &Placement) -> bool {
    latencies.contended_atomic.is_some() || placement.cores <= 1
}

/// `placement` on this node: on the CPUs that this command was given, if a lone process's threads
/// lie the same way there, and else on the program's own.
fn placement_here(placement: &Placement) -> Placement {
    let on = |cpus: &CpuList| kroof_ceilings::placement(placement.busy_cpus(), cpus);
    let (theirs, ours) = (on(&placement.cpus), on(&kroof_ceilings::allowed_cpus()));
    let lie_alike = Placement {
        cpus: ours.cpus.clone(),
        ..theirs.clone()
    } == ours;
    if lie_alike && placement.ranks.is_none() {
        ours
    } else {
        theirs
    }
}

fn advice(machine: &Machine, device: Device, cause: &anyhow::Error) -> String {
    let Hardware {
        cpu,
        placement,
        gpu,
    } = &machine.hardware;
    let (model, options) = match device {
        Device::Cpu if placement.threads == 0 => ("", String::new()),
        Device::Cpu => {
            let mut options = format!("--threads {}", placement.busy_cpus());
            if !placement.cpus.is_empty() {
                options += &format!(" --cpus {}", placement.cpus);
            }
            (cpu.model.as_str(), options)
        }
        _ => (
            gpu.as_ref().map_or("", |gpu| &gpu.model),
            "--device gpu".into(),
        ),
    };
    if model.is_empty() {
        return "The profile has no roofs, and does not say what hardware and threads to measure them on; profile the program again with `kroof roofline --`.".into();
    }
    format!(
        "The roofs of {model} are missing, and were not measured: {cause}. Run `kroof ceilings {options}` on {} \
         or a node like it, with the same KROOF_CACHE_DIR as here, and draw again; or draw there.",
        machine.host
    )
}
