//! Counting through PAPI.
//!
//! A preset is taken apart into its native events and its formula. So presets share their events, and one
//! that needs more counters than the CPU has is rotated like any other list. PAPI's own multiplexing is
//! never used: its counts can fall, it hides their coverage, and it may install a signal handler.
//!
//! In three cases PAPI only resolves the events and perf_event counts them: without a PMU, where PAPI
//! cannot attach to other threads; on a hybrid processor, where it would miss one kind of core; and in a
//! program that is itself linked against PAPI, which keeps its own counters.

mod in_program;
mod library;
mod set;
mod table;

use crate::formula::{Formula, Operator};
use crate::perf::{self, Perf, diagnosis};
use crate::source::{EventSet, Refusal, Source, ThreadId, Unseen, intern};
use kroof_core::component::Unavailable;
use library::{CPU_COMPONENT, Library, Preset};
use std::ffi::c_int;
use std::path::Path;
use std::sync::Arc;

const SOFTWARE_EVENTS: [&str; 4] = [
    "perf::TASK-CLOCK",
    "perf::PAGE-FAULTS",
    "perf::MINOR-FAULTS",
    "perf::MAJOR-FAULTS",
];

#[derive(PartialEq)]
struct Native {
    code: c_int,
    is_software: bool,
}

pub(crate) struct Papi {
    library: Arc<Library>,
    natives: Vec<Native>,
    /// Where PAPI cannot or must not count, it only translates names and this counts, for the reason given.
    instead: Option<(Perf, &'static str)>,
}

impl Papi {
    pub fn new(library: Option<&Path>) -> Result<Self, Unavailable> {
        let perf = Perf::new()?;
        let why_not_papi = if in_program::links_papi() {
            // Event sets of ours would take its counters, and break its `PAPI_thread_init`.
            Some("the program uses PAPI itself")
        } else if perf.is_hybrid() {
            Some("PAPI would count on one kind of core only")
        } else {
            // `PAPI_attach` first opens a hardware event, even for a set of software events.
            diagnosis::hardware_counters()
                .err()
                .map(|_| "without a PMU, PAPI cannot attach to other threads")
        };
        let papi = Self {
            library: Arc::new(Library::open(library)?),
            natives: Vec::new(),
            instead: why_not_papi.map(|reason| (perf, reason)),
        };
        match papi.library.component(CPU_COMPONENT) {
            Some((_, disabled)) if !disabled.is_empty() => {
                papi.library.restore();
                Err(cpu_component_disabled(&disabled))
            }
            _ => Ok(papi),
        }
    }

    fn resolve_native(&mut self, name: &str) -> Result<Formula, Refusal> {
        let generic = perf::names::parse(name);
        // In PAPI's default domain, user mode, these would count 0.
        let code = match generic.filter(perf::names::Encoding::happens_in_kernel) {
            Some(_) => self.library.code(&format!("{name}:u=1:k=1")),
            None => self.library.code(name),
        };
        let code = code.ok_or(Refusal::Unknown(
            "use a name from `kroof list`, `papi_avail` or `papi_native_avail`",
        ))?;
        let component = self.library.component_of(code);
        if component != CPU_COMPONENT {
            let (component, _) = self.library.component(component).unwrap_or_default();
            return Err(Refusal::from(Unavailable::new(
                format!(
                    "it belongs to PAPI's {component} component, which does not count for a thread"
                ),
                "choose an event of PAPI's perf_event component",
            )));
        }
        if let Some((perf, _)) = &mut self.instead {
            return perf.resolve(name);
        }
        if generic.is_some_and(|event| event.kernel) {
            // perf_event says better than PAPI why kernel mode is refused.
            let mut perf = Perf::new()?;
            let events = perf.resolve(name)?.events();
            perf.open(&events, 0)?;
        }
        let is_software = generic.is_some_and(|event| event.is_software());
        Ok(Formula::Event(intern(
            &mut self.natives,
            Native { code, is_software },
        )))
    }

