//! NEON kernels.

use std::arch::asm;

use kroof_core::profile::Precision::{Fp32, Fp64};
use kroof_core::profile::RoofName::{NoFma, Peak, Scalar};
use kroof_core::profile::Streams::{Axpy, Copy, Fill, Read, Triad, Update};

use crate::kernels::{Arithmetic, Kernels, Traffic};

/// A loop over `$streams` equal parts of the data, 128 bytes of each at a time. The parts are at
/// `x4` to `x7`, and `\o` is the offset of a pair of vectors.
macro_rules! streams {
    ($what:literal, $pattern:expr, $streams:literal, $moved:literal, $bypass:literal, $($line:literal),+) => {
        Traffic {
            description: $what,
            pattern: $pattern,
            moved_per_four_bytes: $moved,
            // SAFETY: the caller gives whole, aligned blocks, which the steps divide.
            code: |data, bytes, passes| unsafe {
                asm!(
                    "ldp q16, q17, [x0]",
                    "add x3, x0, x1",
                    ".p2align 6",
                    "2:",
                    "mov x4, x0",
                    "add x5, x4, x1",
                    "add x6, x5, x1",
                    "add x7, x6, x1",
                    "3:",
                    ".irp o,0,32,64,96",
                    $($line,)+
                    ".endr",
                    ".irp r,4,5,6,7",
                    concat!(".if \\r - 4 < ", $streams),
                    "add x\\r, x\\r, #128",
                    ".endif",
                    ".endr",
                    "cmp x4, x3",
                    "b.lo 3b",
                    "subs x2, x2, #1",
                    "b.ne 2b",
                    in("x0") data,
                    in("x1") bytes / $streams,
                    inout("x2") passes => _,
                    clobber_abi("C"),
                    options(nostack),
                )
            },
        }
    };
}

#[rustfmt::skip]
pub(super) static KERNELS: Kernels = Kernels {
    name: "neon",
    arithmetic: &[
        chains!("q", Peak(Fp64), "FMA", 4, "fmla v\\r\\().2d, v30.2d, v31.2d"),
        chains!("q", NoFma(Fp64), "adds and multiplies", 2,
            "fadd v\\r\\().2d, v\\r\\().2d, v31.2d", "fmul v\\r\\().2d, v\\r\\().2d, v31.2d"),
        chains!("q", Scalar(Fp64), "FMA", 2, "fmadd d\\r, d30, d31, d\\r"),
        chains!("q", Peak(Fp32), "FMA", 8, "fmla v\\r\\().4s, v30.4s, v31.4s"),
        chains!("q", NoFma(Fp32), "adds and multiplies", 4,
            "fadd v\\r\\().4s, v\\r\\().4s, v31.4s", "fmul v\\r\\().4s, v\\r\\().4s, v31.4s"),
        chains!("q", Scalar(Fp32), "FMA", 2, "fmadd s\\r, s30, s31, s\\r"),
    ],
    traffic: &[
        streams!("loads", Some(Read), 1, 4, false, "ldp q0, q1, [x4, #\\o]"),
        streams!("loads from 4 streams", Some(Read), 4, 4, false,
            "ldp q0, q1, [x4, #\\o]", "ldp q2, q3, [x5, #\\o]",
            "ldp q4, q5, [x6, #\\o]", "ldp q6, q7, [x7, #\\o]"),
        streams!("1 load to 1 store", Some(Update), 1, 8, false,
            "ldp q0, q1, [x4, #\\o]", "stp q16, q17, [x4, #\\o]"),
        streams!("2 loads to 1 store", Some(Axpy), 2, 6, false,
            "ldp q0, q1, [x5, #\\o]", "ldp q2, q3, [x4, #\\o]", "stp q16, q17, [x4, #\\o]"),
        streams!("non-temporal copy", None, 2, 4, true,
            "ldp q0, q1, [x4, #\\o]", "stnp q0, q1, [x5, #\\o]"),
        streams!("non-temporal stores", None, 1, 4, true, "stnp q16, q17, [x4, #\\o]"),
        streams!("STREAM triad", Some(Triad), 4, 3, false,
            "ldp q0, q1, [x5, #\\o]", "ldp q2, q3, [x6, #\\o]", "stp q16, q17, [x4, #\\o]"),
        streams!("copy", Some(Copy), 2, 4, false, "ldp q0, q1, [x5, #\\o]", "stp q16, q17, [x4, #\\o]"),
        streams!("stores", Some(Fill), 1, 4, false, "stp q16, q17, [x4, #\\o]"),
    ],
};
