//! Shares the counts of all threads among the threads that launch kernels, so that none is counted twice.
//!
//! Each read ends an interval. A launching thread that is inside a call keeps its own counts. Those of the
//! other threads go to the launching threads that are inside a kernel, or else to those inside a region;
//! where there are several, they get equal parts, and their values become estimates.

use super::bank::Bank;
use super::layout::{DISTURBANCES, GUESSES, Layout, credit};
use super::path_sums::PathSums;
use crate::plan::EventPlan;
use crate::source::ThreadId;
use kroof_core::component::{PathId, PerPath, Unavailable};
use kroof_process::threads;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// How many calls of one kind a launching thread has begun and ended. It writes them without the lock.
#[derive(Default)]
pub(super) struct Calls {
    begun: AtomicU64,
    ended: AtomicU64,
}

impl Calls {
    pub fn begin(&self) {
        self.begun.store(self.begun.load(Relaxed) + 1, Relaxed);
    }

    pub fn end(&self) {
        self.ended.store(self.ended.load(Relaxed) + 1, Relaxed);
    }
}

/// A launching thread's regions, and its kernels.
pub(super) type Activity = [Calls; 2];

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Doing {
    Nothing,
    Region,
    Kernel,
}

/// A call that is being counted.
struct OpenCall {
    path: PathId,
    /// How many calls it stands for.
    weight: u64,
}

struct LaunchingThread {
    thread: ThreadId,
    activity: Arc<Activity>,
    /// How many regions and kernels had ended at the last read.
    ended: [u64; 2],
    /// The most that it did in the last interval.
    doing: Doing,
    has_row: bool,
    account: Vec<u64>,
    calls: Vec<OpenCall>,
    /// The account as each of `calls` began, one after another.
    starts: Vec<u64>,
}

pub(super) struct Attribution {
    /// `None` once counting has stopped. It is declared, and so dropped, before the plan's library.
    bank: Option<Bank>,
    pub plan: EventPlan,
    pub layout: Layout,
    /// The thread that initialised Kokkos, which is never a worker.
    first_thread: ThreadId,
    launching: Vec<Option<LaunchingThread>>,
    /// The last interval: first the part of the workers, then that of nobody, then each launching thread's own.
    rises: Vec<Vec<u64>>,
    whole_run: Vec<u64>,
    /// Whether only the first thread has launched so far. `whole_run` then serves as its account.
    solo: bool,
    paths: PerPath<PathSums>,
    /// For each set, whether it stopped counting at some unknown time.
    pub broken: Vec<bool>,
    started: Instant,
    reopening_time: Duration,
}

const WORKERS: usize = 0;
const NOBODY: usize = 1;
const FIRST_LAUNCHING: usize = 2;

impl Attribution {
    pub fn start(plan: EventPlan) -> Result<Self, Unavailable> {
        let layout = Layout::new(&plan.sets);
        let mut bank = Bank::open(&plan, &layout)?;
        bank.start(None);
        Ok(Self {
            bank: Some(bank),
            first_thread: threads::current(),
            launching: Vec::new(),
            rises: vec![layout.empty_account(); FIRST_LAUNCHING],
            whole_run: layout.empty_account(),
            solo: true,
            paths: PerPath::default(),
            broken: vec![false; layout.sets.len()],
            started: Instant::now(),
            reopening_time: Duration::ZERO,
            plan,
            layout,
        })
    }

    /// Makes the calling thread a launching thread, and returns its number.
    pub fn join(&mut self, activity: Arc<Activity>) -> usize {
        let thread = threads::current();
        if self.solo && thread != self.first_thread {
            self.solo = false;
            self.launching
                .iter_mut()
                .flatten()
                .for_each(|first| first.account.clone_from(&self.whole_run));
        }
        if !self.has_row(thread) {
            self.reopen();
        }
        let number = self
            .launching
            .iter()
            .position(Option::is_none)
            .unwrap_or_else(|| {
                self.launching.push(None);
                self.rises.push(self.layout.empty_account());
                self.launching.len() - 1
            });
        self.launching[number] = Some(LaunchingThread {
            thread,
            activity,
            ended: [0; 2],
            doing: Doing::Nothing,
            has_row: self.has_row(thread),
            account: self.layout.empty_account(),
            calls: Vec::new(),
            starts: Vec::new(),
        });
        number
    }

