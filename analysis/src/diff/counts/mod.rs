//! What changed in the counted work of two runs.

mod lines;
mod text;

use std::collections::BTreeMap;

use kroof_core::profile::{Device, Kind};
use serde::Serialize;

pub use self::lines::LineChange;
use super::comparison::{Comparison, REAL_SHARE};
use super::count::{Count, CountVerdict, SMALLEST, SMALLEST_IN_OWN_CODE, instructions, tallies};
use super::paired::Paired;
use super::sample::{Sample, Subject};
use super::sides;
use super::tally::{Amount, Tally};

/// A smaller change of misses or DRAM bytes, as a share of the bytes, is no difference: a cold start moves them that much.
const SMALLEST_TRAFFIC: f64 = 0.1;
/// A wider margin than this share could hide a change that matters.
const BLIND: f64 = 0.02;

/// One kernel, one region's own code, or the sum of a device's rows.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct CountChange {
    /// The short form of the label.
    pub name: String,
    /// What Kokkos passed; empty for the root.
    pub label: String,
    /// Its label before, if an edit has changed that.
    pub label_before: Option<String>,
    /// What it stands for.
    pub kind: Kind,
    /// Whether it is the sum of all that was compared on its device.
    pub inclusive: bool,
    /// Where it ran.
    pub device: Device,
    /// Its instructions, without spinning.
    #[serde(flatten)]
    pub instructions: Count,
    /// Whether there is no difference only because the margin is wide.
    pub cannot_tell: bool,
    /// Whether the counts are scaled from a sample of the calls.
    pub estimate: bool,
    /// Its calls before and after.
    pub calls: [f64; 2],
    /// The instructions of spinning that were left out, before and after.
    pub spinning: [f64; 2],
    /// Its floating-point operations.
    pub flops: Option<Count>,
    /// Its loads plus stores.
    pub bytes: Option<Count>,
    /// The misses of a simulated L1 cache.
    pub l1_misses: Option<Count>,
    /// Its traffic with memory: simulated, or from hardware counters.
    pub dram_bytes: Option<Count>,
    /// Where its instructions changed, the largest change first.
    pub lines: Vec<LineChange>,
}

impl CountChange {
    fn others(&self) -> [Option<Count>; 4] {
        [self.flops, self.bytes, self.l1_misses, self.dram_bytes]
    }

    fn differs(&self) -> bool {
        self.instructions.differs() || self.others().iter().flatten().any(Count::differs)
    }

    fn is_on_both_sides(&self) -> bool {
        !self.calls.contains(&0.0)
    }
}

/// What has a real share of a run's time, and no counts to compare.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Uncounted {
    /// The short form of the label.
    pub name: String,
    /// What it stands for.
    pub kind: Kind,
    /// The larger of its shares of the runs' time.
    pub share: f64,
    /// Why, and what to do.
    pub reason: String,
}

/// The comparison of the counted work of two runs.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "format", rename = "kroof-diff-instructions")]
pub struct CountDiff {
    /// The version of this format.
    pub version: u32,
    /// What makes the comparison doubtful.
    pub warnings: Vec<String>,
    /// Why no pass can be given, if so.
    #[serde(skip)]
    pub obstacle: Option<String>,
    /// Each device's sum, and then all that has a real share; the largest change first.
    pub changes: Vec<CountChange>,
    /// What could not be compared.
    pub uncounted: Vec<Uncounted>,
    /// What counts cannot show.
    pub limits: Vec<String>,
}

/// A side has no run with counted instructions.
#[derive(Debug, thiserror::Error)]
#[error(
    "{sides} no counted instructions{why}. Profile both sides with `kroof roofline --exact -o FOLDER -- PROGRAM`, or set KROOF_COMPONENTS=roofline and KROOF_ROOFLINE_EXACT=1"
)]
pub struct NoCounts {
    sides: &'static str,
    why: String,
}

impl CountDiff {
    /// Compares the newest counted run of each side.
    pub fn of(before: Vec<Sample>, after: Vec<Sample>) -> Result<Self, NoCounts> {
        let mut sides = [before, after];
        check_counts(&sides)?;
        let has_repeats = sides.iter().any(|side| side.len() > 1);
        for side in &mut sides {
            side.retain(Sample::has_counts);
            side.drain(..side.len() - 1);
        }
        let Paired {
            sides,
            mut warnings,
            mut obstacle,
            pairing,
        } = Paired::of(sides, "counts");
        if has_repeats {
            warnings
                .push("Of several runs, only each side's newest with counts is compared.".into());
        }
        let comparison = Comparison::new([&sides[0], &sides[1]], &pairing);
        let (rows, uncounted) = rows(&comparison);
        let unseen: f64 = uncounted
            .iter()
            .filter(|it| it.kind.is_kernel())
            .map(|it| it.share)
            .sum();
        let seen: f64 = rows.iter().map(|it| it.share).sum();
        if unseen >= seen {
            obstacle.get_or_insert("most of the kernels' time has no counts to compare".into());
        }

        let mut sums = BTreeMap::<Device, [Tally; 2]>::new();
        for row in &rows {
            let sum = sums.entry(row.device()).or_default();
            for (sum, tally) in sum.iter_mut().zip(&row.tallies) {
                let lines = BTreeMap::new();
                sum.absorb(Tally {
                    lines,
                    ..tally.clone()
                });
            }
        }
        let is_judged = |row: &&Row| {
            // A kernel that waits for memory has more of the time than of the instructions.
            let is_slow = row.subject.kind.is_kernel() && row.share >= REAL_SHARE;
            let least = if is_slow {
                REAL_SHARE.powi(2)
            } else {
                REAL_SHARE
            };
            let mut sides = row.tallies.iter().zip(&sums[&row.device()]);
            sides
                .any(|(own, all)| own.instructions.value >= least * all.instructions.value.max(1.0))
        };
        let sources = sides.each_ref().map(|side| &side[0].sources);
        let of_row = |row: &Row| {
            let mut change = row.change(&comparison);
            if change.is_on_both_sides() && change.instructions.differs() {
                change.lines = lines::changed(row.tallies.each_ref().map(|it| &it.lines), sources);
            }
            change
        };
        let mut changes: Vec<_> = rows.iter().filter(is_judged).map(of_row).collect();
        let size = |it: &CountChange| (it.instructions.after - it.instructions.before).abs();
        changes.sort_by(|a, b| size(b).total_cmp(&size(a)));
        let run = Subject::run();
        let of_sum = |(device, mut tallies): (Device, [Tally; 2])| {
            tallies.iter_mut().for_each(|it| it.device = device);
            let (subject, calls, share) = (&run, [1.0; 2], 1.0);
            Row {
                subject,
                kind: Kind::Root,
                calls,
                share,
                tallies,
            }
            .change(&comparison)
        };
        changes.splice(..0, sums.into_iter().map(of_sum));
        Ok(Self {
            version: 1,
            warnings,
            obstacle,
            limits: text::limits(&changes),
            changes,
            uncounted,
        })
    }

