//! NVIDIA GPUs.

pub mod timeline;

use kroof_core::component::{Descriptor, Unavailable};

pub(crate) static ACTIVITY: Descriptor = Descriptor::new("cupti_activity", "NVIDIA GPUs", |_| {
    Err(Unavailable::new("it is not in this build", "update kroof"))
});

pub(crate) static METRICS: Descriptor = Descriptor::new("cupti_metrics", "NVIDIA GPUs", |_| {
    Err(Unavailable::new("it is not in this build", "update kroof"))
});

pub(crate) static ROOFLINE: Descriptor = Descriptor::new("gpu_roofline", "NVIDIA GPUs", |_| {
    Err(Unavailable::new("it is not in this build", "update kroof"))
});