    /// Ends a launching thread's open calls, and forgets it.
    pub fn leave(&mut self, caller: usize) {
        self.read(None);
        while self.end_call(caller, true).is_some() {}
        self.launching[caller] = None;
    }

    fn has_row(&self, thread: ThreadId) -> bool {
        self.bank
            .iter()
            .flat_map(|bank| &bank.rows)
            .any(|row| row.thread == thread)
    }

    /// Gives threads that were made later counters of their own, where that is cheap and possible.
    fn reopen(&mut self) {
        let began = Instant::now();
        if self.bank.is_none()
            || self.reopening_time > Duration::from_millis(100) + self.started.elapsed() / 50
        {
            return;
        }
        if let Ok(mut bank) = Bank::open(&self.plan, &self.layout) {
            let live = self.live_set();
            let mut old = self.take_bank();
            old.iter_mut().for_each(|old| old.switch_live(false));
            // Events that fit the counters once need not fit twice.
            old.take_if(|_| self.plan.needs_counters());
            bank.start(live);
            self.bank = Some(bank);
            for number in 0..self.launching.len() {
                let has_row = self.launching[number]
                    .as_ref()
                    .is_some_and(|caller| self.has_row(caller.thread));
                if let Some(caller) = &mut self.launching[number] {
                    caller.has_row = has_row;
                    // Nothing counted during the exchange.
                    caller.account[GUESSES] += u64::from(caller.doing == Doing::Kernel);
                }
            }
        }
        self.reopening_time += began.elapsed();
    }

    /// Reads the counters for the last time, and hands them over.
    pub fn take_bank(&mut self) -> Option<Bank> {
        self.look_for_broken_sets();
        self.read(None);
        self.bank.take()
    }

    fn look_for_broken_sets(&mut self) {
        for (set, broken) in self.broken.iter_mut().enumerate() {
            *broken |= self.bank.as_ref().is_some_and(|bank| bank.is_broken(set));
        }
    }

    /// Ends an interval, and credits it to the launching threads.
    #[inline]
    pub fn read(&mut self, now: Option<Instant>) {
        match &mut self.bank {
            Some(bank) if self.solo => {
                bank.read(now, std::slice::from_mut(&mut self.whole_run), |_| 0)
            }
            _ => self.read_and_share(now),
        }
    }

    fn read_and_share(&mut self, now: Option<Instant>) {
        let Some(bank) = &mut self.bank else { return };
        let (mut most, mut claimants, mut told_apart) = (Doing::Region, 0, true);
        for caller in self.launching.iter_mut().flatten() {
            caller.observe();
            if caller.doing > most {
                (most, claimants) = (caller.doing, 0);
            }
            claimants += u64::from(caller.doing == most);
            told_apart &= caller.has_row || caller.doing == Doing::Nothing;
        }
        let (launching, first_thread) = (&self.launching, self.first_thread);
        bank.read(now, &mut self.rises, |thread| {
            let is_busy = |caller: &LaunchingThread| {
                caller.thread == thread && caller.doing != Doing::Nothing
            };
            match launching
                .iter()
                .position(|caller| caller.as_ref().is_some_and(is_busy))
            {
                _ if !told_apart => WORKERS,
                Some(number) => FIRST_LAUNCHING + number,
                None if thread == first_thread => NOBODY,
                None => WORKERS,
            }
        });
        self.rises
            .iter()
            .for_each(|rise| credit(&mut self.whole_run, rise));
        let (unowned, own) = self.rises.split_at_mut(FIRST_LAUNCHING);
        let workers = &mut unowned[WORKERS];
        if claimants > 1 {
            let counted = self
                .layout
                .sets
                .iter()
                .any(|set| workers[set.counts.clone()].iter().any(|&count| count > 0));
            workers.iter_mut().for_each(|sum| *sum /= claimants);
            workers[GUESSES] = counted.into();
        }
        for (caller, own) in self.launching.iter_mut().zip(own) {
            let Some(caller) = caller else { continue };
            credit(&mut caller.account, own);
            if caller.doing == most {
                credit(&mut caller.account, workers);
            } else {
                // Its own counts went to another's kernel.
                caller.account[GUESSES] += u64::from(!told_apart && caller.doing != Doing::Nothing);
            }
        }
        self.rises.iter_mut().for_each(|rise| rise.fill(0));
    }