    /// The rows whose instructions grew by over `fraction`, beyond their margin.
    pub fn regressions(&self, fraction: f64) -> impl Iterator<Item = &CountChange> {
        self.changes.iter().filter(move |change| {
            let count = &change.instructions;
            count.verdict == CountVerdict::More
                && count.growth() - count.relative_margin() > fraction + 1e-9
        })
    }
}

fn check_counts(sides: &[Vec<Sample>; 2]) -> Result<(), NoCounts> {
    let lacks = |side: &&Vec<Sample>| !side.iter().any(Sample::has_counts);
    let mut lacking = sides.iter().filter(lacks).flatten();
    let why = lacking.find_map(|run| run.conditions.uncounted.as_ref());
    let why = why.map_or(String::new(), |why| format!(" ({why})"));
    let sides = match sides.each_ref().map(|side| lacks(&side)) {
        [false, false] => return Ok(()),
        [true, false] => "the run before has",
        [false, true] => "the run after has",
        [true, true] => "the runs have",
    };
    Err(NoCounts { sides, why })
}

/// A subject whose counts are known on both sides; they are 0 where it did not run.
struct Row<'a> {
    subject: &'a Subject,
    kind: Kind,
    calls: [f64; 2],
    /// The larger of its shares of the runs' time.
    share: f64,
    tallies: [Tally; 2],
}

fn rows<'a>(comparison: &Comparison<'a>) -> (Vec<Row<'a>>, Vec<Uncounted>) {
    let (mut rows, mut uncounted) = (Vec::new(), Vec::new());
    for (&subject, sides) in &comparison.subjects {
        let Some(kind) = sides
            .iter()
            .flatten()
            .rfind(|it| it.counts.is_some())
            .map(|it| it.kind)
        else {
            continue;
        };
        let share = comparison.share(sides);
        match tallies(sides) {
            Ok(tallies) => rows.push(Row {
                subject,
                kind,
                calls: sides::calls(sides),
                share,
                tallies,
            }),
            Err(reason) if share >= REAL_SHARE => uncounted.push(Uncounted {
                name: comparison.name(subject),
                kind,
                share,
                reason,
            }),
            Err(_) => {}
        }
    }
    uncounted.sort_by(|a, b| b.share.total_cmp(&a.share));
    (rows, uncounted)
}

impl Row<'_> {
    fn device(&self) -> Device {
        self.tallies[1].device
    }

    fn change(&self, comparison: &Comparison) -> CountChange {
        let Self {
            subject,
            tallies,
            calls,
            ..
        } = self;
        let is_kernel = subject.is_whole || self.kind.is_kernel() || self.kind == Kind::GpuKernel;
        let mut instructions = instructions(tallies, is_kernel);
        let amounts = |place: usize| Some([tallies[0].others[place]?, tallies[1].others[place]?]);
        let larger = |amounts: [Amount; 2]| amounts[0].value.max(amounts[1].value);
        // Kokkos's own few FLOPs and bytes are no part of what a kernel does.
        let least = SMALLEST_IN_OWN_CODE * instructions.before.max(instructions.after);
        let work = |it| Count::of(it, least.max(SMALLEST * larger(it)));
        let traffic = least.max(SMALLEST_TRAFFIC * amounts(1).map_or(0.0, larger));
        match calls {
            [0.0, _] => instructions.verdict = CountVerdict::New,
            [_, 0.0] => instructions.verdict = CountVerdict::Vanished,
            _ => {}
        }
        let earlier = comparison.pairing.earlier(subject.kind, &subject.label);
        CountChange {
            name: comparison.name(subject),
            label: subject.label.clone(),
            label_before: earlier.filter(|_| !subject.is_former).map(String::from),
            kind: self.kind,
            inclusive: subject.is_whole,
            device: self.device(),
            cannot_tell: !instructions.differs() && instructions.relative_margin() > BLIND,
            instructions,
            estimate: tallies.iter().any(|it| it.is_sampled),
            calls: *calls,
            spinning: tallies.each_ref().map(|it| it.spinning),
            flops: amounts(0).map(work),
            bytes: amounts(1).map(work),
            l1_misses: amounts(2).map(|it| Count::of(it, traffic / 64.0)),
            dram_bytes: amounts(3).map(|it| Count::of(it, traffic)),
            lines: Vec::new(),
        }
    }
}
