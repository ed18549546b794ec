//! Follows one thread through its perf rings.

use std::io;
use std::ops::Range;

use kroof_core::profile;
use kroof_process::clocks;
use kroof_process::perf_ring::{Record, Ring, Source};
use kroof_process::scheduling::{self, State};
use kroof_process::threads::ThreadId;

use super::activity::{Activity, Fault, Moment, Sample, Unsampled, length};
use super::system::{self, Gaps, STACK_BYTES};

/// One page fault in so many is sampled: a prime, so as not to fall in step with a loop's arrays.
pub const FAULT_PERIOD: u64 = 17;
/// Room for a third of a second of time samples.
const CLOCK_RING_BYTES: usize = 8 << 10;

/// The sizes to try for a ring of stacks.
const STACK_RING_BYTES: [usize; 3] = [512 << 10, 256 << 10, 64 << 10];

#[derive(Clone, Copy, PartialEq)]
enum Doing {
    Running,
    Preempted,
    Blocked,
}

/// A thread that has been woken may still wait for a processor, and no record tells when it was
/// woken. The scheduler's sum of waits, less the preemptions, gives the mean wait.
#[derive(Default)]
struct Wakeups {
    run_delay: u64,
    /// Since `run_delay` was read.
    count: u64,
    preempted: u64,
    mean_wait: u64,
}

pub struct Watch {
    thread: ThreadId,
    clock: Ring,
    /// What that ring records, and its size.
    source: (Source, usize),
    gaps: Gaps,
    /// The nanoseconds between its samples.
    period: u64,
    events: Ring,
    /// The hooks' clock less that of the records.
    offset: i64,
    doing: Doing,
    since: u64,
    wakeups: Wakeups,
    /// The nanoseconds that it has been preempted since its last sample, in earlier windows.
    held_up: u64,
    /// Its life before the rings were opened.
    youth: Option<Unsampled>,
    has_ended: bool,
}

impl Watch {
    /// `event_bytes` is the room for page faults and context switches.
    pub fn open(
        thread: ThreadId,
        period: u64,
        event_bytes: usize,
        offset: i64,
    ) -> io::Result<Self> {
        let mut watch = Self {
            thread,
            events: Ring::open(
                Source::FaultsAndScheduling,
                FAULT_PERIOD,
                thread,
                event_bytes,
            )?,
            clock: Ring::open(Source::TaskClock, period, thread, CLOCK_RING_BYTES)?,
            source: (Source::TaskClock, CLOCK_RING_BYTES),
            gaps: Gaps::default(),
            period,
            offset,
            doing: Doing::Blocked,
            since: 0,
            wakeups: Wakeups::default(),
            held_up: 0,
            youth: None,
            has_ended: false,
        };
        watch.start_afresh(clocks::monotonic());
        Ok(watch)
    }

    fn start_afresh(&mut self, now: u64) {
        self.since = now;
        let state = scheduling::state(self.thread);
        self.has_ended |= state == State::Ended;
        self.doing = match state {
            State::Runnable => Doing::Running,
            _ => Doing::Blocked,
        };
        self.wakeups = Wakeups {
            run_delay: scheduling::run_delay(self.thread).unwrap_or(0),
            ..Wakeups::default()
        };
    }

    /// Makes up for the time since the thread started, which is `born` if that is known.
    pub fn catch_up(&mut self, born: Option<u64>) {
        let (running, waiting) = (
            clocks::thread_cpu(self.thread).unwrap_or(0),
            self.wakeups.run_delay,
        );
        let at_the_latest = self.since.saturating_sub(running + waiting);
        let born = born.map_or(at_the_latest, |born| born.min(at_the_latest));
        self.youth = Some(Unsampled::new(born..self.since, running, waiting));
    }

