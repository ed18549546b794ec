//! Processor time of all threads. Over wall time, it tells how many cores a kernel kept busy.

use kroof_core::component::{Descriptor, Meter, Metered, Quantity};
use kroof_core::profile::CPU_TIME;
use rustix::time::{ClockId, clock_gettime};

pub(crate) static DESCRIPTOR: Descriptor = Descriptor::new(
    "cpu_clock",
    "Processor time of all threads, user and system",
    |_| Metered::open(CpuClock),
);

struct CpuClock;

impl Meter<1> for CpuClock {
    const QUANTITIES: [Quantity; 1] = [Quantity {
        name: CPU_TIME,
        scale: 1e-9,
    }];

    fn read(&self) -> [u64; 1] {
        let now = clock_gettime(ClockId::ProcessCPUTime);
        [now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64]
    }
}
