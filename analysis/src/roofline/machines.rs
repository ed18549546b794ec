//! The nodes and GPUs of a run, and each rank's share of their roofs.
//!
//! A node's roofs are divided among its ranks by their threads, and a GPU's among the ranks that use it. A
//! merged profile has only the first node's roofs.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use kroof_core::profile::{
    CpuList, Device, Hardware, Latencies, Placement, Profile, Roof, RoofName,
};

/// More than any machine runs; it bounds the search for missing ranks.
const MOST_RANKS: u32 = 1 << 24;

/// One node of a run.
#[derive(Debug, Clone)]
pub struct Machine {
    /// Its name.
    pub host: String,
    /// Its processors and GPU, with the placement of all its ranks together.
    pub hardware: Hardware,
    /// The roofs of that whole placement, and of the whole GPU.
    pub roofs: Vec<Roof>,
    /// What single operations cost on its processor, if that is known.
    pub latencies: Option<Latencies>,
    /// The devices on which work was counted.
    pub counted_on: BTreeSet<Device>,
    /// Whether another tool measured the run, so that kroof cannot supply its roofs.
    pub is_imported: bool,
}

impl Machine {
    /// A node of which nothing has been measured.
    pub fn new(host: String, hardware: Hardware) -> Self {
        Self {
            host,
            hardware,
            roofs: Vec::new(),
            latencies: None,
            counted_on: BTreeSet::new(),
            is_imported: false,
        }
    }
}

struct Rank {
    number: u32,
    machine: usize,
    threads: u32,
    gpu: Option<String>,
}

#[derive(Default)]
pub(super) struct Machines {
    machines: Vec<Machine>,
    /// For each machine, the ranks that its launcher started there.
    started: Vec<u32>,
    hosts: HashMap<String, usize>,
    ranks: Vec<Rank>,
    places: HashMap<Option<u32>, u32>,
    /// How many ranks a merged profile holds.
    merged_ranks: Option<u32>,
    /// The ranks that a merged profile lacks.
    merged_missing: Vec<u32>,
    /// How many ranks the launcher started.
    started_ranks: u32,
}

impl Machines {
    /// Returns the place of the profile's rank among the ranks so far.
    pub fn add(&mut self, profile: &Profile) -> u32 {
        let Profile {
            metadata, hardware, ..
        } = profile;
        if let Some(ranks) = &profile.ranks {
            (self.merged_ranks, self.merged_missing) = (Some(ranks.count), ranks.missing.clone());
        } else if metadata.rank.is_some() {
            self.started_ranks = self
                .started_ranks
                .max(metadata.ranks.unwrap_or(0).min(MOST_RANKS));
        }
        let place = *self
            .places
            .entry(metadata.rank)
            .or_insert(self.ranks.len() as u32);
        let index = *self
            .hosts
            .entry(metadata.host.clone())
            .or_insert(self.machines.len());
        let is_new_rank = place as usize == self.ranks.len();
        match self.machines.get_mut(index) {
            None => {
                let (host, hardware) = (metadata.host.clone(), hardware.clone());
                self.machines.push(Machine::new(host, hardware));
                self.started.push(metadata.local_ranks.unwrap_or(1));
            }
            Some(machine) if is_new_rank => machine.hardware.add_rank_of_node(hardware),
            // Of a lone process's profiles, the one with the most threads sets the roofs.
            Some(machine) if machine.hardware.placement.ranks.is_none() => {
                if hardware.placement.threads > machine.hardware.placement.threads {
                    machine.hardware.placement.clone_from(&hardware.placement);
                    machine.roofs.retain(|roof| roof.device != Device::Cpu);
                    self.ranks[place as usize].threads = hardware.placement.threads;
                }
                machine.hardware.gpu = machine.hardware.gpu.take().or_else(|| hardware.gpu.clone());
            }
            Some(_) => {}
        }
        if is_new_rank {
            self.ranks.push(Rank {
                number: metadata.rank.unwrap_or(0),
                machine: index,
                threads: hardware.placement.threads / hardware.placement.ranks.unwrap_or(1).max(1),
                gpu: hardware.gpu.as_ref().map(|gpu| gpu.uuid.clone()),
            });
        }
        let machine = &mut self.machines[index];
        machine.is_imported |= metadata.imported.is_some();
        if machine.latencies.is_none() && machine.hardware.cpu == hardware.cpu {
            machine.latencies = profile.latencies.clone().filter(Latencies::is_sound);
        }
        let threads = machine.hardware.placement.threads;
        let is_narrower =
            machine.hardware.placement.ranks.is_none() && hardware.placement.threads < threads;
        for roof in profile.roofs.iter().filter(|roof| roof.is_sound()) {
            let is_known = |known: &Roof| {
                (known.device, &known.name, known.threads)
                    == (roof.device, &roof.name, roof.threads)
            };
            if !(is_narrower && roof.device == Device::Cpu || machine.roofs.iter().any(is_known)) {
                machine.roofs.push(roof.clone());
            }
        }
        place
    }

    pub fn rank_count(&self) -> u32 {
        self.merged_ranks.unwrap_or(self.ranks.len() as u32).max(1)
    }

    pub fn missing_ranks(&self) -> Vec<u32> {
        let absent = (0..self.started_ranks).filter(|&rank| !self.places.contains_key(&Some(rank)));
        absent.chain(self.merged_missing.iter().copied()).collect()
    }

