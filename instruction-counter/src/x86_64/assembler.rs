//! Writes machine code for a known address.

use iced_x86::{Code, Encoder, IcedError, Instruction, MemoryOperand, Register};

use crate::runtime::arena::Addresses;

/// The offset of a field in the arena's data: `field!(context.exit)`.
macro_rules! field {
    ($($path:ident).+) => { std::mem::offset_of!($crate::runtime::arena::Data, $($path).+) };
}

/// `emit!(assembler, Mov_r64_rm64, RAX, RCX)` appends one instruction.
macro_rules! emit {
    ($to:expr, $code:ident $(, $operand:expr)*) => {
        emit!($to, (iced_x86::Code::$code) $(, $operand)*)
    };
    ($to:expr, ($code:expr)) => {
        $to.push(Ok(iced_x86::Instruction::with($code)))
    };
    ($to:expr, ($code:expr), $first:expr) => {{
        let instruction = iced_x86::Instruction::with1($code, $first);
        $to.push(instruction)
    }};
    ($to:expr, ($code:expr), $first:expr, $second:expr) => {{
        let instruction = iced_x86::Instruction::with2($code, $first, $second);
        $to.push(instruction)
    }};
}
pub(super) use {emit, field};

/// The bytes of a jump with a 32-bit displacement.
pub const JUMP_BYTES: u64 = 5;

/// The memory at `address`, which is within 2 GB of the code.
pub fn at(address: u64) -> MemoryOperand {
    MemoryOperand::with_base_displ(Register::RIP, address as i64)
}

/// The memory at `base + displacement`.
pub fn offset(base: Register, displacement: i64) -> MemoryOperand {
    MemoryOperand::with_base_displ(base, displacement)
}

/// The low half of a 64-bit register.
pub fn low32(register: Register) -> Register {
    Register::EAX + register.number() as u32
}

/// A short branch whose destination is not written yet.
#[must_use]
pub struct Forward(usize);

/// Code in the making. An instruction that cannot be encoded spoils all of it.
pub struct Assembler {
    pub arena: Addresses,
    start: u64,
    bytes: Vec<u8>,
    encoder: Encoder,
    is_spoilt: bool,
}

impl Assembler {
    pub fn new(arena: Addresses, start: u64) -> Self {
        Self {
            arena,
            start,
            bytes: Vec::new(),
            encoder: Encoder::new(64),
            is_spoilt: false,
        }
    }

    /// The address of the next instruction.
    pub fn here(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }

    /// The code's address and bytes.
    pub fn finish(&self) -> Option<(u64, &[u8])> {
        (!self.is_spoilt).then_some((self.start, &self.bytes))
    }

    pub fn raw(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    pub fn push(&mut self, instruction: Result<Instruction, IcedError>) {
        let here = self.here();
        self.encoder.set_buffer(std::mem::take(&mut self.bytes));
        let encoded = instruction.and_then(|instruction| self.encoder.encode(&instruction, here));
        self.is_spoilt |= encoded.is_err();
        self.bytes = self.encoder.take_buffer();
    }

    pub fn load(&mut self, register: Register, from: MemoryOperand) {
        emit!(self, Mov_r64_rm64, register, from);
    }

    pub fn store(&mut self, to: MemoryOperand, register: Register) {
        emit!(self, Mov_rm64_r64, to, register);
    }

    /// The [`field!`] at `offset`, as a memory operand.
    pub fn data(&self, offset: usize) -> MemoryOperand {
        at(self.arena.data(offset))
    }

    pub fn save(&mut self, field: usize, register: Register) {
        self.store(self.data(field), register);
    }

    pub fn restore(&mut self, register: Register, field: usize) {
        self.load(register, self.data(field));
    }

    pub fn copy(&mut self, to: Register, from: Register) {
        emit!(self, Mov_r64_rm64, to, from);
    }

    pub fn set(&mut self, register: Register, value: u64) {
        emit!(self, Mov_r64_imm64, register, value);
    }

    /// Unlike `add`, this leaves the flags alone.
    pub fn lea(&mut self, register: Register, address: MemoryOperand) {
        emit!(self, Lea_r64_m, register, address);
    }

    pub fn branch(&mut self, code: Code, destination: u64) {
        self.push(Instruction::with_branch(code, destination));
    }

    pub fn jump(&mut self, destination: u64) {
        self.branch(Code::Jmp_rel32_64, destination);
    }

    /// A short branch to where [`Self::land`] is called. `jrcxz` is the one that needs no flags.
    pub fn forward(&mut self, code: Code) -> Forward {
        self.branch(code, self.here());
        Forward(self.bytes.len())
    }

    pub fn land(&mut self, branch: Forward) {
        match i8::try_from(self.bytes.len() - branch.0) {
            Ok(distance) if !self.is_spoilt => self.bytes[branch.0 - 1] = distance as u8,
            _ => self.is_spoilt = true,
        }
    }

    /// Pads with no-ops up to a multiple of `alignment`.
    pub fn align(&mut self, alignment: u64) {
        const LONG_NOP: [u8; 8] = [0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0];
        let padding = (self.here().next_multiple_of(alignment) - self.here()) as usize;
        self.raw(&LONG_NOP.repeat(padding / 8));
        if let Some(prefixes) = (padding % 8).checked_sub(1) {
            self.raw(&[0x66].repeat(prefixes));
            self.raw(&[0x90]);
        }
    }
}
