//! Kernels with known counts, in machine code so that no compiler changes them.

use super::{Arithmetic, ROUNDS};
use std::arch::{asm, is_aarch64_feature_detected};

/// Rounds of the given instructions: one addition, one multiplication and one fused multiply-add.
macro_rules! kernel {
    ($($instruction:literal),*) => {
        || {
            // SAFETY: the caller has checked the CPU's features, and only clobbered registers are written.
            unsafe {
                asm!(
                    ".arch_extension sve",
                    "movi v0.2d, #0",
                    "movi v1.2d, #0",
                    "movi v4.2d, #0",
                    "2:",
                    $($instruction,)*
                    "subs x0, x0, #1",
                    "b.ne 2b",
                    inout("x0") ROUNDS => _,
                    clobber_abi("C"),
                    options(nostack, nomem),
                );
            }
        }
    };
}

pub(super) fn arithmetic() -> Vec<Arithmetic> {
    let mut kernels = Vec::new();
    kernels.extend(Arithmetic::pair(
        None,
        kernel!("fadd d2, d0, d1", "fmul d3, d0, d1", "fmadd d4, d0, d1, d4"),
        kernel!("fadd s2, s0, s1", "fmul s3, s0, s1", "fmadd s4, s0, s1, s4"),
    ));
    kernels.extend(Arithmetic::pair(
        Some(128),
        kernel!(
            "fadd v2.2d, v0.2d, v1.2d",
            "fmul v3.2d, v0.2d, v1.2d",
            "fmla v4.2d, v0.2d, v1.2d"
        ),
        kernel!(
            "fadd v2.4s, v0.4s, v1.4s",
            "fmul v3.4s, v0.4s, v1.4s",
            "fmla v4.4s, v0.4s, v1.4s"
        ),
    ));
    if is_aarch64_feature_detected!("sve") {
        let bytes: u32;
        // SAFETY: the CPU has SVE.
        unsafe {
            asm!(".arch_extension sve", "cntb {0:x}", out(reg) bytes, options(nostack, nomem))
        };
        kernels.extend(Arithmetic::pair(
            Some(8 * bytes),
            kernel!(
                "ptrue p0.b",
                "fadd z2.d, z0.d, z1.d",
                "fmul z3.d, z0.d, z1.d",
                "fmla z4.d, p0/m, z0.d, z1.d"
            ),
            kernel!(
                "ptrue p0.b",
                "fadd z2.s, z0.s, z1.s",
                "fmul z3.s, z0.s, z1.s",
                "fmla z4.s, p0/m, z0.s, z1.s"
            ),
        ));
    }
    kernels
}

/// Drives `data` out of every cache.
pub(super) fn evict(data: &[f64]) {
    // SAFETY: each address is within `data`, and Linux lets programs clean the caches.
    unsafe {
        data.chunks(8)
            .for_each(|line| asm!("dc civac, {}", in(reg) line.as_ptr(), options(nostack)));
        asm!("dsb sy", options(nostack));
    }
}

/// Reads each number once.
pub(super) fn stream(data: &[f64]) {
    std::hint::black_box(std::hint::black_box(data).iter().sum::<f64>());
}
