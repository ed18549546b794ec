//! The kernels that reach the roofs, in assembly so that no compiler setting changes them.

#[cfg(target_arch = "aarch64")]
mod aarch64;
#[cfg(target_arch = "x86_64")]
mod x86_64;

use kroof_core::profile::{Precision, RoofName, Streams};

#[cfg(target_arch = "aarch64")]
use aarch64::{CHAINS, supported};
#[cfg(target_arch = "x86_64")]
use x86_64::{CHAINS, supported};

#[cfg(not(any(target_arch = "aarch64", target_arch = "x86_64")))]
const CHAINS: u64 = 0;
#[cfg(not(any(target_arch = "aarch64", target_arch = "x86_64")))]
fn supported() -> Vec<&'static Kernels> {
    Vec::new()
}

/// How often an arithmetic loop repeats its chains in one iteration.
const UNROLL: u64 = 4;

/// A memory kernel's data is a multiple of this, which every loop's step divides.
pub(crate) const BLOCK_BYTES: usize = 2048;

/// The kernels of one instruction set. Only those that this processor can run are handed out.
pub(crate) struct Kernels {
    pub name: &'static str,
    pub arithmetic: &'static [Arithmetic],
    pub traffic: &'static [Traffic],
}

impl Kernels {
    pub fn widest() -> Option<&'static Self> {
        supported().pop()
    }
}

/// Independent chains of arithmetic on registers.
pub(crate) struct Arithmetic {
    /// The roof that it measures.
    pub roof: RoofName,
    pub description: &'static str,
    flops_per_instruction: u64,
    /// Runs at least one iteration. Every register starts as the operand, and at the end the
    /// operand is overwritten by the first chain.
    code: unsafe fn(iterations: u64, operand: &mut Vector),
}

/// The widest register, which is the longest that SVE allows.
#[repr(align(64))]
struct Vector([u8; 256]);

impl Vector {
    /// 1.0 in each lane, which keeps every chain clear of subnormal numbers and infinity.
    fn of_ones(roof: RoofName) -> Self {
        let (single, double) = (1f32.to_ne_bytes(), 1f64.to_ne_bytes());
        let one: &[u8] = if roof.precision() == Some(Precision::Fp32) {
            &single
        } else {
            &double
        };
        Self(std::array::from_fn(|byte| one[byte % one.len()]))
    }
}

impl Arithmetic {
    /// Runs `iterations` and returns their FLOPs.
    pub fn run(&self, iterations: u64) -> u64 {
        assert!(iterations > 0);
        // SAFETY: the processor has this kernel's instructions, and `iterations` is not zero.
        unsafe { (self.code)(iterations, &mut Vector::of_ones(self.roof)) };
        iterations * UNROLL * CHAINS * self.flops_per_instruction
    }
}

/// A pattern of loads and stores.
pub(crate) struct Traffic {
    pub description: &'static str,
    /// None if its stores bypass the caches, so that it measures only DRAM.
    pub pattern: Option<Streams>,
    /// The bytes moved for every four bytes of data.
    moved_per_four_bytes: u64,
    /// Walks the data `passes` times, as one or more streams of equal length.
    code: unsafe fn(data: *mut u8, bytes: usize, passes: u64),
}

impl Traffic {
    /// Whether each store goes to a line that was just loaded, or bypasses the caches. Then no line
    /// is fetched unseen, and the bytes that the instructions name are the traffic at every level.
    pub fn names_its_traffic(&self) -> bool {
        !matches!(
            self.pattern,
            Some(Streams::Triad | Streams::Copy | Streams::Fill)
        )
    }
    /// Walks `data` `passes` times and returns the bytes moved.
    pub fn run(&self, data: &mut [u8], passes: u64) -> u64 {
        assert!(passes > 0 && !data.is_empty() && data.len().is_multiple_of(BLOCK_BYTES));
        assert!(data.as_ptr().cast::<Vector>().is_aligned());
        // SAFETY: the processor has this kernel's instructions, and the assertions hold what the
        // loops need to end within `data`.
        unsafe { (self.code)(data.as_mut_ptr(), data.len(), passes) };
        data.len() as u64 / 4 * self.moved_per_four_bytes * passes
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::Pages;

    /// The first chain adds 1 each time, so its result tells the lanes that really worked.
    #[test]
    fn arithmetic_kernels_do_the_flops_that_they_claim() {
        for kernels in supported() {
            for kernel in kernels.arithmetic {
                let ones = Vector::of_ones(kernel.roof);
                let mut result = Vector::of_ones(kernel.roof);
                // SAFETY: the kernel is supported, and runs more than zero iterations.
                unsafe { (kernel.code)(10, &mut result) };
                let expected = 1 + 10 * UNROLL as u16;
                let (single, double) = (
                    f32::from(expected).to_ne_bytes(),
                    f64::from(expected).to_ne_bytes(),
                );
                let lane: &[u8] = if kernel.roof.precision() == Some(Precision::Fp32) {
                    &single
                } else {
                    &double
                };
                assert_ne!(result.0, ones.0);
                let lanes = result
                    .0
                    .chunks(lane.len())
                    .filter(|chunk| *chunk == lane)
                    .count() as u64;
                let per_lane = if kernel.description.contains("FMA") {
                    2
                } else {
                    1
                };
                let flops = 10 * UNROLL * CHAINS * lanes * per_lane;
                assert_eq!(kernel.run(10), flops, "{} {}", kernels.name, kernel.roof);
            }
        }
    }

    #[test]
    fn memory_kernels_stay_within_their_data() {
        for kernels in supported() {
            for kernel in kernels.traffic {
                let mut pages = Pages::touched(5 * BLOCK_BYTES).unwrap();
                let memory = pages.as_mut_slice();
                memory[BLOCK_BYTES..4 * BLOCK_BYTES].fill(1);
                kernel.run(&mut memory[BLOCK_BYTES..4 * BLOCK_BYTES], 3);
                let mut margins = memory[..BLOCK_BYTES]
                    .iter()
                    .chain(&memory[4 * BLOCK_BYTES..]);
                assert!(
                    margins.all(|&byte| byte == 0x3f),
                    "{} {}",
                    kernels.name,
                    kernel.description
                );
            }
        }
    }

    #[test]
    fn the_triad_stores_a_third_of_the_bytes_that_it_claims() {
        for kernels in supported() {
            let mut pages = Pages::touched(4 * BLOCK_BYTES).unwrap();
            let data = pages.as_mut_slice();
            // It stores copies of the first vectors.
            data[..size_of::<Vector>()].fill(7);
            let is_triad = |kernel: &&Traffic| kernel.pattern == Some(Streams::Triad);
            let claimed = kernels.traffic.iter().find(is_triad).unwrap().run(data, 1);
            let stored = data.iter().filter(|&&byte| byte == 7).count();
            assert_eq!((stored, claimed), (BLOCK_BYTES, 3 * BLOCK_BYTES as u64));
        }
    }

    #[test]
    fn copies_reach_every_byte() {
        let copies = supported().into_iter().flat_map(|kernels| kernels.traffic);
        for kernel in copies.filter(|kernel| kernel.description == "non-temporal copy") {
            let mut pages = Pages::touched(6 * BLOCK_BYTES).unwrap();
            let data = pages.as_mut_slice();
            data[..3 * BLOCK_BYTES].fill(7);
            assert_eq!(kernel.run(data, 1), 6 * BLOCK_BYTES as u64);
            assert!(data.iter().all(|&byte| byte == 7));
        }
    }
}
