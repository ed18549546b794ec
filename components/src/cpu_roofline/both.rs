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
        Some(Box::new(Probes {
            counters: self.counters.probe()?,
            instructions: self.instructions.probe()?,
        }))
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

struct Probes {
    counters: Box<dyn Probe>,
    instructions: Box<dyn Probe>,
}

impl Probe for Probes {
    fn enter(&mut self, call: &Call) -> Timing {
        let timing = self.instructions.enter(call);
        self.counters.enter(call);
        timing
    }

    fn exit(&mut self, end: &End) {
        self.counters.exit(end);
        self.instructions.exit(end);
    }

    fn watches_own_code(&self) -> bool {
        self.instructions.watches_own_code()
    }

    fn end_own_code(&mut self) {
        self.instructions.end_own_code();
    }

    fn begin_own_code(&mut self) -> Timing {
        self.instructions.begin_own_code()
    }

    fn own_code_slowed(&mut self) {
        self.counters.own_code_slowed();
    }

    fn leave_out(&mut self, why: Option<Omission>) {
        self.instructions.leave_out(why);
    }

    fn event(&mut self, path: PathId, event: &Event) {
        self.instructions.event(path, event);
    }
}
