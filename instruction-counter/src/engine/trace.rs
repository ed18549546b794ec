//! The record of addresses that translated code writes, and its replay into the cache model.
//!
//! Most records are one word: an address, with a tag in its top byte that holds the [`Transfer`]
//! and the size. An access whose extent is known only as it runs takes several words: the tag
//! [`VARIABLE`] over the number of its [`Access`], the address, the mask or repeat count, and for
//! a gather the eight words of the index vector.

use super::cost::{Access, Layout, Times};
use crate::cache_model::{Hierarchy, ThreadCaches, Transfer};
use crate::{CacheModel, Tally};

/// The trace is replayed once it is this long. It starts at a multiple of this, so that one byte
/// of the cursor tells when.
pub const BATCH_BYTES: u64 = 1 << 16;
/// Room to align the start, for a batch, and for the records of the block that overfills it.
pub const BUFFER_WORDS: usize = 3 * BATCH_BYTES as usize / 8;
pub const VARIABLE: u8 = 0xc0;
const INDEX_WORDS: usize = 8;
const BELOW_TAG: u64 = u64::MAX >> 8;
/// A string instruction that would run further than this faults first.
const LONGEST_STRING: u64 = 1 << 40;

const _: () = assert!(super::block::MAX_STEPS * (3 + INDEX_WORDS) * 8 < BATCH_BYTES as usize);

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
    caches: ThreadCaches,
    /// The accesses that records tagged [`VARIABLE`] refer to.
    pub variable: Vec<Access>,
}

impl Tracer {
    pub fn new(model: &'static CacheModel) -> Self {
        Self {
            caches: ThreadCaches::new(model),
            variable: Vec::new(),
        }
    }

    /// Feeds `records` to the model, and adds the traffic that they cause to `tally`.
    pub fn replay(&mut self, mut records: &[u64], tally: &mut Tally) {
        // SAFETY: `sched_getcpu` has no requirements.
        let cpu = usize::try_from(unsafe { libc::sched_getcpu() }).unwrap_or(0);
        let mut hierarchy = self.caches.on_cpu(cpu);
        while let [word, rest @ ..] = records {
            let (payload, bytes) = (word & BELOW_TAG, (word >> 56 & 63) + 1);
            match word >> 62 {
                0 => hierarchy.access(Transfer::Load, payload, bytes),
                1 => hierarchy.access(Transfer::Store, payload, bytes),
                2 => hierarchy.access(Transfer::Stream, payload, bytes),
                _ => {
                    let access = &self.variable[payload as usize];
                    replay_variable(&mut hierarchy, access, rest);
                    records = &records[variable_words(access)..];
                    continue;
                }
            }
            records = rest;
        }
        hierarchy.add_traffic_to(tally);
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
