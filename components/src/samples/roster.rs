//! The program's threads as they come and go, each with the means to follow it.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::ops::Range;

use kroof_process::clocks;
use kroof_process::scheduling::{self, State};
use kroof_process::threads::{self, ThreadId};

use super::activity::Activity;
use super::poll::Poll;
use super::watch::Watch;

const MOST_THREADS: usize = 1024;
/// The room for a thread's faults and switches, while half of the locked memory is free and after.
const EVENT_BYTES: [usize; 2] = [64 << 10, 8 << 10];
/// The scheduler is asked about this many threads in one window.
const QUESTIONS: usize = 8;
/// Opening rings may take this share of the time, and save up this many nanoseconds.
const OPENING_SHARE: u64 = 400;
const OPENING_RESERVE: i64 = 50_000_000;

enum Means {
    Rings(Watch),
    Clocks(Poll),
}

pub struct Member {
    pub thread: ThreadId,
    /// The thread that started it, if that was seen.
    pub creator: Option<ThreadId>,
    /// A small number that it keeps for life, and that a later thread may then get.
    pub number: usize,
    pub activity: Activity,
    means: Means,
}

/// What escaped the samples.
#[derive(Default)]
pub struct Losses {
    pub records: u64,
    /// Threads that ended before they were found.
    pub brief_threads: u64,
    /// Threads for which there was no ring.
    pub refused_threads: u64,
}

pub struct Roster {
    pub members: BTreeMap<ThreadId, Member>,
    pub losses: Losses,
    /// The period of the time samples; none where only the clocks can be read.
    period: Option<u64>,
    /// Threads that are kroof's own, or have ended and are still listed.
    ignored: BTreeSet<ThreadId>,
    refused: BTreeSet<ThreadId>,
    /// The creator and the time of threads that are yet to be found.
    births: BTreeMap<ThreadId, (ThreadId, u64)>,
    /// The last [`threads::count_stamp`], unless a search is due anyway.
    stamp: Option<u64>,
    lockable_bytes: usize,
    clock_offset: i64,
    opening_credit: i64,
    windows: usize,
}

impl Roster {
    /// Follows the threads that there are: with a sample every `period`, or else by their clocks.
    /// It fails if the calling thread cannot be sampled.
    pub fn open(period: Option<u64>, lockable_bytes: usize) -> io::Result<Self> {
        let mut roster = Self {
            members: BTreeMap::new(),
            losses: Losses::default(),
            period,
            ignored: BTreeSet::new(),
            refused: BTreeSet::new(),
            births: BTreeMap::new(),
            stamp: None,
            lockable_bytes,
            clock_offset: clocks::monotonic_offset(),
            opening_credit: i64::MAX,
            windows: 0,
        };
        roster.admit(threads::current(), None)?;
        roster.take_stacks(threads::current());
        roster.search(None);
        // Kokkos has just started its pool.
        let first = threads::current();
        for member in roster.members.values_mut().filter(|it| it.thread != first) {
            member.creator = Some(first);
        }
        roster.opening_credit = OPENING_RESERVE;
        Ok(roster)
    }

    /// Reads what each thread did in `window`, and finds the new ones.
    pub fn collect(&mut self, window: &Range<u64>) {
        let count = self.members.len();
        self.members
            .retain(|_, member| !matches!(&member.means, Means::Rings(it) if it.has_ended()));
        let has_shrunk = self.members.len() < count;
        let turns = count.div_ceil(QUESTIONS);
        self.windows += 1;
        for member in self.members.values_mut() {
            member.collect(window, (self.windows + member.number).is_multiple_of(turns));
            let born = member.activity.children.iter();
            self.births
                .extend(born.map(|&(child, time)| (child, (member.thread, time))));
        }
        let earned = ((window.end - window.start) / OPENING_SHARE) as i64;
        self.opening_credit = (self.opening_credit + earned).min(OPENING_RESERVE);
        if has_shrunk || !self.births.is_empty() || self.stamp != Some(threads::count_stamp()) {
            self.search(Some(window));
        }
        let activities = self.members.values().map(|member| &member.activity);
        self.losses.records += activities.map(|it| it.lost_records).sum::<u64>();
    }

