//! What a comparison keeps of one run. Amounts are those of one rank.

use std::collections::{BTreeMap, HashMap};

use kroof_core::profile::{Bounds, Kind, Level, Node, Profile, Work};

use super::conditions::Conditions;
use super::noise::{
    MANY_CALLS, Reading, UNSAMPLED, WIDEST, margin_of_sum, median_call, quick_call, scatter,
    typical_call,
};
use super::tally::{self, Counted};
use crate::diagnosis::Cause;
use crate::hotspots;
use crate::pairing::{self, Labels, Pairing};
use crate::program::Program;
use crate::roofline::Roofline;
use crate::times::{
    self, Breakdown, is_on_device, is_scope, is_slowed, per_call, total_seconds, wall_seconds,
    wall_self_seconds,
};

/// What is compared: the self time of a label, or the whole of a region or section.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Subject {
    pub kind: Kind,
    pub label: String,
    pub is_whole: bool,
    /// Whether it ran before, and its label has since gone to other code, or may have.
    pub is_former: bool,
}

impl Subject {
    /// The whole run.
    pub fn run() -> Self {
        Self::of(&Node::default(), true)
    }

    fn of(node: &Node, is_whole: bool) -> Self {
        let (kind, label) = pairing::key(node.kind, &node.label);
        Self {
            kind,
            label,
            is_whole,
            is_former: false,
        }
    }

    /// The subject that this one of the earlier side is on the later side.
    fn followed(self, pairing: &Pairing) -> Self {
        match pairing.later(self.kind, &self.label) {
            Some(label) => Self {
                label: label.into(),
                ..self
            },
            None => Self {
                is_former: true,
                ..self
            },
        }
    }
}

/// One subject in one run.
#[derive(Debug, Clone, Default)]
pub(super) struct Measure {
    pub kind: Kind,
    pub calls: f64,
    pub time: Reading,
    /// The time if every call were a typical one.
    pub typical: Option<Reading>,
    /// The time if every call were as quick as the fastest.
    pub quick: Option<f64>,
    /// The time of its fastest call, and how far the calls' upper quartile lies above the lower.
    pub fastest_call: Option<f64>,
    pub scatter: Option<f64>,
    pub is_on_device: bool,
    /// Whether its time is an estimate, as where only some calls were timed.
    pub is_scaled: bool,
    /// None if the run has no counts, or its work is part of another's.
    pub counts: Option<Counted>,
    /// Whether one interruption could be much of its time.
    pub is_fragile: bool,
    /// Whether counting slowed it, so that its time says nothing.
    pub is_slowed: bool,
    /// Whether it may be the host's wait for the device.
    pub may_wait: bool,
    /// If its work is an estimate: by what share it may be off, as far as that is known.
    pub work_margin: Option<f64>,
    /// What its diagnosis names.
    pub cause: Option<Cause>,
    pub flops: Option<f64>,
    pub bytes: BTreeMap<Level, f64>,
    /// For own code that was sampled, the time of each function.
    pub functions: BTreeMap<String, f64>,
    /// For a whole region, the self time of everything in it.
    pub parts: HashMap<Subject, f64>,
}

/// The text of lines, by file and number.
pub(super) type Sources = BTreeMap<String, BTreeMap<u32, String>>;

/// One run, reduced to what a comparison needs.
#[derive(Debug, Clone)]
pub struct Sample {
    pub(super) conditions: Conditions,
    pub(super) labels: Labels,
    pub(super) measures: HashMap<Subject, Measure>,
    /// What shares are shares of.
    pub(super) seconds: f64,
    pub(super) sources: Sources,
}

