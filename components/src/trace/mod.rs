//! A timeline.

use kroof_core::component::{Descriptor, Unavailable};

pub(crate) static DESCRIPTOR: Descriptor = Descriptor::new("trace", "A timeline", |_| {
    Err(Unavailable::new("it is not in this build", "update kroof"))
});
