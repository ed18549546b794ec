//! timemory's variables and component names, in kroof's terms. A `KROOF_` variable always wins.

mod components;

use std::collections::BTreeMap;

use super::general::{
    BACKTRACE, COMPONENTS, FILTER, FLAT, MAX_DEPTH, OUTPUT, OUTPUT_PREFIX, SUMMARY,
};
use super::selection::{DEFAULT_GROUP, Offer, declared, normal};
use super::value::{Form, Problem, excerpt, split_list};

const PAPI_EVENTS: &str = "KROOF_PAPI_EVENTS";
const CUPTI_METRICS: &str = "KROOF_CUPTI_METRICS";
/// A message names this many unknown components.
const MOST_NAMED: usize = 40;

/// The first of these that is set names the components.
const COMPONENT_LISTS: [&str; 5] = [
    "TIMEMORY_KOKKOS_COMPONENTS",
    "TIMEMORY_KOKKOSP_COMPONENTS",
    "KOKKOS_TIMEMORY_COMPONENTS",
    "TIMEMORY_COMPONENTS",
    "TIMEMORY_GLOBAL_COMPONENTS",
];

/// Variables that have a counterpart.
const COUNTERPARTS: [(&str, &str); 11] = [
    ("TIMEMORY_PAPI_EVENTS", PAPI_EVENTS),
    ("TIMEMORY_PAPI_MULTIPLEXING", "KROOF_PAPI_MULTIPLEXING"),
    ("TIMEMORY_CUPTI_METRICS", CUPTI_METRICS),
    ("TIMEMORY_ADD_SECONDARY", "KROOF_GPU_KERNELS"),
    ("TIMEMORY_ENABLE_SIGNAL_HANDLER", BACKTRACE.name),
    ("TIMEMORY_OUTPUT_PATH", OUTPUT.name),
    ("TIMEMORY_OUTPUT_PREFIX", OUTPUT_PREFIX.name),
    ("TIMEMORY_COUT_OUTPUT", SUMMARY.name),
    ("TIMEMORY_FLAT_PROFILE", FLAT.name),
    ("TIMEMORY_MAX_DEPTH", MAX_DEPTH.name),
    ("KOKKOS_PROFILE_REGEX", FILTER.name),
];

/// Rewrites `variables` (upper-case names, trimmed values, none empty) into `KROOF_*` settings.
pub(super) fn translate(
    variables: &mut BTreeMap<String, String>,
    registry: &[Offer],
) -> Vec<Problem> {
    let mut translation = Translation {
        variables,
        registry,
        problems: Vec::new(),
    };
    for (theirs, ours) in COUNTERPARTS {
        translation.rename(theirs, ours);
    }
    translation.choose_components();
    let left = translation
        .variables
        .keys()
        .filter(|name| name.starts_with("TIMEMORY_"));
    for name in left.map(|name| excerpt(name)).collect::<Vec<_>>() {
        translation.ignore(format!(
            "{name} has no effect in kroof; `kroof list` shows its settings"
        ));
    }
    translation.problems
}

struct Translation<'a> {
    variables: &'a mut BTreeMap<String, String>,
    registry: &'a [Offer],
    problems: Vec<Problem>,
}

