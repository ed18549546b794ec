//! Processor time of all threads. Over wall time, it tells how many cores a kernel kept busy.

use kroof_core::component::{Descriptor, Meter, Metered, Quantity};
use kroof_core::profile::CPU_TIME;

pub(crate) static DESCRIPTOR: Descriptor = Descriptor::new(
    "cpu_clock",
    "Processor time of all threads, user and system",
    |context| Metered::open(CpuClock, context),
)
.self_contained();

struct CpuClock;

impl Meter<1> for CpuClock {
    const QUANTITIES: [Quantity; 1] = [Quantity {
        name: CPU_TIME,
        scale: 1e-9,
    }];

    fn read(&self) -> [u64; 1] {
        [kroof_process::clocks::process_cpu()]
    }
}
