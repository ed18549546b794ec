//! Gives what each thread did in a window to the calls that were open meanwhile.

use std::collections::BTreeMap;

use kroof_process::threads::ThreadId;

use super::accounts::{Accounts, LAUNCHER, Row};
use super::activity::Activity;
use super::log::Tag;
use super::places::Places;
use super::roster::Member;
use super::timeline::Timeline;

/// How far back a thread's creators are followed.
const MOST_GENERATIONS: usize = 8;

/// One window of all threads.
pub struct Window<'a> {
    pub timelines: &'a [Timeline],
    pub members: &'a BTreeMap<ThreadId, Member>,
    /// The thread that initialised Kokkos.
    pub first: ThreadId,
}

impl Window<'_> {
    /// Whether a thread works on its own behalf. The workers of a pool call hooks too.
    pub fn is_launcher(&self, timeline: &Timeline) -> bool {
        timeline.thread() == self.first || timeline.has_launched()
    }

    /// Whether time on `timeline` with `tag` is kept.
    fn keeps(&self, timeline: &Timeline, tag: Tag) -> bool {
        tag != Tag::UNKNOWN && (tag != Tag::ROOT || self.is_launcher(timeline))
    }

    /// The timelines whose own thread is followed, without which they could not be described.
    fn followed(&self) -> impl Iterator<Item = &Timeline> {
        (self.timelines.iter()).filter(|timeline| self.members.contains_key(&timeline.thread()))
    }

    /// The launching thread that others are taken to work for, if nothing else is known of them.
    pub fn busiest(&self) -> Option<&Timeline> {
        let launchers = self
            .followed()
            .filter(|timeline| self.is_launcher(timeline));
        launchers.max_by_key(|it| {
            (
                it.time_in_kernels(),
                it.has_calls(),
                it.thread() == self.first,
            )
        })
    }

    pub fn credit(&self, accounts: &mut Accounts, places: &mut Places) {
        let mut own = BTreeMap::new();
        for timeline in self.followed() {
            for &(tag, time) in timeline
                .totals()
                .iter()
                .filter(|it| self.keeps(timeline, it.0))
            {
                accounts.add_seconds(tag, time as f64 * 1e-9);
            }
            let activity = &self.members[&timeline.thread()].activity;
            self.credit_thread(timeline, LAUNCHER, activity, accounts, places);
            own.insert(timeline.thread(), timeline);
        }
        // A thread of unknown origin may work for any of several launchers.
        let at_work = own.values().filter(|it| it.time_in_kernels() > 0).count();
        let busiest = self.busiest().filter(|_| at_work < 2);
        for member in self.members.values().filter(|it| !it.activity.is_idle()) {
            let own_calls = own.get(&member.thread).filter(|it| self.is_launcher(it));
            if own_calls.is_some_and(|timeline| timeline.has_calls()) {
                continue;
            }
            // An OpenMP team is started by the thread that launches on it.
            let creators =
                std::iter::successors(member.creator, |it| self.members.get(it)?.creator);
            let mut creators = creators
                .take(MOST_GENERATIONS)
                .filter_map(|it| own.get(&it).copied());
            let leader = creators
                .find(|timeline| timeline.time_in_kernels() > 0)
                .or(busiest);
            // Between kernels, a launcher's time is in the root already.
            let leader = leader.filter(|it| {
                it.thread() != member.thread && (own_calls.is_none() || it.has_calls())
            });
            if let Some(leader) = leader {
                let row = LAUNCHER + 1 + member.number;
                self.credit_thread(leader, row, &member.activity, accounts, places);
            }
        }
    }

    fn credit_thread(
        &self,
        timeline: &Timeline,
        row: usize,
        activity: &Activity,
        accounts: &mut Accounts,
        places: &mut Places,
    ) {
        let mut spread = |spans: &[_], add: &dyn Fn(&mut Row, f64)| {
            for (&(tag, _), time) in timeline.totals().iter().zip(timeline.overlap(spans)) {
                if time > 0
                    && self.keeps(timeline, tag)
                    && let Some(row) = accounts.row(tag, row)
                {
                    add(row, time as f64 * 1e-9);
                }
            }
        };
        spread(&activity.running, &|row, seconds| row.sampled += seconds);
        spread(&activity.preempted, &|row, seconds| {
            row.preempted += seconds
        });
        for part in &activity.unsampled {
            spread(std::slice::from_ref(&part.span), &|row, seconds| {
                row.unsampled += part.running * seconds;
                row.preempted += part.preempted * seconds;
            });
        }
        let tag_at = |time| Some(timeline.tag_at(time)).filter(|&tag| self.keeps(timeline, tag));
        for sample in &activity.samples {
            if let Some(tag) = tag_at(sample.time) {
                accounts.add_sample(
                    tag,
                    row,
                    places.of(sample.instruction, sample.time),
                    sample.weight,
                );
            }
        }
        for fault in &activity.faults {
            if let Some(tag) = tag_at(fault.sample.time) {
                let address = places.of(fault.sample.instruction, fault.sample.time);
                accounts.add_faults(tag, address, fault.view.clone(), fault.sample.weight);
            }
        }
    }
}
