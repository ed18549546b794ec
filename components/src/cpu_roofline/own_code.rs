//! The code of a region, a host copy or the root, between its calls: when to count it, and its [`Work`].
//!
//! Each stretch between two calls is sampled like a kernel. But much of it runs only once, where
//! translating it would take longer than running it, so every count has an allowance.
//!
//! A scope's work is incomplete if it starts a thread, or pushes a region inside an OpenMP parallel block.

use std::time::Duration;

use kroof_core::profile::{Device, Node, Note, Source, Work};
use kroof_core::sampling::{Budget, Ticket};
use kroof_instruction_counter::Gap;

use super::account::{Account, Sample};
use super::caches::Caches;

/// The share of the run, and the seconds more, that counting own code may add.
pub const SHARE: f64 = 0.01;
pub const ALLOWANCE: f64 = 0.12;
/// A first run may spend this part of what is left, if that is so many seconds.
const FIRST_PART: f64 = 0.6;
const LEAST_ALLOWANCE: f64 = 0.002;
/// Later runs are counted only in a stretch that has this share of the run.
const LEAST_SHARE: f64 = 0.002;
/// One with this share gets a sample whatever the budget, once it has run so often.
const MAJOR_SHARE: f64 = 0.02;
const RUNS_FOR_A_SAMPLE: u64 = 3;
/// A later count is given up if it adds so many times the stretch's usual time, and the budget's allowance.
const MOST_SLOWDOWN: f64 = 3.0;

/// The hooks around a run take up to so many seconds that are not kroof's.
const AROUND_A_RUN: f64 = 2e-6;
/// Counted runs say nothing of a run that is so many times as long.
const UNLIKE: f64 = 8.0;

/// The runs of one stretch.
#[derive(Default)]
pub struct Stretch {
    pub account: Account,
    runs: u64,
    /// Their wall time without what counting added, and the part of it on the processor.
    seconds: f64,
    running_seconds: f64,
    /// What counting added.
    pub added_seconds: f64,
    /// After a count was given up, the run before which none is tried again.
    next_try: u64,
    /// The running time of the longest counted run, and of the longest that was too dear to count.
    longest_counted: f64,
    longest_missed: f64,
}

impl Stretch {
    /// Notes a run. Returns its allowance if it is to be counted.
    pub fn begin(&mut self, budget: &Budget) -> (Ticket, Option<Duration>) {
        let mut ticket = self.account.launch(budget);
        let allowance = if ticket.number == 0 {
            Some(FIRST_PART * budget.balance()).filter(|&it| it >= LEAST_ALLOWANCE)
        } else {
            let is_overdue = || {
                self.account.counted_calls() == 0
                    && self.runs >= RUNS_FOR_A_SAMPLE
                    && self.running_seconds >= MAJOR_SHARE * budget.run_seconds()
            };
            let matters = || self.running_seconds >= LEAST_SHARE * budget.run_seconds();
            let is_due =
                ticket.number >= self.next_try && (ticket.is_due && matters() || is_overdue());
            is_due
                .then(|| MOST_SLOWDOWN * self.running_seconds / self.runs.max(1) as f64 + ALLOWANCE)
        };
        ticket.is_due = allowance.is_some();
        (ticket, allowance.map(Duration::from_secs_f64))
    }

    /// Ends a run that was on the processor for `running` of its `seconds`.
    pub fn add_native(&mut self, ticket: Ticket, [running, seconds]: [f64; 2]) {
        if ticket.number == 0 || ticket.is_due {
            self.longest_missed = self.longest_missed.max(running);
        }
        self.runs += 1;
        self.seconds += seconds;
        self.running_seconds += running;
        self.account.add_native_time(ticket, [running, seconds]);
    }

