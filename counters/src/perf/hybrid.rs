//! Counting on a hybrid processor, where an event counts on one kind of core only.
//!
//! So a set is a group on each PMU, and their counts and running times are summed. Time on another
//! kind of core then does not look like time that was lost to multiplexing.

use super::names::Encoding;
use super::sys::Group;
use crate::cores::CoreKind;
use crate::source::{EventSet, Reading, ThreadId};
use perf_event::events::Hardware;
use perf_event_open_sys::bindings::PERF_TYPE_RAW;
use std::io;

/// Nanoseconds that a thread which changed cores may seem to have missed, since the groups are read
/// one after another.
const SKEW: u64 = 50_000;

/// Some kinds of core: a bit for each, by its place among them all.
pub(super) type Kinds = u64;

/// The kinds of core on which `event` means what its name says.
pub(super) fn kinds_with(event: Encoding, kinds: &[CoreKind]) -> Kinds {
    // Intel's raw codes are those of one PMU. Arm's mean the same on all, and none has their type.
    if let Some(owner) = kinds.iter().position(|it| it.pmu_type == event.kind) {
        return 1 << owner;
    }
    let opens = |kind: &CoreKind| Group::open(&[event.on_pmu(kind.pmu_type)], 0).is_ok();
    let places = (0..kinds.len()).filter(|&place| opens(&kinds[place]));
    match places.map(|place| 1 << place).sum() {
        // Opening it will then tell why.
        0 => every(kinds),
        some => some,
    }
}

/// Takes `cpu_atom/r01c8/` apart into that kind of core and the event's name.
pub(super) fn split<'a>(name: &'a str, kinds: &[CoreKind]) -> Option<(Kinds, &'a str)> {
    let (pmu, event) = name.strip_suffix('/')?.split_once('/')?;
    let place = (kinds.iter()).position(|kind| kind.name.eq_ignore_ascii_case(pmu))?;
    Some((1 << place, event))
}

pub(super) fn every(kinds: &[CoreKind]) -> Kinds {
    (1 << kinds.len()) - 1
}

impl Encoding {
    fn on_pmu(mut self, pmu_type: u32) -> Self {
        if self.kind == PERF_TYPE_RAW {
            self.kind = pmu_type;
        } else if self.is_generic() {
            self.config[0] |= u64::from(pmu_type) << 32;
        }
        self
    }
}

/// The group on one PMU.
struct Part {
    group: Group,
    /// For each member, its place among the set's events, if it is one of them.
    places: Vec<Option<usize>>,
    last_times: [u64; 2],
}

pub(super) struct HybridSet {
    parts: Vec<Part>,
    times: [u64; 2],
    counts: Vec<u64>,
}

impl HybridSet {
    pub fn open(
        events: &[(Encoding, Kinds)],
        kinds: &[CoreKind],
        thread: ThreadId,
    ) -> io::Result<Self> {
        let part = |(bit, kind): (usize, &CoreKind)| {
            let mut members: Vec<_> = (events.iter().enumerate())
                .filter(|(_, (_, kinds))| kinds >> bit & 1 == 1)
                .map(|(place, (event, _))| (Some(place), *event))
                .collect();
            // Only a hardware event ties the group to this PMU, and so tells the time spent on it.
            if members.first().is_none_or(|(_, event)| event.is_software()) {
                members.insert(0, (None, Encoding::of(Hardware::INSTRUCTIONS)));
            }
            let on_pmu = |(place, event): (_, Encoding)| (place, event.on_pmu(kind.pmu_type));
            let (places, members): (Vec<_>, Vec<_>) = members.into_iter().map(on_pmu).unzip();
            Ok(Part {
                group: Group::open(&members, thread)?,
                places,
                last_times: [0; 2],
            })
        };
        let parts: io::Result<_> = kinds.iter().enumerate().map(part).collect();
        Ok(Self {
            parts: parts?,
            times: [0; 2],
            counts: vec![0; events.len()],
        })
    }
}

impl EventSet for HybridSet {
    fn switch(&mut self, on: bool) -> bool {
        let switched = self.parts.iter_mut().map(|part| part.group.switch(on));
        switched.filter(|worked| !worked).count() == 0
    }

    fn read(&mut self) -> Option<Reading<'_>> {
        self.counts.fill(0);
        let (mut enabled, mut running) = (u64::MAX, 0);
        for part in &mut self.parts {
            let reading = part.group.read()?;
            let times = reading.times?;
            let last = std::mem::replace(&mut part.last_times, times);
            enabled = enabled.min(times[0].saturating_sub(last[0]));
            running += times[1].saturating_sub(last[1]);
            for (place, count) in part.places.iter().zip(reading.counts) {
                place.inspect(|&place| self.counts[place] += count);
            }
        }
        let is_whole = running > 0 && running + SKEW >= enabled;
        self.times[0] += if is_whole { running } else { enabled };
        self.times[1] += running;
        Some(Reading {
            times: Some(self.times),
            counts: &self.counts,
        })
    }
}
