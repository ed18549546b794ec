//! From the names that the user typed to sets of events that fit the counters.

use crate::cores::CoreKind;
use crate::descriptors;
use crate::formula::Formula;
use crate::groups::{Group, Groups};
use crate::papi::Papi;
use crate::perf::{self, Perf};
use crate::source::{Refusal, Source, Unseen, intern};
use kroof_core::component::Unavailable;
use kroof_core::settings::nearest;
use kroof_process::threads;
use std::path::PathBuf;

/// The most events that are counted in one run.
const MAX_EVENTS: usize = 128;

/// The way to the counters.
#[derive(Clone, Debug, PartialEq)]
pub enum Interface {
    /// Linux's perf_event.
    Perf,
    /// PAPI, from this library, or else from the one that is found.
    Papi(Option<PathBuf>),
}

impl Interface {
    /// `perf` or `papi`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Perf => "perf",
            Self::Papi(_) => "papi",
        }
    }

    /// The generic events, or the presets, that count here, each with a description. Each is tried.
    pub fn countable_events(&self, groups: &Groups) -> Result<Vec<(String, String)>, Unavailable> {
        let Self::Papi(library) = self else {
            return Perf::new().map(|_| perf::countable_events());
        };
        let mut events = Papi::new(library.as_deref())?.offered_events();
        let counts = |plan: EventPlan| plan.problems().is_empty();
        events.retain(|(name, _)| EventPlan::new(self, &[name], groups, true).is_ok_and(counts));
        Ok(events)
    }
}

/// A value to report: an event by the name that the user typed, or a metric of a group.
pub struct PlannedMetric {
    /// Its name in the profile.
    pub name: String,
    /// What it takes in that a reader may not expect.
    pub note: Option<String>,
    /// Why its values are estimates, however well its events are counted.
    pub doubts: Vec<String>,
    /// How it failed the check on known kernels.
    pub failure: Option<String>,
    pub(crate) formula: Result<Formula, Unavailable>,
    pub(crate) unseen: Option<Unseen>,
}

impl PlannedMetric {
    /// Why it cannot be counted.
    pub fn problem(&self) -> Option<&Unavailable> {
        self.formula.as_ref().err()
    }

    /// Whether it counts on every kind of core.
    pub fn counts_everywhere(&self) -> bool {
        self.unseen.is_none()
    }

    pub(crate) fn counts_on(&self, kind: &CoreKind) -> bool {
        (self.unseen.as_ref()).is_none_or(|unseen| !unseen.kinds.contains(&kind.name))
    }

    fn events(&self) -> Vec<usize> {
        let Ok(formula) = &self.formula else {
            return Vec::new();
        };
        let mut events = formula.events();
        for event in self.unseen.iter().flat_map(|it| it.share.events()) {
            intern(&mut events, event);
        }
        events
    }
}

/// Events that count at the same time.
pub(crate) struct PlannedSet {
    pub events: Vec<usize>,
    /// Whether it takes turns with other sets.
    pub rotates: bool,
}

/// What will be counted, and how.
pub struct EventPlan {
    pub(crate) source: Box<dyn Source>,
    pub(crate) metrics: Vec<PlannedMetric>,
    pub(crate) sets: Vec<PlannedSet>,
    multiplex: bool,
}

impl EventPlan {
    /// Tries each event or group in `names`. Fails only where the interface itself does not work.
    pub fn new(
        interface: &Interface,
        names: &[&str],
        groups: &Groups,
        multiplex: bool,
    ) -> Result<Self, Unavailable> {
        if names.len() > MAX_EVENTS {
            return Err(too_many_events());
        }
        let source: Box<dyn Source> = match interface {
            Interface::Perf => Box::new(Perf::new()?),
            Interface::Papi(library) => Box::new(Papi::new(library.as_deref())?),
        };
        let mut plan = Self {
            source,
            metrics: Vec::new(),
            sets: Vec::new(),
            multiplex,
        };
        let group_names: Vec<&str> = groups
            .available(interface.name())
            .iter()
            .map(|g| g.name.as_str())
            .collect();
        for &name in names {
            match groups.find(interface.name(), name) {
                Some(Ok(group)) => plan.add_group(group),
                Some(Err(problem)) => plan.add(name, Err(problem), None),
                None => {
                    let formula = plan.resolve(name, &group_names);
                    plan.add(name, formula, None);
                }
            }
        }
        plan.source.finish_resolving();
        plan.arrange();
        Ok(plan)
    }

