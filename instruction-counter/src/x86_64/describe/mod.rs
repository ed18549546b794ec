//! Describes instructions in the profile's terms, which hold for any instruction set.

mod operation;
#[cfg(test)]
mod tests;

use iced_x86::{
    Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfo, InstructionInfoFactory,
    Mnemonic, OpAccess, OpKind, Register,
};
use kroof_core::profile::{self, MemoryOperand, Operation, Registers, Storage};

use super::cost::{self, Access, Cost, Times};

use super::stack::is_frame_slot;

/// The numbers of the registers that follow the 16 general ones.
const FIRST_VECTOR: usize = 16;
const FIRST_MASK: usize = 48;
const FIRST_MMX: usize = 56;
const FLAGS: usize = 64;
/// The x87 registers are named from the top of a stack that moves, so all count as one.
const X87: usize = 65;

/// The instructions of `code`, which lies at `offset`. `storage` has an entry for each.
pub fn describe(code: &[u8], offset: u64, storage: &[Storage]) -> Vec<profile::Instruction> {
    let mut factory = InstructionInfoFactory::new();
    let decoded = Decoder::with_ip(64, code, offset, DecoderOptions::NONE).into_iter();
    (decoded.zip(storage))
        .map(|(instruction, &storage)| one(&instruction, factory.info(&instruction), storage))
        .collect()
}

fn one(
    instruction: &Instruction,
    info: &InstructionInfo,
    storage: Storage,
) -> profile::Instruction {
    let name = cost::name(instruction);
    let operation = operation::of(instruction, &name);
    let cost = Cost::of(instruction, info);
    // What a call or a push does to the stack matters less than the operand that it names.
    let accesses = match cost.accesses.is_empty() {
        true => &cost.on_stack,
        false => &cost.accesses,
    };
    let (element_bytes, lanes) = match operation {
        Operation::Branch | Operation::Jump | Operation::Call | Operation::Return => (0, 0),
        _ => shape(instruction, &name, accesses.first()),
    };
    let (reads, writes) = registers(instruction, info, &name);
    let is_indirect = matches!(
        instruction.flow_control(),
        FlowControl::IndirectBranch | FlowControl::IndirectCall
    );
    let is_fixed =
        |it: &&Access| (it.operand.base(), it.operand.index()) == (Register::None, Register::None);
    profile::Instruction {
        length: instruction.len() as u8,
        operation,
        element_bytes: element_bytes as u8,
        lanes: lanes as u8,
        reads,
        writes,
        memory: memory(accesses, storage),
        target: (instruction.op0_kind() == OpKind::NearBranch64)
            .then(|| instruction.near_branch_target()),
        slot: (cost.accesses.first().filter(is_fixed))
            .filter(|_| is_indirect && instruction.segment_prefix() != Register::FS)
            .map(|access| access.operand.displacement()),
    }
}

fn memory(accesses: &[Access], storage: Storage) -> Option<MemoryOperand> {
    let first = accesses.first()?;
    let mut memory = MemoryOperand {
        storage,
        non_temporal: first.non_temporal && first.stores,
        ..MemoryOperand::default()
    };
    for access in accesses {
        let bytes = (access.bytes * access.lanes()) as u16;
        memory.loads += if access.loads { bytes } else { 0 };
        memory.stores += if access.stores { bytes } else { 0 };
        memory.address.0 |= bit(access.operand.index());
        match storage == Storage::Frame && is_frame_slot(access) {
            true => memory.displacement = access.operand.displacement() as i32,
            false => memory.address.0 |= bit(access.operand.base()),
        }
    }
    Some(memory)
}

/// The registers that the result depends on, and those that are written.
fn registers(
    instruction: &Instruction,
    info: &InstructionInfo,
    name: &str,
) -> (Registers, Registers) {
    if name.starts_with("vzero") || name.starts_with("prefetch") {
        return Default::default();
    }
    // A register is listed once for each use, so one that is also an operand stays.
    let forms_address = |it: &iced_x86::UsedMemory| [it.base(), it.index()];
    let mut in_address: Vec<_> = info.used_memory().iter().flat_map(forms_address).collect();
    let (mut reads, mut writes) = (0, 0);
    for used in info.used_registers() {
        let register = bit(used.register());
        match used.access() {
            OpAccess::Read | OpAccess::CondRead => {
                match in_address.iter().position(|&it| bit(it) == register) {
                    Some(position) => drop(in_address.swap_remove(position)),
                    None => reads |= register,
                }
            }
            OpAccess::Write => writes |= register,
            OpAccess::CondWrite | OpAccess::ReadWrite | OpAccess::ReadCondWrite => {
                (reads, writes) = (reads | register, writes | register);
            }
            OpAccess::None | OpAccess::NoMemAccess => {}
        }
    }
    // Compared with itself, a register gives all ones whatever it holds.
    let has_operand_in_memory = !info.used_memory().is_empty();
    if name.contains("pcmpeq") && reads.count_ones() == 1 && !has_operand_in_memory {
        reads = 0;
    }
    reads |= u128::from(instruction.rflags_read() != 0) << FLAGS;
    writes |= u128::from(instruction.rflags_modified() != 0) << FLAGS;
    writes |= u128::from(instruction.fpu_stack_increment_info().increment() < 0) << X87;
    (Registers(reads), Registers(writes))
}

fn bit(register: Register) -> u128 {
    1 << match register {
        _ if register.full_register() == Register::RSP => return 0,
        _ if register.is_gpr() => register.full_register().number(),
        _ if register.is_vector_register() => FIRST_VECTOR + register.number(),
        _ if register.is_k() => FIRST_MASK + register.number(),
        _ if register.is_mm() => FIRST_MMX + register.number(),
        _ if register.is_st() => X87,
        _ => return 0,
    }
}

/// The size of an element, and the number of lanes.
fn shape(instruction: &Instruction, name: &str, access: Option<&Access>) -> (usize, usize) {
    if let Some(access) = access.filter(|access| access.operand.vsib_size() != 0) {
        return (access.bytes as usize, access.lanes() as usize);
    }
    if matches!(instruction.mnemonic(), Mnemonic::Nop | Mnemonic::Pause) {
        return (0, 0);
    }
    let operands = || (0..instruction.op_count()).map(|n| instruction.op_register(n));
    let vectors = operands().filter(|register| register.is_vector_register());
    // An instruction has the size of its memory operand even where that is a register.
    let size = instruction.memory_size();
    let Some(width) = vectors.map(Register::size).max() else {
        let is_repeated = access.is_some_and(|access| access.times != Times::Once);
        let register = operands().find(|it| !is_repeated && (it.is_gpr() || it.is_st()));
        return (register.map_or(size.size().min(16), Register::size), 0);
    };
    let element = size.element_size();
    match element {
        1..=8 if size.is_broadcast() || name.contains("broadcast") || name.ends_with("ddup") => {
            (element, width / element)
        }
        1..=8 if size.is_packed() => (element, size.element_count()),
        1..=8 => (element, 0),
        // The others name their element, if at all, by their last letters.
        _ => {
            let element = match name.as_bytes() {
                [.., b'b'] => 1,
                [.., b'w'] => 2,
                [.., b's' | b'p' | b'n', b'd'] => 8,
                [.., b's' | b'd'] => 4,
                _ => 8,
            };
            (element, width / element)
        }
    }
}
