//! The record of addresses that translated code writes, and its replay into the cache model.
//!
//! Most records are one word: an address, with a tag in its top byte that holds the [`Transfer`]
//! and the size. An access whose extent is known only as it runs takes several words: the tag
//! [`VARIABLE`] over the number of its [`Access`], the address, the mask or repeat count, and for
//! a gather the eight words of the index vector.

use super::cost::{Access, Layout, Times};
use crate::cache_model::{Hierarchy, Transfer};
use crate::{CacheModel, Tally};

/// The trace is replayed once it has this many words.
pub const BATCH_WORDS: usize = 1 << 14;
/// Room for a batch, and for the records of the block that overfills it.
pub const BUFFER_WORDS: usize = BATCH_WORDS + super::block::MAX_STEPS * (3 + INDEX_WORDS);
pub const VARIABLE: u8 = 0xc0;
const INDEX_WORDS: usize = 8;
const BELOW_TAG: u64 = u64::MAX >> 8;
/// A string instruction that would run further than this faults first.
const LONGEST_STRING: u64 = 1 << 40;

/// The tag of a one-word record.
pub fn tag(access: &Access) -> u8 {
    (access.transfer() as u8) << 6 | (access.bytes.min(64) - 1) as u8
}

/// The length of a record tagged [`VARIABLE`].
pub fn variable_words(access: &Access) -> usize {
    3 + if access.layout == Layout::Indexed {
        INDEX_WORDS
    } else {
        0
    }
}

/// One thread's share of the cache model.
pub struct Tracer {
    caches: Box<Hierarchy>,
    /// The accesses that records tagged [`VARIABLE`] refer to.
    pub variable: Vec<Access>,
}

impl Tracer {
    pub fn new(model: &'static CacheModel) -> Self {
        Self {
            caches: Box::new(Hierarchy::new(model)),
            variable: Vec::new(),
        }
    }

    /// Feeds `records` to the model, and adds the traffic that they cause to `tally`.
    pub fn replay(&mut self, mut records: &[u64], tally: &mut Tally) {
        // SAFETY: `sched_getcpu` has no requirements.
        let cpu = usize::try_from(unsafe { libc::sched_getcpu() }).unwrap_or(0);
        self.caches.move_to(cpu);
        let decode = |word: u64| (word >> 62, word & BELOW_TAG, (word >> 56 & 63) + 1);
        loop {
            // Plain loads and stores are nearly all there is, so they get a loop of their own.
            let mut plain = 0;
            let words = records.iter().map(|&word| decode(word));
            let accesses = words.take_while(|&(kind, ..)| kind <= Transfer::Store as u64);
            self.caches
                .access_all(accesses.map(|(kind, address, bytes)| {
                    plain += 1;
                    (kind != 0, address, bytes)
                }));
            let [word, rest @ ..] = &records[plain..] else {
                return self.caches.add_traffic_to(tally);
            };
            let (kind, payload, bytes) = decode(*word);
            if kind == Transfer::Stream as u64 {
                self.caches.access(Transfer::Stream, payload, bytes);
                records = rest;
            } else {
                let access = &self.variable[payload as usize];
                replay_variable(&mut self.caches, access, rest);
                records = &rest[variable_words(access) - 1..];
            }
        }
    }
}

#[inline(never)]
fn replay_variable(hierarchy: &mut Hierarchy, access: &Access, words: &[u64]) {
    let (address, extent, indices) = (words[0], words[1], &words[2..]);
    let (transfer, bytes) = (access.transfer(), u64::from(access.bytes));
    let mut run = |offset: u64, elements: u64| {
        if elements > 0 {
            let length = elements.saturating_mul(bytes).min(LONGEST_STRING);
            hierarchy.access(transfer, address.wrapping_add(offset), length);
        }
    };
    let Times::Lanes(mask) = access.times else {
        return run(0, extent);
    };
    let active = (0..mask.lanes as usize).filter(|lane| extent >> lane & 1 != 0);
    match access.layout {
        Layout::Contiguous => run(0, active.count() as u64),
        Layout::InLanes => active.for_each(|lane| run(lane as u64 * bytes, 1)),
        Layout::Indexed => active.for_each(|lane| {
            let index = match access.operand.vsib_size() {
                4 => (indices[lane / 2] >> (lane % 2 * 32)) as i32 as u64,
                _ => indices[lane],
            };
            run(index.wrapping_mul(access.operand.scale().into()), 1);
        }),
    }
}