    /// Every metric that was asked for, in order.
    pub fn metrics(&self) -> &[PlannedMetric] {
        &self.metrics
    }

    /// What cannot be counted: one entry for each cause, whose reason starts with the metrics that it hits.
    pub fn problems(&self) -> Vec<Unavailable> {
        let mut causes: Vec<(&Unavailable, Vec<&str>)> = Vec::new();
        for metric in &self.metrics {
            let Some(problem) = metric.problem() else {
                continue;
            };
            match causes
                .iter_mut()
                .find(|(cause, _)| cause.reason == problem.reason)
            {
                Some((_, names)) => names.push(&metric.name),
                None => causes.push((problem, vec![&metric.name])),
            }
        }
        let describe = |(cause, names): (&Unavailable, Vec<&str>)| {
            Unavailable::new(
                format!("{}: {}", names.join(", "), cause.reason),
                cause.remedy.clone(),
            )
        };
        causes.into_iter().map(describe).collect()
    }

    /// What is worth knowing about how the events are counted.
    pub fn notes(&self) -> Vec<String> {
        let sets = self.rotating_sets();
        let multiplexed = format!(
            "the events do not fit the counters together, so they are multiplexed in {sets} sets"
        );
        (sets > 0)
            .then_some(multiplexed)
            .into_iter()
            .chain(self.source.note())
            .collect()
    }

    /// How many sets of events take turns on the counters; 0 where all fit at once.
    pub(crate) fn rotating_sets(&self) -> usize {
        self.sets.iter().filter(|set| set.rotates).count()
    }

    pub(crate) fn needs_counters(&self) -> bool {
        self.sets.iter().any(|set| self.is_on_hardware(&set.events))
    }

    /// Gives up the metrics that failed the check, which frees their counters.
    pub fn withdraw_failures(&mut self) {
        for metric in &mut self.metrics {
            if let Some(reason) = metric.failure.take() {
                let remedy = "give a formula that is right for this CPU in KROOF_EVENT_GROUPS";
                metric.formula = Err(Unavailable::new(reason, remedy));
            }
        }
        self.arrange();
    }

    fn add(&mut self, name: &str, formula: Result<Formula, Unavailable>, group: Option<&Group>) {
        if self.metrics.iter().any(|metric| metric.name == name) {
            return;
        }
        let events = formula.as_ref().map(Formula::events).unwrap_or_default();
        self.metrics.push(PlannedMetric {
            name: name.to_owned(),
            note: group.and_then(|group| group.note.clone()),
            doubts: Vec::from_iter(group.and_then(|group| group.doubts.get(name).cloned())),
            failure: None,
            formula,
            unseen: self.source.unseen_by(&events),
        });
    }

    fn add_group(&mut self, group: &Group) {
        let events: Vec<&String> = group.events.values().collect();
        for (name, text) in &group.metrics {
            let formula = group
                .formula(text)
                .map_err(|cause| Unavailable::new(cause, "correct the group's formula"));
            let formula = formula
                .and_then(|f| f.substitute(&mut |variable| self.resolve(events[variable], &[])));
            self.add(name, formula, Some(group));
        }
    }

