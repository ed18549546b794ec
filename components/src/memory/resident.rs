//! The physical memory that the process holds, from `/proc`.
//!
//! `getrusage` will not do: its peak survives `exec`, so it may be that of the parent.

use std::sync::Mutex;

use kroof_core::component::{Context, Descriptor, Meter, Metered, Opened, Quantity, Unavailable};
use kroof_core::lock;

pub(crate) static DESCRIPTOR: Descriptor = Descriptor::new(
    "rss",
    "How each call changed the resident memory and its peak",
    open,
)
.self_contained();

#[derive(Clone, Copy)]
pub(super) struct Resident {
    pub peak: u64,
    now: u64,
}

impl Resident {
    pub fn read() -> Option<Self> {
        let status = kroof_process::procfs::Status::read()?;
        let bytes = |key| Some(1024 * status.number(key)?);
        Some(Self {
            peak: bytes("VmHWM:")?,
            now: bytes("VmRSS:")?,
        })
    }
}

fn open(context: &Context) -> Opened {
    let unreadable = || Unavailable::new("/proc/self/status cannot be read", "mount /proc");
    let last = Resident::read().ok_or_else(unreadable)?;
    Metered::open(
        Changes(Mutex::new(Sums {
            last,
            gained: 0,
            released: 0,
        })),
        context,
    )
}

/// Turns a size that rises and falls into counts that only rise.
struct Changes(Mutex<Sums>);

struct Sums {
    last: Resident,
    gained: u64,
    released: u64,
}

impl Meter<3> for Changes {
    const QUANTITIES: [Quantity; 3] = [
        Quantity {
            name: "peak_rss_rise_bytes",
            scale: 1.0,
        },
        Quantity {
            name: "rss_gained_bytes",
            scale: 1.0,
        },
        Quantity {
            name: "rss_released_bytes",
            scale: 1.0,
        },
    ];

    fn read(&self) -> [u64; 3] {
        let sums = &mut *lock(&self.0);
        if let Some(resident) = Resident::read() {
            sums.gained += resident.now.saturating_sub(sums.last.now);
            sums.released += sums.last.now.saturating_sub(resident.now);
            sums.last = resident;
        }
        [sums.last.peak, sums.gained, sums.released]
    }
}