    /// Ends a run that was counted.
    pub fn add_counted(&mut self, sample: &Sample, caches: Option<&Caches>, budget: &Budget) {
        let counts = &sample.work.counts;
        let added = (counts.added_time().as_secs_f64()).min(0.95 * sample.running_seconds);
        let native = [sample.running_seconds - added, sample.seconds - added];
        let is_given_up = counts.gaps().any(|gap| gap == Gap::Allowance);
        self.added_seconds += added;
        if is_given_up || sample.is_traced || sample.ticket.number == 0 {
            budget.spend(added + sample.overhead);
        }
        if is_given_up {
            self.next_try = 4 * (sample.ticket.number + 1) - 2;
            return self.add_native(sample.ticket, native);
        }
        self.runs += 1;
        self.running_seconds += native[0];
        self.longest_counted = self.longest_counted.max(native[0]);
        self.seconds += native[1];
        self.account.add(sample, caches, budget);
    }
}

/// The work of `node`'s own code, and the instructions of each of its `stretches`.
pub fn work(node: &Node, stretches: &[&Stretch], caches: Option<&Caches>) -> (Work, Vec<f64>) {
    let parts: Vec<_> = (stretches.iter())
        .map(|it| it.account.work_of_stretch(it.runs, it.seconds, caches))
        .collect();
    let instructions = parts
        .iter()
        .map(|it| it.instructions.unwrap_or(0.0))
        .collect();
    let sum = |of: fn(&Work) -> Option<f64>| parts.iter().filter_map(of).sum::<f64>();
    let all = [sum(|it| it.flops), sum(|it| it.instructions)];
    let own = node.own(kroof_core::profile::WALL_TIME) - node.unmeasured_seconds();
    // No stretch has a run that never ended, had a pause in it, or was on a team's worker.
    let seen = stretches
        .iter()
        .map(|it| it.seconds + AROUND_A_RUN * it.runs as f64);
    let unseen = (own - seen.sum::<f64>()).max(0.0);
    let running = unseen + stretches.iter().map(|it| it.running_seconds).sum::<f64>();
    let (mut whole, mut uncounted, mut most) = (None::<Work>, unseen, 0.0);
    for (mut part, stretch) in parts.into_iter().zip(stretches) {
        let (Some(flops), Some(instructions)) = (part.flops, part.instructions) else {
            uncounted += stretch.running_seconds;
            continue;
        };
        if stretch.longest_missed > UNLIKE * stretch.longest_counted {
            uncounted += stretch.longest_missed;
        }
        if flops <= Work::NEGLIGIBLE * all[0] && instructions <= Work::NEGLIGIBLE * all[1] {
            (part.estimate, part.spread, part.interval) = (false, None, None);
            part.notes.clear();
            if part.incomplete.take().is_some() {
                uncounted += stretch.running_seconds;
            }
        }
        let counted_calls = (instructions >= most).then_some(part.counted_calls);
        let whole = whole.get_or_insert_with(|| Work {
            flops: Some(0.0),
            bytes: part.bytes.keys().map(|&level| (level, 0.0)).collect(),
            device: part.device,
            source: part.source,
            ..Work::default()
        });
        let before = whole.counted_calls;
        whole.absorb(&part);
        (whole.counted_calls, most) = (
            counted_calls.unwrap_or(before).min(node.calls),
            most.max(instructions),
        );
    }
    let mut work = whole.unwrap_or_else(|| Work {
        device: Some(Device::Cpu),
        source: Some(Source::Instructions),
        ..Work::default()
    });
    work.seconds = Some(own.max(0.0));
    if work.flops.is_none() || uncounted > Work::MOST_UNCOUNTED * running {
        let share = 100.0 * (uncounted / running).min(1.0);
        let why = match unseen > uncounted / 2.0 {
            true => {
                "it did not run from one hook to the next on a launching thread; put a region around it that ends"
            }
            false => "it ran too seldom to be worth the cost; --exact counts all",
        };
        work.incomplete.get_or_insert(format!(
            "{share:.0}% of its own code's time was not counted, since {why}"
        ));
    } else if uncounted > Work::NEGLIGIBLE * running {
        work.mark_estimate(Note::SomeCodeUncounted);
    }
    (work, instructions)
}
