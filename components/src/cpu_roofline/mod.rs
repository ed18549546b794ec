//! FLOPs and bytes of host kernels.

use kroof_core::component::{Descriptor, Unavailable};

pub(crate) static DESCRIPTOR: Descriptor =
    Descriptor::new("cpu_roofline", "FLOPs and bytes of host kernels", |_| {
        Err(Unavailable::new("it is not in this build", "update kroof"))
    });
