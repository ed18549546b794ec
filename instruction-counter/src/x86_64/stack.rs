//! Tells the stack's traffic from the data's.
//!
//! An access through `rsp` is to the stack. But so are many through other registers: the frame
//! pointer, and above all the kernel's closure, whose captured values a compiler often reloads on
//! every iteration. To test every address would be slow, so only *suspects* are tested as they
//! run: accesses whose base register points into a stack when their block is first reached.
//!
//! An array in the frames that launched the kernel, such as a View of stack memory, is data. It is
//! told from the closure by being indexed, or by a pointer that steps through it.
//!
//! A kernel's own local arrays are stack, except where the compiler indexes them from a pointer or has
//! inlined the kernel into its launcher, and in a function that was first used on other data.

use std::ops::Range;

use iced_x86::{Code, Instruction, Mnemonic, OpKind, Register};
use kroof_core::profile::Storage;

use super::block::{DecodedBlock, End, Step};
use super::cost::{Access, Times};
use crate::runtime::arena::Data;
use crate::runtime::translations::Suspect;

const RED_ZONE: u64 = 128;

/// For the first run of `block`: the suspects among its accesses, and each instruction's storage.
pub fn classify(block: &DecodedBlock, data: &Data) -> (Vec<Suspect>, Vec<Storage>) {
    let mut suspicions = Suspicions::new(data);
    let (mut suspects, mut storage) = (Vec::new(), Vec::new());
    for step in &block.steps {
        let (accesses, first) = (&step.cost.accesses, suspects.len());
        suspects.extend(accesses.iter().map(|it| suspicions.suspect(it, block)));
        storage.push(match accesses.first().map(|it| (it, suspects[first])) {
            None if step.reads_literal => Storage::Literal,
            None => Storage::Frame,
            Some((_, None)) => Storage::Data,
            Some((access, Some(_))) if is_frame_slot(access) => Storage::Frame,
            // Where the frame ends is not known, but only a local array is walked.
            Some((access, Some(0))) if walks(access, block) => Storage::Frame,
            Some(_) => Storage::Captured,
        });
        suspicions.advance(step);
    }
    (suspects, storage)
}

/// Whether an access to the stack goes by the stack or frame pointer. Locals lie below the frame
/// pointer, whereas the members of a closure lie above its address, which `rbp` may also hold.
pub fn is_frame_slot(Access { operand, .. }: &Access) -> bool {
    let is_below = (operand.displacement() as i64) < 0;
    operand.base() == Register::RSP || (operand.base() == Register::RBP && is_below)
}

/// Follows the values of the registers through a block's first run, as far as that is easy.
/// A wrong value costs a needless test or counts a stack access as data, and no more.
struct Suspicions {
    values: [Option<u64>; 16],
    /// The parts of the stacks that are in use, and so can be read.
    stacks: [Range<u64>; 2],
}

impl Suspicions {
    fn new(data: &Data) -> Self {
        let mut stacks = data.context.stacks.map(|[start, end]| start..end);
        let pointer = data.cpu.registers[Register::RSP.number()];
        stacks[0] = match stacks[0].contains(&pointer) {
            true => stacks[0].start.max(pointer - RED_ZONE)..stacks[0].end,
            false => 0..0,
        };
        Self {
            values: data.cpu.registers.map(Some),
            stacks,
        }
    }

    /// The number of the stack that `access`, of `block`, seems to be in.
    fn suspect(&self, access: &Access, block: &DecodedBlock) -> Suspect {
        let (base, index) = (access.operand.base(), access.operand.index());
        // With an index, the base alone says little, unless it is the frame pointer.
        let is_plain = index == Register::None || (base == Register::RBP && index.is_gpr());
        let value = self
            .value(base)
            .filter(|_| is_plain && access.times != Times::UntilStopped)?;
        if walks(access, block) && self.stacks[1].contains(&value) {
            return None;
        }
        // A block may move the stack pointer down before it takes the address of a local.
        let near =
            |stack: &Range<u64>| (stack.start.saturating_sub(64 << 10)..stack.end).contains(&value);
        self.stacks.iter().position(near).map(|stack| stack as u8)
    }

    /// Moves past `step`.
    fn advance(&mut self, step: &Step) {
        let instruction = &step.instruction;
        let (destination, source) = (instruction.op0_register(), instruction.op1_register());
        let result = match instruction.code() {
            Code::Mov_r64_rm64 if instruction.op1_kind() == OpKind::Memory => self
                .address(instruction)
                .and_then(|address| self.peek(address)),
            Code::Mov_r64_rm64 | Code::Mov_rm64_r64 => self.value(source),
            Code::Lea_r64_m => self.address(instruction),
            // These leave a pointer close to where it was.
            code if adds_constant(instruction) || code == Code::And_rm64_imm8 => {
                self.value(destination)
            }
            _ => None,
        };
        for (number, value) in (0u32..).zip(&mut self.values) {
            let register = Register::RAX + number;
            if step.written.contains(register) && register != Register::RSP {
                *value = result.filter(|_| register == destination);
            }
        }
    }

    fn value(&self, register: Register) -> Option<u64> {
        register
            .is_gpr64()
            .then(|| self.values[register.number()])?
    }

    fn address(&self, instruction: &Instruction) -> Option<u64> {
        let base = self.value(instruction.memory_base())?;
        let is_plain = instruction.memory_index() == Register::None;
        is_plain.then(|| base.wrapping_add(instruction.memory_displacement64()))
    }

    fn peek(&self, address: u64) -> Option<u64> {
        let holds =
            |stack: &Range<u64>| (stack.start..stack.end.saturating_sub(8)).contains(&address);
        // SAFETY: the word is aligned and lies in the used part of a live thread's stack.
        let read = || unsafe { (address as *const u64).read_volatile() };
        (address.is_multiple_of(8) && self.stacks.iter().any(holds)).then(read)
    }
}

/// Whether `access`, of `block`, goes through an array.
fn walks(access: &Access, block: &DecodedBlock) -> bool {
    let is_copy = access.times == Times::Repeats && !has_fixed_repeats(block);
    let operand = &access.operand;
    is_copy || operand.index() != Register::None || steps_through(block, operand.base())
}

fn adds_constant(instruction: &Instruction) -> bool {
    use OpKind::{Immediate8to64, Immediate32to64};
    matches!(instruction.mnemonic(), Mnemonic::Add | Mnemonic::Sub)
        && matches!(instruction.op1_kind(), Immediate8to64 | Immediate32to64)
}

/// Whether `block` clears or copies an object of a known size, as a compiler does with a local.
fn has_fixed_repeats(block: &DecodedBlock) -> bool {
    let mut instructions = block.steps.iter().map(|step| step.instruction);
    instructions.any(|it| it.code() == Code::Mov_r32_imm32 && it.op0_register() == Register::ECX)
}

/// Whether `block` ends a turn of a loop, and the last that it does to `pointer` is to add a stride.
fn steps_through(block: &DecodedBlock, pointer: Register) -> bool {
    let mut steps = block.steps.iter();
    let last_change = steps.rfind(|step| step.written.contains(pointer));
    let adds = |it: &Instruction| {
        adds_constant(it) || matches!(it.code(), Code::Add_rm64_r64 | Code::Add_r64_rm64)
    };
    block.end == End::Branch && last_change.is_some_and(|step| adds(&step.instruction))
}
