//! SSE2, AVX, AVX2 and AVX-512 kernels.

use std::arch::asm;

use kroof_core::profile::Precision::{Fp32, Fp64};
use kroof_core::profile::RoofName::{NoFma, Peak, Scalar};
use kroof_core::profile::Streams::{Axpy, Copy, Fill, Read, Triad, Update};

use super::{Arithmetic, Kernels, Traffic, UNROLL};

/// Registers 0 to 13 hold the chains, and 14 and 15 their operands. Four pipes of latency 3, or
/// two of latency 5, need no more.
pub(super) const CHAINS: u64 = 14;

/// The instruction sets of this processor, narrowest first.
pub(super) fn supported() -> Vec<&'static Kernels> {
    let sets = [
        (&SSE2, true),
        (&AVX, is_x86_feature_detected!("avx")),
        (
            &AVX2,
            is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma"),
        ),
        (&AVX512, is_x86_feature_detected!("avx512f")),
    ];
    sets.into_iter()
        .filter_map(|(kernels, present)| present.then_some(kernels))
        .collect()
}

/// What a loop ends with: wide registers left dirty would slow the SSE code that follows.
macro_rules! leave {
    ("") => {
        ""
    };
    ("v") => {
        "vzeroupper"
    };
}

/// A loop that applies `$even` and `$odd` to the chains in turn; `\r` is a chain's register.
macro_rules! chains {
    ($roof:expr, $what:expr, $flops:expr, $v:tt, $reg:literal, $even:expr, $odd:expr) => {
        Arithmetic {
            roof: $roof,
            description: $what,
            flops_per_instruction: $flops,
            // SAFETY: it touches only the operand, and registers that a call may change.
            code: |iterations, operand| unsafe {
                asm!(
                    ".irp r,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15",
                    concat!($v, "movaps ", $reg, "\\r, [rdi]"),
                    ".endr",
                    ".p2align 6",
                    "2:",
                    ".rept {unroll}",
                    chains!(@pairs $even, $odd, 0 1, 2 3, 4 5, 6 7, 8 9, 10 11, 12 13),
                    ".endr",
                    "dec rcx",
                    "jnz 2b",
                    concat!($v, "movaps [rdi], ", $reg, "0"),
                    leave!($v),
                    unroll = const UNROLL,
                    in("rdi") operand.0.as_mut_ptr(),
                    inout("rcx") iterations => _,
                    clobber_abi("C"),
                    options(nostack),
                )
            },
        }
    };
    (@pairs $even:expr, $odd:expr, $($a:literal $b:literal),*) => {
        concat!($(".irp r,", $a, "\n", $even, "\n.endr\n.irp r,", $b, "\n", $odd, "\n.endr\n",)*)
    };
}

/// Fused multiply-adds on `$lanes` lanes of `$type`, an instruction suffix such as `pd`.
macro_rules! fused {
    ($roof:expr, $lanes:expr, $type:literal, $reg:literal) => {
        fused!(@ $roof, $lanes, $reg, concat!("vfmadd231", $type, " ", $reg, "\\r, ", $reg, "14, ", $reg, "15"))
    };
    (@ $roof:expr, $lanes:expr, $reg:literal, $fma:expr) => {
        chains!($roof, "FMA", 2 * $lanes, "v", $reg, $fma, $fma)
    };
}

/// As many adds as multiplies: some processors have separate pipes for each.
macro_rules! unfused {
    ($roof:expr, $lanes:expr, $type:literal, $v:tt, $reg:literal) => {
        chains!(
            $roof, "adds and multiplies", $lanes, $v, $reg,
            unfused!(@ $v, "add", $type, $reg), unfused!(@ $v, "mul", $type, $reg)
        )
    };
    (@ "", $op:literal, $type:literal, $reg:literal) => {
        concat!($op, $type, " xmm\\r, xmm15")
    };
    (@ "v", $op:literal, $type:literal, $reg:literal) => {
        concat!("v", $op, $type, " ", $reg, "\\r, ", $reg, "\\r, ", $reg, "15")
    };
}

