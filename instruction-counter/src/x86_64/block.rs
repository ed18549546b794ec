//! Decodes a basic block, and finds the registers and flags that its translation may use.

use iced_x86::{
    Code, Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfo,
    InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register, RflagsBits,
};

use super::cost::{Access, Cost};
use crate::counted::{Block, Expense};
use crate::counts::Quantity;
use crate::runtime::modules::Module;

/// Registers that every block leaves to its instrumentation.
const BORROWED: u32 = 2;
/// How many instructions past a block are searched for a use of the flags.
const LOOKAHEAD: u32 = 32;
const STATUS_FLAGS: u32 = RflagsBits::OF
    | RflagsBits::SF
    | RflagsBits::ZF
    | RflagsBits::AF
    | RflagsBits::CF
    | RflagsBits::PF;

/// A set of general-purpose registers, with a bit for each register's number.
#[derive(Clone, Copy, Default)]
pub struct Registers(u16);

impl Registers {
    fn accessed(info: &InstructionInfo, wanted: impl Fn(OpAccess) -> bool) -> Self {
        let used = info.used_registers().iter();
        let general = used.filter(|used| used.register().is_gpr() && wanted(used.access()));
        Self(general.fold(0, |set, used| {
            set | 1 << used.register().full_register().number()
        }))
    }

    pub fn contains(self, register: Register) -> bool {
        register.is_gpr() && self.0 >> register.full_register().number() & 1 != 0
    }

    /// The other registers, in the order of their numbers, without the stack pointer.
    pub fn others(self) -> impl DoubleEndedIterator<Item = Register> {
        let all = (0..16u32).map(|number| Register::RAX + number);
        all.filter(move |&register| register != Register::RSP && !self.contains(register))
    }
}

/// One instruction of a block.
pub struct Step {
    pub instruction: Instruction,
    pub cost: Cost,
    /// Whether it reads one of the compiler's constants, which `cost` leaves out.
    pub reads_literal: bool,
    pub used: Registers,
    pub written: Registers,
    read: Registers,
    /// Whether the status flags, as they are before this instruction, may still be read.
    pub flags_live: bool,
}

/// How control leaves a block. All but `FallThrough` describe its last step.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum End {
    FallThrough,
    Jump,
    Branch,
    /// `loop` or `jrcxz`, which reach only 127 bytes.
    ShortBranch,
    Call,
    IndirectJump,
    IndirectCall,
    Return,
    SystemCall,
}

impl End {
    /// `None` if the instruction cannot be translated: a trap, a far branch or a transaction.
    fn of(instruction: &Instruction) -> Option<Self> {
        Some(match instruction.code() {
            Code::Jmp_rel8_64 | Code::Jmp_rel32_64 => Self::Jump,
            Code::Call_rel32_64 => Self::Call,
            Code::Jmp_rm64 => Self::IndirectJump,
            Code::Call_rm64 => Self::IndirectCall,
            Code::Retnq | Code::Retnq_imm16 => Self::Return,
            Code::Syscall => Self::SystemCall,
            _ if instruction.is_jcc_short_or_near() => Self::Branch,
            _ => match instruction.flow_control() {
                FlowControl::Next => Self::FallThrough,
                FlowControl::ConditionalBranch => Self::ShortBranch,
                _ => return None,
            },
        })
    }
}

/// Instructions that run one after the other. There is at least one.
pub struct DecodedBlock {
    pub steps: Vec<Step>,
    pub end: End,
    /// The registers that any step uses.
    pub used: Registers,
    /// Whether the status flags may be read after its end.
    pub leaves_flags_live: bool,
}

impl DecodedBlock {
    /// The block at `address`, or `None` if its first instruction cannot be translated.
    pub fn decode(module: &Module, address: u64) -> Option<Self> {
        let mut factory = InstructionInfoFactory::new();
        let mut block = Self {
            steps: Vec::new(),
            end: End::FallThrough,
            used: Registers(1 << Register::RSP.number()),
            leaves_flags_live: true,
        };
        let counted = !module.is_free(address);
        let instructions = decoder(module, address).into_iter();
        for instruction in instructions.take(Block::MAX_INSTRUCTIONS) {
            let Some(end) = End::of(&instruction) else {
                break;
            };
            let info = factory.info(&instruction);
            let used = Registers::accessed(info, |_| true);
            if (block.used.0 | used.0).count_zeros() < BORROWED {
                break;
            }
            block.used.0 |= used.0;
            let mut cost = match counted {
                true => Cost::of(&instruction, info),
                false => Cost::default(),
            };
            let accesses = cost.accesses.len();
            cost.accesses.retain(|access| !is_constant(module, access));
            block.steps.push(Step {
                instruction,
                reads_literal: cost.accesses.len() < accesses,
                cost,
                used,
                written: Registers::accessed(info, |access| {
                    !matches!(access, OpAccess::Read | OpAccess::CondRead)
                }),
                read: Registers::accessed(info, |access| access != OpAccess::Write),
                flags_live: true,
            });
            block.end = end;
            if end != End::FallThrough {
                break;
            }
        }
        let last = block.steps.last()?.instruction;
        let mut live = flags_needed_after(module, &last, STATUS_FLAGS, &mut { LOOKAHEAD });
        block.leaves_flags_live = live != 0;
        for step in block.steps.iter_mut().rev() {
            live = live & !flags_overwritten(&step.instruction) | step.instruction.rflags_read();
            step.flags_live = live & STATUS_FLAGS != 0;
        }
        Some(block)
    }

