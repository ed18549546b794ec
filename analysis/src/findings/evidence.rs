//! What a finding is, and what the rules draw on.

use std::ops::Deref;

use super::overheads::Overheads;
use crate::diagnosis::{Cause, Diagnosis};
use crate::units;
use crate::view::View;

/// Less time than this is not worth a finding, whatever its share.
const LEAST_SECONDS: f64 = 0.005;
/// The least share of the run for a finding about one kernel or rank.
pub(super) const NOTABLE: f64 = 0.10;
/// The least share of the run for a finding about a kind of time that every program has.
pub(super) const DOMINANT: f64 = 0.25;

/// Something that costs time, the evidence for it, and what to try. Its texts quote labels unescaped.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Finding {
    /// `cause`, `launch_bound`, `below_roof`, `scalar_loop`, `copies`, `fences`, `outliers`, `slowing`, `rank_imbalance`
    /// or `outside_kernels`.
    pub code: &'static str,
    /// One line.
    pub title: String,
    /// The measurements behind it.
    pub evidence: String,
    /// What to try.
    pub advice: String,
    /// The possible gain, on one rank: no remedy can save more.
    pub seconds: f64,
    /// That time as a share of the run, from 0 to 1.
    pub share: f64,
    /// The label that it is mostly about.
    pub label: Option<String>,
}

impl Finding {
    /// Such as `possible gain 12.5 ms a rank`.
    pub fn gain(&self, view: &View) -> String {
        let each = view.profile.ranks.as_ref().map_or("", |_| " a rank");
        format!("possible gain {}{each}", units::seconds(self.seconds))
    }
}

/// A run's view, and what several rules derive from it. Its times are sums over the ranks.
pub(super) struct Evidence<'a> {
    view: &'a View<'a>,
    pub overheads: Overheads<'a>,
}

impl<'a> Deref for Evidence<'a> {
    type Target = View<'a>;

    fn deref(&self) -> &View<'a> {
        self.view
    }
}

impl<'a> Evidence<'a> {
    pub fn of(view: &'a View) -> Self {
        let mut overheads = Overheads::of(view.profile);
        // A short kernel may be slow for another reason, which its diagnosis then gives.
        let points = view.roofline.iter().flat_map(|roofline| &roofline.points);
        let is_otherwise =
            |it: &Diagnosis| !matches!(it.cause, Cause::LaunchOverhead | Cause::Unclear);
        let others: Vec<_> = points
            .filter(|it| it.diagnosis.as_ref().is_some_and(is_otherwise))
            .collect();
        (overheads.short_kernels)
            .retain(|(node, _)| others.iter().all(|it| it.label != node.label));
        Self { view, overheads }
    }

    /// A finding yet to be worded, if the `seconds` to be gained are at least the share `least` of the run.
    pub fn finding(&self, code: &'static str, seconds: f64, least: f64) -> Option<Finding> {
        let (share, seconds) = (self.parts.share(seconds).min(1.0), seconds / self.ranks());
        (share >= least && seconds >= LEAST_SECONDS).then_some(Finding {
            code,
            seconds,
            share,
            ..Finding::default()
        })
    }

    /// The host's `seconds` that the GPU does not hide behind its own work.
    pub fn exposed(&self, seconds: f64) -> f64 {
        let gpu = self.profile.gpu.as_ref();
        let active = gpu.filter(|gpu| gpu.busy_seconds > 0.0 || gpu.idle_share.is_none());
        active.map_or(seconds, |gpu| {
            seconds.min(gpu.idle_share.unwrap_or(0.0) * gpu.seconds)
        })
    }

    /// A sentence on how idle the GPU was, if one was watched.
    pub fn idle_gpu(&self) -> String {
        let gpu = self.profile.gpu.as_ref();
        gpu.and_then(|it| {
            Some(units::about(
                it.is_estimate(),
                units::percent(it.idle_share?),
            ))
        })
        .map(|share| format!(" The GPU is idle for {share} of the run."))
        .unwrap_or_default()
    }
}
