//! One thread's probes, each shielded so that its failure spares the others.

use super::inputs::Clock;
use super::run::Run;
use crate::component::{Call, End, Event, PathId, Probe, Timing};
use crate::profile::Omission;

#[derive(Default)]
pub(super) struct Probes {
    /// Each with its component's index in the run.
    list: Vec<(usize, Box<dyn Probe>)>,
    pub seconds_per_tick: f64,
}

impl Probes {
    pub fn open(run: &Run, clock: &impl Clock) -> Self {
        let list = run.new_probes();
        let seconds_per_tick = if list.is_empty() {
            0.0
        } else {
            clock.seconds_per_tick()
        };
        Self {
            list,
            seconds_per_tick,
        }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    /// Returns whether any probe slows the call.
    pub fn enter(&mut self, run: &Run, call: &Call) -> bool {
        let mut disturbed = false;
        self.list.retain_mut(|(component, probe)| {
            let timing = run.shielded(*component, || probe.enter(call));
            disturbed |= timing == Some(Timing::Disturbed);
            timing.is_some()
        });
        if disturbed {
            for (component, probe) in &mut self.list {
                run.shielded(*component, || probe.slowed());
            }
        }
        disturbed
    }

    pub fn exit(&mut self, run: &Run, end: &End) {
        for (component, probe) in self.list.iter_mut().rev() {
            run.shielded(*component, || probe.exit(end));
        }
    }

    pub fn event(&mut self, run: &Run, path: PathId, event: &Event) {
        for (component, probe) in &mut self.list {
            run.shielded(*component, || probe.event(path, event));
        }
    }

    pub fn leave_out(&mut self, run: &Run, why: Option<Omission>) {
        for (component, probe) in &mut self.list {
            run.shielded(*component, || probe.leave_out(why));
        }
    }

    pub fn close(&mut self, run: &Run) {
        while let Some((component, probe)) = self.list.pop() {
            run.shielded(component, || drop(probe));
        }
    }
}
