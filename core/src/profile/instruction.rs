//! What a machine instruction does, in terms that hold for any instruction set.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::absent::is_default;

/// One instruction. It gives no constant and no opcode, so the program cannot be rebuilt from it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Instruction {
    /// Its size in bytes.
    pub length: u8,
    /// What it does, besides loading and storing.
    pub operation: Operation,
    /// The size of one element of its data; 0 where it has none.
    #[serde(skip_serializing_if = "is_default")]
    pub element_bytes: u8,
    /// How many elements it works on; 0 for a scalar instruction.
    #[serde(skip_serializing_if = "is_default")]
    pub lanes: u8,
    /// The registers that its result depends on, without those that only form an address.
    #[serde(skip_serializing_if = "is_default")]
    pub reads: Registers,
    /// The registers that it writes.
    #[serde(skip_serializing_if = "is_default")]
    pub writes: Registers,
    /// Its operand in memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<MemoryOperand>,
    /// The offset, in the same module, that a direct branch, jump or call goes to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<u64>,
    /// The offset of the pointer that an indirect jump or call goes through, where that is fixed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slot: Option<u64>,
}

/// The kinds of instruction that differ in cost.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    /// A load, a store, a broadcast from memory, a copy between registers, or padding.
    Move,
    /// Integer addition, comparison, logic, shifts and conditional moves, scalar or vector.
    Integer,
    /// Integer multiplication.
    IntegerMultiply,
    /// Integer division.
    IntegerDivide,
    /// Floating-point addition or subtraction.
    FloatAdd,
    /// Floating-point multiplication.
    FloatMultiply,
    /// A fused multiply-add.
    FloatFma,
    /// Floating-point division.
    FloatDivide,
    /// A square root.
    FloatSqrt,
    /// Floating-point comparison, minimum, rounding, conversion or approximate reciprocal.
    FloatOther,
    /// A movement of elements between lanes.
    Shuffle,
    /// A vector load or store with an address for each lane.
    Gather,
    /// A block copy or fill of a length that is known only as it runs.
    Repeat,
    /// An atomic update of memory, or a full memory fence.
    Atomic,
    /// The hint of a spin loop.
    Pause,
    /// A conditional branch.
    Branch,
    /// An unconditional jump.
    Jump,
    /// A call.
    Call,
    /// A return.
    Return,
    /// A system call.
    SystemCall,
    /// Anything else.
    #[default]
    #[serde(other)]
    Other,
}

/// A set of registers, a bit each. The numbers mean nothing but which instructions share one; the
/// flags are a register, and the stack pointer and the instruction pointer are left out.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "Vec<u8>", into = "Vec<u8>")]
#[schemars(with = "Vec<u8>")]
pub struct Registers(pub u128);

impl Registers {
    /// How many registers can be told apart.
    pub const LIMIT: usize = 128;

    /// Their numbers, in rising order.
    pub fn iter(self) -> impl Iterator<Item = u8> {
        let mut left = self.0;
        std::iter::from_fn(move || {
            let lowest = (left != 0).then(|| left.trailing_zeros() as u8)?;
            left &= left - 1;
            Some(lowest)
        })
    }
}

impl From<Vec<u8>> for Registers {
    fn from(numbers: Vec<u8>) -> Self {
        let bit = |number: u8| 1_u128.checked_shl(number.into()).unwrap_or(0);
        Self(numbers.into_iter().fold(0, |set, number| set | bit(number)))
    }
}

impl From<Registers> for Vec<u8> {
    fn from(registers: Registers) -> Self {
        registers.iter().collect()
    }
}

/// What an instruction loads or stores.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct MemoryOperand {
    /// The bytes that one execution loads, with every lane active.
    #[serde(skip_serializing_if = "is_default")]
    pub loads: u16,
    /// The bytes that it stores.
    #[serde(skip_serializing_if = "is_default")]
    pub stores: u16,
    /// What kind of memory it is.
    #[serde(skip_serializing_if = "is_default")]
    pub storage: Storage,
    /// The registers that form the address.
    #[serde(skip_serializing_if = "is_default")]
    pub address: Registers,
    /// In a [`Storage::Frame`], the distance from the stack or frame pointer.
    #[serde(skip_serializing_if = "is_default")]
    pub displacement: i32,
    /// Whether a store bypasses the caches.
    #[serde(skip_serializing_if = "is_default")]
    pub non_temporal: bool,
}

/// The kinds of memory. Only [`Storage::Data`] counts toward a kernel's bytes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Storage {
    /// Views and other data.
    #[default]
    Data,
    /// The running function's own stack frame: spills, saved registers and local arrays.
    Frame,
    /// A caller's part of the stack, such as the values that a lambda captured.
    Captured,
    /// The compiler's literal constants.
    Literal,
}
