//! The fingerprint of the machine that ran a program, and the part of it that the program used.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::roofs::Roof;

/// What a process ran on. Roofs belong to a processor and a placement, or to a GPU.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Hardware {
    /// The host's processors.
    pub cpu: Cpu,
    /// The threads that ran kernels, and where.
    pub placement: Placement,
    /// The GPU that Kokkos used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpu: Option<Gpu>,
}

/// A node's processors. Nodes with equal values have the same roofs.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Cpu {
    /// The maker's name for it; empty if the profile does not say.
    pub model: String,
    /// The design, which tells generations apart where a hypervisor gives them one name.
    pub signature: String,
    /// The widest vectors: `sse2`, `avx`, `avx2`, `avx512`, `neon`, or `sve` and its bits, as in `sve256`.
    pub vectors: String,
    /// Hardware threads that are online.
    pub logical_cpus: u32,
    /// NUMA nodes that have processors.
    pub numa_nodes: u32,
    /// The data caches, nearest the core first.
    pub caches: Vec<Cache>,
}

/// One instance of a data cache.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Cache {
    /// 1 for L1.
    pub level: u32,
    /// Its capacity.
    pub bytes: u64,
    /// The size of a line.
    pub line_bytes: u32,
    /// Its associativity, where the system tells.
    pub ways: Option<u32>,
    /// The hardware threads that share it.
    pub shared_by: u32,
}

/// The threads that ran kernels on one node, and how they lie on it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Placement {
    /// Their number.
    pub threads: u32,
    /// The CPUs that they were allowed on.
    pub cpus: CpuList,
    /// The busy CPUs of each NUMA node in use, most first.
    pub threads_per_numa_node: Vec<u32>,
    /// The physical cores that they occupy.
    pub cores: u32,
    /// The instances of the last-level cache that they reach.
    pub last_level_caches: u32,
    /// In a merged profile, the ranks on the node; `threads` and `cpus` then cover them all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ranks: Option<u32>,
}

impl Placement {
    /// The threads that can run at once: no more than there are CPUs.
    pub fn busy_cpus(&self) -> u32 {
        match self.cpus.len() {
            0 => self.threads,
            cpus => self.threads.min(cpus as u32),
        }
    }

    /// Whether a host `roof` is that of these threads. A rank cannot know how its neighbours lie,
    /// so the roofs that it carries are checked once the node's ranks are together.
    pub fn has_roof(&self, roof: &Roof) -> bool {
        let on_our_cpus = || roof.cpus.iter().all(|cpu| self.cpus.contains(cpu));
        self.ranks.unwrap_or(1) <= 1
            || roof
                .threads
                .is_none_or(|threads| threads == self.busy_cpus())
                && on_our_cpus()
    }
}

/// A GPU.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Gpu {
    /// The maker's name for it.
    pub model: String,
    /// Tells this GPU from others of its model.
    pub uuid: String,
    /// Such as `9.0`.
    pub compute_capability: String,
    /// Streaming multiprocessors.
    pub multiprocessors: u32,
    /// What one of them holds at once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub multiprocessor: Option<Multiprocessor>,
    /// Its memory.
    pub memory_bytes: u64,
    /// In a merged profile, the ranks that shared it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ranks: Option<u32>,
}

/// The capacity of a GPU's multiprocessor.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Multiprocessor {
    /// Resident threads.
    pub threads: u32,
    /// 32-bit registers.
    pub registers: u32,
    /// Shared memory.
    pub shared_bytes: u32,
}

impl Gpu {
    /// Whether `other` has the same roofs. A partition of a GPU has fewer multiprocessors.
    pub fn same_model(&self, other: &Self) -> bool {
        self.model == other.model && self.multiprocessors == other.multiprocessors
    }
}