    /// Settles each node's placement and roofs, and divides them among its ranks.
    pub fn shares(
        &mut self,
        counted_on: &BTreeSet<Device>,
        mut supply_roofs: impl FnMut(&mut Machine),
    ) -> Shares {
        for (machine, &started) in self.machines.iter_mut().zip(&self.started) {
            add_absent_ranks(&mut machine.hardware, started);
            let placement = &machine.hardware.placement;
            machine
                .roofs
                .retain(|roof| roof.device == Device::Gpu || placement.has_roof(roof));
            machine.counted_on.clone_from(counted_on);
            supply_roofs(machine);
        }
        let mut on_gpu: HashMap<_, u32> = HashMap::new();
        self.ranks
            .iter()
            .for_each(|rank| *on_gpu.entry((rank.machine, &rank.gpu)).or_default() += 1);
        let share = |rank: &Rank| {
            let hardware = &self.machines[rank.machine].hardware;
            let placement = &hardware.placement;
            let in_merged = hardware
                .gpu
                .as_ref()
                .and_then(|gpu| gpu.ranks)
                .filter(|_| self.merged_ranks.is_some());
            let cpu = match placement.ranks {
                Some(ranks) if rank.threads == 0 || placement.threads == 0 => {
                    1.0 / f64::from(ranks.max(1))
                }
                Some(_) => f64::from(rank.threads) / f64::from(placement.threads),
                None => 1.0,
            };
            let gpu = 1.0
                / f64::from(
                    in_merged
                        .unwrap_or(on_gpu[&(rank.machine, &rank.gpu)])
                        .max(1),
                );
            RankShare {
                number: rank.number,
                machine: rank.machine,
                cpu,
                gpu,
            }
        };
        let ranks = self.ranks.iter().map(share).collect();
        let mut shares = Shares {
            ranks,
            machines: self.machines.clone(),
            mean: Vec::new(),
        };
        shares.mean = shares.average();
        shares
    }
}

/// Ranks whose profiles are missing still took their share of the node.
fn add_absent_ranks(hardware: &mut Hardware, started: u32) {
    let placement = &mut hardware.placement;
    let present = placement.ranks.unwrap_or(1).max(1);
    if present < started {
        let threads = (placement.threads / present).saturating_mul(started);
        let all_cpus = 0..hardware.cpu.logical_cpus.min(CpuList::LIMIT);
        let are_unbound = placement.cpus.len() >= threads as usize;
        let cpus = if are_unbound {
            placement.cpus.clone()
        } else {
            all_cpus.collect()
        };
        *placement = Placement {
            threads,
            cpus,
            ranks: Some(started),
            ..Default::default()
        };
    }
}

struct RankShare {
    number: u32,
    machine: usize,
    cpu: f64,
    gpu: f64,
}

impl RankShare {
    fn of(&self, device: Device) -> f64 {
        match device {
            Device::Cpu => self.cpu,
            _ => self.gpu,
        }
    }
}

/// Each rank's roofs.
pub(super) struct Shares {
    ranks: Vec<RankShare>,
    machines: Vec<Machine>,
    mean: Vec<Roof>,
}

impl Shares {
    pub fn number_of(&self, rank: u32) -> u32 {
        self.ranks[rank as usize].number
    }

    /// The nodes, with what was supplied for them.
    pub fn machines(&self) -> &[Machine] {
        &self.machines
    }

    pub fn machine_number(&self, rank: u32) -> usize {
        self.ranks[rank as usize].machine
    }

    pub fn roof_of(&self, rank: u32, device: Device, name: RoofName) -> Option<f64> {
        let whole = value_of(
            &self.machines[self.machine_number(rank)].roofs,
            device,
            name,
        )?;
        Some(whole * self.ranks[rank as usize].of(device))
    }

    pub fn mean_of(&self, device: Device, name: RoofName) -> Option<f64> {
        value_of(&self.mean, device, name)
    }

    /// A rank's roofs on `devices`, as the mean of the ranks that have them.
    pub fn mean_roofs(&self, devices: &BTreeSet<Device>) -> Vec<Roof> {
        let is_used = |roof: &&Roof| devices.is_empty() || devices.contains(&roof.device);
        self.mean.iter().filter(is_used).cloned().collect()
    }

    fn average(&self) -> Vec<Roof> {
        let mut places = BTreeMap::new();
        let mut sums: Vec<(Roof, f64)> = Vec::new();
        for rank in &self.ranks {
            for roof in &self.machines[rank.machine].roofs {
                let place = *places.entry((roof.device, &roof.name)).or_insert_with(|| {
                    sums.push((
                        Roof {
                            value: 0.0,
                            share: None,
                            ..roof.clone()
                        },
                        0.0,
                    ));
                    sums.len() - 1
                });
                let (sum, count) = &mut sums[place];
                sum.value += roof.value * rank.of(roof.device);
                *sum.share.get_or_insert(0.0) += rank.of(roof.device);
                sum.contended |= roof.contended;
                *count += 1.0;
            }
        }
        let mean = |(sum, count): (Roof, f64)| Roof {
            value: sum.value / count,
            share: sum
                .share
                .map(|share| share / count)
                .filter(|&share| share < 1.0),
            ..sum
        };
        sums.into_iter().map(mean).collect()
    }

    /// Says so if the mean roofs are not every rank's.
    pub fn note(&self) -> Option<String> {
        let is_unlike = |rank: u32, mean: &Roof| {
            self.roof_of(rank, mean.device, mean.name)
                .is_none_or(|own| (own / mean.value - 1.0).abs() > 0.1)
        };
        let differ = self
            .mean
            .iter()
            .any(|mean| (0..self.ranks.len() as u32).any(|rank| is_unlike(rank, mean)));
        differ.then(|| {
            "The ranks' roofs differ, or some are unknown; the roofs shown are their mean.".into()
        })
    }
}

fn value_of(roofs: &[Roof], device: Device, name: RoofName) -> Option<f64> {
    roofs
        .iter()
        .find(|roof| roof.device == device && roof.name == name)
        .map(|roof| roof.value)
}