impl Translation<'_> {
    /// What served timemory must not keep the program from starting.
    fn ignore(&mut self, message: String) {
        self.problems.push(Problem {
            code: "timemory_setting",
            message,
            fatal: false,
        });
    }

    fn rename(&mut self, theirs: &str, ours: &str) {
        let Some(setting) = declared(self.registry)
            .into_iter()
            .find(|setting| setting.name == ours)
        else {
            return;
        };
        let Some(mut value) = self
            .variables
            .remove(theirs)
            .filter(|_| !self.variables.contains_key(ours))
        else {
            return;
        };
        if matches!(setting.form, Form::Flag | Form::Choice(_))
            && setting.form.clean(&value).is_err()
        {
            // timemory takes every word that is not false for true.
            value = "on".into();
        } else if ours == CUPTI_METRICS {
            value = value.replace(':', ",");
        }
        match setting.form.clean(&value) {
            Ok(_) => drop(self.variables.insert(ours.into(), value)),
            Err(why) => self.ignore(format!("{theirs}={} has no effect: {why}", excerpt(&value))),
        }
    }

    fn is_on(&mut self, name: &str) -> bool {
        self.variables
            .remove(name)
            .is_some_and(|value| Form::Flag.clean(&value).as_deref() != Ok("off"))
    }

    fn is_ours(&self, name: &str) -> bool {
        self.registry
            .iter()
            .any(|component| component.name == name || component.groups.contains(&name))
    }

    fn choose_components(&mut self) {
        let lists = COMPONENT_LISTS.map(|name| Some((name, self.variables.remove(name)?)));
        let theirs = lists
            .into_iter()
            .flatten()
            .find(|list| !words(&list.1).is_empty());
        let switches = [
            ("KOKKOS_ROOFLINE", "roofline"),
            ("TIMEMORY_TIMELINE_PROFILE", "trace"),
        ];
        let switched_on: Vec<_> = switches
            .into_iter()
            .filter(|switch| self.is_on(switch.0))
            .map(|switch| switch.1.to_owned())
            .collect();

        let mut names = Vec::new();
        if let Some(ours) = self.variables.get(COMPONENTS.name) {
            names = words(ours);
        } else {
            if let Some((variable, list)) = theirs {
                names = self.known_names(variable, &list);
            } else if !switched_on.is_empty() && self.is_ours(DEFAULT_GROUP) {
                names.push(DEFAULT_GROUP.into());
            }
            names.extend(switched_on);
        }
        let mut chosen = Vec::new();
        let (mut events, mut metrics) = (String::new(), String::new());
        for name in &names {
            let Some(meaning) = components::meaning(&normal(name)) else {
                chosen.push(name.as_str());
                continue;
            };
            chosen.extend(meaning.components.split(' '));
            events += &meaning.papi_events;
            metrics += &format!("{} ", meaning.cupti_metrics);
        }
        // PAPI's own high-level interface reads this one too, so it switches nothing on.
        if chosen.iter().any(|name| normal(name) == "papi") {
            self.rename("PAPI_EVENTS", PAPI_EVENTS);
        }
        self.variables.remove(COMPONENTS.name);
        for (name, items) in [
            (COMPONENTS.name, chosen.join(",")),
            (PAPI_EVENTS, events),
            (CUPTI_METRICS, metrics),
        ] {
            if !items.trim().is_empty() {
                let list = self.variables.entry(name.into()).or_default();
                *list = split_list(&format!("{list},{items}")).join(",");
            }
        }
    }

    /// The names in one of timemory's lists that kroof can serve; the others are reported.
    fn known_names(&mut self, variable: &str, list: &str) -> Vec<String> {
        let known = |name: &String| {
            self.is_ours(&normal(name)) || components::meaning(&normal(name)).is_some()
        };
        let (mut names, unknown): (Vec<_>, Vec<_>) = words(list).into_iter().partition(known);
        if !unknown.is_empty() {
            let mut shown: Vec<_> = unknown
                .iter()
                .take(MOST_NAMED)
                .map(|name| excerpt(name))
                .collect();
            if unknown.len() > MOST_NAMED {
                shown.push(format!("and {} more", unknown.len() - MOST_NAMED));
            }
            let unknown = shown.join(", ");
            self.ignore(format!("{variable} names what kroof does not measure: {unknown}; `kroof list` shows its components"));
        }
        if names.is_empty() {
            names.push("wall_clock".into());
        }
        names
    }
}

/// timemory's lists also split on colons.
fn words(list: &str) -> Vec<String> {
    split_list(&list.replace(':', ","))
        .into_iter()
        .map(String::from)
        .collect()
}
