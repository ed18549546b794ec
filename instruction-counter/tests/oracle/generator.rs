//! Writes random kernels: loops, branches and calls around the pieces of the repertoire.
//!
//! `rdi` points to the data, `r10` mirrors the latest mask, and `r14` and `r15` count loops.
//! `rcx` and `rsi` are for any piece to use. The others hold values that end up in the data.

use std::collections::BTreeMap;

use iced_x86::Register::*;
use iced_x86::{Code, Encoder, IcedError, Instruction, MemoryOperand, Register};
use kroof_instruction_counter::Quantity;
use kroof_instruction_counter::Quantity::{LoadBytes, StoreBytes};

use crate::repertoire::Extension;
use crate::stepper::{Access, Effect, Shape};

pub const DATA_BYTES: usize = 1 << 15;
pub const VALUES: [Register; 9] = [RAX, RBX, RDX, RBP, R8, R9, R11, R12, R13];
const SAVED: [Register; 6] = [RBX, RBP, R12, R13, R14, R15];
const FRAME: i32 = 64;

/// The generator known as SplitMix64.
pub struct Random(u64);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(seed)
    }

    pub fn word(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub fn below(&mut self, bound: u32) -> u32 {
        (self.word() % u64::from(bound)) as u32
    }

    pub fn one_of<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u32) as usize]
    }
}

/// Position-independent code, and the effects of its instructions by their offsets.
#[derive(Default)]
pub struct Kernel {
    pub code: Vec<u8>,
    pub effects: BTreeMap<i64, Effect>,
}

pub struct Generator<'a> {
    pub random: &'a mut Random,
    pub extension: Extension,
    kernel: Kernel,
    /// The offsets of the functions that can be called.
    functions: Vec<u64>,
}

pub fn memory(base: Register, offset: i64) -> MemoryOperand {
    MemoryOperand::with_base_displ(base, offset)
}

/// The effect of plain accesses: for each, what it counts as and its size.
pub fn accessing(base: i32, offset: i64, accesses: &[(Quantity, u64)]) -> Effect {
    let access = |&(quantity, bytes)| Access {
        base,
        offset,
        bytes,
        quantity,
        shape: Shape::Whole,
    };
    Effect {
        accesses: accesses.iter().map(access).collect(),
        ..Effect::default()
    }
}

impl Kernel {
    pub fn generate(random: &mut Random, extension: Extension) -> Self {
        let mut generator = Generator {
            random,
            extension,
            kernel: Self::default(),
            functions: Vec::new(),
        };
        generator.kernel();
        generator.kernel
    }
}

