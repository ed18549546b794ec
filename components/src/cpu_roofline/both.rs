//! Hardware counters for a kernel's work, with counted instructions beside them for its diagnosis.

use kroof_core::component::{Call, Component, End, Event, PathId, Probe, Report, Timing};
use kroof_core::profile::Omission;

/// The counters leave out the calls that instruction counting slows.
pub struct Both {
    pub instructions: Box<dyn Component>,
    pub counters: Box<dyn Component>,
}

impl Component for Both {
    fn probe(&self) -> Option<Box<dyn Probe>> {
        let probes = [self.counters.probe(), self.instructions.probe()];
        Some(Box::new(Probes(probes.into_iter().flatten().collect())))
    }

    fn stop(&self) {
        self.counters.stop();
    }

    fn report(&self, report: &mut Report) {
        self.instructions.report(report);
        let counted: Vec<_> = report.nodes().map(|(_, node)| node.work.take()).collect();
        self.counters.report(report);
        for ((_, node), counted) in report.nodes().zip(counted) {
            match (&mut node.work, counted) {
                (Some(work), Some(counted)) if work.flops.is_some() => {
                    work.seconds = counted.seconds
                }
                // Every call of it was slowed.
                (work, counted @ Some(_)) => *work = counted,
                (_, None) => {}
            }
        }
    }
}

struct Probes(Vec<Box<dyn Probe>>);

impl Probe for Probes {
    fn enter(&mut self, call: &Call) -> Timing {
        let timings = self.0.iter_mut().map(|probe| probe.enter(call));
        timings.fold(Timing::Native, |so_far, next| {
            if next == Timing::Native { so_far } else { next }
        })
    }

    fn exit(&mut self, end: &End) {
        self.0.iter_mut().rev().for_each(|probe| probe.exit(end));
    }

    fn leave_out(&mut self, why: Option<Omission>) {
        self.0.iter_mut().for_each(|probe| probe.leave_out(why));
    }

    fn event(&mut self, path: PathId, event: &Event) {
        self.0.iter_mut().for_each(|probe| probe.event(path, event));
    }
}
