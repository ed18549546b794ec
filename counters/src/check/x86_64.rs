//! Kernels with known counts, in machine code so that no compiler changes them.

use super::{Arithmetic, ROUNDS};
use std::arch::asm;
use std::arch::x86_64::{_mm_clflush, _mm_mfence};

/// Rounds of one addition, one multiplication and one fused multiply-add.
macro_rules! kernel {
    ($number:ty, $suffix:literal, $register:literal) => {
        || {
            let operands: [[$number; 16]; 2] = [[1.0 / 3.0; 16], [1e-5 / 7.0; 16]];
            // SAFETY: the caller has checked the CPU's features; each load is within an array.
            unsafe {
                asm!(
                    concat!("vmovups ", $register, "0, [rsi]"),
                    concat!("vmovups ", $register, "1, [rdi]"),
                    concat!("vmovups ", $register, "4, [rsi]"),
                    "2:",
                    concat!("vadd", $suffix, " ", $register, "2, ", $register, "0, ", $register, "1"),
                    concat!("vmul", $suffix, " ", $register, "3, ", $register, "0, ", $register, "1"),
                    concat!("vfmadd231", $suffix, " ", $register, "4, ", $register, "0, ", $register, "1"),
                    "dec rcx",
                    "jnz 2b",
                    "vzeroupper",
                    in("rsi") operands[0].as_ptr(),
                    in("rdi") operands[1].as_ptr(),
                    inout("rcx") ROUNDS => _,
                    clobber_abi("C"),
                    options(nostack, readonly),
                );
            }
        }
    };
}

pub(super) fn arithmetic() -> Vec<Arithmetic> {
    let mut kernels = Vec::new();
    if is_x86_feature_detected!("avx") && is_x86_feature_detected!("fma") {
        kernels.extend(Arithmetic::pair(
            None,
            kernel!(f64, "sd", "xmm"),
            kernel!(f32, "ss", "xmm"),
        ));
        kernels.extend(Arithmetic::pair(
            Some(128),
            kernel!(f64, "pd", "xmm"),
            kernel!(f32, "ps", "xmm"),
        ));
        kernels.extend(Arithmetic::pair(
            Some(256),
            kernel!(f64, "pd", "ymm"),
            kernel!(f32, "ps", "ymm"),
        ));
    }
    if is_x86_feature_detected!("avx512f") {
        kernels.extend(Arithmetic::pair(
            Some(512),
            kernel!(f64, "pd", "zmm"),
            kernel!(f32, "ps", "zmm"),
        ));
    }
    kernels
}

/// Drives `data` out of every cache.
pub(super) fn evict(data: &[f64]) {
    // SAFETY: each address is within `data`, and SSE2 is part of x86-64.
    unsafe {
        data.chunks(8)
            .for_each(|line| _mm_clflush(line.as_ptr().cast()));
        _mm_mfence();
    }
}

/// Reads each number once.
pub(super) fn stream(data: &[f64]) {
    let Some(first) = data.first() else { return };
    // SAFETY: the loop reads `data` and nothing else.
    unsafe {
        asm!(
            "2:",
            "addsd {sum}, [{next}]",
            "add {next}, 8",
            "dec {left}",
            "jnz 2b",
            sum = inout(xmm_reg) 1.0 + first => _,
            next = inout(reg) data.as_ptr() => _,
            left = inout(reg) data.len() => _,
            options(nostack, readonly),
        );
    }
}
