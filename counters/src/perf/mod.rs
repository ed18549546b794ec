//! Counting through Linux's perf_event.

pub(crate) mod diagnosis;
mod hybrid;
mod libpfm;
pub(crate) mod names;
pub(crate) mod sys;

use crate::cores::{self, CoreKind};
use crate::formula::{Formula, Operator};
use crate::source::{EventSet, Refusal, Source, ThreadId, Unseen, intern};
use hybrid::{HybridSet, Kinds};
use kroof_core::component::Unavailable;
use names::Encoding;
use perf_event::events::Hardware;

pub(crate) struct Perf {
    /// Each event, and the kinds of core that count it.
    events: Vec<(Encoding, Kinds)>,
    kinds: Vec<CoreKind>,
}

impl Perf {
    pub fn new() -> Result<Self, Unavailable> {
        diagnosis::counting_is_allowed()?;
        Ok(Self {
            events: Vec::new(),
            kinds: cores::kinds(),
        })
    }

    pub fn is_hybrid(&self) -> bool {
        !self.kinds.is_empty()
    }

    fn event(&mut self, event: Encoding, kinds: Kinds) -> Formula {
        Formula::Event(intern(&mut self.events, (event, kinds)))
    }
}

impl Source for Perf {
    fn resolve(&mut self, name: &str) -> Result<Formula, Refusal> {
        let (chosen, name) =
            hybrid::split(name, &self.kinds).map_or((None, name), |it| (Some(it.0), it.1));
        match names::parse(name).or_else(|| libpfm::encode(name)) {
            Some(event) if event.is_clock() && !event.user => Err(Refusal::from(Unavailable::new(
                "Linux's clock events do not tell kernel mode from user mode",
                "count `cycles:k`, or use the system_clock component",
            ))),
            Some(event) => {
                let chosen = chosen.filter(|_| !event.is_software());
                let kinds = chosen.unwrap_or_else(|| hybrid::kinds_with(event, &self.kinds));
                Ok(self.event(event, kinds))
            }
            None if name.starts_with("cpu_") && name.ends_with('/') => {
                Err(Refusal::from(Unavailable::new(
                    format!("this machine has no PMU for `{name}`"),
                    "name a kind of core only on a hybrid processor that has it",
                )))
            }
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
        !self.events[event].0.is_software()
    }

    fn descriptors_per_event(&self) -> usize {
        self.kinds.len().max(1)
    }

    /// Events that only some kinds have are taken to stand in for one another.
    fn unseen_by(&mut self, events: &[usize]) -> Option<Unseen> {
        let every = hybrid::every(&self.kinds);
        let of_each = events.iter().map(|&event| self.events[event].1);
        let seen = of_each
            .filter(|&kinds| kinds != every)
            .reduce(|a, b| a | b)?;
        let unseen = Some(every & !seen).filter(|&kinds| kinds != 0)?;
        let [there, all] =
            [unseen, every].map(|kinds| self.event(Encoding::of(Hardware::INSTRUCTIONS), kinds));
        let kinds = (self.kinds.iter().enumerate()).filter(|(bit, _)| unseen >> bit & 1 == 1);
        Some(Unseen {
            kinds: kinds.map(|(_, kind)| kind.name.clone()).collect(),
            share: Operator::Divide.apply(there, all),
        })
    }

    fn open(&self, events: &[usize], thread: ThreadId) -> Result<Box<dyn EventSet>, Unavailable> {
        let events: Vec<_> = events.iter().map(|&event| self.events[event]).collect();
        let plain: Vec<Encoding> = events.iter().map(|event| event.0).collect();
        let set = if self.is_hybrid() && !plain.iter().all(Encoding::is_software) {
            HybridSet::open(&events, &self.kinds, thread).map(|set| Box::new(set) as _)
        } else {
            sys::Group::open(&plain, thread).map(|group| Box::new(group) as _)
        };
        set.map_err(|error| diagnosis::explain(&error, plain[plain.len() - 1]))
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
