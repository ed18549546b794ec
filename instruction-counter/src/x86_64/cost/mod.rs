//! What one instruction computes and moves, from its encoding alone.

mod arithmetic;
mod memory;
#[cfg(test)]
mod tests;

use iced_x86::{Instruction, InstructionInfo, Mnemonic, OpKind, Register};

pub use memory::Access;

use crate::counts::Quantity;

/// The register that says which lanes of an instruction are active.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mask {
    /// An AVX-512 mask register, or a vector whose lanes' sign bits are the mask.
    pub register: Register,
    pub lanes: u32,
    pub lane_bytes: u32,
}

impl Mask {
    /// The bits that stand for a lane. The register's other bits can hold anything.
    pub fn bits(self) -> u64 {
        u64::MAX >> (64 - self.lanes)
    }
}

/// How often a cost is paid each time that its instruction runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Times {
    Once,
    /// For each active lane.
    Lanes(Mask),
    /// As often as `rcx` says.
    Repeats,
    /// As often as the instruction decrements `rcx`: a string comparison can stop early.
    UntilStopped,
}

/// The cost of one instruction.
#[derive(Debug, Default)]
pub struct Cost {
    /// Arithmetic or synchronisation: how much of what, how often.
    pub operation: Option<(Quantity, u32, Times)>,
    /// Whether the operation is a fused multiply-add.
    pub is_fused: bool,
    /// Its accesses, but for those made through the stack pointer.
    pub accesses: Vec<Access>,
    /// Its accesses through the stack pointer.
    pub on_stack: Vec<Access>,
}

impl Cost {
    pub fn of(instruction: &Instruction, info: &InstructionInfo) -> Self {
        let name = name(instruction);
        let arithmetic = arithmetic::of(instruction, &name);
        let (on_stack, accesses): (Vec<_>, _) =
            memory::of(instruction, info, &name, arithmetic.is_some())
                .into_iter()
                .partition(|access| access.operand.base() == Register::RSP);
        let operation =
            arithmetic.or_else(|| Some((synchronisation(instruction)?, 1, Times::Once)));
        Self {
            operation,
            is_fused: arithmetic.is_some() && (name.contains("madd") || name.contains("msub")),
            accesses,
            on_stack,
        }
    }

    /// The bytes that it moves through the stack pointer, with every lane taken to be active.
    pub fn stack_bytes(&self) -> u32 {
        self.on_stack.iter().map(Access::unmasked_bytes).sum()
    }
}

/// The mnemonic in lower case. Mnemonics are regular enough that their spelling classifies them.
pub fn name(instruction: &Instruction) -> String {
    format!("{:?}", instruction.mnemonic()).to_ascii_lowercase()
}

fn synchronisation(instruction: &Instruction) -> Option<Quantity> {
    match instruction.mnemonic() {
        Mnemonic::Pause | Mnemonic::Umwait | Mnemonic::Tpause | Mnemonic::Mwaitx => {
            Some(Quantity::Spins)
        }
        Mnemonic::Syscall => Some(Quantity::SystemCalls),
        Mnemonic::Xchg if instruction.op0_kind() == OpKind::Memory => Some(Quantity::Atomics),
        // A locked no-op on the stack is how compilers write a memory fence.
        _ if instruction.has_lock_prefix() && instruction.memory_base() != Register::RSP => {
            Some(Quantity::Atomics)
        }
        _ => None,
    }
}

/// The instruction's AVX-512 mask, if it has one.
fn opmask(instruction: &Instruction, lanes: u32, lane_bytes: u32) -> Option<Mask> {
    instruction.has_op_mask().then(|| Mask {
        register: instruction.op_mask(),
        lanes,
        lane_bytes,
    })
}
