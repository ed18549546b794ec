//! Matches activity records with the calls that launched them, and adds them up in bounded memory.

use std::collections::HashMap;

use kroof_core::component::{PathId, PerPath, Report};
use kroof_core::gpu_activity::{Activity, DriverCall, Record};
use kroof_core::profile::{DeviceCopies, GpuDetails, Kind, Launch, Node, Traffic};
use kroof_core::statistics::Statistics;
use rustc_hash::FxHashMap;

use super::busy::Busy;
use super::idle::{Change, Idle};
use super::pauses::Turn;
use super::skipped::Skipped;
use super::timeline::{self, Interval};
use super::vendor::Site;

/// A call's record is matched if it comes within this many later calls: some 13 MiB of records.
pub const REMEMBERED: usize = 1 << 16;
/// The most rows for work under its own name; the rest of a region's share one.
const MAX_NAMED: usize = 4096;
const OTHERS: &str = "(other GPU work)";
/// The most threads whose latest call at one path may still get more records.
const MAX_OPEN_CALLS: usize = 64;

/// One driver call.
#[derive(Clone, Copy)]
pub struct Launched {
    pub correlation: u32,
    pub call: DriverCall,
    pub path: PathId,
    pub thread: u32,
    pub owns_work: bool,
    /// Whether it is its Kokkos call's first kernel, or first copy.
    pub first: bool,
    pub counted: bool,
    /// Whether it may have gone into a graph instead of running.
    pub captured: bool,
    /// Whether it is left out of the profile.
    pub left_out: bool,
    pub turn: Turn,
    /// How many skipped launches it stands for, of which `correlation` is the last; else 1.
    pub repeats: u32,
}

impl Launched {
    fn owes_a_record(&self) -> bool {
        self.call == DriverCall::Kernel
            && !self.counted
            && !self.captured
            && !self.turn.is_skipped()
    }
}

/// The device time of calls, each of which may be several records.
#[derive(Clone, Default)]
pub struct CallTimes {
    closed: Option<Statistics>,
    /// Each thread's latest call, and its nanoseconds so far.
    open: Vec<(u32, u64)>,
}

impl CallTimes {
    fn add(&mut self, thread: u32, begins_call: bool, nanoseconds: u64) {
        let closed = self.closed.get_or_insert_default();
        match self.open.iter_mut().find(|call| call.0 == thread) {
            Some(call) if begins_call => closed.add(std::mem::replace(&mut call.1, nanoseconds)),
            Some(call) => call.1 += nanoseconds,
            None => self.open.push((thread, nanoseconds)),
        }
        if self.open.len() > MAX_OPEN_CALLS {
            closed.add(self.open.remove(0).1);
        }
    }

    /// All calls so far; none if there was none.
    pub fn statistics(&self) -> Option<Statistics> {
        let mut all = self.closed.clone()?;
        self.open.iter().for_each(|call| all.add(call.1));
        Some(all)
    }
}

/// The work of one node.
#[derive(Default)]
pub struct Account {
    pub kernels: CallTimes,
    pub copies: CallTimes,
    pub details: GpuDetails,
    /// Calls that ran a kernel, and calls that may have put theirs into a graph.
    pub launching_calls: u64,
    pub captured_calls: u64,
    /// Those of the former that began while records were paused.
    pub skipped_calls: u64,
    /// Whether it asked the driver for a copy or fill, and whether one may have gone into a graph.
    pub copied: bool,
    pub captured_copies: bool,
    pub untimed_fills: bool,
    /// Whether a graph launched some of it.
    pub is_in_graph: bool,
}

impl Account {
    fn add(&mut self, activity: Activity, thread: u32, begins_call: bool, nanoseconds: u64) {
        match activity {
            Activity::Kernel { launch, .. } => {
                self.kernels.add(thread, begins_call, nanoseconds);
                self.details.absorb(&GpuDetails {
                    launch: Some(launch),
                    ..GpuDetails::default()
                });
            }
            Activity::Copy { direction, bytes } => {
                self.copies.add(thread, begins_call, nanoseconds);
                self.details
                    .copies
                    .add(direction, traffic(bytes, nanoseconds));
            }
        }
    }
}

fn traffic(bytes: u64, nanoseconds: u64) -> Traffic {
    Traffic {
        count: 1,
        bytes,
        seconds: nanoseconds as f64 * 1e-9,
    }
}

/// GPU work under its own name.
pub struct Named {
    pub parent: PathId,
    pub kind: Kind,
    pub label: String,
    /// Whether it only breaks down the time of its parent, a Kokkos kernel.
    pub breakdown: bool,
    pub account: Account,
}

