//! The loads and stores of an instruction.
//!
//! A masked access, a gather or a `rep` instruction counts the elements that it touches, a broadcast one,
//! and a prefetch nothing. The compiler's literals are left out, and with them those elements of a constant
//! table whose address is fixed at compile time.

use iced_x86::{Instruction, InstructionInfo, OpAccess, Register, UsedMemory};

use super::{Mask, Times, opmask};
use crate::cache_model::Transfer;
use crate::counts::Quantity;
use crate::runtime::trace::Layout;

/// Masked instructions that touch only the memory of their active lanes, beside arithmetic.
/// The others (permutations, broadcasts, insertions) read their whole operand.
const LANE_BY_LANE: &[&str] = &[
    "vmovap",
    "vmovup",
    "vmovdq",
    "vmovsd",
    "vmovss",
    "vpmov",
    "vcvt",
    "vcmp",
    "vpcmp",
    "vmin",
    "vmax",
    "vpmin",
    "vpmax",
    "vand",
    "vor",
    "vxor",
    "vpand",
    "vpor",
    "vpxor",
    "vpternlog",
    "vpadd",
    "vpsub",
    "vpmull",
    "vpabs",
    "vblendm",
    "vpblendm",
    "vptest",
    "vrndscale",
    "vscalef",
    "vgetexp",
    "vgetmant",
    "vrange",
    "vreduce",
    "vfpclass",
];

/// One memory operand.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub operand: UsedMemory,
    /// The size of one element: all of the operand, unless `times` says that there are several.
    pub bytes: u32,
    pub times: Times,
    pub layout: Layout,
    pub loads: bool,
    pub stores: bool,
    pub non_temporal: bool,
}

impl Access {
    /// What one element adds to the sums.
    pub fn amounts(&self) -> impl Iterator<Item = (Quantity, u32)> + use<> {
        let load = self.loads.then_some((Quantity::LoadBytes, self.bytes));
        let store = self.stores.then_some((Quantity::StoreBytes, self.bytes));
        load.into_iter().chain(store)
    }

    /// Whether it belongs to a string instruction that repeats.
    pub fn repeats(&self) -> bool {
        matches!(self.times, Times::Repeats | Times::UntilStopped)
    }

    /// How many elements a mask chooses from; 1 where there is none.
    pub fn lanes(&self) -> u32 {
        match self.times {
            Times::Lanes(mask) => mask.lanes,
            _ => 1,
        }
    }

    /// What it loads and stores if all of its lanes are active.
    pub fn unmasked_bytes(&self) -> u32 {
        self.amounts().map(|(_, bytes)| bytes * self.lanes()).sum()
    }

    pub fn transfer(&self) -> Transfer {
        match (self.stores, self.non_temporal) {
            (false, _) => Transfer::Load,
            (true, false) => Transfer::Store,
            (true, true) => Transfer::Stream,
        }
    }
}

/// The accesses of `instruction`, whose mnemonic in lower case is `name`.
pub fn of(
    instruction: &Instruction,
    info: &InstructionInfo,
    name: &str,
    is_arithmetic: bool,
) -> Vec<Access> {
    let operands = info.used_memory().iter();
    operands
        .filter_map(|&operand| {
            let (loads, stores) = match operand.access() {
                OpAccess::Read | OpAccess::CondRead => (true, false),
                OpAccess::Write | OpAccess::CondWrite => (false, true),
                OpAccess::ReadWrite | OpAccess::ReadCondWrite => (true, true),
                _ => return None,
            };
            let (bytes, times, layout) = extent(instruction, &operand, name, is_arithmetic);
            (bytes > 0 && !name.starts_with("cl")).then_some(Access {
                operand,
                bytes,
                times,
                layout,
                loads,
                stores,
                non_temporal: name.contains("movnt") || name.ends_with("maskmovdqu"),
            })
        })
        .collect()
}

/// The size of an element, how many there are, and where.
fn extent(
    instruction: &Instruction,
    operand: &UsedMemory,
    name: &str,
    is_arithmetic: bool,
) -> (u32, Times, Layout) {
    let whole = operand.memory_size().size() as u32;
    if instruction.is_string_instruction() {
        let times = match instruction.has_rep_prefix() || instruction.has_repne_prefix() {
            false => Times::Once,
            true if name.starts_with("cmps") || name.starts_with("scas") => Times::UntilStopped,
            true => Times::Repeats,
        };
        let element = instruction.memory_size().size() as u32;
        return (element, times, Layout::Contiguous);
    }
    if operand.vsib_size() != 0 {
        let mask = gather_mask(instruction, operand);
        let (index_bytes, scale) = (operand.vsib_size(), operand.scale());
        let layout = Layout::Indexed { index_bytes, scale };
        return (whole, Times::Lanes(mask), layout);
    }
    match mask(instruction, operand, name, is_arithmetic) {
        Some((mask, layout)) => (mask.lane_bytes, Times::Lanes(mask), layout),
        None => (whole, Times::Once, Layout::Contiguous),
    }
}

/// The mask that keeps part of `operand` from being accessed, if there is one.
fn mask(
    instruction: &Instruction,
    operand: &UsedMemory,
    name: &str,
    is_arithmetic: bool,
) -> Option<(Mask, Layout)> {
    let size = operand.memory_size();
    let (lanes, lane_bytes) = (size.element_count() as u32, size.element_size() as u32);
    let signs = |register, lanes, lane_bytes| {
        let mask = Mask {
            register,
            lanes,
            lane_bytes,
        };
        Some((mask, Layout::InLanes))
    };
    if name.ends_with("maskmovdqu") {
        return signs(instruction.op2_register(), 16, 1);
    }
    if name.starts_with("vmaskmov") || name.starts_with("vpmaskmov") {
        return signs(instruction.op1_register(), lanes, lane_bytes);
    }
    let mask = opmask(instruction, lanes, lane_bytes).filter(|_| !instruction.is_broadcast())?;
    if name.contains("compress") || name.contains("expand") {
        return Some((mask, Layout::Contiguous));
    }
    let lane_by_lane = is_arithmetic
        || name == "vmovsh"
        || LANE_BY_LANE.iter().any(|family| name.starts_with(family));
    lane_by_lane.then_some((mask, Layout::InLanes))
}

/// A gather has as many lanes as both its indices and its data have room for.
fn gather_mask(instruction: &Instruction, operand: &UsedMemory) -> Mask {
    let lane_bytes = operand.memory_size().size() as u32;
    let data = match instruction.op0_register() {
        Register::None => instruction.op1_register(),
        gathered => gathered,
    };
    let indices = operand.index().size() as u32 / operand.vsib_size();
    let lanes = indices.min(data.size() as u32 / lane_bytes);
    opmask(instruction, lanes, lane_bytes).unwrap_or(Mask {
        register: instruction.op2_register(),
        lanes,
        lane_bytes,
    })
}
