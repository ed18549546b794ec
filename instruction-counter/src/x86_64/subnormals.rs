//! The code that tells whether a block met a subnormal operand or result, by the sticky flags in `MXCSR`.
//!
//! If a flag is up already it is lowered for the block, and raised again before the program can look.

use iced_x86::{Code, MemoryOperand, Mnemonic};

use super::assembler::{Assembler, emit, field};
use super::block::DecodedBlock;
use crate::counts::{Precision, Quantity};

const DENORMAL: i32 = 1 << 1;
const UNDERFLOW: i32 = 1 << 4;
const FLUSH_TO_ZERO: i32 = 1 << 15;

/// The place of the last instruction that can raise the flag; none if the block is not to be watched.
pub fn last_arithmetic(block: &DecodedBlock) -> Option<usize> {
    use Mnemonic::*;
    let uses_status = block.steps.iter().any(|step| {
        matches!(
            step.instruction.mnemonic(),
            Ldmxcsr
                | Stmxcsr
                | Vldmxcsr
                | Vstmxcsr
                | Fxsave
                | Fxsave64
                | Fxrstor
                | Fxrstor64
                | Xsave
                | Xsave64
                | Xsavec
                | Xsavec64
                | Xsaveopt
                | Xsaveopt64
                | Xrstor
                | Xrstor64
        )
    });
    let last = block.steps.iter().rposition(|step| {
        matches!(step.cost.operation, Some((Quantity::Flops(it, _), ..)) if it != Precision::Extended)
    });
    last.filter(|_| !uses_status)
}

/// Begins to watch. It changes the status flags.
pub fn watch(code: &mut Assembler) {
    emit!(code, Stmxcsr_m32, code.data(field!(cpu.status_before)));
    for flag in [DENORMAL, UNDERFLOW] {
        change_if_it_was_up(code, flag, Code::And_rm32_imm8, !flag);
    }
}

/// Stops, and writes a word at `record` that is 0 unless a flag was raised. Likewise.
pub fn report(code: &mut Assembler, record: MemoryOperand) {
    emit!(code, Stmxcsr_m32, record);
    // A result that is flushed raises its flag too, but costs nothing.
    emit!(code, Test_rm32_imm32, record, FLUSH_TO_ZERO);
    let is_gradual = code.forward(Code::Je_rel8_64);
    emit!(code, And_rm32_imm8, record, DENORMAL);
    code.land(is_gradual);
    emit!(code, And_rm64_imm8, record, DENORMAL | UNDERFLOW);
    for flag in [DENORMAL, UNDERFLOW] {
        change_if_it_was_up(code, flag, Code::Or_rm32_imm8, flag);
    }
}

fn change_if_it_was_up(code: &mut Assembler, flag: i32, operation: Code, operand: i32) {
    let [before, now] = [field!(cpu.status_before), field!(cpu.status)].map(|it| code.data(it));
    emit!(code, Test_rm32_imm32, before, flag);
    let was_down = code.forward(Code::Je_rel8_64);
    emit!(code, Stmxcsr_m32, now);
    emit!(code, (operation), now, operand);
    emit!(code, Ldmxcsr_m32, now);
    code.land(was_down);
}
