//! Checks the counter against single-stepping, on seeded random kernels.
//!
//! The generator declares what each instruction that it writes costs, without asking the counter.
//! The stepper runs a kernel under the trap flag and adds up those declarations. The counter must
//! find the same FLOPs, bytes, cache lines and executions of each instruction, and leave every
//! register and byte as a native run does. So it must with bursts, which begin and end anywhere.
#![cfg(target_arch = "x86_64")]

mod generator;
mod repertoire;
mod stepper;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::c_void;
use std::io::Write;
use std::os::fd::AsRawFd;

use kroof_instruction_counter::{
    BlockCount, BurstPlan, CacheLevel, CacheModel, Counts, Event, Precision, Quantity, Width,
    count_call,
};
use kroof_tests::skip;

use generator::{DATA_BYTES, Kernel, Random};
use repertoire::Extension;

const KERNELS: u64 = 60;

type Function = unsafe extern "C" fn(*mut c_void);

#[repr(align(64))]
#[derive(Clone, PartialEq)]
struct Data([u8; DATA_BYTES]);

/// Maps `code` from a file, as the loader would. It stays mapped, so no address is used twice.
fn load(code: &[u8]) -> Function {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(code).unwrap();
    let access = libc::PROT_READ | libc::PROT_EXEC;
    // SAFETY: a fresh mapping, which starts with a function of this type.
    unsafe {
        let start = libc::mmap(
            std::ptr::null_mut(),
            code.len(),
            access,
            libc::MAP_PRIVATE,
            file.as_raw_fd(),
            0,
        );
        assert_ne!(start, libc::MAP_FAILED);
        std::mem::transmute(start)
    }
}

/// Caches that evict nothing, so that L1 fetches each line once.
fn roomy_caches() -> &'static CacheModel {
    let level = CacheLevel {
        bytes: 1 << 16,
        ways: 16,
    };
    Box::leak(Box::new(CacheModel::new(&[level; 2], vec![]).unwrap()))
}

fn work(counts: &Counts) -> Vec<(Quantity, u64)> {
    let flops =
        Precision::ALL.map(|precision| Width::ALL.map(|width| Quantity::Flops(precision, width)));
    let quantities = flops
        .into_iter()
        .flatten()
        .chain([Quantity::LoadBytes, Quantity::StoreBytes]);
    quantities
        .map(|quantity| (quantity, counts[quantity]))
        .filter(|count| count.1 > 0)
        .collect()
}

#[track_caller]
fn assert_executions(blocks: &[BlockCount], stepped: &BTreeMap<u64, u64>, seed: u64) {
    let mut counted = BTreeMap::new();
    for count in blocks {
        // A kernel's file is not ELF, so its offsets are addresses.
        let (start, bytes) = (count.block.offset, u64::from(count.block.bytes));
        let instructions = stepped.range(start..start + bytes);
        assert_eq!(
            instructions.clone().count(),
            count.block.instructions as usize,
            "seed {seed}"
        );
        for (&address, _) in instructions {
            *counted.entry(address).or_default() += count.executions;
        }
    }
    assert_eq!(&counted, stepped, "seed {seed}");
}

fn check(extension: Extension) {
    if !extension.is_present() {
        skip!("{KERNELS} kernels, because this processor lacks {extension:?}");
    }
    let mut flops = 0;
    for seed in 0..KERNELS {
        let mut random = Random::new(seed << 8 | extension as u64);
        let kernel = Kernel::generate(&mut random, extension);
        let function = load(&kernel.code);
        let initial = Box::new(Data(std::array::from_fn(|_| random.below(256) as u8)));
        let mut data = initial.clone();

        let expected = stepper::run(&kernel, function, data.0.as_mut_ptr());
        let native = data.clone();
        flops += expected.counts.flops();
        // The second run takes the links and lookups that the first has made.
        let plan = |first_gap, events| {
            Some(BurstPlan {
                bursts: u32::MAX,
                first_gap,
                gap: 1,
                growth: 1,
                events,
            })
        };
        let (flickering, whole) = (plan(1, 20 + seed), plan(0, u64::MAX));
        let with_caches = [None, flickering].map(|bursts| (Some(roomy_caches()), bursts));
        let without = [None, None, flickering, whole].map(|bursts| (None, bursts));
        for (caches, bursts) in without.into_iter().chain(with_caches) {
            data.0.copy_from_slice(&initial.0);
            // SAFETY: a kernel touches only its data, its constants and its own stack frame.
            let mut counted =
                unsafe { count_call(function, data.0.as_mut_ptr().cast(), caches, bursts) };
            assert_executions(counted.blocks(), &expected.executions, seed);
            if bursts == whole {
                let lines = |event: &Event| match *event {
                    Event::Access { address, bytes, .. } => {
                        address / 64..(address + u64::from(bytes)).div_ceil(64)
                    }
                    _ => 0..0,
                };
                let touched: BTreeSet<_> =
                    counted.bursts[0].events.iter().flat_map(lines).collect();
                assert!(touched.len() == expected.lines.len(), "seed {seed}");
            }
            let counted = counted.counts;
            assert_eq!(counted.gaps().collect::<Vec<_>>(), [], "seed {seed}");
            assert_eq!(work(&counted), work(&expected.counts), "seed {seed}");
            assert!(data == native, "seed {seed}: the results differ");
            if caches.is_some() {
                let fetched = counted[Quantity::TrafficBehind(0)];
                assert_eq!(fetched, 64 * expected.lines.len() as u64, "seed {seed}");
            }
        }
    }
    assert!(flops > 100 * KERNELS, "the kernels did only {flops} FLOPs");
}

#[test]
fn sse2() {
    check(Extension::Sse2);
}

#[test]
fn avx2() {
    check(Extension::Avx2);
}

#[test]
fn avx512() {
    check(Extension::Avx512);
}

#[test]
fn avx512_fp16() {
    check(Extension::Fp16);
}

/// Without AVX2 no mask, gather or FMA is checked, and a pass would say too little.
#[test]
fn at_most_half_of_the_kernels_are_skipped() {
    let lacking = Extension::ALL.iter().filter(|it| !it.is_present());
    let (skipped, all) = (
        lacking.count() as u64 * KERNELS,
        Extension::ALL.len() as u64 * KERNELS,
    );
    // Not `eprintln!`, whose output the test harness hides.
    writeln!(
        std::io::stderr(),
        "the oracle skips {skipped} of its {all} kernels"
    )
    .unwrap();
    assert!(2 * skipped <= all, "this processor runs too few of them");
}
