//! Decodes as much of an instruction, from Volta on, as a diagnosis needs.
//!
//! NVIDIA does not publish the encoding. The tests compare it with what `nvdisasm` prints.

use kroof_core::profile::GpuOperation;

pub const BYTES: u64 = 16;
pub const SCOREBOARDS: usize = 6;
/// Uniform registers are numbered after the threads' own, and then come the predicates.
const UNIFORM: usize = 256;
const PREDICATES: usize = 512;

#[derive(Clone, Copy)]
pub struct Instruction {
    bits: u128,
    architecture: u32,
}

/// What an instruction does to its result registers.
pub enum Effect {
    /// Arithmetic, through which a pointer may pass if it `moves_pointers`.
    Computes {
        moves_pointers: bool,
        mixes_bits: bool,
    },
    LoadsConstant,
    /// From global or shared memory.
    Loads,
    /// Reads a special register, which may differ between the threads of a warp.
    Identifies {
        varies: bool,
    },
    Unknown,
}

impl Instruction {
    pub fn all(code: &[u8], architecture: u32) -> Vec<Self> {
        code.as_chunks()
            .0
            .iter()
            .map(|it| Self {
                bits: u128::from_le_bytes(*it),
                architecture,
            })
            .collect()
    }

    fn field(self, from: u32, width: u32) -> usize {
        (self.bits >> from) as usize & ((1 << width) - 1)
    }

    fn opcode(self) -> usize {
        self.field(0, 9)
    }

    /// Whether it is arithmetic on uniform registers.
    fn is_uniform(self) -> bool {
        (0x080..0x0b9).contains(&self.opcode())
    }

    /// Its opcode, or that of its kin on the threads' registers.
    fn plain_opcode(self) -> usize {
        self.opcode() - if self.is_uniform() { 0x080 } else { 0 }
    }

    /// The register that a field names, unless it is the one that reads as zero.
    fn register(self, from: u32, is_uniform: bool) -> Option<usize> {
        match (is_uniform, self.architecture) {
            (false, _) => Some(self.field(from, 8)).filter(|&it| it != 255),
            (true, ..100) => Some(self.field(from, 6))
                .filter(|&it| it != 63)
                .map(|it| it + UNIFORM),
            (true, _) => Some(self.field(from, 8))
                .filter(|&it| it != 255)
                .map(|it| it + UNIFORM),
        }
    }

    /// The predicate that a field names, unless it is the one that is always true.
    fn predicate(self, from: u32) -> Option<usize> {
        Some(self.field(from, 3))
            .filter(|&it| it != 7 && !self.is_uniform())
            .map(|it| it + PREDICATES)
    }

    pub fn operation(self) -> GpuOperation {
        use GpuOperation::*;
        match self.opcode() {
            0x180 | 0x181 | 0x1ae => Load,
            0x185 | 0x186 => Store,
            0x18a | 0x18b | 0x18e | 0x1a2 | 0x1a3 | 0x1a6 | 0x1a8 | 0x1a9 => Atomic,
            0x183 | 0x187 => Local,
            0x184 | 0x188 | 0x03b => Shared,
            0x18c | 0x18d => SharedAtomic,
            0x11d => Barrier,
            0x108 if (4..=8).contains(&self.field(74, 4)) => Division,
            _ => Plain,
        }
    }

    /// Whether it is the estimate for a division or a root of doubles.
    pub fn estimates_double(self) -> bool {
        self.opcode() == 0x108 && matches!(self.field(74, 4), 6 | 7)
    }

    pub fn converts_to_integer(self) -> bool {
        self.opcode() == 0x105
    }

    /// What a load or a store moves for each thread.
    pub fn bytes(self) -> u8 {
        match self.opcode() {
            0x0b9 | 0x180..=0x188 | 0x1ac => [1, 1, 2, 2, 4, 8, 16, 16][self.field(73, 3)],
            _ => 0,
        }
    }

    pub fn is_conditional(self) -> bool {
        // A branch has a second predicate, and forms that depend on the warp.
        self.field(12, 4) != 7
            || self.opcode() == 0x147
                && (self.field(87, 4) != 7 || self.field(32, 2) != 0 || self.field(91, 1) != 0)
    }

    pub fn is_call(self) -> bool {
        self.opcode() == 0x144
    }

    pub fn falls_through(self) -> bool {
        !matches!(self.opcode(), 0x147 | 0x149 | 0x14d | 0x150) || self.is_conditional()
    }

    /// Where a branch or a call at `offset` goes.
    pub fn target(self, offset: u64) -> Option<u64> {
        let high = ((self.bits >> 34) as i64) << 16 >> 16;
        let words = if self.architecture < 90 {
            high
        } else {
            high << 8 | self.field(16, 8) as i64
        };
        (offset + BYTES)
            .checked_add_signed(words * 4)
            .filter(|_| matches!(self.opcode(), 0x144 | 0x147))
    }

    /// The scoreboards that it holds until it has read its operands, and written its result.
    pub fn holds(self) -> impl Iterator<Item = usize> {
        [self.field(110, 3), self.field(113, 3)]
            .into_iter()
            .filter(|&it| it < SCOREBOARDS)
    }