    pub fn address(&self) -> u64 {
        self.steps[0].instruction.ip()
    }

    pub fn last(&self) -> &Instruction {
        &self.steps[self.steps.len() - 1].instruction
    }

    /// Whether it can take far longer than its number of instructions suggests.
    pub fn expense(&self) -> Expense {
        use Mnemonic::*;
        let of = |step: &Step| match step.instruction.mnemonic() {
            Syscall => Expense::Unbounded,
            _ if step.cost.accesses.iter().any(Access::repeats) => Expense::Unbounded,
            _ if matches!(step.cost.operation, Some((Quantity::Atomics, ..))) => Expense::High,
            _ if step.instruction.has_lock_prefix() => Expense::High,
            // A library is called through one.
            Jmp if step.instruction.is_jmp_near_indirect() => Expense::High,
            Call | Mfence | Div | Idiv | Fdiv | Fdivp | Fdivr | Fdivrp | Fsqrt | Divsd | Divss
            | Divpd | Divps | Vdivsd | Vdivss | Vdivpd | Vdivps | Sqrtsd | Sqrtss | Sqrtpd
            | Sqrtps | Vsqrtsd | Vsqrtss | Vsqrtpd | Vsqrtps | Pause => Expense::High,
            _ => Expense::Usual,
        };
        self.steps.iter().map(of).max().unwrap_or(Expense::Usual)
    }

    /// Whether the block is the whole body of a loop.
    pub fn is_loop(&self) -> bool {
        self.end == End::Branch && self.last().near_branch_target() == self.address()
    }

    /// Whether it ends a turn of a loop, as far as it is cheap to spend fuel in it.
    pub fn is_turn(&self) -> bool {
        matches!(self.end, End::Branch | End::Jump)
            && self.last().near_branch_target() <= self.last().ip()
            && !self.steps[0].flags_live
    }

    /// Whether it is a loop that changes nothing, so that only another thread can end it.
    pub fn is_spin_loop(&self) -> bool {
        let (mut inputs, mut written) = (0, 0);
        for step in &self.steps {
            inputs |= step.read.0 & !written;
            written |= step.written.0;
        }
        let idle = |step: &Step| {
            step.cost.operation.is_none() && !step.cost.accesses.iter().any(|a| a.stores)
        };
        let polls = self.steps.iter().any(|step| !step.cost.accesses.is_empty());
        self.is_loop() && inputs & written == 0 && polls && self.steps.iter().all(idle)
    }
}

/// Whether `access` reads one of the compiler's constants. Like a reload from the stack, that
/// depends on how registers were allocated, and is not the kernel's data.
fn is_constant(module: &Module, Access { operand, .. }: &Access) -> bool {
    let is_fixed = operand.base() == Register::None && operand.index() == Register::None;
    is_fixed && module.is_read_only(operand.displacement())
}

fn decoder(module: &Module, address: u64) -> Decoder<'_> {
    Decoder::with_ip(64, module.code_from(address), address, DecoderOptions::NONE)
}

/// The flags that `instruction` is sure to replace. A count of zero leaves them all alone.
fn flags_overwritten(instruction: &Instruction) -> u32 {
    use Mnemonic::{Rcl, Rcr, Rol, Ror, Sal, Sar, Shl, Shld, Shr, Shrd, Syscall};
    let counted_by_cl = || {
        let count = instruction.op_count() - 1;
        instruction.op_kind(count) == OpKind::Register
    };
    match instruction.mnemonic() {
        Rcl | Rcr | Rol | Ror | Sal | Sar | Shl | Shld | Shr | Shrd if counted_by_cl() => 0,
        Syscall => 0,
        _ if instruction.is_string_instruction() => 0,
        _ => instruction.rflags_modified(),
    }
}

/// Which of `flags` may be read after `instruction`. Where the search gives up, all may be.
fn flags_needed_after(
    module: &Module,
    instruction: &Instruction,
    flags: u32,
    budget: &mut u32,
) -> u32 {
    let mut at = |address| {
        if flags == 0 || *budget == 0 {
            return flags;
        }
        *budget -= 1;
        let next = decoder(module, address).decode();
        let surviving = flags & !flags_overwritten(&next);
        flags & next.rflags_read() | flags_needed_after(module, &next, surviving, budget)
    };
    match End::of(instruction) {
        Some(End::FallThrough) => at(instruction.next_ip()),
        Some(End::Jump | End::Call) => at(instruction.near_branch_target()),
        Some(End::Branch | End::ShortBranch) => {
            at(instruction.near_branch_target()) | at(instruction.next_ip())
        }
        _ => flags,
    }
}