    pub fn locked_bytes(&self) -> usize {
        self.clock.locked_bytes() + self.events.locked_bytes()
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    pub fn period(&self) -> u64 {
        self.period
    }

    /// Samples every `period` from now on, if another ring can be had.
    pub fn set_period(&mut self, period: u64) {
        self.reopen(self.source, period);
    }

    pub fn has_stacks(&self) -> bool {
        matches!(self.source.0, Source::Stacks { .. })
    }

    /// Samples its stack too from now on, in a ring of at most `room` bytes.
    pub fn take_stacks(&mut self, room: usize) {
        let sizes = STACK_RING_BYTES.into_iter().filter(|&size| size <= room);
        let bytes = STACK_BYTES as u32;
        let mut sources = sizes.flat_map(|size| {
            [true, false].map(|in_system| (Source::Stacks { bytes, in_system }, size))
        });
        sources.any(|source| self.reopen(source, self.period));
    }

    fn reopen(&mut self, source: (Source, usize), period: u64) -> bool {
        let ring = Ring::open(source.0, period, self.thread, source.1);
        ring.map(|ring| (self.clock, self.source, self.period) = (ring, source, period))
            .is_ok()
    }

    /// What the thread did in `window`. Unless `may_ask`, it takes no system call as a rule.
    pub fn collect(&mut self, window: &Range<u64>, may_ask: bool) -> Activity {
        let mut activity = Activity::default();
        if let Some(mut youth) = self.youth.take() {
            self.youth = (youth.span.end > window.end).then(|| youth.clone());
            youth.span = clip(youth.span, window);
            activity.unsampled.push(youth);
        }
        let fullness = [self.clock.fullness(), self.events.fullness()];
        activity.fullness = fullness[0].max(fullness[1]);
        let (offset, mut records) = (self.offset, [Vec::new(), Vec::new()]);
        for (ring, records) in [&mut self.clock, &mut self.events]
            .into_iter()
            .zip(&mut records)
        {
            ring.drain(window.end.saturating_add_signed(-offset), |time, record| {
                records.push((time.saturating_add_signed(offset), record));
            });
        }
        // After the last record of a full ring, nothing is known.
        let full = records.iter().zip(fullness).filter(|ring| ring.1 == 1.0);
        let blind_from = full
            .filter_map(|(records, _)| Some(records.last()?.0))
            .min();
        let seen = window.start..blind_from.map_or(window.end, |time| time.max(window.start));

        let [samples, events] = records;
        let mut sleeps = Vec::new();
        let weights = [self.period as f64 * 1e-9, FAULT_PERIOD as f64];
        for (is_event, records) in [(false, samples), (true, events)] {
            for (time, record) in records {
                match record {
                    Record::Sample { instruction, data } => {
                        let weight = weights[usize::from(is_event)];
                        let sample = Sample {
                            time,
                            instruction,
                            weight,
                        };
                        if is_event {
                            activity.faults.push(Fault {
                                sample,
                                data,
                                view: None,
                            });
                        } else if time <= seen.end {
                            activity.samples.push(sample);
                        }
                    }
                    Record::Stack {
                        snapshot,
                        in_system,
                    } if time <= seen.end => {
                        let (instruction, weight) = (snapshot.instruction, weights[0]);
                        (activity.samples).extend((!in_system).then_some(Sample {
                            time,
                            instruction,
                            weight,
                        }));
                        activity.moments.push(Moment {
                            time,
                            state: if in_system {
                                profile::State::System
                            } else {
                                profile::State::Running
                            },
                            is_blocked: false,
                            seconds: weight,
                            snapshot: Some(snapshot),
                        });
                    }
                    Record::Stack { .. } => {}
                    Record::Fork { child, is_thread } => {
                        activity.children.extend(is_thread.then_some((child, time)));
                    }
                    Record::Load(code) => activity.loads.push((code, time)),
                    Record::Lost(count) => activity.lost_records += count,
                    switch => sleeps.extend(self.switch(time, &switch, &seen, &mut activity)),
                }
            }
        }
        self.note_span(seen.end, &seen, &mut activity);
        self.add_unseen_moments(&seen, &mut activity);
        // What follows a sleep is other code, as a rule.
        let stays_awake = sleeps.is_empty() && self.doing != Doing::Blocked;
        self.held_up = activity.charge_preemptions(self.held_up) * u64::from(stays_awake);
        self.add_waits_after(&sleeps, may_ask, &mut activity);
        if blind_from.is_some() {
            let (running, preempted) = (length(&activity.running), length(&activity.preempted));
            activity.unsampled.push(Unsampled {
                span: seen.end..window.end,
                ..Unsampled::new(seen, running, preempted)
            });
            self.start_afresh(window.end);
        }
        activity
    }

    fn add_unseen_moments(&mut self, window: &Range<u64>, activity: &mut Activity) {
        match self.source.0 {
            Source::Stacks {
                in_system: false, ..
            } => self.gaps.fill(self.thread, self.period, activity),
            Source::Stacks {
                in_system: true, ..
            } => system::find_faults(activity),
            _ => return,
        }
        if self.doing == Doing::Blocked
            && let Some((state, snapshot)) = system::where_blocked(self.thread)
        {
            activity.moments.push(Moment {
                time: window.end,
                state,
                is_blocked: true,
                seconds: (window.end - window.start) as f64 * 1e-9,
                snapshot: Some(snapshot),
            });
        }
    }

    /// Follows a change of state, and returns the sleep that it ends.
    fn switch(
        &mut self,
        time: u64,
        record: &Record,
        seen: &Range<u64>,
        activity: &mut Activity,
    ) -> Option<Range<u64>> {
        // The record says what went before, which at the start was only a guess.
        let (before, after) = match record {
            Record::SwitchIn if self.doing == Doing::Blocked => (Doing::Blocked, Doing::Running),
            Record::SwitchIn => (Doing::Preempted, Doing::Running),
            Record::SwitchOut { preempted: true } => (Doing::Running, Doing::Preempted),
            _ => (Doing::Running, Doing::Blocked),
        };
        self.has_ended |= *record == Record::Exit;
        let span = self.since..time.max(self.since);
        self.doing = before;
        self.note_span(span.end, seen, activity);
        (self.doing, self.since) = (after, span.end);
        match before {
            Doing::Blocked => self.wakeups.count += 1,
            Doing::Preempted => self.wakeups.preempted += span.end - span.start,
            Doing::Running => {}
        }
        (before == Doing::Blocked).then(|| clip(span, seen))
    }

    fn note_span(&self, end: u64, seen: &Range<u64>, activity: &mut Activity) {
        let span = Some(clip(self.since..end, seen)).filter(|span| !span.is_empty());
        match self.doing {
            Doing::Running => activity.running.extend(span),
            Doing::Preempted => activity.preempted.extend(span),
            Doing::Blocked => {}
        }
    }

    fn add_waits_after(&mut self, sleeps: &[Range<u64>], may_ask: bool, activity: &mut Activity) {
        let Wakeups {
            run_delay,
            count,
            preempted,
            ..
        } = self.wakeups;
        if may_ask
            && count > 0
            && let Some(now) = scheduling::run_delay(self.thread)
        {
            self.wakeups = Wakeups {
                run_delay: now,
                mean_wait: now.saturating_sub(run_delay + preempted) / count,
                ..Wakeups::default()
            };
        }
        let wait = self.wakeups.mean_wait;
        let waits = sleeps
            .iter()
            .map(|sleep| sleep.end.saturating_sub(wait).max(sleep.start)..sleep.end);
        activity
            .preempted
            .extend(waits.filter(|wait| !wait.is_empty()));
        activity.preempted.sort_by_key(|span| span.start);
    }
}

fn clip(span: Range<u64>, window: &Range<u64>) -> Range<u64> {
    let start = span.start.clamp(window.start, window.end);
    start..span.end.clamp(start, window.end)
}
