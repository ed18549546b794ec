//! One label's nodes, from every place in the tree and every rank, summed into a point.

use std::collections::BTreeMap;

use kroof_core::profile::{
    Device, Level, Node, Note, RankSpread, Roof, RoofName, Source, VectorWidth, Work,
};

use super::machines::{Machine, Shares};
use super::point::{AcrossRanks, Point, Range};
use crate::diagnosis::gpu::{self, Inspected};
use crate::diagnosis::{Host, Recorded, diagnose};
use crate::program::Program;
use crate::times::{is_on_device, is_slowed, self_seconds, wall_seconds};
use crate::units::percent;

/// A kernel with less of the run is not worth a note on its threads, nor is less of a kernel in MPI.
const NOTABLE_SHARE: f64 = 0.01;
/// Two adders beside two FMA units, as on AMD's Zen, do so many times the FLOPs of the FMA units.
const WITH_ADDERS: f64 = 1.5;

/// Why a device's kernels have no counts, and what to do.
pub(super) struct Uncounted {
    pub reason: String,
    pub remedy: Option<String>,
}

/// What all points of a run share.
pub(super) struct Setting<'a> {
    /// The time of one rank.
    pub run_seconds: f64,
    pub run_ranks: u32,
    pub roofs: &'a [Roof],
    pub shares: &'a Shares,
    pub program: &'a Program<'a>,
    /// By machine.
    pub hosts: &'a [Host<'a>],
}

pub(super) struct Kernel {
    /// The names and the sums of calls and time.
    point: Point,
    work: Option<Work>,
    recorded: Recorded,
    inspected: Inspected,
    has_uncounted_calls: bool,
    has_native_calls: bool,
    /// Whether minor places of the label are left out, for want of counts.
    pub omits_places: bool,
    /// By the rank's place in the survey.
    ranks: Vec<OnRank>,
    /// What a merged profile says of the ranks.
    merged: Option<AcrossRanks>,
    /// The ranks that another tool has added up, without keeping their spread.
    pub summed_ranks: Option<u32>,
}

/// One rank's part, kept small: there may be millions.
#[derive(Default)]
struct OnRank {
    rank: u32,
    measured_seconds: f32,
    seconds: f32,
    flops: f32,
    bytes: [f32; Level::ALL.len()],
}

/// The time of `node`'s own work, as the call tree has it and as it would be without counting.
/// A kernel's work takes in all that happens inside it but for nested kernels.
pub(super) fn measured_and_native_seconds(node: &Node) -> [f64; 2] {
    let measured = if node.kind.is_kernel() && !is_on_device(node) {
        wall_seconds(node).map(|wall| wall - in_nested_kernels(node))
    } else {
        self_seconds(node)
    };
    let native = node.work.as_ref().and_then(|work| work.seconds);
    [measured.or(native), native.or(measured)].map(|seconds| seconds.unwrap_or(0.0).max(0.0))
}

/// The host's time in the kernels beneath `node`. Of one on a device, that is the launch alone.
fn in_nested_kernels(node: &Node) -> f64 {
    let of_child = |child: &Node| match child.kind.is_kernel() {
        true => wall_seconds(child).unwrap_or(0.0),
        false => in_nested_kernels(child),
    };
    node.children.iter().map(of_child).sum()
}

impl Kernel {
    pub fn new(node: &Node, device: Device) -> Self {
        let point = Point {
            name: node.name.clone(),
            label: node.label.clone(),
            kind: node.kind,
            device,
            ..Point::default()
        };
        Self {
            point,
            work: None,
            recorded: Recorded::default(),
            inspected: Inspected::default(),
            has_uncounted_calls: false,
            has_native_calls: false,
            omits_places: false,
            ranks: Vec::new(),
            merged: None,
            summed_ranks: None,
        }
    }

    pub fn device(&self) -> Device {
        self.point.device
    }

    pub fn has_counts(&self) -> bool {
        self.work
            .as_ref()
            .is_some_and(|work| work.flops.is_some() || !work.bytes.is_empty())
    }

