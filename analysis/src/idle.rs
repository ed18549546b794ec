//! What the host did while the GPU was idle.

use std::collections::BTreeMap;

use kroof_core::profile::{Activity, Kind, Profile, Samples, absorb_part};
use serde::Serialize;

use crate::hotspots;
use crate::program::Program;
use crate::section::Section;
use crate::table::{Column, Table};
use crate::times::is_on_device;
use crate::units::{about, percent, seconds};

/// A table has so many rows, each with at least this part of the idle time.
const SHOWN: (usize, f64) = (8, 0.01);
const MOST_LISTED: usize = 100;

/// One thing that the host did while the GPU had nothing to do.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct IdleTime {
    /// The name of the kernel, fence, copy or region that the host was in.
    pub name: String,
    /// Which of those it is.
    pub kind: Kind,
    /// Whether it gave the GPU no work itself.
    pub is_on_host: bool,
    /// In a region's own code: the function and its line, if the host was sampled.
    pub place: Option<String>,
    /// Likewise, what that does.
    pub activity: Option<Activity>,
    /// For one rank. It is shared among a region's functions by their samples, which is an estimate.
    pub seconds: f64,
    /// Whether it was shared so, or some launches were not timed.
    pub estimate: bool,
}

/// The idle time of the profiles added so far.
#[derive(Default)]
pub(crate) struct Idle {
    by_name: BTreeMap<(Kind, String, bool), Sums>,
    is_estimate: bool,
}

/// The idle seconds, and the samples of own code.
type Sums = (f64, Option<Box<Samples>>);

impl Idle {
    pub fn add(&mut self, profile: &Profile) {
        self.is_estimate |= profile.gpu.as_ref().is_some_and(|it| it.is_estimate());
        for node in profile.tree.walk() {
            if let Some(idle) = node
                .gpu
                .as_ref()
                .map(|it| it.idle_seconds)
                .filter(|&it| it > 0.0)
            {
                let (sum, samples) = self
                    .by_name
                    .entry((node.kind, node.name.clone(), !is_on_device(node)))
                    .or_default();
                *sum += idle;
                if matches!(node.kind, Kind::Root | Kind::Region) {
                    absorb_part(samples, &node.samples, Samples::absorb);
                }
            }
        }
    }

    /// Longest first.
    pub fn ranked(&self, program: &Program, ranks: f64) -> Vec<IdleTime> {
        let mut all = Vec::new();
        for ((kind, name, is_on_host), (idle, samples)) in &self.by_name {
            let spots = samples.iter().flat_map(|it| hotspots::shares(it, program));
            // While the host waits for the GPU, that has work.
            let spots = spots
                .filter(|it| it.0.activity != Activity::GpuWait)
                .map(|(spot, share)| ((), spot, share));
            let functions = hotspots::by_function(spots);
            let sampled: f64 = functions.iter().map(|it| it.2).sum();
            let whole = IdleTime {
                name: name.clone(),
                kind: *kind,
                is_on_host: *is_on_host,
                place: None,
                activity: None,
                seconds: idle / ranks,
                estimate: self.is_estimate,
            };
            all.extend(functions.iter().map(|(_, spot, share)| IdleTime {
                place: Some(hotspots::place(spot)),
                activity: Some(spot.activity),
                seconds: whole.seconds * share / sampled,
                estimate: true,
                ..whole.clone()
            }));
            all.extend(functions.is_empty().then_some(whole));
        }
        all.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        all.truncate(MOST_LISTED);
        all
    }
}

impl IdleTime {
    fn what(&self) -> String {
        let (name, place) = (&self.name, self.place.as_deref().unwrap_or("own code"));
        let activity = self
            .activity
            .filter(|&it| it != Activity::Compute && !place.contains(hotspots::noun(it)))
            .map(|it| format!(" ({})", hotspots::noun(it)));
        match self.kind {
            Kind::Fence => format!("the fence {name}"),
            Kind::DeepCopy => format!("the copy {name}"),
            Kind::Root => format!("{place}{}, in no region", activity.unwrap_or_default()),
            Kind::Region => format!("{place}{}, in {name}", activity.unwrap_or_default()),
            _ if self.is_on_host => format!("the host kernel {name}"),
            _ => format!("launching {name}"),
        }
    }
}

/// The largest of `ranked`, with their shares of a run of `run_seconds`.
pub fn section(ranked: &[IdleTime], run_seconds: f64) -> Section {
    let mut table = Table::new([
        Column::text("While the GPU was idle, the host was in"),
        Column::number("Idle"),
        Column::number("Of the run").optional(0),
    ]);
    let all: f64 = ranked.iter().map(|it| it.seconds).sum();
    for idle in ranked
        .iter()
        .take(SHOWN.0)
        .filter(|it| it.seconds >= SHOWN.1 * all)
    {
        let figures = [
            seconds(idle.seconds),
            percent((idle.seconds / run_seconds).min(1.0)),
        ]
        .map(|it| about(idle.estimate, it));
        table.row([idle.what()].into_iter().chain(figures));
    }
    table.into()
}