impl Generator<'_> {
    pub fn put(&mut self, instruction: Result<Instruction, IcedError>, effect: Effect) {
        let mut encoder = Encoder::new(64);
        encoder.encode(&instruction.unwrap(), self.here()).unwrap();
        self.kernel.effects.insert(self.here() as i64, effect);
        self.kernel.code.extend(encoder.take_buffer());
    }

    /// An instruction that computes no FLOPs, and touches no memory but constants and through `rsp`.
    pub fn free(&mut self, instruction: Result<Instruction, IcedError>) {
        self.put(instruction, Effect::default());
    }

    pub fn set(&mut self, register: Register, value: u64) {
        self.free(Instruction::with2(Code::Mov_r64_imm64, register, value));
    }

    /// Puts `bytes` among the instructions, and returns their offset.
    pub fn constant(&mut self, bytes: &[u8]) -> i64 {
        let mut start = 0;
        self.skip(Code::Jmp_rel32_64, |this| {
            start = this.here();
            this.kernel.code.extend(bytes);
        });
        start as i64
    }

    /// A place in the data, with room for any access.
    pub fn place(&mut self) -> i64 {
        i64::from(self.random.below(DATA_BYTES as u32 / 16 - 512)) * 16 + 4096
    }

    fn here(&self) -> u64 {
        self.kernel.code.len() as u64
    }

    fn branch(&mut self, code: Code, target: u64) {
        self.free(Instruction::with_branch(code, target));
    }

    /// A forward branch over `body`.
    fn skip(&mut self, branch: Code, body: impl FnOnce(&mut Self)) {
        self.branch(branch, 0);
        let end = self.kernel.code.len();
        body(self);
        let distance = (self.kernel.code.len() - end) as u32;
        self.kernel.code[end - 4..end].copy_from_slice(&distance.to_le_bytes());
    }

    fn kernel(&mut self) {
        let mut reader = 0;
        self.skip(Code::Jmp_rel32_64, |this| {
            reader = this.here();
            let load = accessing(libc::REG_RSI, 8, &[(LoadBytes, 8)]);
            this.put(
                Instruction::with2(Code::Adc_r64_rm64, RAX, memory(RSI, 8)),
                load,
            );
            this.free(Ok(Instruction::with(Code::Retnq)));
            for _ in 0..3 {
                let start = this.here();
                this.pieces(4);
                this.free(Ok(Instruction::with(Code::Retnq)));
                this.functions.push(start);
            }
        });
        for register in SAVED {
            self.free(Instruction::with1(Code::Push_r64, register));
        }
        self.free(Instruction::with2(Code::Sub_rm64_imm32, RSP, FRAME));
        self.free(Instruction::with2(Code::Cmp_r64_rm64, RDI, RDI));
        for register in VALUES.into_iter().chain([RCX, R10]) {
            let value = self.random.word();
            self.set(register, value);
        }
        self.move_vectors(LoadBytes);

        // One function reads first from the stack and then from the data.
        self.free(Instruction::with2(Code::Mov_rm64_r64, memory(RSP, 8), RBX));
        for base in [RSP, RDI, RSP] {
            self.free(Instruction::with2(Code::Mov_r64_rm64, RSI, base));
            self.branch(Code::Call_rel32_64, reader);
        }
        for _ in 0..12 {
            self.statement(&[R15, R14]);
        }

        self.move_vectors(StoreBytes);
        for (register, offset) in VALUES.into_iter().zip((2048..).step_by(8)) {
            let store = accessing(libc::REG_RDI, offset, &[(StoreBytes, 8)]);
            self.put(
                Instruction::with2(Code::Mov_rm64_r64, memory(RDI, offset), register),
                store,
            );
        }
        self.free(Instruction::with2(Code::Add_rm64_imm32, RSP, FRAME));
        for register in SAVED.into_iter().rev() {
            self.free(Instruction::with1(Code::Pop_r64, register));
        }
        self.free(Ok(Instruction::with(Code::Retnq)));
    }

    fn pieces(&mut self, most: u32) {
        for _ in 0..=self.random.below(most) {
            self.piece();
        }
    }

    /// `counters` are the registers that no loop around it uses.
    fn statement(&mut self, counters: &[Register]) {
        match (self.random.below(9), counters) {
            (0..=2, [counter, inner @ ..]) => {
                let turns = 1 + self.random.below(6);
                self.set(*counter, turns.into());
                let top = self.here();
                for _ in 0..=self.random.below(3) {
                    self.statement(inner);
                }
                // `dec` leaves the carry flag alive across the turns.
                self.free(Instruction::with1(Code::Dec_rm64, *counter));
                self.branch(Code::Jne_rel32_64, top);
            }
            (3, _) => {
                let condition = self.random.one_of(&[
                    Code::Jb_rel32_64,
                    Code::Jl_rel32_64,
                    Code::Jo_rel32_64,
                    Code::Jp_rel32_64,
                ]);
                self.skip(condition, |this| this.statement(counters));
            }
            (4, _) => self.call(),
            (5, _) => {
                let turns = 1 + self.random.below(3);
                self.set(RCX, turns.into());
                let top = self.here();
                self.free(Instruction::with2(Code::Adc_r64_rm64, RDX, RCX));
                self.branch(Code::Loop_rel8_64_RCX, top);
            }
            (6, _) => {
                // The red zone must survive whatever the translation does in between.
                self.free(Instruction::with2(Code::Mov_rm64_r64, memory(RSP, -8), R8));
                self.pieces(3);
                self.free(Instruction::with2(Code::Add_r64_rm64, R9, memory(RSP, -8)));
            }
            _ => self.pieces(12),
        }
    }

    fn call(&mut self) {
        let function = self.random.one_of(&self.functions);
        let way = self.random.below(3);
        if way == 0 {
            return self.branch(Code::Call_rel32_64, function);
        }
        self.free(Instruction::with2(
            Code::Lea_r64_m,
            RSI,
            memory(RIP, function as i64),
        ));
        if way == 1 {
            return self.free(Instruction::with1(Code::Call_rm64, RSI));
        }
        self.free(Instruction::with2(Code::Mov_rm64_r64, memory(RSP, 16), RSI));
        self.free(Instruction::with1(Code::Call_rm64, memory(RSP, 16)));
    }
}
