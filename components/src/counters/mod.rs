//! CPU counters.

use kroof_core::component::{Descriptor, Unavailable};

pub(crate) static PERF: Descriptor = Descriptor::new("perf", "CPU counters", |_| {
    Err(Unavailable::new("it is not in this build", "update kroof"))
});

pub(crate) static PAPI: Descriptor = Descriptor::new("papi", "CPU counters", |_| {
    Err(Unavailable::new("it is not in this build", "update kroof"))
});
