//! The kernels of Arm's two vector extensions.

use super::{Kernels, UNROLL};

/// Registers 0 to 23 hold the chains, and 30 and 31 their operands: enough for four pipes of
/// latency 6, or two of latency 9.
pub(super) const CHAINS: u64 = 24;

const _: () = assert!(UNROLL == 4, "the loop in `chains` has four copies");

/// Every AArch64 processor that Linux runs on has NEON. It wins a tie, since it loads and stores in pairs.
pub(super) fn supported() -> Vec<&'static Kernels> {
    match sve::kernels() {
        Some((sve, 16)) => vec![sve, &neon::KERNELS],
        Some((sve, _)) => vec![&neon::KERNELS, sve],
        None => vec![&neon::KERNELS],
    }
}

/// A loop that applies `$first` and `$second` to half of the chains each; `\r` is a chain's register.
/// `$register` is `q` for NEON's registers, and `z` for SVE's, which also get `p0` with all lanes active.
macro_rules! chains {
    // `.rept` would swallow the `\()` that ends a register's number, so the loop is unrolled by hand.
    (@each $first:literal, $second:literal) => {
        concat!(
            ".irp r,0,1,2,3,4,5,6,7,8,9,10,11\n", $first, "\n.endr\n",
            ".irp r,12,13,14,15,16,17,18,19,20,21,22,23\n", $second, "\n.endr"
        )
    };
    ($register:literal, $roof:expr, $what:literal, $flops:expr, $first:literal) => {
        chains!($register, $roof, $what, $flops, $first, $first)
    };
    ($register:literal, $roof:expr, $what:literal, $flops:expr, $first:literal, $second:literal) => {
        Arithmetic {
            roof: $roof,
            description: $what,
            flops_per_instruction: $flops,
            // SAFETY: it touches only the operand, and registers that are declared as changed.
            code: |iterations, operand| unsafe {
                asm!(
                    concat!(".ifc ", $register, ",z"),
                    ".arch_extension sve",
                    "ptrue p0.b",
                    ".endif",
                    ".irp r,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,30,31",
                    concat!("ldr ", $register, "\\r, [x0]"),
                    ".endr",
                    ".p2align 6",
                    "2:",
                    chains!(@each $first, $second),
                    chains!(@each $first, $second),
                    chains!(@each $first, $second),
                    chains!(@each $first, $second),
                    "subs x1, x1, #1",
                    "b.ne 2b",
                    concat!("str ", $register, "0, [x0]"),
                    in("x0") operand.0.as_mut_ptr(),
                    inout("x1") iterations => _,
                    clobber_abi("C"),
                    options(nostack),
                )
            },
        }
    };
}

mod neon;
mod sve;
