//! The most common distance between an instruction's accesses.

/// Space-Saving: each slot has a distance, how often it came at most, and by how much that may be too high.
#[derive(Default)]
pub struct Strides([(i64, u64, u64); 4]);

impl Strides {
    /// Notes `distance`, and returns how often it has surely come before.
    pub fn add(&mut self, distance: i64) -> u64 {
        if let Some((_, count, error)) = self.0.iter_mut().find(|slot| slot.0 == distance) {
            *count += 1;
            return *count - *error - 1;
        }
        if let Some(rarest) = self.0.iter_mut().min_by_key(|slot| slot.1) {
            *rarest = (distance, rarest.1 + 1, rarest.1);
        }
        0
    }

    /// The distance, and how often it surely came.
    pub fn most_common(&self) -> (i64, u64) {
        let sure = self
            .0
            .iter()
            .map(|&(distance, count, error)| (distance, count - error));
        sure.max_by_key(|it| it.1).unwrap_or_default()
    }
}

/// The stride of a loop as it was written. Its copies of one access, which have these latest
/// `addresses`, divide their own `stride` evenly if the compiler has unrolled it.
pub fn before_unrolling(stride: i64, addresses: impl Iterator<Item = u64>) -> i64 {
    let span = stride.unsigned_abs().max(1);
    let mut phases: Vec<u64> = addresses.map(|address| address % span).collect();
    phases.sort_unstable();
    phases.dedup();
    let copies = phases.len().max(1) as u64;
    let is_even =
        span.is_multiple_of(copies) && phases.windows(2).all(|it| it[1] - it[0] == span / copies);
    if is_even {
        stride / copies as i64
    } else {
        stride
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stride_shows_among_jumps_and_random_distances_have_none() {
        let (mut rows, mut random) = (Strides::default(), Strides::default());
        for n in 0..3000_i64 {
            rows.add(if n % 3 == 2 { n * 1000 } else { 8 });
            random.add(n * n);
        }
        assert_eq!(rows.most_common(), (8, 2000));
        assert_eq!(random.most_common().1, 1);
    }

    #[test]
    fn copies_of_an_unrolled_access_share_their_stride_and_neighbours_do_not() {
        let stride =
            |stride, addresses: &[u64]| before_unrolling(stride, addresses.iter().copied());
        assert_eq!(stride(-384, &[1000, 904, 808, 712]), -96);
        assert_eq!(stride(8, &[1000, 1008, 1016]), 8);
        assert_eq!(stride(64, &[1000, 1008]), 64);
    }
}