impl Hardware {
    /// Adds another rank of the same node, so that this describes the ranks together.
    pub fn add_rank_of_node(&mut self, other: &Self) {
        let together =
            |a: Option<u32>, b: Option<u32>| Some(a.unwrap_or(1).saturating_add(b.unwrap_or(1)));
        let (ours, theirs) = (&self.placement, &other.placement);
        // How the ranks lie together is known only to the node.
        self.placement = Placement {
            threads: ours.threads.saturating_add(theirs.threads),
            cpus: ours.cpus.iter().chain(theirs.cpus.iter()).collect(),
            ranks: together(ours.ranks, theirs.ranks),
            ..Placement::default()
        };
        match (&mut self.gpu, &other.gpu) {
            (Some(gpu), Some(other)) if gpu.uuid == other.uuid => {
                gpu.ranks = together(gpu.ranks, other.ranks);
            }
            (None, other) => self.gpu.clone_from(other),
            _ => {}
        }
    }
}

/// A set of CPU numbers, written as Linux does: `0-3,8`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String")]
pub struct CpuList(BTreeSet<u32>);

impl CpuList {
    /// CPU numbers are below this, Linux's own limit.
    pub const LIMIT: u32 = 8192;

    /// The CPUs in rising order.
    pub fn iter(&self) -> impl Iterator<Item = u32> + '_ {
        self.0.iter().copied()
    }

    /// Whether `cpu` is among them.
    pub fn contains(&self, cpu: u32) -> bool {
        self.0.contains(&cpu)
    }

    /// Their number.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl FromIterator<u32> for CpuList {
    fn from_iter<I: IntoIterator<Item = u32>>(cpus: I) -> Self {
        Self(cpus.into_iter().collect())
    }
}

impl FromStr for CpuList {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = |text: &str| {
            text.trim()
                .parse::<u32>()
                .ok()
                .filter(|&cpu| cpu < Self::LIMIT)
        };
        let mut present = Vec::new();
        for part in text
            .split([',', ';'])
            .filter(|part| !part.trim().is_empty())
        {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            match (number(first), number(last)) {
                (Some(first), Some(last)) if first <= last => {
                    present.resize(present.len().max(last as usize + 1), false);
                    present[first as usize..=last as usize].fill(true);
                }
                _ => return Err(format!("expected CPUs below {} such as 0-3,8", Self::LIMIT)),
            }
        }
        Ok((0..)
            .zip(present)
            .filter_map(|(cpu, present)| present.then_some(cpu))
            .collect())
    }
}

impl fmt::Display for CpuList {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cpus: Vec<u32> = self.iter().collect();
        for (index, run) in cpus.chunk_by(|a, b| a + 1 == *b).enumerate() {
            write!(out, "{}{}", if index == 0 { "" } else { "," }, run[0])?;
            if let [_, .., last] = run {
                write!(out, "-{last}")?;
            }
        }
        Ok(())
    }
}

impl TryFrom<String> for CpuList {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<CpuList> for String {
    fn from(cpus: CpuList) -> Self {
        cpus.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cpu_lists_read_as_typed_and_print_as_linux_does() {
        let cpus: CpuList = " 8, 0 - 2;3,10-11\n".parse().unwrap();
        assert_eq!(cpus.to_string(), "0-3,8,10-11");
        for bad in ["3-1", "x", "-1", "0-4000000000"] {
            assert!(bad.parse::<CpuList>().is_err(), "{bad}");
        }
    }

    #[test]
    fn ranks_of_a_node_add_up_and_share_only_the_same_gpu() {
        let rank = |cpus: &str, uuid: &str| Hardware {
            placement: Placement {
                threads: 2,
                cpus: cpus.parse().unwrap(),
                ..Default::default()
            },
            gpu: Some(Gpu {
                uuid: uuid.into(),
                ..Gpu::default()
            }),
            ..Hardware::default()
        };
        let mut node = rank("0-1", "a");
        node.add_rank_of_node(&rank("2-3", "a"));
        node.add_rank_of_node(&rank("2-3", "b"));
        assert_eq!((node.placement.threads, node.placement.ranks), (6, Some(3)));
        assert_eq!(node.placement.busy_cpus(), 4);
        assert_eq!(node.gpu.unwrap().ranks, Some(2));
    }
}
