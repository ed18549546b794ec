//! The counted work of one label in one run, without spinning, and how far off it may be.

use std::collections::{BTreeMap, HashMap};

use kroof_core::profile::{
    Bounds, Device, GpuCounter, Kind, Level, Node, Note, Profile, Source, Work,
};
use kroof_core::settings::ROOFLINE_EXACT;

use crate::diagnosis::{Origin, Working};
use crate::pairing;
use crate::program::Program;
use crate::roofline::RUNS_DIFFER;
use crate::times::{device_of, is_scope, self_seconds};

/// Calls that differ by less than this share are alike.
pub(super) const ALIKE: f64 = 0.02;
/// Widens a 95% interval, since a comparison has many rows.
const WIDER: f64 = 1.5;
/// Fewer samples of uneven calls bound nothing.
const FEW_SAMPLES: u64 = 8;
/// Shares by which a count may be off: one of hardware counters or of simulated caches, misses that
/// were traced in bursts, own code that was sampled, and counts that rest on times.
const MEASURED: f64 = 0.05;
const BURSTS: f64 = 0.3;
const OWN_CODE: f64 = 0.05;
const BY_TIME: f64 = 0.25;
/// The share of the spinning that may have passed for work.
const STRAY: f64 = 0.001;
/// Kokkos's bookkeeping for a team of threads differs by up to so many instructions a launch.
const BOOKKEEPING: f64 = 25.0;

/// A total over all calls of one rank.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct Amount {
    pub value: f64,
    /// The truth lies within this distance, which is infinite if nothing bounds it.
    pub margin: f64,
}

impl Amount {
    pub fn plus(self, other: Self) -> Self {
        Self {
            value: self.value + other.value,
            margin: self.margin + other.margin,
        }
    }

    /// The same with a margin of `share` of the value more.
    pub fn widened(self, share: f64) -> Self {
        let more = if self.value > 0.0 {
            share * self.value
        } else {
            0.0
        };
        Self {
            margin: self.margin + more,
            ..self
        }
    }

    fn exactly(value: f64) -> Self {
        Self {
            value: value.max(0.0),
            margin: 0.0,
        }
    }
}

#[derive(Debug, Clone, Default)]
pub(super) struct Tally {
    pub device: Device,
    /// On a GPU, each counts once for a warp.
    pub instructions: Amount,
    /// FLOPs, bytes, L1 misses and DRAM bytes, as far as they were counted.
    pub others: [Option<Amount>; 4],
    /// The instructions that were left out.
    pub spinning: f64,
    /// Whether only some of its calls were counted.
    pub is_sampled: bool,
    /// The range of the counted calls, as a share of their mean.
    pub unevenness: f64,
    pub lines: BTreeMap<Origin, f64>,
}

/// A label's tally, or why it has none.
pub(super) type Counted = Result<Tally, String>;

/// Those of the kernels, the own code and the copies of `profile`, by [`pairing::key`]; none if nothing was counted.
pub(super) fn of_labels(
    profile: &Profile,
    program: &Program,
    ranks: f64,
) -> HashMap<(Kind, String), Counted> {
    let setting = profile.metadata.settings.get(ROOFLINE_EXACT.name);
    let run = Run {
        program,
        is_exact: setting.is_some_and(|it| it == "on"),
        is_unrepeatable: profile.warnings.iter().any(|it| it.code == RUNS_DIFFER),
    };
    let mut nodes = HashMap::<_, Vec<&Node>>::new();
    let mut pending = vec![(&profile.tree, false)];
    while let Some((node, is_in_kernel)) = pending.pop() {
        let is_kernel = node.kind.is_kernel() || node.kind == Kind::GpuKernel;
        pending.extend(
            node.children
                .iter()
                .map(|it| (it, is_in_kernel || is_kernel)),
        );
        // A kernel's work takes in all that happens inside it but for nested kernels.
        if node.work.is_some()
            || node.kind.is_kernel()
            || !is_in_kernel && (is_kernel || is_scope(node))
        {
            nodes
                .entry(pairing::key(node.kind, &node.label))
                .or_default()
                .push(node);
        }
    }
    let tallies = nodes
        .into_iter()
        .map(|(key, nodes)| (key, run.of_label(&nodes, ranks)));
    let tallies: HashMap<_, _> = tallies.collect();
    match tallies.values().any(Result::is_ok) {
        true => tallies,
        false => HashMap::new(),
    }
}

