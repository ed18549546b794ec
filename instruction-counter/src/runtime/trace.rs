//! The record of addresses that translated code writes, and its replay into the cache model.
//!
//! Most records are one word: an address, with a tag in its top byte that holds the [`Transfer`]
//! and the size. An access whose extent is known only as it runs takes several words: the tag
//! [`VARIABLE`] over the number of its [`VariableAccess`], the address, the mask or repeat count,
//! and for a gather the eight words of the index vector.

use crate::cache_model::{Hierarchy, Transfer};
use crate::counted::Block;
use crate::isa::primitives::sift;

/// The trace is replayed once it has this many words.
pub const BATCH_WORDS: usize = 1 << 13;
/// Room for a batch, and for the records of the block that overfills it.
pub const BUFFER_WORDS: usize = BATCH_WORDS + Block::MAX_INSTRUCTIONS * LONGEST_RECORD;
pub const LONGEST_RECORD: usize = 3 + INDEX_WORDS;
pub const VARIABLE: u8 = 0xc0;
const INDEX_WORDS: usize = 8;
const WIDEST_OPERAND: u64 = 64;
const BELOW_TAG: u64 = u64::MAX >> 8;
/// A string instruction that would run further than this faults first.
const LONGEST_STRING: u64 = 1 << 40;

/// The tag of a one-word record.
pub fn tag(transfer: Transfer, bytes: u32) -> u8 {
    (transfer as u8) << 6 | (bytes.min(64) - 1) as u8
}

/// Where the elements of an access lie, from its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Side by side, as many as are accessed.
    Contiguous,
    /// Each at the place of its lane.
    InLanes,
    /// Each where a lane of the index vector says: a gather or a scatter.
    Indexed { index_bytes: u32, scale: u32 },
}

/// What is fixed about an access whose record is tagged [`VARIABLE`].
pub struct VariableAccess {
    pub transfer: Transfer,
    /// The size of one element.
    pub bytes: u32,
    /// The lanes of its mask; `None` if it has a repeat count instead.
    pub lanes: Option<u32>,
    pub layout: Layout,
}

impl VariableAccess {
    /// The length of its record.
    pub fn words(&self) -> usize {
        3 + INDEX_WORDS * usize::from(matches!(self.layout, Layout::Indexed { .. }))
    }
}

/// Has `caches` stand for those of the processor that this thread is on.
pub fn follow_thread(caches: &mut Hierarchy) {
    // SAFETY: `sched_getcpu` has no requirements.
    caches.move_to(usize::try_from(unsafe { libc::sched_getcpu() }).unwrap_or(0));
}

/// Feeds a batch of `records` to the model.
pub fn replay(records: &[u64], variable: &[VariableAccess], caches: &mut Hierarchy) {
    follow_thread(caches);
    let can_sift = caches.needs_only_samples();
    let mut next_record = 0;
    for (start, words) in (0..).step_by(64).zip(records.chunks(64)) {
        let mut wanted = match words.try_into() {
            Ok(words) if can_sift => sift(words),
            _ => u64::MAX >> (64 - words.len()),
        };
        while wanted != 0 {
            let position = start + wanted.trailing_zeros() as usize;
            wanted &= wanted - 1;
            if position >= next_record {
                let access = |transfer, address, bytes| feed(caches, transfer, address, bytes);
                next_record = position + decode(&records[position..], variable, access);
            }
        }
    }
    caches.end_batch(records.len());
}

#[inline(always)]
pub fn feed(caches: &mut Hierarchy, transfer: Transfer, address: u64, bytes: u64) {
    match bytes {
        ..=WIDEST_OPERAND => caches.access(transfer, address, bytes),
        _ => caches.access_string(transfer, address, bytes),
    }
}

/// Tells `access` the addresses and sizes in the record that `words` start with, and returns its length.
#[inline(always)]
pub fn decode(
    words: &[u64],
    variable: &[VariableAccess],
    mut access: impl FnMut(Transfer, u64, u64),
) -> usize {
    let (payload, bytes) = (words[0] & BELOW_TAG, (words[0] >> 56 & 63) + 1);
    let transfer = match words[0] >> 62 {
        0 => Transfer::Load,
        1 => Transfer::Store,
        2 => Transfer::Stream,
        _ => return decode_variable(&variable[payload as usize], &words[1..], &mut access),
    };
    access(transfer, payload, bytes);
    1
}

#[inline(never)]
fn decode_variable(
    fixed: &VariableAccess,
    words: &[u64],
    access: &mut dyn FnMut(Transfer, u64, u64),
) -> usize {
    let (address, extent, indices) = (words[0], words[1], &words[2..]);
    let bytes = u64::from(fixed.bytes);
    let mut run = |offset: u64, elements: u64| {
        if elements > 0 {
            let bytes = elements.saturating_mul(bytes).min(LONGEST_STRING);
            access(fixed.transfer, address.wrapping_add(offset), bytes);
        }
    };
    let active = (0..fixed.lanes.unwrap_or(0)).filter(|lane| extent >> lane & 1 != 0);
    let mut active = active.map(u64::from);
    match fixed.layout {
        _ if fixed.lanes.is_none() => run(0, extent),
        Layout::Contiguous => run(0, active.count() as u64),
        // The lanes between the first and the last lie in the same lines.
        Layout::InLanes => {
            if let Some(first) = active.next() {
                run(
                    first * bytes,
                    active.next_back().unwrap_or(first) + 1 - first,
                );
            }
        }
        Layout::Indexed { index_bytes, scale } => active.for_each(|lane| {
            let index = match index_bytes {
                4 => (indices[lane as usize / 2] >> (lane % 2 * 32)) as i32 as u64,
                _ => indices[lane as usize],
            };
            run(index.wrapping_mul(scale.into()), 1);
        }),
    }
    fixed.words()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{CacheLevel, CacheModel, Counts, Quantity};

    fn caches() -> Hierarchy {
        let levels = [32, 256, 1024].map(|kib| CacheLevel {
            bytes: kib << 10,
            ways: 8,
        });
        Hierarchy::new(Box::leak(Box::new(
            CacheModel::new(&levels, vec![]).unwrap(),
        )))
    }

    /// Settling after every batch keeps L1's window open, so that nothing is sifted out.
    #[test]
    fn sampling_keeps_the_traffic_of_a_full_replay() {
        let record = |n: u64| {
            let scattered = n.wrapping_mul(n).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
            let reach = if n.is_multiple_of(4) {
                2 << 20
            } else {
                16 << 10
            };
            let transfer = [0, 0, 1, 0, 0, 1, 2][n as usize % 7];
            transfer << 62 | (n % 61) << 56 | 1 << 40 | (scattered % reach)
        };
        let records: Vec<_> = (0..100 * BATCH_WORDS as u64 + 5).map(record).collect();
        let [full, sampled] = [true, false].map(|settles| {
            let (mut caches, mut counts) = (caches(), Counts::ZERO);
            for batch in records.chunks(BATCH_WORDS) {
                replay(batch, &[], &mut caches);
                if settles {
                    caches.settle(&mut counts);
                }
            }
            caches.settle(&mut counts);
            [0, 1, 2].map(|level| counts[Quantity::TrafficBehind(level)])
        });
        assert_eq!(sampled[1..], full[1..]);
        assert!(
            sampled[0].abs_diff(full[0]) < full[0] / 50,
            "{sampled:?} against {full:?}"
        );
    }
}
