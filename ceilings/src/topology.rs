//! Cores, caches and NUMA nodes, from sysfs.
//!
//! Every profiled process runs this, so it reads a file for each NUMA node and last-level cache,
//! but none for each CPU.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::PathBuf;

use kroof_core::profile::{Cache, Cpu, CpuList, Placement};

use crate::identity::identify;
use crate::kernels::Kernels;

pub(crate) struct Topology {
    root: PathBuf,
    online: CpuList,
    numa_nodes: Vec<CpuList>,
    /// The first CPU's data caches, nearest first, each with its index in sysfs.
    caches: Vec<(u32, Cache)>,
}

/// Where threads go.
pub(crate) struct Layout {
    /// One CPU for each thread that can run at once.
    pub pinned: CpuList,
    pub placement: Placement,
}

impl Topology {
    pub fn of_this_node() -> Self {
        Self::read("/sys/devices/system".into())
    }

    fn read(root: PathBuf) -> Self {
        let mut this = Self {
            root,
            online: CpuList::default(),
            numa_nodes: Vec::new(),
            caches: Vec::new(),
        };
        this.online = this.list("cpu/online");
        let nodes = this.list("node/has_cpu");
        this.numa_nodes = nodes
            .iter()
            .map(|n| this.list(&format!("node/node{n}/cpulist")))
            .collect();
        this.caches = this.read_caches();
        this
    }

    fn text(&self, path: &str) -> Option<String> {
        // sysfs hands over a whole value in one read.
        let mut bytes = [0; 4096];
        let length = std::fs::File::open(self.root.join(path))
            .ok()?
            .read(&mut bytes)
            .ok()?;
        Some(str::from_utf8(&bytes[..length]).ok()?.trim().to_owned())
    }

    fn list(&self, path: &str) -> CpuList {
        self.text(path)
            .and_then(|text| text.parse().ok())
            .unwrap_or_default()
    }

    fn read_caches(&self) -> Vec<(u32, Cache)> {
        let cpu = self.online.iter().next().unwrap_or(0);
        let path = |index, name| format!("cpu/cpu{cpu}/cache/index{index}/{name}");
        let number = |index, name| self.text(&path(index, name))?.parse::<u32>().ok();
        let cache = |index| {
            let kibibytes: u64 = self
                .text(&path(index, "size"))?
                .strip_suffix('K')?
                .parse()
                .ok()?;
            Some(Cache {
                level: number(index, "level")?,
                bytes: Some(kibibytes << 10).filter(|&bytes| bytes > 0)?,
                line_bytes: number(index, "coherency_line_size").unwrap_or(64),
                ways: number(index, "ways_of_associativity").filter(|&ways| ways > 0),
                shared_by: self.list(&path(index, "shared_cpu_list")).len().max(1) as u32,
            })
        };
        let mut caches: Vec<_> = (0..)
            .map_while(|index| Some((index, self.text(&path(index, "type"))?)))
            .filter(|(_, kind)| kind != "Instruction")
            .filter_map(|(index, _)| Some((index, cache(index)?)))
            .collect();
        caches.sort_by_key(|(_, cache)| cache.level);
        caches
    }

    pub fn cpu(&self) -> Cpu {
        let identity = identify();
        Cpu {
            model: identity.model,
            signature: identity.signature,
            vectors: Kernels::widest()
                .map_or("", |kernels| kernels.name)
                .to_owned(),
            logical_cpus: self.online.len() as u32,
            numa_nodes: self.numa_nodes.len().max(1) as u32,
            caches: self.caches().cloned().collect(),
        }
    }

    pub fn caches(&self) -> impl Iterator<Item = &Cache> {
        self.caches.iter().map(|(_, cache)| cache)
    }

    /// For each of `cpus`, the lowest CPU in the list that it has at `path`.
    fn groups(&self, cpus: &CpuList, path: &str) -> Vec<u32> {
        let mut lowest = BTreeMap::new();
        for cpu in cpus.iter() {
            if !lowest.contains_key(&cpu) {
                let group = self.list(&format!("cpu/cpu{cpu}/{path}"));
                let first = group.iter().next().unwrap_or(cpu);
                lowest.extend(group.iter().chain([cpu]).map(|member| (member, first)));
            }
        }
        cpus.iter().map(|cpu| lowest[&cpu]).collect()
    }