    /// Takes the spread across ranks from a merged profile, which has no rank's own figures.
    pub fn set_spread(&mut self, spread: &RankSpread) {
        self.merged = Some(AcrossRanks {
            count: spread.count,
            seconds: Range {
                min: spread.min,
                mean: spread.mean,
                max: spread.max,
            },
            flops_per_second: None,
            fraction_of_roof: None,
            imbalance: spread.imbalance,
            slowest_rank: spread.slowest_rank,
        });
    }

    pub fn add(&mut self, node: &Node, rank: u32) {
        let [measured, seconds] = measured_and_native_seconds(node);
        self.point.calls = self.point.calls.saturating_add(node.calls);
        self.point.seconds += seconds;
        self.point.measured_seconds += measured;
        self.point.time_is_estimate |= node.time().is_some_and(|time| time.estimate);
        self.has_native_calls |= !is_slowed(node);
        self.recorded.add(node, seconds);
        self.inspected.add(node, seconds);
        if self.ranks.last().is_none_or(|last| last.rank != rank) {
            self.ranks.push(OnRank {
                rank,
                ..OnRank::default()
            });
        }
        if let Some(part) = self.ranks.last_mut() {
            part.measured_seconds += measured as f32;
            part.seconds += seconds as f32;
            if let Some(work) = &node.work {
                part.flops += work.flops.unwrap_or(0.0) as f32;
                for (sum, level) in part.bytes.iter_mut().zip(&Level::ALL) {
                    *sum += work.bytes.get(level).map_or(0.0, |&bytes| bytes as f32);
                }
            }
        }
        match (&mut self.work, &node.work) {
            (Some(sum), Some(work)) => sum.absorb(work),
            (sum @ None, Some(work)) => *sum = Some(Work::clone(work)),
            (_, None) => self.has_uncounted_calls |= node.calls > node.unfinished_calls,
        }
    }