    /// The presets that this CPU has, and some software events, each with a description.
    pub fn offered_events(&self) -> Vec<(String, String)> {
        let presets = self
            .library
            .presets()
            .into_iter()
            .filter(|preset| !preset.natives.is_empty());
        let software = SOFTWARE_EVENTS.map(|name| (name.into(), "Software event".into()));
        presets
            .map(|preset| {
                (
                    preset.name,
                    format!("{}, from {}", preset.description, preset.natives.join(", ")),
                )
            })
            .chain(software)
            .collect()
    }
}

impl Source for Papi {
    fn resolve(&mut self, name: &str) -> Result<Formula, Refusal> {
        let code = self
            .library
            .code(name)
            .or_else(|| self.library.code(&name.to_ascii_uppercase()));
        let preset = code.and_then(|code| self.library.preset(code));
        // Some versions give no code for a preset that the CPU lacks.
        let named = || {
            self.library
                .presets()
                .into_iter()
                .find(|preset| preset.name.eq_ignore_ascii_case(name))
        };
        match preset.or_else(|| code.is_none().then(named).flatten()) {
            Some(preset) => formula_of(&preset)?
                .substitute(&mut |term| self.resolve_native(&preset.natives[term])),
            None => self.resolve_native(name),
        }
    }

    fn finish_resolving(&mut self) {
        if self.instead.is_some() {
            self.library.restore();
        }
    }

    fn note(&self) -> Option<String> {
        let (_, reason) = self.instead.as_ref()?;
        Some(format!(
            "PAPI resolves the events and perf_event counts them: {reason}"
        ))
    }

    fn known_names(&self) -> Vec<String> {
        self.offered_events()
            .into_iter()
            .map(|(name, _)| name)
            .collect()
    }

    fn needs_counter(&self, event: usize) -> bool {
        match &self.instead {
            Some((perf, _)) => perf.needs_counter(event),
            None => !self.natives[event].is_software,
        }
    }

    fn descriptors_per_event(&self) -> usize {
        (self.instead.as_ref()).map_or(1, |(perf, _)| perf.descriptors_per_event())
    }

    fn unseen_by(&mut self, events: &[usize]) -> Option<Unseen> {
        self.instead.as_mut()?.0.unseen_by(events)
    }

    fn keeps_times(&self) -> bool {
        self.instead.is_some()
    }

    fn open(&self, events: &[usize], thread: ThreadId) -> Result<Box<dyn EventSet>, Unavailable> {
        if let Some((perf, _)) = &self.instead {
            return perf.open(events, thread);
        }
        let codes: Vec<c_int> = events
            .iter()
            .map(|&event| self.natives[event].code)
            .collect();
        let set = set::Set::open(&self.library, &codes, thread).map_err(|status| {
            Unavailable::new(
                format!(
                    "PAPI cannot count it here: {}",
                    self.library.error_text(status)
                ),
                "choose another event; `kroof list` shows the presets that count here",
            )
        })?;
        Ok(Box::new(set))
    }
}

/// A preset's formula, whose events are places in `preset.natives`.
fn formula_of(preset: &Preset) -> Result<Formula, Unavailable> {
    let terms = preset.natives.len();
    if terms == 0 {
        return Err(Unavailable::new(
            format!(
                "PAPI does not define the preset {} for this CPU ({})",
                preset.name,
                crate::cpu::cpu_id()
            ),
            "choose a preset or a group from `kroof list`, or a native event from `papi_native_avail`",
        ));
    }
    let chain = |operator: Operator| {
        (0..terms)
            .map(Formula::Event)
            .reduce(|sum, term| operator.apply(sum, term))
    };
    let formula = match preset.derivation.as_str() {
        "NOT_DERIVED" | "" => Some(Formula::Event(0)),
        "DERIVED_ADD" => chain(Operator::Add),
        "DERIVED_SUB" => chain(Operator::Subtract),
        "DERIVED_POSTFIX" | "DERIVED_INFIX" => Formula::parse_postfix(&preset.postfix, terms),
        _ => None,
    };
    formula
        .filter(|formula| !formula.events().is_empty())
        .ok_or_else(|| {
            Unavailable::new(
                format!(
                    "PAPI derives {} from more than counts ({})",
                    preset.name, preset.derivation
                ),
                format!(
                    "count its native events instead: {}",
                    preset.natives.join(", ")
                ),
            )
        })
}

fn cpu_component_disabled(cause: &str) -> Unavailable {
    if cause.contains("libpfm") {
        Unavailable::new(
            format!(
                "this PAPI does not know this CPU ({}): {cause}",
                crate::cpu::cpu_id()
            ),
            "use a newer PAPI or libpfm, or KROOF_PERF_EVENTS, which needs neither",
        )
    } else {
        Unavailable::new(
            format!("PAPI's CPU component is disabled: {cause}"),
            "run `papi_component_avail` for more, or use KROOF_PERF_EVENTS",
        )
    }
}
