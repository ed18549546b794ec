//! Times first touches and scattered loads, on pages of the ordinary size.

use std::arch::asm;
use std::io;
use std::time::Instant;

use kroof_core::profile::ScatteredLoad;

use crate::sys::Pages;

const LINE: usize = 64;
const PAGE: usize = 4096;
const SMALLEST: usize = 16 << 10;
const LARGEST: usize = 1 << 30;
/// First touches are timed in pieces of this size.
const PIECE: usize = 1 << 20;
/// Enough for the share of hits to vary little between trials.
const LOADS: u64 = 4096;
const TRIALS: u32 = 6;

/// The best times so far.
pub(super) struct Memory {
    pages: Pages,
    /// Which random place comes next.
    position: u64,
    cached_bytes: usize,
    pub page_fault: f64,
    pub loads: Vec<ScatteredLoad>,
}

impl Memory {
    /// Takes four times `cached_bytes` or more, if a quarter of `free_memory` allows.
    pub fn new(cached_bytes: usize, free_memory: usize) -> io::Result<Self> {
        let limit = (free_memory / 4).clamp(PIECE, LARGEST);
        let next = |&bytes: &usize| {
            (bytes < PIECE.max(4 * cached_bytes) && 4 * bytes <= limit).then_some(4 * bytes)
        };
        let footprints: Vec<_> = std::iter::successors(Some(SMALLEST), next).collect();
        let mut pages = Pages::untouched(footprints[footprints.len() - 1])?;
        let touch = |piece: &mut [u8]| {
            let start = Instant::now();
            // The loads find zeros, but no page is all zeros, which a hypervisor might share.
            (piece.chunks_exact_mut(PAGE)).for_each(|page| page[PAGE - 1] = 1);
            std::hint::black_box(piece);
            start.elapsed().as_secs_f64() / (PIECE / PAGE) as f64
        };
        let pieces = pages.as_mut_slice().chunks_exact_mut(PIECE);
        let page_fault = pieces.map(touch).fold(f64::INFINITY, f64::min);
        let untried = |bytes| ScatteredLoad {
            footprint: bytes as u64,
            latency: f64::INFINITY,
            interval: f64::INFINITY,
        };
        Ok(Self {
            pages,
            position: 1 << 40,
            cached_bytes,
            page_fault,
            loads: footprints.into_iter().map(untried).collect(),
        })
    }

    /// Gives every footprint a few more trials.
    pub fn round(&mut self) {
        for load in &mut self.loads {
            let data = &self.pages.as_mut_slice()[..load.footprint as usize];
            // The caches must hold as much of the data, and of its page tables, as they can.
            let lines = data.iter().take(2 * self.cached_bytes).step_by(LINE);
            std::hint::black_box(lines.fold(0, |all, byte| all | byte));
            let warming = (data.len() / LINE).min(1 << 17) as u64;
            scatter::<false>(data, warming, &mut self.position);
            for _ in 0..TRIALS {
                let latency = scatter::<true>(data, LOADS, &mut self.position);
                let interval = scatter::<false>(data, 4 * LOADS, &mut self.position);
                load.latency = load.latency.min(latency);
                load.interval = load.interval.min(interval);
            }
        }
    }
}

/// The seconds for each of `loads` loads from random lines of `data`, whose lines start with zero.
/// If `DEPENDENT`, each adds what the last one loaded to its address.
fn scatter<const DEPENDENT: bool>(data: &[u8], loads: u64, position: &mut u64) -> f64 {
    assert!(data.len().is_power_of_two() && data.len() >= SMALLEST);
    assert!(loads > 0 && loads.is_multiple_of(4));
    let start = Instant::now();
    // SAFETY: the mask keeps each line within `data`, and the loaded value, which is zero, moves no
    // address. It only reads, and the count ends at zero.
    unsafe {
        asm!(
            "2:",
            ".rept 4",
            // The middle bits of the square of a Weyl sequence.
            "add {position}, {step}",
            "mov {line}, {position}",
            "imul {line}, {line}",
            "shr {line}, 32",
            "and {line}, {mask}",
            ".if {dependent}",
            "add {line}, {data}",
            "mov {loaded:e}, [{line} + {loaded}]",
            ".else",
            "mov {loaded:e}, [{data} + {line}]",
            ".endif",
            ".endr",
            "sub {count}, 4",
            "jnz 2b",
            dependent = const DEPENDENT as u8,
            position = inout(reg) *position,
            step = in(reg) 0x9e37_79b9_7f4a_7c15_u64,
            mask = in(reg) data.len() - LINE,
            data = in(reg) data.as_ptr(),
            count = inout(reg) loads => _,
            loaded = inout(reg) 0_u64 => _,
            line = out(reg) _,
            options(nostack, readonly),
        );
    }
    start.elapsed().as_secs_f64() / loads as f64
}