impl Named {
    /// Its node, if it has run.
    pub fn node<'a>(&self, report: &'a mut Report) -> Option<&'a mut Node> {
        report
            .child(self.parent, self.kind, &self.label)
            .filter(|it| it.calls > 0)
    }
}

#[derive(Default)]
pub struct Attribution {
    /// The hot path gets these in exchange for its full ones, so that it need not allocate.
    pub spare_queue: Vec<Launched>,
    pub spare_changes: Vec<Change>,
    /// The latest calls by their numbers, and those before.
    generations: [FxHashMap<u32, Launched>; 2],
    list_kernels: bool,
    device: u32,
    pub accounts: PerPath<Account>,
    pub named: Vec<Named>,
    named_places: HashMap<(PathId, String), usize>,
    pub busy: Busy,
    pub idle: Idle,
    pub skipped: Skipped,
    pub kernel_nanoseconds: u64,
    pub copies: DeviceCopies,
    owed_records: u64,
    dropped_records: u64,
}

impl Attribution {
    pub fn new(device: u32, list_kernels: bool) -> Self {
        Self {
            device,
            list_kernels,
            ..Self::default()
        }
    }

    /// The records that the tracer says it dropped, or that are still owed if those are more.
    pub fn lost_records(&self, all_delivered: bool) -> u64 {
        self.dropped_records
            .max(if all_delivered { self.owed_records } else { 0 })
    }

    pub fn expect(&mut self, launched: Launched) {
        if self.generations[0].len() >= REMEMBERED {
            self.generations.swap(0, 1);
            self.generations[0].clear();
        }
        self.generations[0].insert(launched.correlation, launched);
        self.owed_records += u64::from(launched.owes_a_record());
        let repeats = u64::from(launched.repeats);
        if let Turn::Skipped { class } = launched.turn {
            self.skipped.skip(class, launched.path, repeats);
        }
        if launched.owns_work && launched.first {
            let account = self.accounts.entry(launched.path);
            account.skipped_calls += repeats * u64::from(launched.turn.is_skipped());
            match (launched.call, launched.captured) {
                (DriverCall::Copy, true) => account.captured_copies = true,
                (DriverCall::Copy, false) => account.copied = true,
                (_, true) => account.captured_calls += 1,
                (_, false) => account.launching_calls += repeats,
            }
        }
    }

    /// The kernels that were launched outside any Kokkos kernel, with their places.
    pub fn outside_kernels(&self) -> impl Iterator<Item = (usize, &Named)> {
        (self.named.iter().enumerate())
            .filter(|(_, row)| row.kind == Kind::GpuKernel && !row.breakdown)
    }

    /// The mean seconds of the calls at `site` that have a record.
    pub fn mean_seconds(&self, site: Site) -> Option<f64> {
        let account = match site {
            Site::Kernel(path) => self.accounts.get(path)?,
            Site::Outside(place) => &self.named[place].account,
            Site::Graph(_) => return None,
        };
        account.kernels.statistics()?.metric(1e-9).mean
    }

    /// The place of such a kernel; none if there are too many for it to have its own.
    pub fn row_of_kernel(&mut self, parent: PathId, name: &str) -> Option<usize> {
        Some(self.place(parent, (Kind::GpuKernel, name.into()), false))
            .filter(|&it| self.named[it].label == name)
    }

