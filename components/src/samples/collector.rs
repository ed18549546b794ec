//! Empties the logs and the rings into the accounts, one window at a time.

use std::collections::BTreeSet;
use std::sync::Arc;

use kroof_core::component::Report;
use kroof_core::profile::{NATIVE_TIME, Samples};
use kroof_process::clocks;
use kroof_process::threads::{self, ThreadId};

use super::accounts::Accounts;
use super::activity::length;
use super::attribution::Window;
use super::callers::Callers;
use super::log::{Log, Tag};
use super::pace::{BASE_PERIOD, Period};
use super::places::Places;
use super::roster::Roster;
use super::stacks::{OfTag, StackSums};
use super::timeline::Timeline;
use super::views::Views;
use super::watch::FAULT_PERIOD;
use crate::usage;

pub struct Collector {
    pub roster: Roster,
    is_sampling: bool,
    first: ThreadId,
    timelines: Vec<Timeline>,
    places: Places,
    views: Views,
    accounts: Accounts,
    callers: Callers,
    stacks: StackSums,
    period: Period,
    longest_period: u64,
    /// When the last window ended, and the process's page faults by then.
    collected: u64,
    faults: u64,
    full_logs: u64,
    scratch: Vec<u32>,
}

impl Collector {
    pub fn new(roster: Roster, views: Views, is_sampling: bool) -> Self {
        Self {
            roster,
            is_sampling,
            first: threads::current(),
            timelines: Vec::new(),
            places: Places::new(),
            views,
            accounts: Accounts::default(),
            callers: Callers::default(),
            stacks: StackSums::default(),
            period: Period::new(),
            longest_period: BASE_PERIOD,
            collected: clocks::monotonic(),
            faults: usage::page_faults(),
            full_logs: 0,
            scratch: Vec::new(),
        }
    }

    /// Closes a window at `now`, in which `new_logs` began. Returns how full the fullest buffer was.
    pub fn collect(&mut self, now: u64, new_logs: Vec<Arc<Log>>) -> f64 {
        let span = self.collected..now.max(self.collected);
        self.collected = span.end;
        self.timelines.retain(|timeline| !timeline.is_finished());
        self.timelines
            .extend(new_logs.into_iter().map(Timeline::new));
        self.roster.collect(&span);
        let faults = (self.roster.members.values_mut()).flat_map(|it| &mut it.activity.faults);
        self.views.name(faults.collect(), span.end);
        let activities = || self.roster.members.values().map(|member| &member.activity);
        let mut fullness = activities().map(|it| it.fullness).fold(0.0, f64::max);
        for timeline in &mut self.timelines {
            let of_log = timeline.advance(span.clone(), &mut self.scratch);
            self.full_logs += u64::from(of_log == 1.0);
            fullness = fullness.max(of_log);
            if !self.is_sampling {
                timeline.coarsen();
            }
        }
        self.places
            .advance(activities().flat_map(|it| it.loads.clone()).collect());
        let window = Window {
            timelines: &self.timelines,
            members: &self.roster.members,
            first: self.first,
        };
        window.credit(&mut self.accounts, &mut self.places);
        self.accounts.prune();

        let busiest = window.busiest();
        let launchers = self.timelines.iter().filter(|it| window.is_launcher(it));
        let launchers: Vec<_> = launchers.collect();
        if self.is_sampling {
            let running = activities().map(|it| length(&it.running)).sum();
            let kernels = busiest.into_iter().flat_map(Timeline::kernel_lengths);
            self.period.observe(span.end - span.start, running, kernels);
            self.longest_period = self.longest_period.max(self.period.nanoseconds());
            self.roster.set_period(self.period.nanoseconds());
            for timeline in launchers {
                if let Some(member) = self.roster.members.get_mut(&timeline.thread()) {
                    let moments = &mut member.activity.moments;
                    let stacks = self.callers.of(moments, &mut self.places);
                    for (moment, frames) in moments.drain(..).zip(stacks) {
                        let tag = timeline.tag_at(moment.time);
                        if let Some(frames) = frames.filter(|_| tag != Tag::UNKNOWN) {
                            (self.stacks).add(
                                tag,
                                (moment.state, moment.is_blocked),
                                frames,
                                moment.seconds,
                            );
                        }
                    }
                }
                self.roster.take_stacks(timeline.thread());
            }
        } else {
            let before = std::mem::replace(&mut self.faults, usage::page_faults());
            if let Some(timeline) = busiest {
                let faults = (self.faults - before) as f64;
                self.accounts
                    .add_faults(timeline.tag_at(span.start), None, None, faults);
            }
        }
        fullness
    }

