//! What the operating system charges the process for: user and system time, faults and switches.

use kroof_core::component::{Component, Descriptor, Meter, Metered, Probe, Quantity, Report};
use kroof_core::profile::{CPU_TIME, Metric, WALL_TIME};

pub(crate) static USER_CLOCK: Descriptor = Descriptor::new(
    "user_clock",
    "Processor time of all threads in the program's own code",
    |context| Metered::open(UserClock, context),
)
.self_contained();

pub(crate) static SYSTEM_CLOCK: Descriptor = Descriptor::new(
    "system_clock",
    "Processor time of all threads in the operating system",
    |context| Metered::open(SystemClock, context),
)
.self_contained();

pub(crate) static CPU_UTIL: Descriptor = Descriptor::new(
    "cpu_util",
    "cpu_clock over wall_clock: 100% for each busy core",
    |_| Ok(Box::new(Utilisation)),
)
.self_contained();

fn usage() -> libc::rusage {
    // SAFETY: `rusage` is plain integers, for which zero is valid, and the call writes only to it.
    unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut usage);
        usage
    }
}

/// The page faults of all threads so far.
pub(crate) fn page_faults() -> u64 {
    let usage = usage();
    (usage.ru_minflt + usage.ru_majflt) as u64
}

fn microseconds(time: libc::timeval) -> u64 {
    time.tv_sec as u64 * 1_000_000 + time.tv_usec as u64
}

struct UserClock;

impl Meter<1> for UserClock {
    const QUANTITIES: [Quantity; 1] = [Quantity {
        name: "user_time",
        scale: 1e-6,
    }];

    fn read(&self) -> [u64; 1] {
        [microseconds(usage().ru_utime)]
    }
}

struct SystemClock;

impl Meter<1> for SystemClock {
    const QUANTITIES: [Quantity; 1] = [Quantity {
        name: "system_time",
        scale: 1e-6,
    }];

    fn read(&self) -> [u64; 1] {
        [microseconds(usage().ru_stime)]
    }
}

/// Page faults and context switches.
pub(crate) struct Interruptions;

impl Meter<4> for Interruptions {
    const QUANTITIES: [Quantity; 4] = [
        Quantity {
            name: "minor_page_faults",
            scale: 1.0,
        },
        Quantity {
            name: "major_page_faults",
            scale: 1.0,
        },
        Quantity {
            name: "voluntary_context_switches",
            scale: 1.0,
        },
        Quantity {
            name: "involuntary_context_switches",
            scale: 1.0,
        },
    ];

    fn read(&self) -> [u64; 4] {
        let usage = usage();
        [
            usage.ru_minflt,
            usage.ru_majflt,
            usage.ru_nvcsw,
            usage.ru_nivcsw,
        ]
        .map(|count| count as u64)
    }
}

/// Divides what `cpu_clock`, earlier in the registry, has reported.
struct Utilisation;

/// Reading the processor clock takes a noticeable part of a call shorter than this, in seconds.
const SHORT_CALL: f64 = 1e-4;

impl Component for Utilisation {
    fn probe(&self) -> Option<Box<dyn Probe>> {
        None
    }

    fn report(&self, report: &mut Report) {
        for (_, node) in report.nodes() {
            let wall = node.total(WALL_TIME).filter(|&seconds| seconds > 0.0);
            let (Some(cpu), Some(wall)) = (node.total(CPU_TIME), wall) else {
                continue;
            };
            let mut share = Metric {
                mean: Some(100.0 * cpu / wall),
                unit: Some("%".into()),
                ..Metric::default()
            };
            if node.metrics[CPU_TIME].estimate {
                share.mark_estimate("its cpu_time is an estimate");
            } else if wall < SHORT_CALL * node.calls as f64 {
                share.mark_estimate(
                    "the calls are so short that reading the clocks adds to their cpu_time",
                );
            }
            node.metrics.insert("cpu_util".into(), share);
        }
    }
}