    pub fn live_set(&self) -> Option<usize> {
        self.bank.as_ref()?.live
    }

    /// Gives `set` the counters.
    pub fn rotate_to(&mut self, set: usize) {
        self.bank
            .iter_mut()
            .for_each(|bank| bank.switch_live(false));
        self.read(None);
        if let Some(bank) = &mut self.bank {
            bank.live = Some(set);
            bank.switch_live(true);
        }
    }

    /// Begins a call at the last read.
    pub fn begin_call(&mut self, caller: usize, path: PathId, weight: u64) {
        let solo = self.solo.then_some(&self.whole_run);
        if let Some(caller) = &mut self.launching[caller] {
            caller.calls.push(OpenCall { path, weight });
            let account = solo.unwrap_or(&caller.account);
            caller.starts.extend_from_slice(account);
        }
    }

    /// Ends the innermost counted call at the last read, if there is one.
    pub fn end_call(&mut self, caller: usize, keep: bool) -> Option<()> {
        let caller = self.launching[caller].as_mut()?;
        let call = caller.calls.pop()?;
        // The read that ended this call has seen all of it.
        caller.ended = caller
            .activity
            .each_ref()
            .map(|calls| calls.ended.load(Relaxed));
        let start = caller.starts.len() - self.layout.width;
        let sums = self.paths.get_or(call.path, || PathSums::new(&self.layout));
        if keep {
            let solo = self.solo.then_some(&self.whole_run);
            let account = solo.unwrap_or(&caller.account);
            sums.add(&self.layout, &caller.starts[start..], account, call.weight);
        }
        caller.starts.truncate(start);
        Some(())
    }

    /// Notes that calls at `path` are being left out.
    pub fn mark_sampled(&mut self, path: PathId) {
        self.paths
            .get_or(path, || PathSums::new(&self.layout))
            .sampled = true;
    }

    /// Notes that another component has slowed the call at `path`, whose work the open calls now hold.
    pub fn mark_disturbed(&mut self, caller: usize, path: PathId) {
        let sums = self.paths.get_or(path, || PathSums::new(&self.layout));
        (sums.sampled, sums.disturbed) = (true, true);
        self.mark_inflated(Some(caller));
    }

    /// Notes that the open calls of `caller`, and the root, hold another component's work.
    pub fn mark_inflated(&mut self, caller: Option<usize>) {
        self.whole_run[DISTURBANCES] += 1;
        if let Some(caller) = caller.and_then(|it| self.launching[it].as_mut()) {
            caller.account[DISTURBANCES] += 1;
        }
    }

    pub fn sums_at(&self, path: PathId) -> Option<&PathSums> {
        self.paths.get(path)
    }

    /// Every path's sums as of now, with the open calls and the root.
    pub fn sums_so_far(&mut self) -> PerPath<PathSums> {
        self.look_for_broken_sets();
        self.read(None);
        let (layout, solo) = (&self.layout, self.solo.then_some(&self.whole_run));
        let mut paths = self.paths.clone();
        for caller in self.launching.iter().flatten() {
            let account = solo.unwrap_or(&caller.account);
            for (call, start) in caller.calls.iter().zip(caller.starts.chunks(layout.width)) {
                paths.get_or(call.path, || PathSums::new(layout)).add(
                    layout,
                    start,
                    account,
                    call.weight,
                );
            }
        }
        paths.get_or(PathId::ROOT, || PathSums::new(layout)).add(
            layout,
            &layout.empty_account(),
            &self.whole_run,
            1,
        );
        paths
    }
}

impl LaunchingThread {
    /// Finds what it did since the last read, in calls that were counted or not.
    fn observe(&mut self) {
        self.doing = Doing::Nothing;
        for ((calls, ended), doing) in self
            .activity
            .iter()
            .zip(&mut self.ended)
            .zip([Doing::Region, Doing::Kernel])
        {
            if calls.begun.load(Relaxed) > *ended {
                self.doing = doing;
            }
            *ended = calls.ended.load(Relaxed);
        }
    }
}
