//! The settings of the counters.

use kroof_core::component::Unavailable;
use kroof_core::settings::{Form, Setting, Settings};
use kroof_counters::{EventPlan, Groups, Interface, check_formulas};
use std::collections::HashSet;

const MULTIPLEXING: Form = Form::Choice(&["auto", "on", "off"]);

pub(super) const PERF_EVENTS: Setting = Setting {
    name: "KROOF_PERF_EVENTS",
    form: Form::List,
    default: "",
    help: "Events and groups to count through perf_event. Unset: `ipc` and `page-faults`",
};

pub(super) const PAPI_EVENTS: Setting = Setting {
    name: "KROOF_PAPI_EVENTS",
    form: Form::List,
    default: "",
    help: "Presets, native events and groups to count through PAPI. Unset: `ipc` and `perf::PAGE-FAULTS`",
};

pub(super) const PERF_MULTIPLEXING: Setting = Setting {
    name: "KROOF_PERF_MULTIPLEXING",
    form: MULTIPLEXING,
    default: "auto",
    help: "Whether perf events that do not fit the counters take turns; `off` leaves them out",
};

pub(super) const PAPI_MULTIPLEXING: Setting = Setting {
    name: "KROOF_PAPI_MULTIPLEXING",
    form: MULTIPLEXING,
    default: "auto",
    help: "Whether PAPI events that do not fit the counters take turns; `off` leaves them out",
};

pub(super) const PAPI_LIBRARY: Setting = Setting {
    name: "KROOF_PAPI_LIBRARY",
    form: Form::Path,
    default: "",
    help: "The libpapi.so, or the folder of a PAPI, to use in place of the one found",
};

pub(super) const EVENT_GROUPS: Setting = Setting {
    name: "KROOF_EVENT_GROUPS",
    form: Form::Path,
    default: "",
    help: "A TOML file of event groups, which go before the built-in ones",
};

pub(super) const OVERHEAD: Setting = Setting {
    name: "KROOF_COUNTER_OVERHEAD",
    form: Form::Number {
        min: 0.1,
        max: 100.0,
    },
    default: "5",
    help: "The percentage of the run that reading counters may take before calls are sampled; 100 counts all",
};

/// What the settings ask of one interface.
pub(super) struct Choices<'a> {
    pub settings: &'a Settings,
    pub interface: Interface,
    events: Setting,
    default_events: [&'static str; 2],
    multiplexing: Setting,
}

impl<'a> Choices<'a> {
    pub fn perf(settings: &'a Settings) -> Self {
        Self {
            settings,
            interface: Interface::Perf,
            events: PERF_EVENTS,
            default_events: ["ipc", "page-faults"],
            multiplexing: PERF_MULTIPLEXING,
        }
    }

    pub fn papi(settings: &'a Settings) -> Self {
        Self {
            settings,
            interface: Interface::Papi(settings.path(&PAPI_LIBRARY)),
            events: PAPI_EVENTS,
            default_events: ["ipc", "perf::PAGE-FAULTS"],
            multiplexing: PAPI_MULTIPLEXING,
        }
    }

    /// The events and groups that the user named.
    pub fn named_events(&self) -> Vec<&'a str> {
        self.settings.list(&self.events)
    }

    /// Those, or else the default ones.
    pub fn events(&self) -> Vec<&'a str> {
        Some(self.named_events())
            .filter(|names| !names.is_empty())
            .unwrap_or(self.default_events.to_vec())
    }

    /// The share of the run that reads may take.
    pub fn overhead(&self) -> f64 {
        self.settings.number(&OVERHEAD).unwrap_or(100.0) / 100.0
    }

    /// The groups, and what is wrong with the user's file of them.
    pub fn groups(&self) -> (Groups, Option<Unavailable>) {
        let mut groups = Groups::built_in();
        let problem = self
            .settings
            .path(&EVENT_GROUPS)
            .and_then(|file| groups.add_file(&file).err());
        (groups, problem)
    }

    /// A plan whose formulas for FLOPs and bytes have been tried on known kernels.
    pub fn checked_plan(&self, names: &[&str], groups: &Groups) -> Result<EventPlan, Unavailable> {
        let mut plan = self.plan(names, groups)?;
        check_formulas(&mut plan, || kroof_ceilings::cpu().caches);
        Ok(plan)
    }

    pub fn plan(&self, names: &[&str], groups: &Groups) -> Result<EventPlan, Unavailable> {
        EventPlan::new(
            &self.interface,
            names,
            groups,
            self.settings.text(&self.multiplexing) != "off",
        )
    }
}

/// Several problems as one.
pub(super) fn combine(problems: &[Unavailable]) -> Unavailable {
    let join = |part: fn(&Unavailable) -> &str| {
        let mut seen = HashSet::new();
        let mut parts: Vec<&str> = problems.iter().map(part).collect();
        parts.retain(|part| seen.insert(*part));
        parts.join("; ")
    };
    Unavailable::new(
        join(|problem| &problem.reason),
        join(|problem| &problem.remedy),
    )
}