    /// Admits the threads that are new in `window`, or that are there at the start.
    fn search(&mut self, window: Option<&Range<u64>>) {
        self.stamp = Some(threads::count_stamp());
        let listed = threads::all();
        if listed.is_empty() {
            // A save may find no descriptor to list them with.
            self.stamp = None;
            return;
        }
        let is_listed = |thread: &ThreadId| listed.binary_search(thread).is_ok();
        self.ignored.retain(is_listed);
        self.refused.retain(is_listed);
        (self.members)
            .retain(|thread, it| is_listed(thread) || matches!(it.means, Means::Rings(_)));
        for &thread in &listed {
            if self.members.contains_key(&thread)
                || self.ignored.contains(&thread)
                || self.refused.contains(&thread)
            {
                continue;
            }
            if self.opening_credit < 0 {
                self.stamp = None;
                break;
            }
            let before = clocks::own_cpu();
            let error = match threads::is_of_program(thread) {
                true => self
                    .admit(thread, window)
                    .err()
                    .map(|error| error.raw_os_error()),
                false => Some(Some(libc::ESRCH)),
            };
            if error == Some(Some(libc::ESRCH)) {
                self.ignored.insert(thread);
            } else if error.is_some() {
                self.refused.insert(thread);
                self.losses.refused_threads += 1;
            }
            self.opening_credit -= (clocks::own_cpu() - before) as i64;
        }
        self.births.retain(|thread, &mut (creator, _)| {
            if let Some(member) = self.members.get_mut(thread) {
                member.creator = Some(creator);
                return false;
            }
            self.losses.brief_threads += u64::from(!is_listed(thread));
            is_listed(thread) && !self.ignored.contains(thread) && !self.refused.contains(thread)
        });
    }

    fn admit(&mut self, thread: ThreadId, window: Option<&Range<u64>>) -> io::Result<()> {
        if self.members.len() == MOST_THREADS {
            return Err(io::ErrorKind::QuotaExceeded.into());
        }
        let means = match (self.period, window) {
            (Some(period), _) => {
                let mut watch = self.watch(thread, period)?;
                if window.is_some() {
                    watch.catch_up(self.births.get(&thread).map(|birth| birth.1));
                }
                Means::Rings(watch)
            }
            (None, Some(_)) => Means::Clocks(Poll::of_new(thread)),
            (None, None) => Means::Clocks(Poll::from_now(thread)),
        };
        let taken: BTreeSet<usize> = self.members.values().map(|member| member.number).collect();
        let mut member = Member {
            thread,
            creator: None,
            number: (0..).find(|number| !taken.contains(number)).unwrap_or(0),
            activity: Activity::default(),
            means,
        };
        window.inspect(|window| member.collect(window, false));
        self.members.insert(thread, member);
        Ok(())
    }

    fn locked_bytes(&self) -> usize {
        let of = |member: &Member| match &member.means {
            Means::Rings(watch) => watch.locked_bytes(),
            Means::Clocks(_) => 0,
        };
        self.members.values().map(of).sum()
    }

    /// Has the stacks of a launching thread sampled, if half of the free memory allows. Call it just
    /// after `collect`.
    pub fn take_stacks(&mut self, thread: ThreadId) {
        let room = self.lockable_bytes.saturating_sub(self.locked_bytes()) / 2;
        if let Some(Means::Rings(watch)) = self.members.get_mut(&thread).map(|it| &mut it.means)
            && !watch.has_stacks()
            && self.opening_credit > 0
        {
            let before = clocks::own_cpu();
            watch.take_stacks(room);
            self.opening_credit -= (clocks::own_cpu() - before) as i64;
        }
    }

    fn watch(&self, thread: ThreadId, period: u64) -> io::Result<Watch> {
        let locked = self.locked_bytes();
        if locked >= self.lockable_bytes {
            return Err(io::ErrorKind::QuotaExceeded.into());
        }
        let open = |bytes| Watch::open(thread, period, bytes, self.clock_offset);
        match 2 * locked < self.lockable_bytes {
            true => open(EVENT_BYTES[0]).or_else(|_| open(EVENT_BYTES[1])),
            false => open(EVENT_BYTES[1]),
        }
    }

    /// Has the threads that are running sampled every `period`. Call it just after `collect`.
    pub fn set_period(&mut self, period: u64) {
        self.period = self.period.map(|_| period);
        for member in self
            .members
            .values_mut()
            .filter(|it| !it.activity.is_idle())
        {
            if let Means::Rings(watch) = &mut member.means
                && watch.period() != period
                && self.opening_credit > 0
            {
                let before = clocks::own_cpu();
                watch.set_period(period);
                self.opening_credit -= (clocks::own_cpu() - before) as i64;
            }
        }
    }

    /// Whether the program has no thread left, as after `pthread_exit` in `main`.
    pub fn is_deserted(&self) -> bool {
        let mut all = self.members.keys().chain(&self.refused);
        self.stamp.is_some()
            && self
                .members
                .values()
                .all(|member| member.activity.is_idle())
            && all.all(|&thread| scheduling::state(thread) == State::Ended)
    }
}

impl Member {
    fn collect(&mut self, window: &Range<u64>, may_ask: bool) {
        self.activity = match &mut self.means {
            Means::Rings(watch) => watch.collect(window, may_ask),
            Means::Clocks(poll) => poll.collect(window),
        };
    }
}
