//! The kinds of core of a hybrid processor, each of which has a PMU of its own.

use kroof_core::profile::CpuList;

const PMUS: &str = "/sys/bus/event_source/devices";
/// Intel's, the performance cores first. Arm's are found by listing the PMUs.
const KNOWN: [&str; 3] = ["cpu_core", "cpu_atom", "cpu_lowpower"];

/// The cores that share a PMU.
pub(crate) struct CoreKind {
    /// The PMU's name in sysfs.
    pub name: String,
    /// What selects the PMU in `perf_event_attr`.
    pub pmu_type: u32,
    cpus: CpuList,
}

/// The kinds of core, or none where all cores are alike.
pub(crate) fn kinds() -> Vec<CoreKind> {
    let listed = std::fs::read_dir(PMUS).into_iter().flatten().flatten();
    let others = listed
        .filter_map(|entry| entry.file_name().into_string().ok())
        .filter(|name| !KNOWN.contains(&name.as_str()));
    let names = KNOWN.map(String::from).into_iter().chain(others);
    let kinds: Vec<_> = names.filter_map(CoreKind::read).collect();
    if kinds.len() > 1 { kinds } else { Vec::new() }
}

impl CoreKind {
    /// Only the PMU of a core has the file `cpus`.
    fn read(name: String) -> Option<Self> {
        let text = |file| std::fs::read_to_string(format!("{PMUS}/{name}/{file}")).ok();
        let cpus: CpuList = text("cpus")?.trim().parse().ok()?;
        cpus.iter().next()?;
        let pmu_type = text("type")?.trim().parse().ok()?;
        Some(Self {
            name,
            pmu_type,
            cpus,
        })
    }

    /// Does `work` with this thread on these cores, unless the process may not use them.
    pub fn visit(&self, work: impl FnOnce()) {
        const BYTES: usize = size_of::<libc::cpu_set_t>();
        let (mut before, mut these) = ([0u8; BYTES], [0u8; BYTES]);
        for cpu in self.cpus.iter().filter(|&cpu| cpu < 8 * BYTES as u32) {
            these[cpu as usize / 8] |= 1 << (cpu % 8);
        }
        // SAFETY: the kernel reads the mask, which has that many bytes.
        let move_to = |mask: &[u8; BYTES]| unsafe {
            libc::sched_setaffinity(0, BYTES, mask.as_ptr().cast()) == 0
        };
        // SAFETY: the kernel writes at most that many bytes.
        let is_known =
            unsafe { libc::sched_getaffinity(0, BYTES, before.as_mut_ptr().cast()) == 0 };
        if is_known && move_to(&these) {
            work();
            move_to(&before);
        }
    }
}