    /// The mean of the ranks that ran the kernel.
    pub fn into_point(mut self, uncounted: &Uncounted, setting: &Setting) -> Point {
        let Setting {
            run_seconds,
            run_ranks,
            roofs,
            shares,
            ..
        } = *setting;
        self.join_parts_of_each_rank();
        self.work.iter_mut().for_each(drop_impossible_counts);
        let has_counts = self.has_counts();
        let ranks = self
            .merged
            .as_ref()
            .map(|merged| merged.count)
            .or(self.summed_ranks)
            .unwrap_or(self.ranks.len() as u32)
            .max(1);
        let per_rank = |amount: f64| amount / f64::from(ranks);
        let per_rank_calls = |calls: u64| calls.div_ceil(u64::from(ranks));

        let mut work = self.work.take().unwrap_or_default();
        let mut counted_calls = per_rank_calls(work.counted_calls);
        if work.counted_calls < self.point.calls {
            // Neither the rounding nor a note from one of its places may say that every call was counted.
            counted_calls = counted_calls.min(per_rank_calls(self.point.calls).max(2) - 1);
            for note in std::mem::take(&mut work.notes) {
                work.note(match note {
                    Note::TimedWhileCounted => Note::PartlyTimedWhileCounted,
                    note => note,
                });
            }
        }
        if self.omits_places {
            work.note(format!(
                "it leaves out calls at other places, which have under {}% of its time and were not counted",
                100.0 * Work::MOST_UNCOUNTED
            ));
        }
        mark_spinning(&mut work, || self.recorded.share_in_mpi(setting.program));
        let scalar = work.flops_by_width.get(&VectorWidth::Scalar);
        let vector_fraction = (work.flops)
            .filter(|&flops| flops > 0.0 && !work.flops_by_width.is_empty())
            .map(|flops| (1.0 - scalar.unwrap_or(&0.0) / flops).max(0.0));
        let (reason, remedy) = match work.incomplete {
            Some(reason) => (Some(reason), None),
            None if !has_counts => (Some(uncounted.reason.clone()), uncounted.remedy.clone()),
            None => (
                self.has_uncounted_calls
                    .then(|| "its launches at some places or ranks were not counted".into()),
                None,
            ),
        };
        let summed = std::mem::take(&mut self.point);
        let share_of_run = summed.measured_seconds / f64::from(run_ranks) / run_seconds;
        let mut point = Point {
            calls: per_rank_calls(summed.calls),
            counted_calls,
            seconds: per_rank(summed.seconds),
            measured_seconds: per_rank(summed.measured_seconds),
            time_is_estimate: summed.time_is_estimate || !self.has_native_calls,
            share_of_run: if share_of_run > 0.0 {
                share_of_run.min(1.0)
            } else {
                0.0
            },
            flops: work.flops.map(per_rank),
            flops_by_precision: divided(work.flops_by_precision, ranks),
            vector_fraction,
            bytes: divided(work.bytes, ranks),
            source: work.source,
            simulated: work.simulated,
            estimate: work.estimate,
            spread: work.spread,
            interval: work.interval.map(|interval| interval.times(per_rank(1.0))),
            incomplete: reason.is_some(),
            reason,
            remedy,
            notes: work.notes,
            ..summed
        };
        let machine = self.ranks.first().map(|it| shares.machine_number(it.rank));
        let outcome = machine.and_then(|machine| match point.device {
            Device::Cpu => diagnose(
                &self.recorded,
                point.kind.is_kernel(),
                ranks.into(),
                setting.program,
                &setting.hosts[machine],
            ),
            _ => {
                let Machine {
                    hardware, roofs, ..
                } = &shares.machines()[machine];
                gpu::diagnose(
                    &self.inspected,
                    ranks.into(),
                    setting.program,
                    hardware.gpu.as_ref(),
                    roofs,
                )
            }
        });
        let traffic = outcome.map_or(Vec::new(), |outcome| {
            (point.diagnosis, point.views) = (Some(outcome.diagnosis), outcome.views);
            outcome.traffic
        });
        point.judge(roofs, &traffic);
        let note = above_fma_roof(
            &point,
            work.fma_flops.zip(work.flops).map(|(fma, all)| fma / all),
        );
        point.notes.extend(note.map(Note::from));
        if point.kind.is_kernel() {
            if point.seconds == 0.0 {
                point.notes.push("the profile has no time for it".into());
            }
            let note = work
                .threads
                .and_then(|used| idle_threads(&point, used, roofs));
            point.notes.extend(note.map(Note::from));
        }
        if run_ranks > 1 && self.summed_ranks.is_none() {
            point.ranks = self
                .merged
                .take()
                .or_else(|| self.across_ranks(&point, shares));
        }
        point
    }

    /// A process that initialises Kokkos twice has two profiles, which need not come together.
    fn join_parts_of_each_rank(&mut self) {
        self.ranks.sort_by_key(|part| part.rank);
        self.ranks.dedup_by(|next, kept| {
            let same = next.rank == kept.rank;
            if same {
                kept.measured_seconds += next.measured_seconds;
                (kept.seconds, kept.flops) = (kept.seconds + next.seconds, kept.flops + next.flops);
                kept.bytes
                    .iter_mut()
                    .zip(next.bytes)
                    .for_each(|(sum, bytes)| *sum += bytes);
            }
            same
        });
    }

