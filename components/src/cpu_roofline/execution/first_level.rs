//! An L1 cache that notes which bytes of each line are used.

use kroof_instruction_counter::CacheLevel;

pub const LINE: u64 = 64;

/// The lines that `bytes` at `address` lie in, each with a bit for each of its bytes among them.
pub fn lines(address: u64, bytes: u64) -> impl Iterator<Item = (u64, u64)> {
    let end = address.saturating_add(bytes);
    (address / LINE..end.div_ceil(LINE)).map(move |line| {
        let (first, last) = (
            address.max(line * LINE),
            (end - 1).min(line * LINE + LINE - 1),
        );
        (line, u64::MAX >> (63 - (last - first)) << (first % LINE))
    })
}

/// A line in the cache.
#[derive(Clone, Copy, Default)]
pub struct Resident {
    line: u64,
    pub used: u64,
    pub view: usize,
}

pub struct FirstLevel {
    /// Set by set, the most recently used first. An empty place has no used byte.
    places: Vec<Resident>,
    ways: usize,
}

impl FirstLevel {
    pub fn new(shape: CacheLevel) -> Self {
        let ways = shape.ways.max(1) as usize;
        let sets = ((shape.bytes / LINE) as usize / ways).next_power_of_two();
        Self {
            places: vec![Resident::default(); sets * ways],
            ways,
        }
    }

    /// Uses bytes of `line`, which belongs to `view`. On a miss it returns what had to leave.
    #[inline]
    pub fn touch(&mut self, line: u64, used: u64, view: usize) -> Option<Resident> {
        let set = line as usize & (self.places.len() / self.ways - 1);
        let set = &mut self.places[set * self.ways..][..self.ways];
        let found = set.iter().position(|it| it.line == line);
        let place = found.unwrap_or(set.len() - 1);
        let before = set[place];
        set.copy_within(..place, 1);
        set[0] = Resident {
            line,
            used: used | found.map_or(0, |_| before.used),
            view,
        };
        found.is_none().then_some(before)
    }

    /// Empties it.
    pub fn flush(&mut self) -> impl Iterator<Item = Resident> {
        self.places.iter_mut().map(std::mem::take)
    }
}
