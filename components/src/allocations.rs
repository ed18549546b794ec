//! The live allocations of Kokkos, by address: which View some memory belongs to.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use kroof_core::component::Event;

/// Kokkos reports the address of the header before a View's data, and the size of the data alone.
const HEADER_BYTES: u64 = 128;

/// One View's memory.
#[derive(Debug)]
pub struct Allocation {
    pub label: Arc<str>,
    pub bytes: u64,
}

/// An allocation at an address, or its release.
#[derive(Debug)]
pub struct Change(u64, Option<Allocation>);

impl Change {
    /// What `event` does to Views of `least_bytes` or more.
    pub fn of(event: &Event, least_bytes: u64) -> Option<Self> {
        match *event {
            Event::Allocate {
                label,
                address,
                bytes,
                ..
            } if bytes >= least_bytes => {
                let label = label.into();
                Some(Self(address as u64, Some(Allocation { label, bytes })))
            }
            Event::Free { address, bytes, .. } if bytes >= least_bytes => {
                Some(Self(address as u64, None))
            }
            _ => None,
        }
    }
}

#[derive(Debug, Default)]
pub struct Allocations {
    /// By address, each with the number of changes before it.
    live: BTreeMap<u64, (Allocation, u64)>,
    changes: u64,
}

impl Allocations {
    pub fn apply(&mut self, Change(start, allocation): Change) {
        match allocation {
            Some(allocation) => self.live.insert(start, (allocation, self.changes)),
            None => self.live.remove(&start),
        };
        self.changes += 1;
    }

    /// How many changes there have been.
    pub fn changes(&self) -> u64 {
        self.changes
    }

    /// Whether the allocation at `start` came after so many `changes`. Its memory may have been another's.
    pub fn is_newer(&self, start: u64, changes: u64) -> bool {
        self.live.get(&start).is_some_and(|it| it.1 >= changes)
    }

    /// The allocation that holds `address`, if one does, and all addresses around it with that answer.
    pub fn around(&self, address: u64) -> (Range<u64>, Option<&Allocation>) {
        let mut above = self.live.range(address.saturating_add(1)..);
        let next = above.next().map_or(u64::MAX, |(&start, _)| start);
        let Some((&start, (below, _))) = self.live.range(..=address).next_back() else {
            return (0..next, None);
        };
        let end = next.min(
            start
                .saturating_add(below.bytes)
                .saturating_add(HEADER_BYTES),
        );
        match address < end {
            true => (start..end, Some(below)),
            false => (end..next, None),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_view_ends_after_its_header_and_data_or_where_the_next_begins() {
        let mut allocations = Allocations::default();
        for (label, start, bytes) in [("b", 2000, 1000), ("a", 1000, 1000), ("c", 9000, 8)] {
            let label = label.into();
            allocations.apply(Change(start, Some(Allocation { label, bytes })));
        }
        allocations.apply(Change(9000, None));
        let found = [5, 1999, 3127, 9001].map(|address| {
            let (range, holder) = allocations.around(address);
            (range, holder.map(|it| &*it.label))
        });
        let (a, b) = ((1000..2000, Some("a")), (2000..3128, Some("b")));
        assert_eq!(found, [(0..1000, None), a, b, (3128..u64::MAX, None)]);
        assert!(allocations.is_newer(1000, 1) && !allocations.is_newer(2000, 1));
    }
}
