//! The operations and bytes that place a node on the roofline.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::absent::{either, is_default};
use super::terms::{Amount, Device, Level, Note, Precision, Source, VectorWidth};
use super::vocabulary::or_empty;

/// A node's operations and bytes, as totals over all of its calls. A measured zero is 0.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Work {
    /// `cpu` or `gpu`.
    #[serde(with = "or_empty")]
    #[schemars(with = "String")]
    pub device: Option<Device>,
    /// Where the counts come from: `instructions`, `perf`, `papi`, `cupti` or `rocprofv3`.
    #[serde(with = "or_empty")]
    #[schemars(with = "String")]
    pub source: Option<Source>,
    /// How many calls were counted; the totals are scaled to all calls.
    pub counted_calls: u64,
    /// The time that the work takes when it is not being counted.
    pub seconds: Option<f64>,
    /// Floating-point operations of every precision.
    pub flops: Option<f64>,
    /// `flops` by the name of their roof: `fp64`, `fp32`, `fp16`, `fp64_tensor`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub flops_by_precision: BTreeMap<Precision, f64>,
    /// `flops` by vector width: `scalar`, `128`, `256`, `512`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub flops_by_width: BTreeMap<VectorWidth, f64>,
    /// The part of `flops` that fused multiply-adds did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fma_flops: Option<f64>,
    /// `core` is loads plus stores, without the stack. `L1`, `L2`, `L3` and `DRAM` are each level's
    /// traffic with the one nearer the core.
    pub bytes: BTreeMap<Level, f64>,
    /// The loads in `bytes.core`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub load_bytes: Option<f64>,
    /// The stores in `bytes.core`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub store_bytes: Option<f64>,
    /// Loads and stores on the stack.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stack_bytes: Option<f64>,
    /// Instructions of every kind, where they are what was counted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instructions: Option<f64>,
    /// Whether the bytes by level come from a model of the caches.
    #[serde(skip_serializing_if = "is_default")]
    pub simulated: bool,
    /// The most threads that one counted call ran on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub threads: Option<u32>,
    /// Whether the counts or the time are uncertain; `notes` says why.
    pub estimate: bool,
    /// How the counted calls differed, where they did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spread: Option<Spread>,
    /// Where the true totals lie, if they are estimated from a sample that can tell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interval: Option<Interval>,
    /// Why some or all of the work is missing from the counts, and what to do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub incomplete: Option<String>,
    /// What a reader of these figures should know.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<Note>,
}

/// How one count differed between the counted calls.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Spread {
    /// Which count: `flops` or `bytes`.
    pub of: Amount,
    /// The least of any counted call.
    pub min: f64,
    /// The most of any counted call.
    pub max: f64,
    /// The standard deviation over the mean.
    pub relative_stddev: f64,
}

/// The 95% confidence intervals of totals that were scaled from a sample of the calls.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Interval {
    /// Of `flops`.
    pub flops: Bounds,
    /// Of `bytes.core`.
    pub bytes: Bounds,
}

/// The ends of an interval.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Bounds {
    /// The lower.
    pub low: f64,
    /// The upper.
    pub high: f64,
}

impl Bounds {
    /// Those of a value that is known.
    pub fn exactly(value: f64) -> Self {
        Self {
            low: value,
            high: value,
        }
    }
}

impl Interval {
    /// That of `factor` times the totals.
    pub fn times(self, factor: f64) -> Self {
        let [flops, bytes] = [self.flops, self.bytes].map(|Bounds { low, high }| Bounds {
            low: low * factor,
            high: high * factor,
        });
        Self { flops, bytes }
    }

    /// That of a sum. Ranks sample alike, so their errors are not taken to cancel.
    fn plus(self, other: Self) -> Self {
        let sum = |a: Bounds, b: Bounds| Bounds {
            low: a.low + b.low,
            high: a.high + b.high,
        };
        Self {
            flops: sum(self.flops, other.flops),
            bytes: sum(self.bytes, other.bytes),
        }
    }
}

