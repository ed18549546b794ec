//! Tells the stack's traffic from the data's.
//!
//! An access through `rsp` is to the stack. But so are many through other registers: the frame
//! pointer, and above all the kernel's closure, whose captured values a compiler often reloads on
//! every iteration. To test every address would be slow, so only *suspects* are tested as they
//! run: accesses whose base register points into a stack when their block is first reached.

use std::ops::Range;

use iced_x86::{Code, Instruction, OpKind, Register};

use super::arena::Context;
use super::block::Step;
use super::cost::{Access, Times};

/// A stack with no limit is taken to be this deep; the heap may lie anywhere below that.
const DEEPEST: u64 = 256 << 20;
const RED_ZONE: u64 = 128;

/// The addresses of the calling thread's stack; none if they are unknown.
pub fn of_this_thread() -> Range<u64> {
    let (mut start, mut bytes) = (std::ptr::null_mut(), 0);
    // SAFETY: the attributes are read and destroyed only after they were initialised.
    unsafe {
        let mut attributes = std::mem::zeroed();
        if libc::pthread_getattr_np(libc::pthread_self(), &mut attributes) == 0 {
            libc::pthread_attr_getstack(&attributes, &mut start, &mut bytes);
            libc::pthread_attr_destroy(&mut attributes);
        }
    }
    let end = start as u64 + bytes as u64;
    end - DEEPEST.min(bytes as u64)..end
}

/// Follows the values of the registers through a block's first run, as far as that is easy.
/// A wrong value costs a needless test or counts a stack access as data, and no more.
pub struct Suspicions {
    values: [Option<u64>; 16],
    /// The parts of the stacks that are in use, and so can be read.
    stacks: [Range<u64>; 2],
}

impl Suspicions {
    pub fn new(context: &Context) -> Self {
        let mut stacks = context.stacks.map(|[start, end]| start..end);
        let pointer = context.registers[Register::RSP.number()];
        stacks[0] = match stacks[0].contains(&pointer) {
            true => stacks[0].start.max(pointer - RED_ZONE)..stacks[0].end,
            false => 0..0,
        };
        Self {
            values: context.registers.map(Some),
            stacks,
        }
    }

    /// The number of the stack that `access` seems to be in.
    pub fn suspect(&self, access: &Access) -> Option<usize> {
        let (base, index) = (access.operand.base(), access.operand.index());
        // With an index, the base alone says little, unless it is the frame pointer.
        let is_plain = index == Register::None || (base == Register::RBP && index.is_gpr());
        let value = self
            .value(base)
            .filter(|_| is_plain && access.times != Times::UntilStopped)?;
        // A block may move the stack pointer down before it takes the address of a local.
        let near =
            |stack: &Range<u64>| (stack.start.saturating_sub(64 << 10)..stack.end).contains(&value);
        self.stacks.iter().position(near)
    }

    /// Moves past `step`.
    pub fn advance(&mut self, step: &Step) {
        let instruction = &step.instruction;
        let (destination, source) = (instruction.op0_register(), instruction.op1_register());
        let result = match instruction.code() {
            Code::Mov_r64_rm64 if instruction.op1_kind() == OpKind::Memory => self
                .address(instruction)
                .and_then(|address| self.peek(address)),
            Code::Mov_r64_rm64 | Code::Mov_rm64_r64 => self.value(source),
            Code::Lea_r64_m => self.address(instruction),
            // These leave a pointer close to where it was.
            Code::Add_rm64_imm8
            | Code::Add_rm64_imm32
            | Code::Sub_rm64_imm8
            | Code::Sub_rm64_imm32
            | Code::And_rm64_imm8 => self.value(destination),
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