/// A loop over `$streams` equal parts of the data, eight vectors of each at a time. The first
/// part is at `rax`, and the others follow at steps of `rdx`.
macro_rules! streams {
    ($what:literal, $pattern:expr, $streams:literal, $moved:literal, $bypass:literal, $v:tt, $reg:literal, $width:literal,
     $($op:ident $at:literal),+) => {
        Traffic {
            description: $what,
            pattern: $pattern,
            moved_per_four_bytes: $moved,
            // SAFETY: the caller gives whole, aligned blocks, which the steps divide.
            code: |data, bytes, passes| unsafe {
                asm!(
                    concat!($v, "movaps ", $reg, "8, [rdi]"),
                    "lea rsi, [rdi + rdx]",
                    "lea r8, [rdx + 2*rdx]",
                    ".p2align 6",
                    "2:",
                    "mov rax, rdi",
                    "3:",
                    ".irp r,0,1,2,3,4,5,6,7",
                    $(streams!(@$op $v, $reg, concat!("[rax + ", $at, " + \\r*", $width, "]")),)+
                    ".endr",
                    concat!("add rax, 8*", $width),
                    "cmp rax, rsi",
                    "jb 3b",
                    "dec rcx",
                    "jnz 2b",
                    if_bypassing!($bypass),
                    leave!($v),
                    in("rdi") data,
                    in("rdx") bytes / $streams,
                    inout("rcx") passes => _,
                    clobber_abi("C"),
                    options(nostack),
                )
            },
        }
    };
    (@load $v:tt, $reg:literal, $at:expr) => { concat!($v, "movaps ", $reg, "\\r, ", $at) };
    (@store $v:tt, $reg:literal, $at:expr) => { concat!($v, "movaps ", $at, ", ", $reg, "8") };
    (@fill $v:tt, $reg:literal, $at:expr) => { concat!($v, "movntps ", $at, ", ", $reg, "8") };
    (@copy $v:tt, $reg:literal, $at:expr) => { concat!($v, "movntps ", $at, ", ", $reg, "\\r") };
}

macro_rules! if_bypassing {
    ($bypass:literal) => {
        concat!(".ifc ", $bypass, ",true\nsfence\n.endif")
    };
}

macro_rules! traffic {
    ($v:tt, $reg:literal, $width:literal) => {
        &[
            streams!("loads", Some(Read), 1, 4, false, $v, $reg, $width, load "0"),
            streams!("loads from 4 streams", Some(Read), 4, 4, false, $v, $reg, $width,
                load "0", load "rdx", load "2*rdx", load "r8"),
            streams!("1 load to 1 store", Some(Update), 1, 8, false, $v, $reg, $width, load "0", store "0"),
            streams!("2 loads to 1 store", Some(Axpy), 2, 6, false, $v, $reg, $width,
                load "rdx", load "0", store "0"),
            streams!("non-temporal copy", None, 2, 4, true, $v, $reg, $width, load "0", copy "rdx"),
            streams!("non-temporal stores", None, 1, 4, true, $v, $reg, $width, fill "0"),
            streams!("STREAM triad", Some(Triad), 4, 3, false, $v, $reg, $width,
                load "rdx", load "2*rdx", store "0"),
            streams!("copy", Some(Copy), 2, 4, false, $v, $reg, $width, load "rdx", store "0"),
            streams!("stores", Some(Fill), 1, 4, false, $v, $reg, $width, store "0"),
        ]
    };
}

macro_rules! without_fma {
    ($name:literal, $v:tt, $reg:literal, $width:literal) => {
        Kernels {
            name: $name,
            arithmetic: &[
                unfused!(Peak(Fp64), $width / 8, "pd", $v, $reg),
                unfused!(Scalar(Fp64), 1, "sd", $v, "xmm"),
                unfused!(Peak(Fp32), $width / 4, "ps", $v, $reg),
                unfused!(Scalar(Fp32), 1, "ss", $v, "xmm"),
            ],
            traffic: traffic!($v, $reg, $width),
        }
    };
}

macro_rules! with_fma {
    ($name:literal, $reg:literal, $width:literal) => {
        Kernels {
            name: $name,
            arithmetic: &[
                fused!(Peak(Fp64), $width / 8, "pd", $reg),
                unfused!(NoFma(Fp64), $width / 8, "pd", "v", $reg),
                fused!(Scalar(Fp64), 1, "sd", "xmm"),
                fused!(Peak(Fp32), $width / 4, "ps", $reg),
                unfused!(NoFma(Fp32), $width / 4, "ps", "v", $reg),
                fused!(Scalar(Fp32), 1, "ss", "xmm"),
            ],
            traffic: traffic!("v", $reg, $width),
        }
    };
}

static SSE2: Kernels = without_fma!("sse2", "", "xmm", 16);
static AVX: Kernels = without_fma!("avx", "v", "ymm", 32);
static AVX2: Kernels = with_fma!("avx2", "ymm", 32);
static AVX512: Kernels = with_fma!("avx512", "zmm", 64);