    fn across_ranks(&self, point: &Point, shares: &Shares) -> Option<AcrossRanks> {
        let measured = |part: &OnRank| f64::from(part.measured_seconds);
        let seconds = Range::of(self.ranks.iter().map(measured))?;
        let slowest = (self.ranks.iter()).max_by(|a, b| measured(a).total_cmp(&measured(b)))?;
        let timed = || self.ranks.iter().filter(|part| part.seconds > 0.0);
        let flop_rate = |part: &OnRank| f64::from(part.flops) / f64::from(part.seconds);
        let fraction = |part: &OnRank| {
            let name = point.limited_by?;
            let roof = shares.roof_of(part.rank, point.device, name)?;
            // In units of the limiting roof, as the whole point is.
            let (own, mean) = match name {
                RoofName::Level(_) => {
                    let level = Level::ALL
                        .iter()
                        .position(|&level| point.level == Some(level))?;
                    (
                        f64::from(part.bytes[level]) / f64::from(part.seconds),
                        point.bytes_per_second?,
                    )
                }
                _ => (flop_rate(part), point.flops_per_second?),
            };
            Some(own / mean * point.fraction_of_roof? * shares.mean_of(point.device, name)? / roof)
        };
        Some(AcrossRanks {
            count: self.ranks.len() as u32,
            seconds,
            flops_per_second: point.flops.and_then(|_| Range::of(timed().map(flop_rate))),
            fraction_of_roof: Range::of(timed().filter_map(fraction)),
            imbalance: if seconds.mean > 0.0 {
                seconds.max / seconds.mean
            } else {
                1.0
            },
            slowest_rank: shares.number_of(slowest.rank),
        })
    }
}

fn divided<K>(mut amounts: BTreeMap<K, f64>, ranks: u32) -> BTreeMap<K, f64> {
    (amounts.values_mut()).for_each(|amount| *amount /= f64::from(ranks));
    amounts
}

/// A damaged file may hold any number.
fn drop_impossible_counts(work: &mut Work) {
    work.bytes
        .retain(|level, bytes| Level::ALL.contains(level) && *bytes >= 0.0);
    let mut all_flops = work.flops.iter().chain(work.flops_by_precision.values());
    if all_flops.any(|&flops| flops < 0.0) {
        (work.flops, work.interval) = (None, None);
        work.flops_by_precision.clear();
        work.incomplete = Some("the profile gives it a negative number of FLOPs".into());
    }
}

/// Counted instructions leave MPI out. Hardware counters cannot, and a rank that waits there spins.
fn mark_spinning(work: &mut Work, share_in_mpi: impl FnOnce() -> f64) {
    if matches!(work.source, Some(Source::Perf | Source::Papi)) && share_in_mpi() >= NOTABLE_SHARE {
        work.mark_estimate(
            "part of its time is in MPI, whose spinning hardware counters take for its traffic, so its bytes are an upper bound; \
             KROOF_ROOFLINE_SOURCE=instructions leaves MPI out",
        );
        work.interval = None;
    }
}

/// Says what the compute roof is that a host's `point` lies above, with `fma_share` of its FLOPs in FMAs.
fn above_fma_roof(point: &Point, fma_share: Option<f64>) -> Option<String> {
    let (roof, fraction) = point.limited_by.zip(point.fraction_of_roof)?;
    if !(point.above_roof && point.device == Device::Cpu && matches!(roof, RoofName::Peak(_))) {
        return None;
    }
    let adds_explain_it =
        fraction <= WITH_ADDERS && fma_share.is_none_or(|share| share * fraction <= 1.0);
    Some(match adds_explain_it {
        true => format!(
            "the {roof} roof is that of FMAs alone, and a processor that issues adds beside them can reach {} of it",
            percent(WITH_ADDERS)
        ),
        false => format!(
            "the {roof} roof is that of FMAs alone, but adds beside them cannot account for this rate; `kroof ceilings` measures the roof again"
        ),
    })
}

/// Says so if `point` `used` fewer threads than its roof did, as a kernel on `Kokkos::Serial` does.
fn idle_threads(point: &Point, used: u32, roofs: &[Roof]) -> Option<String> {
    let name = point.limited_by?;
    let roof = (roofs.iter()).find(|roof| roof.device == point.device && roof.name == name)?;
    let threads = (f64::from(roof.threads?) * roof.share.unwrap_or(1.0)) as u32;
    (used < threads && point.share_of_run >= NOTABLE_SHARE)
        .then(|| format!("it ran on only {used} of the {threads} threads that its roof stands for"))
}