struct Run<'a> {
    program: &'a Program<'a>,
    is_exact: bool,
    /// Whether the two runs of `--exact` differed.
    is_unrepeatable: bool,
}

impl Run<'_> {
    fn of_label(&self, nodes: &[&Node], ranks: f64) -> Counted {
        let (mut sum, mut reason) = (None::<Tally>, String::new());
        let (mut seconds, mut uncounted_seconds, mut unlisted) = (0.0, 0.0, 0.0);
        for node in nodes {
            let own = self_seconds(node).unwrap_or(0.0);
            seconds += own;
            let tally = match self.of_node(node) {
                Ok(tally) => tally,
                Err(why) => {
                    (uncounted_seconds, reason) = (uncounted_seconds + own, why);
                    continue;
                }
            };
            if node.execution.is_none() && is_on_team(node) {
                unlisted += tally.instructions.value;
            }
            match &mut sum {
                Some(sum) if sum.device != tally.device => {
                    return Err("it runs on both the host and a GPU".into());
                }
                Some(sum) => sum.absorb(tally),
                None => sum = Some(tally),
            }
        }
        let mut sum = sum
            .filter(|_| uncounted_seconds <= Work::MOST_UNCOUNTED * seconds)
            .ok_or(reason)?;
        // Without its blocks, a node's spinning cannot be told from its work.
        if sum.spinning > 0.0 || sum.lines.is_empty() {
            sum.widen(unlisted / sum.instructions.value.max(1.0));
        }
        sum.widen(4.0 * uncounted_seconds / seconds.max(f64::MIN_POSITIVE));
        for amount in sum.amounts() {
            (amount.value, amount.margin) = (amount.value / ranks, amount.margin / ranks);
        }
        sum.lines.values_mut().for_each(|it| *it /= ranks);
        sum.spinning /= ranks;
        Ok(sum)
    }

    fn of_node(&self, node: &Node) -> Counted {
        const UNCOUNTED: &str = "its instructions were not counted";
        let work = node.work.as_deref().ok_or(UNCOUNTED)?;
        work.incomplete.clone().map_or(Ok(()), Err)?;
        let device = device_of(node);
        let on_gpu = || {
            node.inspection
                .as_ref()?
                .counters
                .get(&GpuCounter::Instructions)
                .copied()
        };
        let instructions = match device {
            Device::Gpu => on_gpu(),
            _ => (work.instructions).or(node.execution.as_ref().map(|it| it.instructions)),
        };
        let bytes = |level| work.bytes.get(&level).copied().map(Amount::exactly);
        let is_kernel = node.kind.is_kernel() || device == Device::Gpu;
        let calls = node.calls.saturating_sub(node.unfinished_calls);
        let mut tally = Tally {
            device,
            instructions: Amount::exactly(instructions.ok_or(UNCOUNTED)?),
            others: [
                work.flops.map(Amount::exactly),
                bytes(Level::Core).or(bytes(Level::L1)),
                None,
                bytes(Level::Dram).map(|it| it.widened(MEASURED)),
            ],
            is_sampled: !self.is_exact && (!is_kernel || work.counted_calls < calls),
            unevenness: work.spread.as_ref().map_or(0.0, |it| {
                2.0 * (it.max - it.min) / (it.max + it.min).max(1.0)
            }),
            ..Tally::default()
        };
        if matches!(work.source, Some(Source::Perf | Source::Papi)) {
            (tally.others.iter_mut().flatten()).for_each(|it| *it = it.widened(MEASURED));
        }
        let working = (node.execution.as_ref()).map(|it| Working::of(it, self.program));
        let has_range = working.as_ref().is_some_and(|it| it.range.is_some());
        working
            .into_iter()
            .for_each(|it| tally.leave_out_spinning(it));
        if is_on_team(node) {
            tally.instructions.margin += BOOKKEEPING * calls as f64;
        }
        // Counters count more calls than the instructions beside them do.
        tally.is_sampled |= has_range;
        if self.is_unrepeatable && work.estimate {
            tally.widen(f64::INFINITY);
        } else if tally.is_sampled {
            let is_range_better = has_range && (tally.unevenness < ALIKE || work.spread.is_none());
            tally.widen(match is_range_better {
                // The fewer the samples, the likelier a call outside their range.
                true => {
                    tally.unevenness
                        * (1.0 + 8.0 / (work.counted_calls.max(2) as f64 - 1.0).powi(2))
                }
                false => sampling_error(work) + f64::from(!is_kernel) * OWN_CODE,
            });
        }
        Ok(tally)
    }
}

