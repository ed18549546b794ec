//! The open counters: every planned set on every thread.
//!
//! A thread's counters include the threads that it makes later, so nothing is ever missed or seen twice.

use super::layout::{Layout, SetSlots};
use crate::descriptors::Room;
use crate::plan::EventPlan;
use crate::source::{EventSet, ThreadId};
use kroof_core::component::Unavailable;
use kroof_process::threads;
use std::time::Instant;

/// One set on one thread.
struct Counter {
    set: Box<dyn EventSet>,
    last_times: [u64; 2],
    last_counts: Vec<u64>,
    /// Whether the last values can be subtracted from the next.
    in_step: bool,
    switched_on: bool,
}

impl Counter {
    /// Adds the rise of the counts to `rise`, and returns the time that was exposed and covered, if it can be read.
    #[inline]
    fn read(&mut self, slots: &SetSlots, elapsed: u64, rise: &mut [u64]) -> Option<[u64; 2]> {
        let Some(reading) = self.set.read().filter(|_| self.switched_on) else {
            self.in_step = false;
            return None;
        };
        let times = reading
            .times
            .unwrap_or(self.last_times.map(|time| time + elapsed));
        let [exposed, covered] =
            [0, 1].map(|which| times[which].saturating_sub(self.last_times[which]));
        let valid = self.in_step
            && reading
                .counts
                .iter()
                .zip(&self.last_counts)
                .all(|(now, last)| now >= last);
        let slots = rise[slots.counts.clone()].iter_mut();
        for ((rise, last), &now) in slots.zip(&mut self.last_counts).zip(reading.counts) {
            *rise += if valid { now - *last } else { 0 };
            *last = now;
        }
        (self.last_times, self.in_step) = (times, true);
        Some([exposed, if valid { covered.min(exposed) } else { 0 }])
    }
}

pub(super) struct Row {
    pub thread: ThreadId,
    counters: Vec<Counter>,
}

pub(super) struct Bank {
    pub rows: Vec<Row>,
    layout: Layout,
    /// The rotating set whose turn it is.
    pub live: Option<usize>,
    last_read: Instant,
    /// Whether the sets keep no times, so that each read needs the clock.
    needs_clock: bool,
}

impl Bank {
    /// Opens the counters, switched off.
    pub fn open(plan: &EventPlan, layout: &Layout) -> Result<Self, Unavailable> {
        // A thread that appears meanwhile may or may not have inherited counters: only starting again tells.
        for _ in 0..8 {
            let threads = threads::of_program();
            let rows = Self::open_rows(plan, &threads)?;
            if threads::of_program()
                .iter()
                .all(|thread| threads.binary_search(thread).is_ok())
            {
                return Ok(Self {
                    rows,
                    layout: layout.clone(),
                    live: None,
                    last_read: Instant::now(),
                    needs_clock: !plan.source.keeps_times(),
                });
            }
        }
        Err(Unavailable::new(
            "the program kept starting threads while the counters were opened",
            "initialise Kokkos before other threads start",
        ))
    }

    fn open_rows(plan: &EventPlan, threads: &[ThreadId]) -> Result<Vec<Row>, Unavailable> {
        if threads.is_empty() {
            return Err(Unavailable::new(
                "/proc/self/task does not list the threads",
                "mount /proc",
            ));
        }
        let events: usize = plan.sets.iter().map(|set| set.events.len()).sum();
        let per_thread = events * plan.source.descriptors_per_event();
        let _room = Room::make(per_thread * threads.len()).ok_or_else(|| {
            Unavailable::new(
                "too few file descriptors are to spare for the counters",
                "raise `ulimit -Hn`",
            )
        })?;
        let mut rows = Vec::new();
        for &thread in threads {
            let counters = plan.sets.iter().map(|planned| {
                Ok(Counter {
                    set: plan.source.open(&planned.events, thread)?,
                    last_times: [0; 2],
                    last_counts: vec![0; planned.events.len()],
                    in_step: true,
                    switched_on: false,
                })
            });
            match counters.collect() {
                Ok(counters) => rows.push(Row { thread, counters }),
                Err(problem) if threads::exists(thread) => return Err(problem),
                Err(_) => {}
            }
        }
        Ok(rows)
    }

