//! What else uses this node: busy CPUs and memory.

use std::fs;
use std::path::Path;
use std::time::Instant;

use kroof_core::profile::CpuList;

use crate::sys;

/// A thread that had its CPU for less than this share of the time was competing for it.
const UNDISTURBED_SHARE: f64 = 0.9;

/// Watches whether the calling thread, which never sleeps, has to take turns on its CPU.
pub(crate) struct Turns {
    began: Instant,
    cpu_seconds: f64,
}

impl Turns {
    pub fn watch() -> Self {
        Self {
            began: Instant::now(),
            cpu_seconds: sys::thread_cpu_seconds(),
        }
    }

    pub fn were_lost(&self) -> bool {
        let had = sys::thread_cpu_seconds() - self.cpu_seconds;
        had < UNDISTURBED_SHARE * self.began.elapsed().as_secs_f64()
    }
}

/// Watches the CPUs that are not measured, whose work takes cache, bandwidth and power.
pub(crate) struct Neighbours<'a> {
    measured: &'a CpuList,
    before: Ticks,
}

#[derive(Debug, Default, PartialEq)]
struct Ticks {
    cpus: u32,
    busy: u64,
    all: u64,
}

impl<'a> Neighbours<'a> {
    pub fn watch(measured: &'a CpuList) -> Self {
        Self {
            measured,
            before: Ticks::now(measured),
        }
    }

    pub fn were_busy(&self) -> bool {
        Ticks::now(self.measured).busy_since(&self.before)
    }
}

impl Ticks {
    fn now(measured: &CpuList) -> Self {
        Self::parse(
            &fs::read_to_string("/proc/stat").unwrap_or_default(),
            measured,
        )
    }

    fn parse(stat: &str, measured: &CpuList) -> Self {
        let mut total = Self::default();
        for line in stat.lines() {
            let mut words = line.split_whitespace();
            let cpu = words
                .next()
                .and_then(|word| word.strip_prefix("cpu")?.parse().ok());
            let ticks: Vec<u64> = words.take(7).filter_map(|word| word.parse().ok()).collect();
            if let (Some(cpu), [_, _, _, idle, waiting, ..]) = (cpu, &ticks[..])
                && !measured.contains(cpu)
            {
                let all: u64 = ticks.iter().sum();
                total.cpus += 1;
                total.all += all;
                total.busy += all - idle - waiting;
            }
        }
        total
    }

    /// Daemons and an editor do not count: it takes most of a CPU, and a tenth of a large node.
    fn busy_since(&self, before: &Self) -> bool {
        let cpus = f64::from(self.cpus);
        let busy = self.busy.saturating_sub(before.busy) as f64;
        let all = self.all.saturating_sub(before.all).max(1) as f64;
        busy / all * cpus > (cpus / 10.0).max(0.75)
    }
}

/// The bytes that this process can take without swapping or passing its job's limit.
pub(crate) fn free_memory() -> usize {
    let kibibytes = field(Path::new("/proc/meminfo"), "MemAvailable:");
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let limits = groups.lines().flat_map(|line| {
        let (root, group, [limit, stat_key]) = match line.split(':').collect::<Vec<_>>()[..] {
            [_, "", group] => ("/sys/fs/cgroup", group, ["memory.max", "anon "]),
            [_, "memory", group] => (
                "/sys/fs/cgroup/memory",
                group,
                ["memory.limit_in_bytes", "total_rss "],
            ),
            _ => return Vec::new(),
        };
        let headroom = |group: &Path| {
            let folder = Path::new(root).join(group);
            let used = field(&folder.join("memory.stat"), stat_key).unwrap_or(0);
            Some(field(&folder.join(limit), "")?.saturating_sub(used))
        };
        Path::new(group.trim_start_matches('/'))
            .ancestors()
            .filter_map(headroom)
            .collect()
    });
    limits
        .chain(kibibytes.map(|free| free << 10))
        .min()
        .unwrap_or(usize::MAX)
}

/// The number on the line of `file` that starts with `key`.
fn field(file: &Path, key: &str) -> Option<usize> {
    let text = fs::read_to_string(file).ok()?;
    text.lines()
        .find_map(|line| line.strip_prefix(key))?
        .split_whitespace()
        .next()?
        .parse()
        .ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_real_work_on_other_cpus_is_contention() {
        let after = |other_busy: u32| {
            let idle = 300 - other_busy;
            let stat = format!(
                "cpu 9 9 9 9 9 9 9\ncpu0 300 0 0 0 0 0 0\ncpu1 {other_busy} 0 0 {idle} 0 0 0\n"
            );
            Ticks::parse(&stat, &"0".parse().unwrap())
        };
        assert_eq!(
            after(30),
            Ticks {
                cpus: 1,
                busy: 30,
                all: 300
            }
        );
        assert!(!after(30).busy_since(&Ticks::default()));
        assert!(after(290).busy_since(&Ticks::default()));
    }
}