fn is_on_team(node: &Node) -> bool {
    node.work.as_ref().is_some_and(|it| it.threads > Some(1))
}

/// The share by which the totals of sampled `work` may be off.
fn sampling_error(work: &Work) -> f64 {
    let share = |Bounds { low, high }| (high - low) / (high + low).max(1.0);
    let doubts = [Note::ScaledByTime, Note::SomeCodeUncounted];
    let by_time = f64::from(doubts.iter().any(|it| work.notes.contains(it))) * BY_TIME;
    by_time
        + match (work.interval, &work.spread) {
            (_, Some(_)) if work.counted_calls < FEW_SAMPLES => f64::INFINITY,
            (Some(interval), _) => WIDER * share(interval.flops).max(share(interval.bytes)),
            (None, Some(spread)) if work.device == Some(Device::Gpu) => {
                4.0 * spread.relative_stddev / (work.counted_calls as f64).sqrt()
            }
            (None, Some(_)) => f64::INFINITY,
            (None, None) => 0.0,
        }
}

impl Tally {
    fn amounts(&mut self) -> impl Iterator<Item = &mut Amount> {
        [&mut self.instructions]
            .into_iter()
            .chain(self.others.iter_mut().flatten())
    }

    /// Adds `share` of each amount to its margin.
    pub fn widen(&mut self, share: f64) {
        self.amounts().for_each(|it| *it = it.widened(share));
    }

    /// Adds other work on the same device.
    pub fn absorb(&mut self, other: Self) {
        let small =
            |part: &Self, rest: &Self| part.instructions.value < ALIKE * rest.instructions.value;
        let negligible = [small(self, &other), small(&other, self)];
        for (mine, theirs) in self.others.iter_mut().zip(other.others) {
            *mine = match (*mine, theirs) {
                (Some(mine), Some(theirs)) => Some(mine.plus(theirs)),
                (None, it) => it.filter(|_| negligible[0]).map(|it| it.widened(ALIKE)),
                (it, None) => it.filter(|_| negligible[1]).map(|it| it.widened(ALIKE)),
            };
        }
        let [mine, theirs] = [&*self, &other].map(|it| it.instructions.value);
        self.unevenness =
            (self.unevenness * mine + other.unevenness * theirs) / (mine + theirs).max(1.0);
        self.instructions = self.instructions.plus(other.instructions);
        self.spinning += other.spinning;
        self.is_sampled |= other.is_sampled;
        for (origin, count) in other.lines {
            *self.lines.entry(origin).or_default() += count;
        }
    }

    fn leave_out_spinning(&mut self, working: Working) {
        let [spinning, flops, bytes] = working.spinning;
        // Blocks are scaled by all instructions, which spinning makes uncertain. Their range is not.
        let listed = match working.range {
            Some([low, high]) => {
                self.unevenness = 2.0 * (high - low) / (high + low).max(1.0);
                working.instructions.max(low).min(high)
            }
            None => working.instructions,
        };
        let scale = listed / working.instructions.max(1.0);
        let doubt = match spinning > 0.0 {
            true => working.unlisted + STRAY * spinning,
            // What only the first call runs is scaled by how many were counted.
            false => f64::from(self.is_sampled) * working.unlisted / 2.0,
        };
        self.instructions = Amount {
            value: listed + working.unlisted,
            margin: doubt,
        };
        let error = if self.is_sampled { 1.0 } else { MEASURED };
        for (amount, (spun, stray)) in self.others.iter_mut().zip([(flops, 0.0), (bytes, 8.0)]) {
            if let Some(amount) = amount.as_mut().filter(|_| spinning > 0.0) {
                amount.value = (amount.value - spun).max(0.0);
                amount.margin += error * spun + stray * doubt;
            }
        }
        self.others[2] = (working.l1_misses).map(|it| Amount::exactly(it * scale).widened(BURSTS));
        self.lines = working.lines;
        self.lines.values_mut().for_each(|it| *it *= scale);
        self.spinning = spinning;
    }
}