impl Sample {
    /// Reduces `profile`, merged or not.
    pub fn of(profile: &Profile) -> Self {
        let root = &profile.tree;
        let ranks = f64::from(profile.ranks.as_ref().map_or(1, |ranks| ranks.count.max(1)));
        let ranking = times::ranking(root);
        let is_asynchronous = ranking.iter().any(|entry| is_on_device(&entry.node))
            || profile
                .metadata
                .timing
                .values()
                .any(|timing| timing == "launch");

        let mut measures: HashMap<Subject, Measure> = HashMap::new();
        for entry in &ranking {
            let may_wait = entry.node.kind == Kind::Fence
                || entry.node.kind == Kind::DeepCopy && is_asynchronous;
            let measure = Measure {
                may_wait,
                is_scaled: entry.is_estimate,
                ..of_label(&entry.node, entry.seconds, ranks)
            };
            // A label with two patterns or devices is described by its larger part, which comes first.
            let join = |known: &mut Measure| {
                (known.calls, known.time.seconds) = (
                    known.calls + measure.calls,
                    known.time.seconds + measure.time.seconds,
                );
                (known.typical, known.quick, known.flops, known.bytes) = Default::default();
            };
            measures
                .entry(Subject::of(&entry.node, false))
                .and_modify(join)
                .or_insert(measure);
        }
        mark_partly_slowed(root, &mut measures, ranks);
        let program = Program::new(&profile.code);
        for ((kind, label), counts) in tally::of_labels(profile, &program, ranks) {
            let subject = Subject::of(&Node::new(kind, label), false);
            measures
                .entry(subject)
                .and_modify(|it| it.counts = Some(counts));
        }
        for scope in root.walk().filter(|node| is_scope(node)) {
            for (spot, seconds) in hotspots::of_node(scope, &program) {
                if let Some(measure) = measures.get_mut(&Subject::of(scope, false)) {
                    *measure.functions.entry(hotspots::title(&spot)).or_default() +=
                        seconds / ranks;
                }
            }
        }
        let wholes = of_wholes(root, &measures, ranks);
        measures.extend(wholes);
        let (mut conditions, seconds) =
            (Conditions::of(profile), Breakdown::of(root).whole() / ranks);
        if seconds <= 0.0 {
            conditions
                .shortfall
                .get_or_insert_with(|| "has no measured time".into());
        }
        Self {
            conditions,
            labels: Labels::of(profile),
            measures,
            seconds,
            sources: profile.code.sources.clone(),
        }
    }

    pub(super) fn has_counts(&self) -> bool {
        self.measures.values().any(|it| it.counts.is_some())
    }

    /// Gives this run of the earlier side the labels of the later side.
    pub(super) fn follow(&mut self, pairing: &Pairing) {
        let follow = |(subject, mut measure): (Subject, Measure)| {
            let parts = measure.parts.into_iter();
            measure.parts = parts
                .map(|(part, seconds)| (part.followed(pairing), seconds))
                .collect();
            (subject.followed(pairing), measure)
        };
        self.measures = std::mem::take(&mut self.measures)
            .into_iter()
            .map(follow)
            .collect();
    }

    /// The same with the causes that the run's `roofline` gives its kernels.
    pub fn with_causes(mut self, roofline: &Roofline) -> Self {
        for point in &roofline.points {
            let subject = Subject::of(&Node::new(point.kind, &point.label), false);
            if let Some((measure, diagnosis)) = self
                .measures
                .get_mut(&subject)
                .zip(point.diagnosis.as_ref())
            {
                measure.cause = Some(diagnosis.cause);
            }
        }
        self
    }
}

/// Marks each label that has native calls in one place, but much of its time where counting slowed all calls.
fn mark_partly_slowed(root: &Node, labels: &mut HashMap<Subject, Measure>, ranks: f64) {
    const MUCH: f64 = 0.1;
    let mut slowed: HashMap<Subject, f64> = HashMap::new();
    for node in root.walk().filter(|node| is_slowed(node)) {
        *slowed.entry(Subject::of(node, false)).or_default() +=
            times::self_seconds(node).unwrap_or(0.0) / ranks;
    }
    for (subject, seconds) in slowed {
        if let Some(label) = labels.get_mut(&subject) {
            label.is_slowed |= seconds > MUCH * label.time.seconds;
        }
    }
}