    /// For each of `cpus`, the lowest CPU that shares its `nth` cache.
    pub fn cache_instances(&self, nth: usize, cpus: &CpuList) -> Vec<u32> {
        match self.caches.get(nth) {
            Some((index, _)) => self.groups(cpus, &format!("cache/index{index}/shared_cpu_list")),
            None => vec![0; cpus.len()],
        }
    }

    /// For each of `cpus`, the lowest CPU of its core.
    fn cores(&self, cpus: &CpuList) -> Vec<u32> {
        const SIBLINGS: &str = "topology/thread_siblings_list";
        let siblings = |cpu| -> Vec<u32> {
            self.list(&format!("cpu/cpu{cpu}/{SIBLINGS}"))
                .iter()
                .collect()
        };
        // Siblings are numbered side by side or a fixed stride apart, unless the cores differ.
        let first = siblings(0);
        let guess = |cpu: u32| match first[..] {
            [0, 1, ..] => cpu - cpu % first.len() as u32,
            [0, stride, ..] => cpu % stride,
            _ => cpu,
        };
        let last = self.online.iter().last().unwrap_or(0);
        let check = siblings(last);
        if check.len() == first.len() && check.first() == Some(&guess(last)) {
            cpus.iter().map(guess).collect()
        } else {
            self.groups(cpus, SIBLINGS)
        }
    }

    /// Spreads `threads` over `cpus`: across NUMA nodes, then last-level caches, then cores.
    pub fn place(&self, threads: u32, cpus: &CpuList) -> Layout {
        let threads = threads.max(1);
        let cores = self.cores(cpus);
        let caches = self.cache_instances(self.caches.len().saturating_sub(1), cpus);
        let node_of = |cpu| {
            self.numa_nodes
                .iter()
                .position(|node| node.contains(cpu))
                .unwrap_or(0)
        };
        let (mut in_core, mut in_cache, mut in_node) =
            (Occurrences::new(), Occurrences::new(), Occurrences::new());
        let mut order: Vec<_> = (cpus.iter().zip(cores).zip(caches))
            .map(|((cpu, core), cache)| {
                let node = node_of(cpu);
                let nth_of_core = in_core.next(core);
                let nth_of_cache = in_cache.next((nth_of_core, node, cache));
                let nth_of_node = in_node.next((nth_of_core, nth_of_cache, node));
                (
                    (nth_of_core, nth_of_cache, nth_of_node, node),
                    cpu,
                    core,
                    cache,
                )
            })
            .collect();
        order.sort_unstable();
        order.truncate(threads as usize);

        let (mut cores, mut caches, mut nodes) =
            (Occurrences::new(), Occurrences::new(), Occurrences::new());
        for &((.., node), _, core, cache) in &order {
            cores.next(core);
            caches.next(cache);
            nodes.next(node);
        }
        let mut threads_per_numa_node: Vec<u32> = nodes.0.into_values().collect();
        threads_per_numa_node.sort_unstable_by(|a, b| b.cmp(a));
        Layout {
            pinned: order.iter().map(|&(_, cpu, ..)| cpu).collect(),
            placement: Placement {
                threads,
                cpus: cpus.clone(),
                threads_per_numa_node,
                cores: cores.0.len() as u32,
                last_level_caches: caches.0.len() as u32,
                ranks: None,
            },
        }
    }
}

/// Counts how often each key has come.
struct Occurrences<K>(BTreeMap<K, u32>);

impl<K: Ord> Occurrences<K> {
    fn new() -> Self {
        Self(BTreeMap::new())
    }

    /// How often `key` came before this time.
    fn next(&mut self, key: K) -> u32 {
        let count = self.0.entry(key).or_default();
        *count += 1;
        *count - 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn topology_of(
        files: impl IntoIterator<Item = (String, String)>,
    ) -> (Topology, tempfile::TempDir) {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in files {
            let path = root.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text + "\n").unwrap();
        }
        (Topology::read(root.path().into()), root)
    }