    /// The formula of an event name, once each of its events has been opened alone.
    fn resolve(&mut self, name: &str, group_names: &[&str]) -> Result<Formula, Unavailable> {
        let formula = self
            .source
            .resolve(name.trim())
            .map_err(|refusal| match refusal {
                Refusal::Unavailable(problem) => problem,
                Refusal::Unknown(advice) => {
                    let known = self.source.known_names();
                    let remedy = match nearest(
                        name,
                        known
                            .iter()
                            .map(String::as_str)
                            .chain(group_names.iter().copied()),
                    )
                    .first()
                    {
                        Some(meant) => format!("did you mean `{meant}`? Otherwise {advice}"),
                        None => advice.to_owned(),
                    };
                    Unavailable::new(format!("no event or group is called `{name}`"), remedy)
                }
            })?;
        for event in formula.events() {
            self.source.open(&[event], threads::current())?;
        }
        Ok(formula)
    }

    /// Packs the events into sets. A metric that finds no room gets the reason instead of its formula.
    fn arrange(&mut self) {
        let thread_count = threads::of_program().len().max(1);
        let descriptors = descriptors::available() / self.source.descriptors_per_event();
        let mut events: Vec<usize> = Vec::new();
        let mut sets: Vec<Vec<usize>> = Vec::new();
        for index in 0..self.metrics.len() {
            let mut new = self.metrics[index].events();
            new.retain(|event| !events.contains(event));
            let total = events.len() + new.len();
            let packed = if total > MAX_EVENTS {
                Err(too_many_events())
            } else if total * thread_count > descriptors {
                Err(Unavailable::new(
                    format!(
                        "each event takes a file descriptor for each of {thread_count} threads, and only {descriptors} are to spare"
                    ),
                    "raise the hard limit (`ulimit -Hn`), or count fewer events in one run",
                ))
            } else {
                self.pack(sets.clone(), &new)
            };
            match packed {
                Ok(packed) => {
                    sets = packed;
                    events.append(&mut new);
                }
                Err(problem) => self.metrics[index].formula = Err(problem),
            }
        }
        let on_hardware = sets.iter().filter(|set| self.is_on_hardware(set)).count();
        if on_hardware == 1 && sets.len() > 1 {
            // One set costs one read. Its leader has to be a hardware event.
            sets.sort_by_key(|set| !self.is_on_hardware(set));
            if self.fit_together(&sets.concat()) {
                sets = vec![sets.concat()];
            }
        }
        let plan_set = |events: Vec<usize>| PlannedSet {
            rotates: on_hardware > 1 && self.is_on_hardware(&events),
            events,
        };
        self.sets = sets.into_iter().map(plan_set).collect();
    }

    /// Puts each new event in the first set that takes it. Software events keep apart, as they need not rotate.
    fn pack(
        &self,
        mut sets: Vec<Vec<usize>>,
        new: &[usize],
    ) -> Result<Vec<Vec<usize>>, Unavailable> {
        for &event in new {
            let needs_counter = self.source.needs_counter(event);
            let must_fit =
                needs_counter && !self.multiplex && sets.iter().any(|set| self.is_on_hardware(set));
            let mut alike = sets
                .iter_mut()
                .filter(|set| self.is_on_hardware(set) == needs_counter);
            match alike.find(|set| self.fit_together(&[set.as_slice(), &[event]].concat())) {
                Some(set) => set.push(event),
                None if must_fit => {
                    return Err(Unavailable::new(
                        "did not fit the CPU's counters, and multiplexing is off",
                        "set multiplexing to `auto`, or count fewer events in one run",
                    ));
                }
                None => sets.push(vec![event]),
            }
        }
        Ok(sets)
    }

    fn is_on_hardware(&self, events: &[usize]) -> bool {
        events.iter().any(|&event| self.source.needs_counter(event))
    }

    /// Opening is not enough: a set opens, and never runs, where the NMI watchdog holds a counter.
    fn fit_together(&self, events: &[usize]) -> bool {
        self.source
            .open(events, threads::current())
            .is_ok_and(|mut set| {
                set.switch(true)
                    && set
                        .read()
                        .is_some_and(|reading| reading.times.is_none_or(|[_, running]| running > 0))
            })
    }
}

fn too_many_events() -> Unavailable {
    Unavailable::new(
        format!("a run counts at most {MAX_EVENTS} events"),
        "spread them over several runs",
    )
}
