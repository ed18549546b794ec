//! Kokkos's allocations.

use kroof_core::component::{Descriptor, Unavailable};

pub(crate) static DESCRIPTOR: Descriptor =
    Descriptor::new("memory", "Kokkos's allocations", |_| {
        Err(Unavailable::new("it is not in this build", "update kroof"))
    });