    pub fn awaits(self) -> impl Iterator<Item = usize> {
        (0..SCOREBOARDS).filter(move |it| self.field(116, 6) >> it & 1 == 1)
    }

    /// Whether arithmetic has a first operand, and a third, beside the one that may be a constant.
    fn operands(self) -> Option<[bool; 2]> {
        match self.plain_opcode() {
            0x002 | 0x013 | 0x045 | 0x100 | 0x101 | 0x104..=0x113 => Some([false, false]),
            0x007..=0x00c
            | 0x017
            | 0x01a
            | 0x020
            | 0x021
            | 0x028
            | 0x02a
            | 0x035
            | 0x036
            | 0x048 => Some([true, false]),
            0x029 => Some([true, self.field(9, 3) == 1]),
            0x010..=0x012 | 0x016 | 0x019 | 0x023..=0x025 | 0x027 | 0x02b | 0x046 => {
                Some([true, true])
            }
            _ => None,
        }
    }

    /// The registers that arithmetic reads, or that an address is made of.
    pub fn sources(self) -> impl Iterator<Item = usize> {
        let (is_uniform, form) = (self.is_uniform(), self.field(9, 3));
        let sources = match (self.operands(), self.opcode()) {
            (Some([first, third]), opcode) => [
                // A selection goes by a comparison, as in a binary search.
                self.predicate(87).filter(|_| opcode == 0x007),
                self.register(24, is_uniform).filter(|_| first),
                self.register(32, is_uniform || form > 5)
                    .filter(|_| form == 1 && opcode != 0x029 || form > 5),
                self.register(64, is_uniform).filter(|_| third),
            ],
            (None, opcode) => {
                let base = self.register(
                    if matches!(opcode, 0x180 | 0x181) {
                        32
                    } else {
                        64
                    },
                    true,
                );
                [
                    self.register(24, false),
                    base.filter(|_| {
                        self.field(91, 1) == 1
                            && matches!(opcode, 0x180 | 0x181 | 0x185 | 0x186 | 0x18e)
                    }),
                    None,
                    None,
                ]
            }
        };
        sources.into_iter().flatten()
    }

    /// The bank and the offset of the constant that it reads, if those are fixed.
    pub fn constant(self) -> Option<(u8, u32)> {
        let offset = match self.opcode() {
            0x182 if self.register(24, false).is_none() => self.field(38, 16),
            0x0b9 if self.field(9, 3) == 5 => self.field(38, 16),
            0x1ac if self.register(24, true).is_none() => self.field(37, 17),
            _ if self.operands().is_some() && matches!(self.field(9, 3), 3 | 5) => {
                self.field(38, 16)
            }
            _ => return None,
        };
        Some((self.field(54, 5) as u8, offset as u32))
    }

    /// The registers that it writes, and how.
    pub fn result(self) -> Option<(std::ops::Range<usize>, Effect)> {
        let (opcode, words) = (
            self.plain_opcode(),
            usize::from(self.bytes()).div_ceil(4).max(1),
        );
        let (count, effect) = match opcode {
            0x00b | 0x00c | 0x02a => {
                return self.predicate(81).map(|it| {
                    (
                        it..it + 1,
                        Effect::Computes {
                            moves_pointers: false,
                            mixes_bits: false,
                        },
                    )
                });
            }
            // Other tests, stores, reductions, barriers and jumps.
            0x004
            | 0x01c
            | 0x034
            | 0x102
            | 0x118
            | 0x11a
            | 0x11d
            | 0x140..=0x15f
            | 0x185..=0x188
            | 0x18e
            | 0x18f
            | 0x192
            | 0x1a6
            | 0x1ab
            | 0x1ae
            | 0x1af => return None,
            0x0b9 | 0x182 | 0x1ac => (words, Effect::LoadsConstant),
            0x180 | 0x181 | 0x184 | 0x18a..=0x18d | 0x1a3 | 0x1a8 | 0x1a9 => (words, Effect::Loads),
            0x119 | 0x1c3 => (
                1,
                Effect::Identifies {
                    varies: !(0x25..=0x27).contains(&self.field(72, 8)) && opcode == 0x119,
                },
            ),
            0x0ca => (
                1,
                Effect::Computes {
                    moves_pointers: true,
                    mixes_bits: false,
                },
            ),
            _ if self.operands().is_some() => {
                let moves_pointers = matches!(
                    opcode,
                    0x002 | 0x007 | 0x010 | 0x011 | 0x024 | 0x025 | 0x035 | 0x036
                );
                let mixes_bits =
                    opcode == 0x012 && matches!(self.field(72, 8), 0x3c | 0x5a | 0x66 | 0x96);
                (
                    1 + usize::from(matches!(opcode, 0x025 | 0x028 | 0x029 | 0x02b)),
                    Effect::Computes {
                        moves_pointers,
                        mixes_bits,
                    },
                )
            }
            _ => (words, Effect::Unknown),
        };
        let first = self.register(
            16,
            self.is_uniform() || matches!(opcode, 0x0b9..=0x0ff | 0x1ac | 0x1c3),
        )?;
        Some((first..first + count, effect))
    }
}