    /// Two sockets of 64 cores with two threads each, and an L3 for every 8 cores.
    fn two_sockets() -> (Topology, tempfile::TempDir) {
        let fixed = [
            ("cpu/online", "0-255"),
            ("node/has_cpu", "0-1"),
            ("node/node0/cpulist", "0-63,128-191"),
            ("node/node1/cpulist", "64-127,192-255"),
            ("cpu/cpu0/cache/index0/type", "Instruction"),
            ("cpu/cpu0/cache/index1/type", "Unified"),
            ("cpu/cpu0/cache/index1/level", "3"),
            ("cpu/cpu0/cache/index1/size", "32768K"),
        ];
        let per_cpu = (0..256).flat_map(|cpu| {
            let (core, l3) = (cpu % 128, cpu % 128 / 8 * 8);
            let sharers = format!("{l3}-{},{}-{}", l3 + 7, l3 + 128, l3 + 135);
            [
                (
                    format!("cpu/cpu{cpu}/topology/thread_siblings_list"),
                    format!("{core},{}", core + 128),
                ),
                (
                    format!("cpu/cpu{cpu}/cache/index1/shared_cpu_list"),
                    sharers,
                ),
            ]
        });
        topology_of(
            fixed
                .map(|(path, text)| (path.into(), text.into()))
                .into_iter()
                .chain(per_cpu),
        )
    }

    fn shape(topology: &Topology, threads: u32, cpus: &str) -> (Vec<u32>, u32, u32) {
        let placement = topology.place(threads, &cpus.parse().unwrap()).placement;
        (
            placement.threads_per_numa_node,
            placement.last_level_caches,
            placement.cores,
        )
    }

    #[test]
    fn threads_spread_over_sockets_then_caches_then_cores() {
        let (node, _files) = two_sockets();
        assert_eq!(node.place(4, &node.online).pinned.to_string(), "0,8,64,72");
        assert_eq!(shape(&node, 128, "0-255"), (vec![64, 64], 16, 128));
        assert_eq!(shape(&node, 8, "0-7"), (vec![8], 1, 8));
        assert_eq!(shape(&node, 8, "0-3,128-131"), (vec![8], 1, 4));
        assert_eq!(shape(&node, 9, "64-65"), (vec![2], 1, 2));
        let cpu = node.cpu();
        assert_eq!(
            (cpu.logical_cpus, cpu.numa_nodes, cpu.caches.len()),
            (256, 2, 1)
        );
        assert_eq!(
            (cpu.caches[0].bytes, cpu.caches[0].shared_by),
            (32 << 20, 16)
        );
    }

    #[test]
    fn cores_of_two_kinds_are_read_one_by_one() {
        let siblings = ["0-1", "0-1", "2", "3"].into_iter().enumerate();
        let files = siblings.map(|(cpu, list)| {
            (
                format!("cpu/cpu{cpu}/topology/thread_siblings_list"),
                list.into(),
            )
        });
        let (node, _files) = topology_of(files.chain([("cpu/online".into(), "0-3".into())]));
        assert_eq!(node.place(3, &node.online).pinned.to_string(), "0,2-3");
    }

    #[test]
    fn a_system_without_sysfs_still_has_a_placement() {
        let (node, _files) = topology_of([]);
        assert_eq!(shape(&node, 2, "0-3"), (vec![2], 1, 2));
    }

    #[test]
    #[ignore = "a timing, not a check: run it with --release -- --ignored --nocapture"]
    fn time_to_describe_256_cpus() {
        let (node, files) = two_sockets();
        let once = |_| {
            let start = std::time::Instant::now();
            let topology = Topology::read(files.path().into());
            assert_eq!(topology.place(256, &node.online).placement.cores, 128);
            assert_eq!(topology.cpu().logical_cpus, 256);
            start.elapsed()
        };
        println!("{:?}", (0..20).map(once).min());
    }
}