/// `node` is the sum of a label's nodes, and `seconds` its self time.
fn of_label(node: &Node, seconds: f64, ranks: f64) -> Measure {
    let calls = node.calls as f64 / ranks;
    let total = total_seconds(node).unwrap_or(seconds);
    // Single calls include their children, so they describe the self time only if that is most of them.
    let is_described = seconds >= 0.8 * total;
    let distribution = per_call(node);
    let of_calls = distribution.map_or(UNSAMPLED, |time| {
        margin_of_sum(
            time,
            time.measured_calls.unwrap_or(node.calls) as f64 / ranks,
        )
    });
    let margin = if is_described {
        of_calls
    } else {
        of_calls.hypot(UNSAMPLED).min(WIDEST)
    };
    let typical = distribution
        .filter(|_| is_described && total > 0.0)
        .and_then(|time| {
            typical_call(time).or_else(|| {
                median_call(
                    time,
                    time.measured_calls
                        .map_or(calls, |measured| measured as f64 / ranks),
                )
            })
        });
    let work = node
        .work
        .as_deref()
        .filter(|work| work.incomplete.is_none());
    Measure {
        kind: node.kind,
        calls,
        time: Reading {
            seconds: seconds / ranks,
            margin,
        },
        typical: typical.map(|call| Reading {
            seconds: call.seconds * calls * seconds / total,
            ..call
        }),
        quick: distribution
            .filter(|_| is_described && total > 0.0)
            .and_then(quick_call)
            .map(|call| call * calls * seconds / total),
        fastest_call: distribution.and_then(|time| time.min),
        scatter: distribution.and_then(scatter),
        is_on_device: is_on_device(node),
        is_fragile: calls < MANY_CALLS || margin >= UNSAMPLED,
        is_slowed: is_slowed(node),
        work_margin: work.and_then(work_margin),
        flops: work.and_then(|work| work.flops).map(|flops| flops / ranks),
        bytes: work
            .iter()
            .flat_map(|work| &work.bytes)
            .map(|(level, bytes)| (*level, bytes / ranks))
            .collect(),
        ..Measure::default()
    }
}

fn work_margin(work: &Work) -> Option<f64> {
    let margin = |Bounds { low, high }| (high - low) / (high + low).max(1.0);
    // Counts can be exact where the time is an estimate.
    let bounds = work
        .bounds()
        .map(|it| margin(it.flops).max(margin(it.bytes)));
    (work.estimate && bounds != Some(0.0)).then(|| bounds.unwrap_or(0.0))
}

/// The run, its regions and its sections, each as uncertain as its parts are.
fn of_wholes(
    root: &Node,
    labels: &HashMap<Subject, Measure>,
    ranks: f64,
) -> HashMap<Subject, Measure> {
    let mut wholes: HashMap<Subject, Measure> = HashMap::new();
    let (mut pending, mut path) = (vec![(root, 0)], Vec::<&Node>::new());
    while let Some((node, depth)) = pending.pop() {
        path.truncate(depth);
        let is_recursion = path
            .iter()
            .any(|outer| outer.kind == node.kind && outer.label == node.label);
        path.push(node);
        pending.extend(node.children.iter().map(|child| (child, depth + 1)));
        if !(is_scope(node) || node.kind == Kind::Section) {
            continue;
        }
        let whole = wholes
            .entry(Subject::of(node, true))
            .or_insert_with(|| Measure {
                kind: node.kind,
                is_fragile: true,
                ..Measure::default()
            });
        whole.calls += node.calls as f64 / ranks;
        if is_recursion {
            continue;
        }
        // `margin` holds seconds until all nodes of the label are in.
        let seconds = wall_seconds(node).unwrap_or_else(|| Breakdown::of(node).whole()) / ranks;
        whole.time.seconds += seconds;
        if node.kind == Kind::Section {
            whole.time.margin += seconds
                * per_call(node).map_or(UNSAMPLED, |time| {
                    margin_of_sum(time, node.calls as f64 / ranks)
                });
            continue;
        }
        for inner in node.walk() {
            let part = Subject::of(inner, false);
            let Some(label) = labels.get(&part) else {
                continue;
            };
            whole.is_slowed |= label.is_slowed;
            let wall = wall_self_seconds(inner).unwrap_or(0.0) / ranks;
            whole.time.margin += wall * label.time.margin;
            // `quick` holds what quick calls would save until all nodes of the label are in.
            if let Some(quick) = label
                .quick
                .filter(|_| label.time.seconds > 0.0 && !label.is_on_device)
            {
                *whole.quick.get_or_insert(0.0) += wall * (1.0 - quick / label.time.seconds);
            }
            let own = times::self_seconds(inner).unwrap_or(0.0) / ranks;
            for (function, seconds) in &label.functions {
                *whole.functions.entry(function.clone()).or_default() +=
                    seconds * own / label.time.seconds;
            }
            *whole.parts.entry(part).or_default() += own;
        }
    }
    for whole in wholes.values_mut().filter(|whole| whole.time.seconds > 0.0) {
        whole.time.margin = (whole.time.margin / whole.time.seconds).min(WIDEST);
        whole.quick = whole
            .quick
            .map(|saved| whole.time.seconds - saved)
            .filter(|&it| it > 0.0);
    }
    wholes
}