impl Work {
    /// Up to this share of the time may go uncounted before a count is an estimate.
    pub const NEGLIGIBLE: f64 = 0.01;
    /// Up to this share may before it is incomplete.
    pub const MOST_UNCOUNTED: f64 = 0.05;

    /// Its interval, which has no width if sampling left no doubt; none if it is unknown.
    pub fn bounds(&self) -> Option<Interval> {
        use Note::*;
        let doubts = [
            WorkVaries,
            OneCallCounted,
            FewCallsCounted,
            LongCallsUncounted,
            LongerCallsUncounted,
        ];
        let is_sure = self.source == Some(Source::Instructions)
            && !doubts.iter().any(|doubt| self.notes.contains(doubt));
        self.interval.or_else(|| {
            Some(Interval {
                flops: Bounds::exactly(self.flops.filter(|_| is_sure)?),
                bytes: Bounds::exactly(*self.bytes.get(&Level::Core)?),
            })
        })
    }

    /// Marks the work as an estimate, for the reason given.
    pub fn mark_estimate(&mut self, reason: impl Into<Note>) {
        self.estimate = true;
        self.note(reason);
    }

    /// Adds a note, once.
    pub fn note(&mut self, note: impl Into<Note>) {
        let note = note.into();
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// Adds the work of other calls of the same label.
    pub fn absorb(&mut self, other: &Self) {
        self.absorb_notes(other);
        if self.flops.is_some() != other.flops.is_some()
            || !self.bytes.keys().eq(other.bytes.keys())
        {
            let reason = "some of the calls that are summed here were not counted";
            self.incomplete
                .get_or_insert_with(|| other.incomplete.clone().unwrap_or(reason.into()));
        }
        if self.interval.or(other.interval).is_some() {
            self.interval = (self.bounds().zip(other.bounds())).map(|(a, b)| a.plus(b));
        }
        for (mine, theirs) in [
            (&mut self.seconds, other.seconds),
            (&mut self.flops, other.flops),
            (&mut self.fma_flops, other.fma_flops),
            (&mut self.load_bytes, other.load_bytes),
            (&mut self.store_bytes, other.store_bytes),
            (&mut self.stack_bytes, other.stack_bytes),
            (&mut self.instructions, other.instructions),
        ] {
            *mine = either(*mine, theirs, |a, b| a + b);
        }
        add_each(&mut self.flops_by_precision, &other.flops_by_precision);
        add_each(&mut self.flops_by_width, &other.flops_by_width);
        add_each(&mut self.bytes, &other.bytes);
        self.counted_calls = self.counted_calls.saturating_add(other.counted_calls);
        self.simulated |= other.simulated;
        self.estimate |= other.estimate;
        self.threads = self.threads.max(other.threads);
        self.spread = either(self.spread.take(), other.spread.clone(), |a, b| {
            if a.relative_stddev >= b.relative_stddev {
                a
            } else {
                b
            }
        });
        if self.incomplete.is_none() {
            self.incomplete.clone_from(&other.incomplete);
        }
    }

    /// A note about all the calls of one part is not true of the sum.
    fn absorb_notes(&mut self, other: &Self) {
        let is_native =
            |it: &Self| it.seconds.is_some() && !it.notes.contains(&Note::TimedWhileCounted);
        let (has_native, counted) = (
            is_native(self) || is_native(other),
            [self.counted_calls, other.counted_calls],
        );
        for note in std::mem::take(&mut self.notes).iter().chain(&other.notes) {
            self.note(match *note {
                Note::TimedWhileCounted if has_native => Note::PartlyTimedWhileCounted,
                Note::OneCallCounted if !counted.contains(&0) => Note::FewCallsCounted,
                note => note,
            });
        }
    }
}

fn add_each<K: Copy + Ord>(sums: &mut BTreeMap<K, f64>, more: &BTreeMap<K, f64>) {
    for (&key, amount) in more {
        *sums.entry(key).or_default() += amount;
    }
}
