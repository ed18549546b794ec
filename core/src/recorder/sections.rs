//! Profiling sections, which overlap freely and may start and stop on different threads.

use std::collections::HashMap;
use std::sync::Arc;

use super::run::Run;
use crate::profile::{Kind, Node, WALL_TIME};
use crate::statistics::Statistics;
use crate::warnings::Warnings;

/// The id of a section that memory did not allow; its events are ignored.
const UNRECORDED: u32 = u32::MAX;

#[derive(Debug, Clone, Default)]
pub(super) struct Sections {
    /// By id; none once destroyed.
    live: Vec<Option<Section>>,
    free_ids: Vec<u32>,
    /// The times of all sections with one label, in order of first appearance.
    times: Vec<(Arc<str>, Statistics)>,
    places: HashMap<Arc<str>, usize>,
}

#[derive(Debug, Clone)]
struct Section {
    place: usize,
    started: Option<u64>,
}

impl Sections {
    pub fn create(&mut self, label: Arc<str>, run: &Run) -> u32 {
        let new_times = if self.places.contains_key(&label) {
            0
        } else {
            2 * Statistics::BYTES + 3 * label.len()
        };
        let new_id = if self.free_ids.is_empty() {
            2 * size_of::<Option<Section>>()
        } else {
            0
        };
        if !run.claim_memory(new_times + new_id, false) {
            run.warnings().count("section_limit", || {
                let remedy = run.memory_remedy();
                format!("there is no room for more sections; further ones are not timed. {remedy}")
            });
            return UNRECORDED;
        }
        let place = *self.places.entry(Arc::clone(&label)).or_insert_with(|| {
            self.times.push((label, Statistics::default()));
            self.times.len() - 1
        });
        let id = self.free_ids.pop().unwrap_or_else(|| {
            self.live.push(None);
            self.live.len() as u32 - 1
        });
        self.live[id as usize] = Some(Section {
            place,
            started: None,
        });
        id
    }

    /// The same sections, none of which has run.
    pub fn without_times(&self) -> Self {
        let stopped = |it: &Section| Section {
            started: None,
            ..*it
        };
        let unused = |(label, _): &(Arc<str>, _)| (Arc::clone(label), Statistics::default());
        Self {
            live: self
                .live
                .iter()
                .map(|it| it.as_ref().map(stopped))
                .collect(),
            free_ids: self.free_ids.clone(),
            times: self.times.iter().map(unused).collect(),
            places: self.places.clone(),
        }
    }

    /// Returns the section's label if it really started or stopped.
    pub fn switch(
        &mut self,
        id: u32,
        start: bool,
        now: u64,
        warnings: &Warnings,
    ) -> Option<Arc<str>> {
        let section = self.live.get_mut(id as usize).and_then(Option::as_mut);
        let label = section.as_ref().map(|it| &*self.times[it.place].0);
        let Some(section) = section.filter(|section| section.started.is_none() == start) else {
            misused(id, label, warnings);
            return None;
        };
        let (label, times) = &mut self.times[section.place];
        if let Some(started) = std::mem::replace(&mut section.started, start.then_some(now)) {
            times.add(now.saturating_sub(started));
        }
        Some(Arc::clone(label))
    }

    pub fn destroy(&mut self, id: u32, now: u64, warnings: &Warnings) {
        let Some(section) = self.live.get_mut(id as usize).and_then(Option::take) else {
            return misused(id, None, warnings);
        };
        self.free_ids.push(id);
        if let Some(started) = section.started {
            let (label, times) = &mut self.times[section.place];
            times.add(now.saturating_sub(started));
            warnings.count("unclosed_section", || {
                format!(
                    "the section `{label}` was never stopped; it was timed until it was destroyed"
                )
            });
        }
    }

    /// Destroys the sections that are left at the end of the run.
    pub fn destroy_all(&mut self, now: u64, warnings: &Warnings) {
        for id in 0..self.live.len() {
            if self.live[id].is_some() {
                self.destroy(id as u32, now, warnings);
            }
        }
    }

    /// A node for each label that was started; a running section counts until `now`.
    pub fn nodes(&self, now: u64, seconds_per_tick: f64) -> Vec<Node> {
        let mut times = self.times.clone();
        for section in self.live.iter().flatten() {
            if let Some(started) = section.started {
                times[section.place].1.add(now.saturating_sub(started));
            }
        }
        let node = |(label, times): (Arc<str>, Statistics)| {
            let mut time = times.metric(seconds_per_tick);
            time.exclusive = time.total;
            Node {
                calls: times.count(),
                metrics: [(WALL_TIME.into(), time)].into(),
                ..Node::new(Kind::Section, &*label)
            }
        };
        times
            .into_iter()
            .map(node)
            .filter(|node| node.calls > 0)
            .collect()
    }
}

fn misused(id: u32, label: Option<&str>, warnings: &Warnings) {
    if id != UNRECORDED {
        warnings.count("unmatched_section", || match label {
            Some(label) => format!("the section `{label}` was started while running, or stopped while not; that was ignored"),
            None => "a section was used that did not exist; that was ignored".into(),
        });
    }
}