    pub fn report(&self, report: &mut Report) {
        let (mut modules, mut has_unfinished) = (BTreeSet::new(), false);
        let (stacks, none) = (self.stacks.by_tag(), OfTag::default());
        let blurred = report.blurred.clone();
        for (path, node) in report.nodes().filter(|it| !blurred.contains(&it.0)) {
            let native = Tag::new(path, node.kind.is_kernel());
            let is_all_counted = node
                .metrics
                .get(NATIVE_TIME)
                .is_some_and(|it| it.mean.is_none());
            let tag = if is_all_counted {
                native.counted()
            } else {
                native
            };
            // Nobody knows when such a call ended, so its samples are mixed with those of later code.
            has_unfinished |= node.unfinished_calls > 0;
            let samples = self
                .accounts
                .samples(tag)
                .filter(|_| node.unfinished_calls == 0);
            node.samples = samples.map(|mut samples| {
                if !self.is_sampling {
                    samples
                        .threads
                        .iter_mut()
                        .for_each(|it| it.user_seconds = None);
                }
                if let Some(launcher) = samples.threads.first().filter(|_| self.is_sampling) {
                    let ready = launcher.running_seconds + launcher.preempted_seconds;
                    samples.stacks = stacks
                        .get(&tag)
                        .unwrap_or(&none)
                        .scaled([ready, launcher.blocked_seconds]);
                }
                modules.extend(modules_of(&samples));
                Box::new(samples)
            });
        }
        self.places.modules.report(report, modules);
        self.describe(report);
        if !blurred.is_empty() {
            report.note("a region with many short pauses has no samples, since they would include paused code");
        }
        if has_unfinished {
            report.note("a label with a call that never ended has no samples");
        }
    }

    fn describe(&self, report: &mut Report) {
        if self.is_sampling {
            let milliseconds = |period| format!("{:.2} ms", period as f64 * 1e-6);
            let mut period = milliseconds(BASE_PERIOD);
            if self.longest_period > BASE_PERIOD {
                period += &format!(
                    " (up to {} in short parallel kernels)",
                    milliseconds(self.longest_period)
                );
            }
            report.note(format!(
                "sampled each running thread every {period}, and one page fault in {FAULT_PERIOD}"
            ));
        }
        let losses = &self.roster.losses;
        for (count, what) in [
            (
                losses.records,
                "records lost to a full buffer, so that thread times are partly estimated and page faults may be too few",
            ),
            (
                self.full_logs,
                "bursts of calls too fast to follow, which the samples do not cover",
            ),
            (
                losses.brief_threads,
                "threads that ended before they could be sampled",
            ),
            (
                losses.refused_threads,
                "threads left out, as there were too many for the locked memory (raise `ulimit -l`) or over 1024",
            ),
        ] {
            if count > 0 {
                report.note(format!("{what}: {count}"));
            }
        }
        if self.accounts.has_evicted {
            report.note(
                "there were too many paths and threads; the samples of the shortest paths were dropped",
            );
        }
    }
}

fn modules_of(samples: &Samples) -> impl Iterator<Item = kroof_core::profile::ModuleId> {
    let of_threads = samples
        .threads
        .iter()
        .flat_map(|it| it.modules.keys().copied());
    let addresses = samples
        .page_faults
        .addresses
        .keys()
        .copied()
        .chain(samples.stacks.addresses());
    of_threads.chain(addresses.map(|it| it.module))
}
