//! The event names that need no library: those of `perf list`, and raw codes.

use perf_event::Builder;
use perf_event::events::{Cache, CacheOp, CacheResult, Event, Hardware, Software, WhichCache};
use perf_event_open_sys::bindings::{
    PERF_TYPE_HARDWARE, PERF_TYPE_HW_CACHE, PERF_TYPE_RAW, PERF_TYPE_SOFTWARE,
};

/// What tells the kernel which event to count.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Encoding {
    pub kind: u32,
    pub config: [u64; 3],
    pub user: bool,
    pub kernel: bool,
}

impl Encoding {
    pub fn in_user_mode(kind: u32, config: [u64; 3]) -> Self {
        let mut encoding = Self {
            kind,
            config,
            user: true,
            kernel: false,
        };
        encoding.kernel = encoding.happens_in_kernel();
        encoding
    }

    pub fn of(event: impl Into<Event>) -> Self {
        let builder = Builder::new().kind(event);
        Self::in_user_mode(builder.attrs().type_, [builder.attrs().config, 0, 0])
    }

    pub fn is_software(&self) -> bool {
        self.kind == PERF_TYPE_SOFTWARE
    }

    /// Whether the kernel chooses the hardware event.
    pub fn is_generic(&self) -> bool {
        [PERF_TYPE_HARDWARE, PERF_TYPE_HW_CACHE].contains(&self.kind)
    }

    /// Whether it counts all time on the CPU, whichever modes are asked for.
    pub fn is_clock(&self) -> bool {
        let clocks = [Software::CPU_CLOCK as u64, Software::TASK_CLOCK as u64];
        self.is_software() && clocks.contains(&self.config[0])
    }

    /// Whether counting user mode alone would give 0, whatever the program did.
    pub fn happens_in_kernel(&self) -> bool {
        const CGROUP_SWITCHES: u64 = 11;
        let events = [
            Software::CONTEXT_SWITCHES as u64,
            Software::CPU_MIGRATIONS as u64,
            CGROUP_SWITCHES,
        ];
        self.is_software() && events.contains(&self.config[0])
    }
}

const HARDWARE: [(&[&str], Hardware); 10] = [
    (&["cycles", "cpu-cycles"], Hardware::CPU_CYCLES),
    (&["instructions"], Hardware::INSTRUCTIONS),
    (&["cache-references"], Hardware::CACHE_REFERENCES),
    (&["cache-misses"], Hardware::CACHE_MISSES),
    (
        &["branches", "branch-instructions"],
        Hardware::BRANCH_INSTRUCTIONS,
    ),
    (&["branch-misses"], Hardware::BRANCH_MISSES),
    (&["bus-cycles"], Hardware::BUS_CYCLES),
    (
        &["stalled-cycles-frontend", "idle-cycles-frontend"],
        Hardware::STALLED_CYCLES_FRONTEND,
    ),
    (
        &["stalled-cycles-backend", "idle-cycles-backend"],
        Hardware::STALLED_CYCLES_BACKEND,
    ),
    (&["ref-cycles"], Hardware::REF_CPU_CYCLES),
];

const SOFTWARE: [(&[&str], Software); 9] = [
    (&["task-clock"], Software::TASK_CLOCK),
    (&["cpu-clock"], Software::CPU_CLOCK),
    (&["page-faults", "faults"], Software::PAGE_FAULTS),
    (
        &["minor-faults", "page-faults-min"],
        Software::PAGE_FAULTS_MIN,
    ),
    (
        &["major-faults", "page-faults-maj"],
        Software::PAGE_FAULTS_MAJ,
    ),
    (&["context-switches", "cs"], Software::CONTEXT_SWITCHES),
    (&["cpu-migrations", "migrations"], Software::CPU_MIGRATIONS),
    (&["alignment-faults"], Software::ALIGNMENT_FAULTS),
    (&["emulation-faults"], Software::EMULATION_FAULTS),
];

const CACHES: [(&str, WhichCache); 7] = [
    ("L1-dcache", WhichCache::L1D),
    ("L1-icache", WhichCache::L1I),
    ("LLC", WhichCache::LL),
    ("dTLB", WhichCache::DTLB),
    ("iTLB", WhichCache::ITLB),
    ("branch", WhichCache::BPU),
    ("node", WhichCache::NODE),
];

