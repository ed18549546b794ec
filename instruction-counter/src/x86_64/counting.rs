//! Which counters a block needs, and the code that raises them.
//!
//! Most of a block's cost is fixed, and one counter stands for all of it. A [`Charge`] is a cost
//! that depends on the run: on a mask, a repeat count, or whether an address is in a stack.

use iced_x86::Register::{AL, EAX, RAX, RCX};
use iced_x86::{Code, MemoryOperand, Register};

use super::assembler::{Assembler, at, emit, field, low32, offset};
use super::block::DecodedBlock;
use super::cost::{Mask, Times};
use super::writer::Writer;
use crate::counts::Quantity;
use crate::runtime::translations::{Price, Suspect};

/// A cost that is worked out just before an instruction runs.
pub struct Charge {
    price: Price,
    times: Times,
    /// It is waived if this register points into a stack. The number is of the likelier stack.
    unless_on_stack: Option<(Register, usize)>,
}

/// How the cost of a block is counted.
pub struct BlockCounters {
    /// The cost of each run of the block.
    pub price: Price,
    /// The charges before each step.
    pub charges: Vec<Vec<Charge>>,
}

impl BlockCounters {
    /// `suspects` has an entry for each access of `block`.
    pub fn new(block: &DecodedBlock, suspects: &[Suspect]) -> Self {
        let mut suspects = suspects.iter().copied();
        let mut counters = Self {
            price: Vec::new(),
            charges: Vec::new(),
        };
        if block.is_spin_loop() {
            counters.price.push((Quantity::Spins, 1));
        }
        if block.is_turn() {
            counters.price.push((Quantity::Turns, 1));
        }
        // For each register, the first step at which it has had its present value.
        let mut unchanged_since = [0; 16];
        for (position, step) in block.steps.iter().enumerate() {
            counters.charges.push(Vec::new());
            if let Some((quantity, amount, times)) = step.cost.operation {
                counters.add(position, (quantity, amount), times, None);
                if step.cost.is_fused {
                    counters.add(position, (Quantity::FusedFlops, amount), times, None);
                }
            }
            let with_stack = |bytes| (Quantity::BytesWithStack, bytes);
            if let bytes @ 1.. = step.cost.stack_bytes() {
                counters.add(position, with_stack(bytes), Times::Once, None);
            }
            for access in &step.cost.accesses {
                let base = access.operand.base();
                let suspect = suspects.next().flatten().map(|stack| (base, stack.into()));
                // One test of a register serves all accesses through it, best where flags are dead.
                let place = match (suspect, access.times) {
                    (Some(_), Times::Once) => {
                        let first = unchanged_since[base.number()];
                        (first..=position)
                            .find(|&at| !block.steps[at].flags_live)
                            .unwrap_or(first)
                    }
                    _ => position,
                };
                for amount in access.amounts() {
                    counters.add(place, amount, access.times, suspect);
                    counters.add(position, with_stack(amount.1), access.times, None);
                }
            }
            for (number, since) in (0u32..).zip(&mut unchanged_since) {
                if step.written.contains(RAX + number) {
                    *since = position + 1;
                }
            }
        }
        counters
    }

    fn add(
        &mut self,
        step: usize,
        (quantity, amount): (Quantity, u32),
        times: Times,
        unless_on_stack: Option<(Register, usize)>,
    ) {
        let price = if times == Times::Once && unless_on_stack.is_none() {
            &mut self.price
        } else {
            let charges = &mut self.charges[step];
            let alike = |charge: &Charge| {
                (charge.times, charge.unless_on_stack) == (times, unless_on_stack)
            };
            let position = charges.iter().position(alike).unwrap_or_else(|| {
                charges.push(Charge {
                    price: Vec::new(),
                    times,
                    unless_on_stack,
                });
                charges.len() - 1
            });
            &mut charges[position].price
        };
        match price.iter_mut().find(|(known, _)| *known == quantity) {
            Some((_, sum)) => *sum += amount,
            None => price.push((quantity, amount)),
        }
    }

    pub fn needs_scratch(&self) -> bool {
        let mut charges = self.charges.iter().flatten();
        charges.any(|charge| matches!(charge.times, Times::Lanes(_)))
    }
}

