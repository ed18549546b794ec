//! SVE kernels, for any length of vector.

use std::arch::{asm, is_aarch64_feature_detected};
use std::sync::OnceLock;

use kroof_core::profile::Precision::{Fp32, Fp64};
use kroof_core::profile::RoofName::{NoFma, Peak, Scalar};
use kroof_core::profile::Streams::{Axpy, Copy, Fill, Read, Triad, Update};

use crate::kernels::{Arithmetic, Kernels, Traffic};

/// The kernels and the bytes of a vector, if the processor has SVE.
pub(super) fn kernels() -> Option<(&'static Kernels, u64)> {
    static KERNELS: OnceLock<Kernels> = OnceLock::new();
    is_aarch64_feature_detected!("sve").then_some(())?;
    let bytes: u64;
    // SAFETY: the processor has SVE.
    unsafe { asm!(".arch_extension sve", "cntb {}", out(reg) bytes, options(nostack, nomem)) };
    let new = || Kernels {
        name: format!("sve{}", 8 * bytes).leak(),
        arithmetic: arithmetic(bytes / 8, bytes / 4).leak(),
        traffic: TRAFFIC,
    };
    Some((KERNELS.get_or_init(new), bytes))
}

/// For vectors of so many `doubles`, or `singles`.
#[rustfmt::skip]
fn arithmetic(doubles: u64, singles: u64) -> Vec<Arithmetic> {
    vec![
        chains!("z", Peak(Fp64), "FMA", 2 * doubles, "fmla z\\r\\().d, p0/m, z30.d, z31.d"),
        chains!("z", NoFma(Fp64), "adds and multiplies", doubles,
            "fadd z\\r\\().d, z\\r\\().d, z31.d", "fmul z\\r\\().d, z\\r\\().d, z31.d"),
        chains!("q", Scalar(Fp64), "FMA", 2, "fmadd d\\r, d30, d31, d\\r"),
        chains!("z", Peak(Fp32), "FMA", 2 * singles, "fmla z\\r\\().s, p0/m, z30.s, z31.s"),
        chains!("z", NoFma(Fp32), "adds and multiplies", singles,
            "fadd z\\r\\().s, z\\r\\().s, z31.s", "fmul z\\r\\().s, z\\r\\().s, z31.s"),
        chains!("q", Scalar(Fp32), "FMA", 2, "fmadd s\\r, s30, s31, s\\r"),
    ]
}

/// A loop over `$streams` equal parts of the data: eight vectors of each at a time, and then what is
/// left under a predicate. Each access is an instruction, its register, and the register of its part,
/// which is one of `x4` to `x7`.
macro_rules! streams {
    (@step $streams:literal, $offsets:literal, $vectors:literal, $($access:literal $part:literal),+) => {
        concat!(
            ".irp o,", $offsets, "\n",
            $($access, ", [", $part, ", #\\o, mul vl]\n",)+
            ".endr\n",
            ".irp r,4,5,6,7\n",
            ".if \\r - 4 < ", $streams, "\n",
            "addvl x\\r, x\\r, #", $vectors, "\n",
            ".endif\n",
            ".endr"
        )
    };
    ($what:literal, $pattern:expr, $streams:literal, $moved:literal, $($access:literal $part:literal),+) => {
        Traffic {
            description: $what,
            pattern: $pattern,
            moved_per_four_bytes: $moved,
            // SAFETY: whole steps end within each part, and the predicate keeps the rest there.
            code: |data, bytes, passes| unsafe {
                asm!(
                    ".arch_extension sve",
                    "ldr z16, [x0]",
                    // The end of the first part, and the last start of a whole step.
                    "add x3, x0, x1",
                    "addvl x8, x3, #-8",
                    "2:",
                    "ptrue p0.b",
                    "mov x4, x0",
                    "add x5, x4, x1",
                    "add x6, x5, x1",
                    "add x7, x6, x1",
                    "b 4f",
                    ".p2align 6",
                    "3:",
                    streams!(@step $streams, "0,1,2,3,4,5,6,7", 8, $($access $part),+),
                    "4:",
                    "cmp x4, x8",
                    "b.ls 3b",
                    "b 6f",
                    "5:",
                    streams!(@step $streams, "0", 1, $($access $part),+),
                    "6:",
                    "whilelo p0.b, x4, x3",
                    "b.ne 5b",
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
static TRAFFIC: &[Traffic] = &[
    streams!("loads", Some(Read), 1, 4, "ld1d z0.d, p0/z" "x4"),
    streams!("loads from 4 streams", Some(Read), 4, 4,
        "ld1d z0.d, p0/z" "x4", "ld1d z1.d, p0/z" "x5", "ld1d z2.d, p0/z" "x6", "ld1d z3.d, p0/z" "x7"),
    streams!("1 load to 1 store", Some(Update), 1, 8, "ld1d z0.d, p0/z" "x4", "st1d z16.d, p0" "x4"),
    streams!("2 loads to 1 store", Some(Axpy), 2, 6,
        "ld1d z0.d, p0/z" "x5", "ld1d z1.d, p0/z" "x4", "st1d z16.d, p0" "x4"),
    streams!("non-temporal copy", None, 2, 4, "ld1d z0.d, p0/z" "x4", "stnt1d z0.d, p0" "x5"),
    streams!("non-temporal stores", None, 1, 4, "stnt1d z16.d, p0" "x4"),
    streams!("STREAM triad", Some(Triad), 4, 3,
        "ld1d z0.d, p0/z" "x5", "ld1d z1.d, p0/z" "x6", "st1d z16.d, p0" "x4"),
    streams!("copy", Some(Copy), 2, 4, "ld1d z0.d, p0/z" "x5", "st1d z16.d, p0" "x4"),
    streams!("stores", Some(Fill), 1, 4, "st1d z16.d, p0" "x4"),
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_peak_follows_the_length_that_linux_gives() {
        const PR_SVE_GET_VL: libc::c_int = 51;
        // SAFETY: the call only reads.
        let bits = match u64::try_from(unsafe { libc::prctl(PR_SVE_GET_VL, 0, 0, 0, 0) }) {
            Ok(answer) => 8 * (answer & 0xffff),
            Err(_) => 128,
        };
        let widest = Kernels::widest().unwrap();
        match bits {
            128 => assert_eq!(widest.name, "neon"),
            _ => assert_eq!(widest.name, format!("sve{bits}")),
        }
        for (precision, lane) in [(Fp64, 64), (Fp32, 32)] {
            let mut kernels = widest.arithmetic.iter();
            let peak = kernels.find(|it| it.roof == Peak(precision)).unwrap();
            // An iteration has 96 fused multiply-adds.
            assert_eq!(peak.run(1), 96 * 2 * bits / lane);
        }
    }
}
