//! The record of addresses that translated code writes, and its replay into the cache model.
//!
//! Most records are one word: an address, with a tag in its top byte that holds the [`Transfer`]
//! and the size. An access whose extent is known only as it runs takes several words: the tag
//! [`VARIABLE`] over the number of its [`Access`], the address, the mask or repeat count, and for
//! a gather the eight words of the index vector.

use std::arch::x86_64::*;

use super::cost::{Access, Layout, Times};
use crate::cache_model::{Hierarchy, SAMPLING, SPREADER, Transfer};
use crate::{CacheModel, Tally};

/// The trace is replayed once it has this many words.
pub const BATCH_WORDS: usize = 1 << 13;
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

    /// Feeds a batch of `records` to the model.
    pub fn replay(&mut self, records: &[u64]) {
        // SAFETY: `sched_getcpu` has no requirements.
        let cpu = usize::try_from(unsafe { libc::sched_getcpu() }).unwrap_or(0);
        self.caches.move_to(cpu);
        let can_sift = self.caches.needs_only_samples() && is_x86_feature_detected!("avx2");
        let mut next_record = 0;
        for (start, words) in (0..).step_by(64).zip(records.chunks(64)) {
            let mut wanted = match words.try_into() {
                // SAFETY: the processor has AVX2.
                Ok(words) if can_sift => unsafe { sift(words) },
                _ => u64::MAX >> (64 - words.len()),
            };
            while wanted != 0 {
                let position = start + wanted.trailing_zeros() as usize;
                wanted &= wanted - 1;
                if position >= next_record {
                    next_record = position + self.replay_one(&records[position..]);
                }
            }
        }
        self.caches.end_batch(records.len());
    }

    /// Moves the traffic so far to `tally`.
    pub fn settle(&mut self, tally: &mut Tally) {
        self.caches.settle(tally);
    }

    /// Replays the record that `words` start with, and returns its length.
    #[inline(always)]
    fn replay_one(&mut self, words: &[u64]) -> usize {
        let (payload, bytes) = (words[0] & BELOW_TAG, (words[0] >> 56 & 63) + 1);
        let transfer = match words[0] >> 62 {
            0 => Transfer::Load,
            1 => Transfer::Store,
            2 => Transfer::Stream,
            _ => {
                let access = &self.variable[payload as usize];
                replay_variable(&mut self.caches, access, &words[1..]);
                return variable_words(access);
            }
        };
        self.caches.access(transfer, payload, bytes);
        1
    }
}

/// A bit for each word that is not a plain load or store, or that starts or ends in a line which
/// the outer levels sample.
#[target_feature(enable = "avx2")]
fn sift(words: &[u64; 64]) -> u64 {
    let all = |value: u64| _mm256_set1_epi64x(value as i64);
    // A line is sampled if the low bits of its number equal the high bits of its page's hash.
    let is_sampled = |address| {
        const TO_LINE_NUMBER: i32 = 32 - SAMPLING.ilog2() as i32 - 6;
        let hash = _mm256_mul_epu32(_mm256_srli_epi64::<12>(address), all(SPREADER.into()));
        let difference = _mm256_xor_si256(_mm256_srli_epi64::<TO_LINE_NUMBER>(hash), address);
        _mm256_cmpeq_epi64(
            _mm256_and_si256(difference, all((SAMPLING - 1) << 6)),
            all(0),
        )
    };
    let mut wanted = 0;
    for (group, &[a, b, c, d]) in words.as_chunks().0.iter().enumerate() {
        let first = _mm256_setr_epi64x(a as i64, b as i64, c as i64, d as i64);
        let last = _mm256_add_epi64(
            first,
            _mm256_and_si256(_mm256_srli_epi64::<56>(first), all(63)),
        );
        // The other tags have the sign bit set.
        let signs = _mm256_or_si256(first, _mm256_or_si256(is_sampled(first), is_sampled(last)));
        wanted |= (_mm256_movemask_pd(_mm256_castsi256_pd(signs)) as u64) << (4 * group);
    }
    wanted
}

#[inline(never)]
fn replay_variable(hierarchy: &mut Hierarchy, access: &Access, words: &[u64]) {
    let (address, extent, indices) = (words[0], words[1], &words[2..]);
    let (transfer, bytes) = (access.transfer(), u64::from(access.bytes));
    let Times::Lanes(mask) = access.times else {
        if extent > 0 {
            hierarchy.access_string(
                transfer,
                address,
                extent.saturating_mul(bytes).min(LONGEST_STRING),
            );
        }
        return;
    };
    let mut run = |offset: u64, elements: u64| {
        if elements > 0 {
            hierarchy.access(transfer, address.wrapping_add(offset), elements * bytes);
        }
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{CacheLevel, Quantity};

    fn tracer() -> Tracer {
        let levels = [32, 256, 1024].map(|kib| CacheLevel {
            bytes: kib << 10,
            ways: 8,
        });
        Tracer::new(Box::leak(Box::new(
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
            let (mut tracer, mut tally) = (tracer(), Tally::ZERO);
            for batch in records.chunks(BATCH_WORDS) {
                tracer.replay(batch);
                if settles {
                    tracer.settle(&mut tally);
                }
            }
            tracer.settle(&mut tally);
            [0, 1, 2].map(|level| tally[Quantity::TrafficBehind(level)])
        });
        assert_eq!(sampled[1..], full[1..]);
        assert!(
            sampled[0].abs_diff(full[0]) < full[0] / 50,
            "{sampled:?} against {full:?}"
        );
    }
}