impl Writer<'_> {
    pub fn increment(&mut self, counter: MemoryOperand, flags_live: bool) {
        if !flags_live {
            return emit!(self.hot, Inc_rm64, counter);
        }
        self.hot.save(field!(cpu.parked_rax), RAX);
        self.hot.load(RAX, counter);
        self.hot.lea(RAX, offset(RAX, 1));
        self.hot.store(counter, RAX);
        self.hot.restore(RAX, field!(cpu.parked_rax));
    }

    /// Counts `charges`. Returns a counter that must be refunded after the instruction, if any.
    pub fn charge(
        &mut self,
        charges: Vec<Charge>,
        scratch: Register,
        flags_live: bool,
    ) -> Option<MemoryOperand> {
        let keeps_flags = flags_live && !charges.is_empty();
        if keeps_flags {
            save_flags(&mut self.hot);
        }
        let mut to_refund = None;
        for charge in charges {
            let counter = at(self.translations.add_counter(charge.price, None));
            match charge.unless_on_stack {
                None => add(&mut self.hot, counter, charge.times, scratch),
                Some((base, likely)) => self.unless_on_stack(base, likely, |code| {
                    add(code, counter, charge.times, scratch)
                }),
            }
            if charge.times == Times::UntilStopped {
                to_refund = Some(counter);
            }
        }
        if keeps_flags {
            restore_flags(&mut self.hot);
        }
        to_refund
    }

    /// Takes back the repeats that a string comparison did not make.
    pub fn refund_repeats(&mut self, counter: Option<MemoryOperand>) {
        if let Some(counter) = counter {
            self.keeping_flags(true, |code| emit!(code, Sub_rm64_r64, counter, RCX));
        }
    }

    /// Has `write` add code that changes the flags, which are put back if they are live.
    pub fn keeping_flags(&mut self, flags_live: bool, write: impl FnOnce(&mut Assembler)) {
        if flags_live {
            save_flags(&mut self.hot);
        }
        write(&mut self.hot);
        if flags_live {
            restore_flags(&mut self.hot);
        }
    }

    /// Runs the code that `count` writes, unless `base` points into either stack.
    fn unless_on_stack(
        &mut self,
        base: Register,
        likely: usize,
        count: impl FnOnce(&mut Assembler),
    ) {
        let stacks = self.hot.arena.data(field!(context.stacks));
        let bound = |stack: usize, end: usize| at(stacks + 8 * (2 * stack + end) as u64);
        let elsewhere = self.cold.here();
        emit!(self.hot, Cmp_r64_rm64, base, bound(likely, 0));
        self.hot.branch(Code::Jb_rel32_64, elsewhere);
        emit!(self.hot, Cmp_r64_rm64, base, bound(likely, 1));
        self.hot.branch(Code::Jae_rel32_64, elsewhere);
        let done = self.hot.here();

        emit!(self.cold, Cmp_r64_rm64, base, bound(1 - likely, 0));
        let below = self.cold.forward(Code::Jb_rel8_64);
        emit!(self.cold, Cmp_r64_rm64, base, bound(1 - likely, 1));
        self.cold.branch(Code::Jb_rel32_64, done);
        self.cold.land(below);
        count(&mut self.cold);
        self.cold.jump(done);
    }
}

/// Raises `counter` by what `times` comes to now. It changes the flags.
fn add(code: &mut Assembler, counter: MemoryOperand, times: Times, scratch: Register) {
    match times {
        Times::Once => emit!(code, Inc_rm64, counter),
        Times::Repeats | Times::UntilStopped => emit!(code, Add_rm64_r64, counter, RCX),
        Times::Lanes(mask) => {
            read_mask(code, mask, scratch);
            if mask.lanes < 32 {
                emit!(code, And_rm32_imm32, low32(scratch), mask.bits() as u32);
            }
            emit!(code, Popcnt_r64_rm64, scratch, scratch);
            emit!(code, Add_rm64_r64, counter, scratch);
        }
    }
}

/// Puts a bit for each lane of `mask` in `register`, perhaps with others above them. Each
/// instruction used is one that a processor with such a mask has.
pub fn read_mask(code: &mut Assembler, mask: Mask, register: Register) {
    let is_wide = mask.register.is_ymm();
    let read = match (mask.register.is_k(), mask.lanes, mask.lane_bytes) {
        (true, 33.., _) => return emit!(code, VEX_Kmovq_r64_kr, register, mask.register),
        (true, 17.., _) => Code::VEX_Kmovd_r32_kr,
        (true, ..) => Code::VEX_Kmovw_r32_kr,
        (false, _, 1) => Code::Pmovmskb_r32_xmm,
        (false, _, 4) if is_wide => Code::VEX_Vmovmskps_r32_ymm,
        (false, _, 4) => Code::VEX_Vmovmskps_r32_xmm,
        (false, ..) if is_wide => Code::VEX_Vmovmskpd_r32_ymm,
        (false, ..) => Code::VEX_Vmovmskpd_r32_xmm,
    };
    emit!(code, (read), low32(register), mask.register);
}

/// `pushf` would write below the stack pointer, and `popf` is slow.
pub fn save_flags(code: &mut Assembler) {
    code.save(field!(cpu.parked_rax), RAX);
    emit!(code, Lahf);
    emit!(code, Seto_rm8, AL);
    let parked = code.data(field!(cpu.parked_flags));
    emit!(code, Mov_rm32_r32, parked, EAX);
    code.restore(RAX, field!(cpu.parked_rax));
}

pub fn restore_flags(code: &mut Assembler) {
    code.save(field!(cpu.parked_rax), RAX);
    let parked = code.data(field!(cpu.parked_flags));
    emit!(code, Mov_r32_rm32, EAX, parked);
    // This overflows exactly if `seto` stored 1.
    emit!(code, Add_AL_imm8, AL, 0x7f);
    emit!(code, Sahf);
    code.restore(RAX, field!(cpu.parked_rax));
}
