//! A component that runs a meter.

use kroof_core::component::{Component, Probe, Report};
use kroof_counters::Meter;

pub(super) struct Metered<Write> {
    meter: Meter,
    notes: Vec<String>,
    write: Write,
}

impl<Write: Fn(&Meter, &mut Report)> Metered<Write> {
    /// `write` puts the meter's counts into each report.
    pub fn new(meter: Meter, notes: Vec<String>, write: Write) -> Box<Self> {
        Box::new(Self {
            meter,
            notes,
            write,
        })
    }
}

impl<Write: Fn(&Meter, &mut Report) + Send + Sync> Component for Metered<Write> {
    fn probe(&self) -> Option<Box<dyn Probe>> {
        Some(self.meter.probe())
    }

    fn stop(&self) {
        self.meter.stop();
    }

    fn report(&self, report: &mut Report) {
        self.notes.iter().for_each(|note| report.note(note));
        (self.write)(&self.meter, report);
    }
}
