//! timemory's JSON, from release 3.2 on. Each component has a file in the flat form and one in the tree form.

mod component;
mod labels;
mod values;

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use kroof_core::profile::{ComponentStatus, Lack, Node, Profile, Ranks, Status, WALL_TIME};

use self::component::Component;
use super::draft::Draft;
use super::input::Input;
use crate::Error;

const TOOL: &str = "timemory";

/// The components of one run.
#[derive(Default)]
struct Run {
    components: Vec<Component>,
    files: Vec<PathBuf>,
}

/// The files of one folder are a run. A component that comes again, with other values, begins the next.
pub(super) fn read(inputs: &[Input]) -> Result<Vec<Draft>, Error> {
    let mut runs: Vec<Run> = Vec::new();
    for input in inputs {
        for component in input.parse(component::read)? {
            let fits = |run: &Run| (run.components.iter()).all(|it| it.fits_beside(&component));
            let place = runs.iter().position(fits).unwrap_or(runs.len());
            if place == runs.len() {
                runs.push(Run::default());
            }
            runs[place].add(component, input);
        }
    }
    runs.into_iter().map(Run::draft).collect()
}

impl Run {
    /// Of a component's two forms, that stays which tells more ranks apart.
    fn add(&mut self, new: Component, input: &Input) {
        match self.components.iter_mut().find(|it| it.name == new.name) {
            Some(known) if new.trees.len() > known.trees.len() => *known = new,
            Some(_) => {}
            None => self.components.push(new),
        }
        if !self.files.contains(&input.path) {
            self.files.push(input.path.clone());
        }
    }

    fn draft(mut self) -> Result<Draft, Error> {
        // A roofline's own clock only stands in for the wall clock.
        (self.components).sort_by_key(|it| (it.name != "wall_clock", !it.has(WALL_TIME)));
        let mut components = self.components.into_iter();
        let Some(mut clock) = components.next().filter(|it| it.has(WALL_TIME)) else {
            let cause = "it holds no wall-clock time: give it together with the run's wall.json";
            return Err(Error::new(&self.files[0], cause));
        };
        let mut statuses = vec![status(&clock.name, None)];
        for other in components {
            let reason = if other.is_empty() {
                Some("kroof does not import this component of timemory's")
            } else if !other.trees.keys().eq(clock.trees.keys()) {
                Some(
                    "its file does not list the same ranks as the clock's; give the same form of both",
                )
            } else {
                None
            };
            statuses.push(status(&other.name, reason));
            if reason.is_none() {
                (clock.trees.values_mut().zip(other.trees.into_values()))
                    .for_each(|(a, b)| overlay(a, b));
            }
        }
        let are_summed = clock.started_ranks > 1 && clock.is_collapsed;
        let profile = |(rank, mut tree): (u32, Node)| {
            tree.walk_mut(values::derive);
            tree.calls = if are_summed {
                clock.started_ranks.into()
            } else {
                1
            };
            let mut profile = Profile::new(tree);
            profile.components.clone_from(&statuses);
            profile.metadata.rank = Some(rank);
            profile.metadata.ranks = Some(clock.started_ranks).filter(|&it| it > 1);
            profile.ranks = are_summed.then(|| Ranks {
                count: clock.started_ranks,
                ..Ranks::default()
            });
            profile
        };
        let draft = Draft::new(TOOL, self.files, clock.trees.into_iter().map(profile).collect())
            .lacking(Lack::Distribution, "It keeps no percentiles of single calls.")
            .lacking(Lack::Patterns, "It does not tell loops from reductions, scans and named fences: all are shown as loops.")
            .lacking(Lack::RunTime, "It does not time the run, which stands here for its outermost regions and kernels together.");
        Ok(match are_summed {
            true => draft.lacking(
                Lack::Ranks,
                "It has added the ranks up; its .tree.json files keep them apart.",
            ),
            false => draft,
        })
    }
}

fn status(name: &str, reason: Option<&str>) -> ComponentStatus {
    ComponentStatus {
        name: name.into(),
        status: reason.map_or(Status::Active, |_| Status::Unavailable),
        reason: reason.map(String::from),
        remedy: None,
        notes: Vec::new(),
    }
}

/// Adds the metrics of another component's tree to the nodes that have the same path.
fn overlay(node: &mut Node, other: Node) {
    let known = BTreeSet::from_iter(node.metrics.keys().cloned());
    for (name, mut metric) in other
        .metrics
        .into_iter()
        .filter(|it| !known.contains(&it.0))
    {
        // timemory's roofline runs the program twice.
        if other.calls != node.calls {
            metric.total = metric.mean.map(|mean| mean * node.calls as f64);
            metric.mark_estimate("it was measured over another number of calls, and is scaled");
        }
        node.metrics.insert(name, metric);
    }
    let key = |node: &Node| (node.kind, node.label.clone());
    let mut others: HashMap<_, _> = (other.children.into_iter())
        .map(|it| (key(&it), it))
        .collect();
    for child in &mut node.children {
        if let Some(other) = others.remove(&key(child)) {
            overlay(child, other);
        }
    }
}
