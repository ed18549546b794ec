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
    pub need_every_call: bool,
    watch_own_code: bool,
}

impl Probes {
    pub fn open(run: &Run, clock: &impl Clock) -> Self {
        let list = run.new_probes();
        let seconds_per_tick = if list.is_empty() {
            0.0
        } else {
            clock.seconds_per_tick()
        };
        let mut probes = Self {
            need_every_call: list.iter().any(|it| it.1.needs_every_call()),
            watch_own_code: list.iter().any(|it| it.1.watches_own_code()),
            list,
            seconds_per_tick,
        };
        probes.begin_own_code(run);
        probes
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    /// Returns whether any probe slows the call.
    pub fn enter(&mut self, run: &Run, call: &Call) -> bool {
        self.end_own_code(run);
        let mut disturbed = false;
        self.list.retain_mut(|(component, probe)| {
            let timing = run.shielded(*component, || probe.enter(call));
            disturbed |= timing == Some(Timing::Disturbed);
            timing.is_some()
        });
        if disturbed {
            self.each(run, Probe::slowed);
        }
        self.begin_own_code(run);
        disturbed
    }

    pub fn exit(&mut self, run: &Run, end: &End) {
        self.end_own_code(run);
        for (component, probe) in self.list.iter_mut().rev() {
            run.shielded(*component, || probe.exit(end));
        }
        self.begin_own_code(run);
    }

    #[inline(always)]
    fn end_own_code(&mut self, run: &Run) {
        if self.watch_own_code {
            self.each(run, Probe::end_own_code);
        }
    }

    #[inline(always)]
    fn begin_own_code(&mut self, run: &Run) {
        if !self.watch_own_code {
            return;
        }
        let mut disturbed = false;
        self.each(run, |probe| {
            disturbed |= probe.begin_own_code() == Timing::Disturbed
        });
        if disturbed {
            self.each(run, Probe::own_code_slowed);
        }
    }

    #[inline]
    fn each(&mut self, run: &Run, mut tell: impl FnMut(&mut (dyn Probe + 'static))) {
        for (component, probe) in &mut self.list {
            run.shielded(*component, || tell(probe.as_mut()));
        }
    }

    pub fn event(&mut self, run: &Run, path: PathId, event: &Event) {
        self.each(run, |probe| probe.event(path, event));
    }

    pub fn leave_out(&mut self, run: &Run, why: Option<Omission>) {
        self.each(run, |probe| probe.leave_out(why));
    }

    pub fn close(&mut self, run: &Run) {
        while let Some((component, probe)) = self.list.pop() {
            run.shielded(component, || drop(probe));
        }
    }
}
