//! FLOPs and bytes of host kernels: from hardware counters where they can be trusted, and else by
//! counting instructions.

mod account;
mod both;
mod caches;
mod execution;
mod own_code;
mod preemption;
mod probe;
mod shared;
mod unit;
mod warmth;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use kroof_core::component::{
    Check, Component, Context, Descriptor, Opened, Probe, Report, Unavailable,
};

use kroof_core::sampling::{Budget, Sampler};
use kroof_core::settings::{self, Form, Setting, Settings};
use kroof_instruction_counter as counter;

use self::caches::Caches;
use self::execution::Executions;
use self::shared::Shared;
use crate::counters;

const SOURCE: Setting = Setting {
    name: "KROOF_ROOFLINE_SOURCE",
    form: Form::Choice(&["auto", "instructions", "counters", "perf", "papi"]),
    default: "auto",
    help: "Where host FLOPs and bytes come from; `auto` takes hardware counters if they pass a check, else counts instructions; only counted instructions give most causes",
};

pub(crate) static DESCRIPTOR: Descriptor = Descriptor {
    groups: &["roofline"],
    settings: &[SOURCE],
    check,
    ..Descriptor::new("cpu_roofline", "FLOPs and bytes of host kernels", open)
};

fn open(context: &Context) -> Opened {
    let counters = |source: &str| -> Opened {
        let counters = counters::open_roofline(context, source)?;
        // Counting the instructions of every call would leave the counters none.
        let is_sampled = !context.settings.flag(&settings::ROOFLINE_EXACT);
        Ok(
            match source == "auto" && is_sampled && counter::check().is_ok() {
                true => Box::new(both::Both {
                    instructions: open_instructions(context),
                    counters,
                }),
                false => counters,
            },
        )
    };
    choose(&context.settings, counters, |_| open_instructions(context))
}

/// Tries the sources that the settings allow. `instructions` is told why the counters failed.
fn choose<T>(
    settings: &Settings,
    counters: impl FnOnce(&str) -> Result<T, Unavailable>,
    instructions: impl FnOnce(Option<&Unavailable>) -> T,
) -> Result<T, Unavailable> {
    let can_count = || counter::check().map_err(|it| Unavailable::new(it.to_string(), it.remedy()));
    match settings.text(&SOURCE) {
        "instructions" => can_count().map(|()| instructions(None)),
        // Only counted instructions can feed the cache model.
        "auto" if settings.flag(&settings::SIMULATE_CACHE) && can_count().is_ok() => {
            Ok(instructions(None))
        }
        "auto" => counters("auto").or_else(|no_counters| match can_count() {
            Ok(()) => Ok(instructions(Some(&no_counters))),
            Err(neither) => {
                let reason = format!("{}, and {}", neither.reason, no_counters.reason);
                Err(Unavailable::new(reason, no_counters.remedy))
            }
        }),
        forced => counters(forced),
    }
}

fn open_instructions(context: &Context) -> Box<dyn Component> {
    let simulates = context.settings.flag(&settings::SIMULATE_CACHE);
    let caches = simulates.then(|| Caches::of_this_machine(context.job.local_ranks.unwrap_or(1)));
    let caches = caches.and_then(|caches| {
        let warn = |why: &Unavailable| context.warnings.add("no_cache_model", why.to_string());
        caches.inspect_err(warn).ok()
    });
    let clock = || kroof_process::clocks::monotonic() as f64 * 1e-9;
    let shared = Arc::new(Shared {
        is_gated: context.settings.is_set(&settings::ONLY),
        own_budget: Budget::with_clock(own_code::SHARE, own_code::ALLOWANCE, clock),
        stretches: Mutex::default(),
        exact: context.settings.flag(&settings::ROOFLINE_EXACT),
        filter: context.settings.pattern(&settings::ROOFLINE_FILTER),
        budget: match caches {
            // Whoever asks for a simulation expects to wait for it.
            Some(_) => Budget::new(0.5, 3.0),
            None => Sampler::budget(clock),
        },
        caches,
        kernels: Mutex::default(),
        executions: Executions::new(caches::first_level()),
    });
    Box::new(Instructions {
        shared,
        has_probe: AtomicBool::new(false),
    })
}

fn check(settings: &Settings) -> Vec<Check> {
    let counters = |source: &str| counters::check_roofline(settings, source);
    let outcome = choose(settings, counters, |no_counters| {
        let why = no_counters.map_or(String::new(), |why| format!(" ({})", why.reason));
        format!("counted instructions, which need no hardware counters{why}")
    });
    let subject = "source".into();
    vec![Check { subject, outcome }]
}

/// The roofline from counted instructions.
struct Instructions {
    shared: Arc<Shared>,
    has_probe: AtomicBool,
}

impl Component for Instructions {
    fn probe(&self) -> Option<Box<dyn Probe>> {
        let is_first = !self.has_probe.swap(true, Relaxed);
        Some(Box::new(probe::Counting::new(
            Arc::clone(&self.shared),
            is_first,
        )))
    }

    fn report(&self, report: &mut Report) {
        let shared = &self.shared;
        shared.report(report);
        report.note(match shared.exact {
            true => "counted the instructions of every call",
            false => {
                "counted the instructions of a sample of the launches, and of the code between them"
            }
        });
        if let Some(caches) = &shared.caches {
            report.note(caches.description.clone());
        }
    }
}
