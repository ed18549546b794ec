//! The FLOPs of an instruction.
//!
//! Comparisons, minima, conversions, rounding and sign changes count nothing. The approximate
//! reciprocal and reciprocal square root count 1, like the operations that they stand for.

use iced_x86::Instruction;

use super::{Times, opmask};
use crate::counts::{Gap, Precision, Quantity, Width};

/// The FLOPs of `instruction`, whose mnemonic in lower case is `name`.
pub fn of(instruction: &Instruction, name: &str) -> Option<(Quantity, u32, Times)> {
    if is_x87_arithmetic(name) {
        let flops = Quantity::Flops(Precision::Extended, Width::Scalar);
        return Some((flops, 1, Times::Once));
    }
    if is_matrix_arithmetic(name) {
        return Some((Quantity::Gap(Gap::Arithmetic), 1, Times::Once));
    }
    let name = name.strip_prefix('v').unwrap_or(name);
    let (stem, suffix) = name.split_at(name.len().checked_sub(2)?);
    let (packed, precision, element_bytes) = match suffix {
        "pd" | "sd" => (suffix == "pd", Precision::Double, 8),
        "ps" | "ss" => (suffix == "ps", Precision::Single, 4),
        "ph" | "sh" => (suffix == "ph", Precision::Half, 2),
        _ => return None,
    };
    // The digits give an FMA's operand order, or an approximation's accuracy.
    let operation = stem.trim_end_matches(|c: char| c.is_ascii_digit());
    let (per_lane, lane_bytes, precision) = match operation {
        "add" | "sub" | "mul" | "div" | "sqrt" | "addsub" | "hadd" | "hsub" | "rcp" | "rsqrt" => {
            (1, element_bytes, precision)
        }
        "fmadd" | "fmsub" | "fnmadd" | "fnmsub" | "fmaddsub" | "fmsubadd" => {
            (2, element_bytes, precision)
        }
        // A lane of these holds a complex number, or a pair to multiply and accumulate.
        "fmulc" | "fcmulc" => (6, 4, precision),
        "fmaddc" | "fcmaddc" => (8, 4, precision),
        "dpbf" => (4, 4, Precision::Half),
        "dp" => (dot_product(instruction, 16 / element_bytes), 16, precision),
        _ => return None,
    };
    let (width, bytes) = match (packed, instruction.op0_register().size()) {
        (false, _) => (Width::Scalar, lane_bytes),
        (true, 16) => (Width::Bits128, 16),
        (true, 32) => (Width::Bits256, 32),
        (true, _) => (Width::Bits512, 64),
    };
    let (flops, lanes) = (Quantity::Flops(precision, width), bytes / lane_bytes);
    Some(match opmask(instruction, lanes, lane_bytes) {
        Some(mask) => (flops, per_lane, Times::Lanes(mask)),
        None => (flops, per_lane * lanes, Times::Once),
    })
}

/// The products that the immediate selects, and the additions of all `elements`.
fn dot_product(instruction: &Instruction, elements: u32) -> u32 {
    let selected = u32::from(instruction.immediate8() >> 4) & ((1 << elements) - 1);
    selected.count_ones() + elements - 1
}

fn is_x87_arithmetic(name: &str) -> bool {
    // `fi` takes an integer operand, `r` reverses the operands and `p` pops.
    let operation = name.strip_prefix("fi").or(name.strip_prefix('f'));
    operation.is_some_and(|operation| {
        let operation = operation.trim_end_matches('p').trim_end_matches('r');
        matches!(operation, "add" | "sub" | "mul" | "div" | "sqrt")
    })
}

fn is_matrix_arithmetic(name: &str) -> bool {
    let tiles = (name.starts_with("tdp") || name.starts_with("tcmm")) && name.ends_with("ps");
    tiles || name.starts_with("v4f")
}
