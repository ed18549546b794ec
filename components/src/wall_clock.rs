//! Elapsed time. The recorder reads this clock itself, so the component only stands in the lists.

use kroof_core::component::{Component, Descriptor, Probe, Report};

pub(crate) static DESCRIPTOR: Descriptor =
    Descriptor::new("wall_clock", "Calls and elapsed time; always on", |_| {
        Ok(Box::new(WallClock))
    })
    .self_contained();

struct WallClock;

impl Component for WallClock {
    fn probe(&self) -> Option<Box<dyn Probe>> {
        None
    }

    fn report(&self, _report: &mut Report) {}
}