    pub fn enter(&mut self, records: &[Record], dropped: u64) {
        self.dropped_records += dropped;
        let watcher = timeline::watcher();
        let mut previous = None;
        for record in records {
            let launched = self
                .generations
                .iter()
                .find_map(|calls| calls.get(&record.correlation))
                .copied();
            let turn = launched.map_or(Turn::Alone, |launched| launched.turn);
            if turn.is_skipped() {
                // Another thread ended the pause just then, and the estimate has it already.
                continue;
            }
            let counted = launched.is_some_and(|launched| launched.counted);
            let path = launched.map_or(PathId::ROOT, |launched| launched.path);
            if let Some(launched) = launched.filter(|_| counted)
                && let Activity::Kernel { launch, .. } = record.activity
            {
                self.add_shape(launched, record.activity, launch);
                continue;
            }
            let Some(interval) = record.interval else {
                match counted {
                    // Reading counters takes the time from a fill.
                    true => self.accounts.entry(path).untimed_fills = true,
                    false => self.dropped_records += 1,
                }
                continue;
            };
            // One driver call gives several records when it launches a graph or splits a copy.
            let continues = previous.replace(record.correlation) == Some(record.correlation);
            if !continues && launched.is_some_and(|launched| launched.owes_a_record()) {
                self.owed_records = self.owed_records.saturating_sub(1);
            }
            if launched.is_some_and(|launched| launched.left_out) {
                continue;
            }
            let busy = self.add_to_gpu(record, interval, counted);
            if let Turn::Recorded { class, skipped } = turn
                && record.device == self.device
            {
                (self.skipped).record(class, skipped, interval.1 - interval.0, busy);
            }
            let named = self.add_to_nodes(record, interval.1 - interval.0, launched, continues);
            if let Some(watcher) = &watcher {
                let (name, bytes) = match record.activity {
                    Activity::Copy { direction, bytes } => {
                        (Some(copy_label(direction)), Some(bytes))
                    }
                    Activity::Kernel { .. } => {
                        (named.map(|place| self.named[place].label.clone()), None)
                    }
                };
                let (Record { device, stream, .. }, (start, end)) = (*record, interval);
                watcher.interval(&Interval {
                    path,
                    name: name.as_deref(),
                    bytes,
                    device,
                    stream,
                    start,
                    end,
                });
            }
        }
        let starts = records.iter().filter_map(|it| Some(it.interval?.0));
        self.idle.settle(&self.busy, starts.max().unwrap_or(0));
    }

    /// The record of a counted kernel has no true time.
    fn add_shape(&mut self, launched: Launched, activity: Activity, launch: Launch) {
        let account = match launched.owns_work {
            true => self.accounts.entry(launched.path),
            false => {
                let place = self.place(launched.path, name_of(activity), false);
                &mut self.named[place].account
            }
        };
        let launch = Some(Launch {
            seconds: 0.0,
            ..launch
        });
        account.details.absorb(&GpuDetails {
            launch,
            ..GpuDetails::default()
        });
    }

    /// Returns what it adds to the busy time.
    fn add_to_gpu(&mut self, record: &Record, (start, end): (u64, u64), counted: bool) -> u64 {
        let watched = record.device == self.device && !counted;
        match record.activity {
            Activity::Kernel { .. } if watched => self.kernel_nanoseconds += end - start,
            Activity::Kernel { .. } => {}
            Activity::Copy { direction, bytes } => {
                self.copies.add(direction, traffic(bytes, end - start))
            }
        }
        if watched {
            self.busy.add(start, end)
        } else {
            0
        }
    }

    /// Returns the row of work that goes by its own name.
    fn add_to_nodes(
        &mut self,
        record: &Record,
        nanoseconds: u64,
        launched: Option<Launched>,
        continues: bool,
    ) -> Option<usize> {
        let owner = launched.filter(|launched| launched.owns_work);
        if let Some(owner) = owner {
            let begins_call = owner.first && !continues;
            let account = self.accounts.entry(owner.path);
            account.add(record.activity, owner.thread, begins_call, nanoseconds);
            if !self.list_kernels || matches!(record.activity, Activity::Copy { .. }) {
                return None;
            }
        }
        let parent = launched.map_or(PathId::ROOT, |launched| launched.path);
        let place = self.place(parent, name_of(record.activity), owner.is_some());
        self.named[place].account.is_in_graph |=
            launched.is_some_and(|it| it.call == DriverCall::Graph);
        self.named[place]
            .account
            .add(record.activity, 0, true, nanoseconds);
        owner.is_none().then_some(place)
    }

    fn place(&mut self, parent: PathId, (kind, label): (Kind, String), breakdown: bool) -> usize {
        let mut key = (parent, label);
        if self.named.len() >= MAX_NAMED
            && kind == Kind::GpuKernel
            && !self.named_places.contains_key(&key)
        {
            key.1 = OTHERS.into();
        }
        *self
            .named_places
            .entry(key)
            .or_insert_with_key(|(_, label)| {
                self.named.push(Named {
                    parent,
                    kind,
                    label: label.clone(),
                    breakdown,
                    account: Account::default(),
                });
                self.named.len() - 1
            })
    }
}

fn name_of(activity: Activity) -> (Kind, String) {
    match activity {
        Activity::Kernel { name, .. } => (Kind::GpuKernel, name.to_string_lossy().into_owned()),
        Activity::Copy { direction, .. } => (Kind::GpuCopy, copy_label(direction)),
    }
}

fn copy_label(direction: &str) -> String {
    match direction {
        "memset" => direction.into(),
        _ => format!("copy {}", direction.replace('_', " ")),
    }
}
