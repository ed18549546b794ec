//! Counting through Linux's perf_event.

pub(crate) mod diagnosis;
mod libpfm;
pub(crate) mod names;
pub(crate) mod sys;

use crate::formula::Formula;
use crate::source::{EventSet, Refusal, Source, ThreadId, intern};
use kroof_core::component::Unavailable;
use names::Encoding;

pub(crate) struct Perf {
    events: Vec<Encoding>,
}

impl Perf {
    pub fn new() -> Result<Self, Unavailable> {
        diagnosis::counting_is_allowed()?;
        Ok(Self { events: Vec::new() })
    }
}

impl Source for Perf {
    fn resolve(&mut self, name: &str) -> Result<Formula, Refusal> {
        match names::parse(name).or_else(|| libpfm::encode(name)) {
            Some(event) if event.is_clock() && !event.user => Err(Refusal::from(Unavailable::new(
                "Linux's clock events do not tell kernel mode from user mode",
                "count `cycles:k`, or use the system_clock component",
            ))),
            Some(event) => Ok(Formula::Event(intern(&mut self.events, event))),
            None if name.to_ascii_uppercase().starts_with("PAPI_") => Err(Refusal::Unknown(
                "PAPI's presets belong in KROOF_PAPI_EVENTS",
            )),
            None if name.contains(['/', '{', '}']) || name.starts_with("0x") => {
                Err(Refusal::Unknown(
                    "list events without perf's braces and slashes, and write event 0xc7 with unit mask \
                 0x01 as r01c7",
                ))
            }
            None if libpfm::is_installed() => Err(Refusal::Unknown(
                "use a name from `kroof list` or from libpfm, or a raw code such as r01c7",
            )),
            None => Err(Refusal::Unknown(
                "use a name from `kroof list` or a raw code such as r01c7; a CPU's own event names need \
                 libpfm.so.4, which was not found",
            )),
        }
    }

    fn known_names(&self) -> Vec<String> {
        names::all().into_iter().map(|(name, _)| name).collect()
    }

    fn needs_counter(&self, event: usize) -> bool {
        !self.events[event].is_software()
    }

    fn open(&self, events: &[usize], thread: ThreadId) -> Result<Box<dyn EventSet>, Unavailable> {
        let events: Vec<Encoding> = events.iter().map(|&event| self.events[event]).collect();
        match sys::Group::open(&events, thread) {
            Ok(group) => Ok(Box::new(group)),
            Err(error) => Err(diagnosis::explain(&error, events[events.len() - 1])),
        }
    }
}

/// The generic events that count here, without aliases.
pub(crate) fn countable_events() -> Vec<(String, String)> {
    let mut all = names::all();
    all.dedup_by_key(|(_, event)| *event);
    all.retain(|(_, event)| sys::Group::open(&[*event], 0).is_ok());
    let kind = |event: Encoding| {
        if event.is_software() {
            "Software event"
        } else {
            "Hardware event"
        }
    };
    all.into_iter()
        .map(|(name, event)| (name, kind(event).into()))
        .collect()
}
