//! The few things about a run that are worth acting on. A healthy run has none.

mod calls;
mod roofs;
mod shares;

use kroof_core::profile::Profile;
use serde::Serialize;

use self::calls::Overheads;
use crate::times::{self, Breakdown, Entry};
use crate::units;

/// The most findings of a run.
const MOST: usize = 5;
/// Less time than this is not worth a finding, whatever its share.
const LEAST_SECONDS: f64 = 0.005;
/// The least share of the run for a finding about one kernel or rank.
const NOTABLE: f64 = 0.10;
/// The least share of the run for a finding about a kind of time that every program has.
const DOMINANT: f64 = 0.25;

/// Something that costs time, the evidence for it, and what to try. Its texts quote labels unescaped.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Finding {
    /// `launch_bound`, `below_roof`, `scalar_loop`, `copies`, `fences`, `outliers`, `rank_imbalance`
    /// or `outside_kernels`.
    pub code: &'static str,
    /// One line.
    pub title: String,
    /// The measurements behind it.
    pub evidence: String,
    /// What to try.
    pub advice: &'static str,
    /// The time at stake, on one rank: no remedy can gain more.
    pub seconds: f64,
    /// That time as a share of the run, from 0 to 1.
    pub share: f64,
    /// The label that it is mostly about.
    pub label: Option<String>,
}

/// The findings of `profile`, by falling time at stake.
pub fn find(profile: &Profile) -> Vec<Finding> {
    let run = Evidence::of(profile);
    let of_run = [
        calls::launch_bound,
        calls::outliers,
        shares::copies,
        shares::fences,
        shares::rank_imbalance,
        shares::outside_kernels,
    ];
    let mut findings: Vec<Finding> = of_run.iter().filter_map(|find| find(&run)).collect();
    findings.extend(roofs::of_kernels(&run));
    findings.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    findings.truncate(MOST);
    findings
}

/// What several findings draw on. Its times are sums over the ranks.
struct Evidence<'a> {
    profile: &'a Profile,
    parts: Breakdown,
    ranking: Vec<Entry>,
    overheads: Overheads<'a>,
    ranks: f64,
}

impl<'a> Evidence<'a> {
    fn of(profile: &'a Profile) -> Self {
        Self {
            profile,
            parts: Breakdown::of(&profile.tree),
            ranking: times::ranking(&profile.tree),
            overheads: Overheads::of(profile),
            ranks: profile
                .ranks
                .as_ref()
                .map_or(1, |ranks| ranks.count.max(1))
                .into(),
        }
    }

    /// A finding yet to be worded, if `seconds` are at least the share `least` of the run.
    fn at_stake(&self, code: &'static str, seconds: f64, least: f64) -> Option<Finding> {
        let (share, seconds) = (self.parts.share(seconds).min(1.0), seconds / self.ranks);
        let (title, evidence) = Default::default();
        (share >= least && seconds >= LEAST_SECONDS).then_some(Finding {
            code,
            title,
            evidence,
            advice: "",
            seconds,
            share,
            label: None,
        })
    }

    /// The host's `seconds` that the GPU does not hide behind its own work.
    fn exposed(&self, seconds: f64) -> f64 {
        let active = self
            .profile
            .gpu
            .as_ref()
            .filter(|gpu| gpu.busy_seconds > 0.0 || gpu.idle_share.is_none());
        active.map_or(seconds, |gpu| {
            seconds.min(gpu.idle_share.unwrap_or(0.0) * gpu.seconds)
        })
    }

    /// A sentence on how idle the GPU was, if one was watched.
    fn idle_gpu(&self) -> String {
        let share = self.profile.gpu.as_ref().and_then(|gpu| gpu.idle_share);
        share
            .map(|share| format!(" The GPU is idle for {} of the run.", units::percent(share)))
            .unwrap_or_default()
    }
}
