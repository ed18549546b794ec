//! FLOPs and bytes of host kernels: from hardware counters where they can be trusted, and else by
//! counting instructions.

mod account;
mod caches;
mod probe;
mod warmth;

use std::sync::{Arc, Mutex};

use kroof_core::component::{
    Check, Component, Context, Descriptor, Opened, PerPath, Probe, Report, Unavailable,
};
use kroof_core::lock;
use kroof_core::sampling::Budget;
use kroof_core::settings::{self, Form, Setting, Settings};
use kroof_instruction_counter as counter;
use regex_lite::Regex;

use self::account::Account;
use self::caches::Caches;
use crate::counters;

const SOURCE: Setting = Setting {
    name: "KROOF_ROOFLINE_SOURCE",
    form: Form::Choice(&["auto", "instructions", "counters", "perf", "papi"]),
    default: "auto",
    help: "Where host FLOPs and bytes come from; `auto` takes hardware counters if they pass a check, else counts instructions",
};

pub(crate) static DESCRIPTOR: Descriptor = Descriptor {
    groups: &["roofline"],
    settings: &[SOURCE],
    check,
    ..Descriptor::new("cpu_roofline", "FLOPs and bytes of host kernels", open)
};

fn open(context: &Context) -> Opened {
    match source(&context.settings) {
        "instructions" => open_instructions(context),
        "auto" => counters::open_roofline(context, "auto").or_else(|no_counters| {
            open_instructions(context)
                .map_err(|no_instructions| neither(&no_instructions, no_counters))
        }),
        forced => counters::open_roofline(context, forced),
    }
}

/// Only counted instructions can feed the cache model.
fn source(settings: &Settings) -> &str {
    match settings.text(&SOURCE) {
        "auto" if settings.flag(&settings::SIMULATE_CACHE) && counter::check().is_ok() => {
            "instructions"
        }
        chosen => chosen,
    }
}

fn neither(instructions: &Unavailable, counters: Unavailable) -> Unavailable {
    let reason = format!("{}, and {}", instructions.reason, counters.reason);
    Unavailable::new(reason, counters.remedy)
}

fn open_instructions(context: &Context) -> Opened {
    counter::check().map_err(unavailable)?;
    let simulates = context.settings.flag(&settings::SIMULATE_CACHE);
    let caches = simulates.then(|| Caches::of_this_machine(context.job.local_ranks.unwrap_or(1)));
    let caches = caches.and_then(|caches| {
        let warn = |why: &Unavailable| context.warnings.add("no_cache_model", why.to_string());
        caches.inspect_err(warn).ok()
    });
    Ok(Box::new(Instructions(Arc::new(Shared {
        exact: context.settings.flag(&settings::ROOFLINE_EXACT),
        filter: context.settings.pattern(&settings::ROOFLINE_FILTER),
        budget: match caches {
            // Whoever asks for a simulation expects to wait for it.
            Some(_) => Budget::new(0.5, 3.0),
            None => Budget::new(0.04, 0.3),
        },
        caches,
        accounts: Mutex::default(),
    }))))
}

fn check(settings: &Settings) -> Vec<Check> {
    let instructions = || {
        let works = counter::check().map_err(unavailable);
        works.map(|()| "counted instructions, which need no hardware counters".to_owned())
    };
    let outcome = match source(settings) {
        "instructions" => instructions(),
        "auto" => counters::check_roofline(settings, "auto").or_else(|no_counters| {
            let instead = |found| format!("{found} ({})", no_counters.reason);
            let outcome = instructions().map(instead);
            outcome.map_err(|no_instructions| neither(&no_instructions, no_counters))
        }),
        forced => counters::check_roofline(settings, forced),
    };
    let subject = "source".into();
    vec![Check { subject, outcome }]
}

fn unavailable(gap: counter::Gap) -> Unavailable {
    Unavailable::new(gap.to_string(), gap.remedy())
}

/// What the probes of all threads share.
struct Shared {
    /// Whether every call is counted, regions included.
    exact: bool,
    filter: Option<Regex>,
    budget: Budget,
    caches: Option<Caches>,
    accounts: Mutex<PerPath<Account>>,
}

/// The roofline from counted instructions.
struct Instructions(Arc<Shared>);

impl Component for Instructions {
    fn probe(&self) -> Option<Box<dyn Probe>> {
        Some(Box::new(probe::Counting::new(Arc::clone(&self.0))))
    }

    fn report(&self, report: &mut Report) {
        let shared = &self.0;
        for (path, account) in lock(&shared.accounts).iter() {
            if let Some(node) = report.node(path) {
                node.work = Some(Box::new(account.work(node, shared.caches.as_ref())));
            }
        }
        report.note(match shared.exact {
            true => "counted the instructions of every call",
            false => "counted the instructions of a sample of each kernel's launches",
        });
        if let Some(caches) = &shared.caches {
            report.note(caches.description.clone());
        }
    }
}