const CACHE_ACCESSES: [(&str, CacheOp, CacheResult); 6] = [
    ("loads", CacheOp::READ, CacheResult::ACCESS),
    ("load-misses", CacheOp::READ, CacheResult::MISS),
    ("stores", CacheOp::WRITE, CacheResult::ACCESS),
    ("store-misses", CacheOp::WRITE, CacheResult::MISS),
    ("prefetches", CacheOp::PREFETCH, CacheResult::ACCESS),
    ("prefetch-misses", CacheOp::PREFETCH, CacheResult::MISS),
];

/// Every named event; an alias follows the usual name.
pub(crate) fn all() -> Vec<(String, Encoding)> {
    let hardware = HARDWARE.map(|(names, event)| (names, Encoding::of(event)));
    let software = SOFTWARE.map(|(names, event)| (names, Encoding::of(event)));
    let mut all = Vec::new();
    for (names, encoding) in hardware.into_iter().chain(software) {
        all.extend(names.iter().map(|name| (name.to_string(), encoding)));
    }
    for (cache, which) in CACHES {
        for (access, operation, result) in CACHE_ACCESSES {
            all.push((
                format!("{cache}-{access}"),
                Encoding::of(Cache {
                    which,
                    operation,
                    result,
                }),
            ));
        }
    }
    all
}

/// Reads `page-faults`, `LLC-loads:k`, `r01c7` or `r01b7:config1=0x73c000477`, in any letter case.
/// libpfm's and PAPI's spelling of the generic events, `perf::PAGE-FAULTS`, is read too.
pub(crate) fn parse(name: &str) -> Option<Encoding> {
    let name = name.trim().to_ascii_lowercase().replace('_', "-");
    let name = name
        .trim_start_matches("perf::")
        .trim_start_matches("perf-count-sw-");
    let mut parts = name.split(':');
    let base = parts.next()?;
    let mut encoding = match all()
        .into_iter()
        .find(|(known, _)| known.eq_ignore_ascii_case(base))
    {
        Some((_, encoding)) => encoding,
        None => {
            Encoding::in_user_mode(PERF_TYPE_RAW, [hexadecimal(base.strip_prefix('r')?)?, 0, 0])
        }
    };
    for modifier in parts {
        match modifier.split_once('=') {
            Some(("config1", value)) => encoding.config[1] = hexadecimal(value)?,
            Some(("config2", value)) => encoding.config[2] = hexadecimal(value)?,
            None if ["u", "k", "uk", "ku"].contains(&modifier) => {
                encoding.user = modifier.contains('u');
                encoding.kernel = modifier.contains('k') || encoding.happens_in_kernel();
            }
            _ => return None,
        }
    }
    Some(encoding)
}

fn hexadecimal(text: &str) -> Option<u64> {
    u64::from_str_radix(text.strip_prefix("0x").unwrap_or(text), 16).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected numbers are those of perf_event_open(2).
    #[test]
    fn encodes_each_kind_of_name() {
        for (name, kind, config) in [
            ("Instructions", 0, [1, 0, 0]),
            ("page_faults", 1, [2, 0, 0]),
            ("perf::PAGE-FAULTS", 1, [2, 0, 0]),
            ("llc-store-misses", 3, [2 | 1 << 8 | 1 << 16, 0, 0]),
            ("r01C7", 4, [0x1c7, 0, 0]),
            ("r01b7:config1=0x73c000477", 4, [0x1b7, 0x73c000477, 0]),
        ] {
            assert_eq!(
                parse(name),
                Some(Encoding {
                    kind,
                    config,
                    user: true,
                    kernel: false
                }),
                "{name}"
            );
        }
    }

    #[test]
    fn counts_the_kernel_only_where_asked_or_needed() {
        for (name, modes) in [
            ("cycles:k", (false, true)),
            ("cycles:uk", (true, true)),
            ("cs", (true, true)),
        ] {
            assert_eq!(
                parse(name).map(|event| (event.user, event.kernel)),
                Some(modes),
                "{name}"
            );
        }
    }

    #[test]
    fn refuses_what_it_cannot_read() {
        for name in [
            "",
            "r",
            "rxyz",
            "cycles:p",
            "r1:config1=",
            "r11112222333344445",
        ] {
            assert_eq!(parse(name), None, "{name}");
        }
    }
}
