//! Picks out the few records of a trace that the sampled sets need, four at a time.

use std::arch::x86_64::*;

use crate::cache_model::{SAMPLING, SPREADER};

/// A bit for each word that is not a plain load or store, or that starts or ends in a line which
/// the outer levels sample.
pub fn sift(words: &[u64; 64]) -> u64 {
    match is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has AVX2.
        true => unsafe { sift_with_avx2(words) },
        false => u64::MAX,
    }
}

#[target_feature(enable = "avx2")]
fn sift_with_avx2(words: &[u64; 64]) -> u64 {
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