    /// Starts the sets that do not rotate, and `live` or else the first that does.
    pub fn start(&mut self, live: Option<usize>) {
        self.live = live.or(self.layout.rotating.first().copied());
        let mut discarded = self.layout.empty_account();
        for row in &mut self.rows {
            for (index, (counter, slots)) in
                row.counters.iter_mut().zip(&self.layout.sets).enumerate()
            {
                // PAPI's sets have counted a little while they were opened.
                counter.switched_on = true;
                counter.read(slots, 0, &mut discarded);
                counter.switched_on =
                    (slots.rotates && self.live != Some(index)) || counter.set.switch(true);
            }
        }
        self.last_read = Instant::now();
    }

    /// Adds what each thread has counted since the last read to the account that `account_of` picks for it.
    /// `now` is the time, if the caller has it anyway.
    pub fn read(
        &mut self,
        now: Option<Instant>,
        accounts: &mut [Vec<u64>],
        account_of: impl Fn(ThreadId) -> usize,
    ) {
        let now = now.or_else(|| self.needs_clock.then(Instant::now));
        let elapsed = now.map_or(0, |now| {
            let last = std::mem::replace(&mut self.last_read, now);
            now.saturating_duration_since(last).as_nanos() as u64
        });
        let (mut longest, mut unread) = (elapsed.max(1), Vec::new());
        for row in &mut self.rows {
            let account = account_of(row.thread);
            let rise = &mut accounts[account];
            for (index, (counter, slots)) in
                row.counters.iter_mut().zip(&self.layout.sets).enumerate()
            {
                if slots.rotates && self.live != Some(index) {
                    continue;
                }
                let Some([exposed, covered]) = counter.read(slots, elapsed, rise) else {
                    unread.push((account, slots));
                    continue;
                };
                rise[slots.covered] += covered;
                self.layout.expose(rise, slots, exposed);
                longest = longest.max(exposed);
            }
        }
        // A thread that cannot be read is taken to have worked throughout.
        for (account, slots) in unread {
            self.layout.expose(&mut accounts[account], slots, longest);
        }
    }

    /// Switches the live set on or off on every thread.
    pub fn switch_live(&mut self, on: bool) {
        let Some(live) = self.live else { return };
        for counter in self.rows.iter_mut().map(|row| &mut row.counters[live]) {
            counter.switched_on = counter.set.switch(on);
        }
    }

    /// Whether a set has stopped counting on some thread, unseen by the reads.
    pub fn is_broken(&self, set: usize) -> bool {
        self.rows
            .iter()
            .any(|row| row.counters[set].set.is_broken())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::PlannedSet;
    use crate::source::Reading;

    /// Has counted 7 in 1000 ns, if it can be read.
    struct Fixed(bool);

    impl EventSet for Fixed {
        fn switch(&mut self, _: bool) -> bool {
            true
        }

        fn read(&mut self) -> Option<Reading<'_>> {
            self.0.then_some(Reading {
                times: Some([1000; 2]),
                counts: &[7],
            })
        }
    }

    #[test]
    fn a_thread_that_cannot_be_read_lowers_the_coverage() {
        let row = |readable| Row {
            thread: 1,
            counters: vec![Counter {
                set: Box::new(Fixed(readable)),
                last_times: [0; 2],
                last_counts: vec![0],
                in_step: true,
                switched_on: true,
            }],
        };
        let layout = Layout::new(&[PlannedSet {
            events: vec![0],
            rotates: false,
        }]);
        let (slots, mut accounts) = (layout.sets[0].clone(), [layout.empty_account()]);
        let mut bank = Bank {
            rows: vec![row(false), row(true)],
            layout,
            live: None,
            last_read: Instant::now(),
            needs_clock: false,
        };
        bank.read(None, &mut accounts, |_| 0);
        let found =
            [slots.exposed, slots.covered, slots.counts.start].map(|slot| accounts[0][slot]);
        assert_eq!(found, [2000, 1000, 7]);
    }
}
