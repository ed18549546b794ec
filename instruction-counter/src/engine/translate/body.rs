//! The counted copy of a block.
//!
//! ```text
//!         save the borrowed registers
//! again:  for each instruction: its run-time counts, its trace record, the instruction
//!         (the block's own counter goes wherever the flags are dead)
//!         in a loop of one block: count the turn in a register, and branch to `again`
//!         restore the borrowed registers
//!         the block's end
//! ```

use iced_x86::{Code, Register};

use super::Writer;
use super::assembler::{emit, offset};
use super::counting::Plan;
use crate::engine::block::{Block, End, Step};
use crate::engine::code_map::Module;
use crate::engine::stack::Suspicions;
use crate::engine::trace::Tracer;

/// A loop starts on a cache line, so that it is decoded no slower than the original.
const LOOP_ALIGNMENT: u64 = 64;

pub fn write(
    writer: &mut Writer,
    module: &Module,
    block: &Block,
    suspicions: Suspicions,
    tracer: Option<&mut Tracer>,
) {
    let mut plan = Plan::new(block, suspicions);
    let has_accesses = block
        .steps
        .iter()
        .any(|step| !step.cost.accesses.is_empty());
    let mut tracer = tracer.filter(|_| has_accesses);

    let mut free = block.used.others().rev();
    let mut borrow_if = |is_needed: bool| is_needed.then(|| free.next()).flatten();
    let is_relative = |step: &Step| step.instruction.is_ip_rel_memory_operand();
    let needs_scratch =
        tracer.is_some() || plan.needs_scratch() || block.steps.iter().any(is_relative);
    let borrowed = [
        borrow_if(needs_scratch),
        borrow_if(tracer.is_some()),
        // A counter in memory would make each turn of a short loop wait for the one before.
        borrow_if(block.is_loop() && !plan.price.is_empty()),
    ];
    let [scratch, cursor, turns] = borrowed.map(Option::unwrap_or_default);
    let borrowed = (0..)
        .zip(borrowed)
        .filter_map(|(slot, register)| Some((slot, register?)));

    for (slot, register) in borrowed.clone() {
        writer
            .hot
            .store(context!(writer.layout, borrowed[slot]), register);
    }
    if tracer.is_some() {
        writer
            .hot
            .load(cursor, context!(writer.layout, trace_cursor));
    }
    let price = std::mem::take(&mut plan.price);
    let mut counter = (!price.is_empty()).then(|| writer.counter(price));
    let loop_counter = counter.take_if(|_| turns != Register::None);
    if let Some(counter) = loop_counter {
        writer.hot.load(turns, counter);
        writer.hot.align(LOOP_ALIGNMENT);
    }

    let again = writer.hot.here();
    if tracer.is_some() {
        writer.make_room_in_trace(cursor, &block.steps[0]);
    }
    let mut traced_bytes = 0;
    for (position, (step, charges)) in block.steps.iter().zip(plan.charges).enumerate() {
        let is_last = position + 1 == block.steps.len();
        if let Some(counter) = counter.take_if(|_| !step.flags_live || is_last) {
            writer.increment(counter, step.flags_live);
        }
        let unspent = writer.charge(charges, scratch, step.flags_live);
        if let Some(tracer) = &mut tracer {
            for access in &step.cost.accesses {
                traced_bytes +=
                    writer.record(access, tracer, offset(cursor, traced_bytes), scratch);
            }
        }
        if !is_last || block.end == End::FallThrough {
            copy(writer, module, step, scratch);
        }
        writer.refund_repeats(unspent);
    }

    if tracer.is_some() {
        writer.hot.lea(cursor, offset(cursor, traced_bytes));
    }
    if let Some(counter) = loop_counter {
        writer.hot.lea(turns, offset(turns, 1));
        writer
            .hot
            .branch(block.last().code().as_near_branch(), again);
        writer.hot.store(counter, turns);
    }
    if tracer.is_some() {
        writer
            .hot
            .store(context!(writer.layout, trace_cursor), cursor);
    }
    for (slot, register) in borrowed {
        writer
            .hot
            .load(register, context!(writer.layout, borrowed[slot]));
    }
    match loop_counter {
        Some(_) => writer.go_to(block.last().next_ip()),
        None => writer.end_block(block.end, block.last()),
    }
}

/// Copies an instruction. One that addresses memory relative to itself gets the address in a
/// register instead, since the cache may be more than 2 GB away.
fn copy(writer: &mut Writer, module: &Module, step: &Step, scratch: Register) {
    let (code, mut instruction) = (&mut writer.hot, step.instruction);
    if !instruction.is_ip_rel_memory_operand() {
        return code.raw(&module.code_from(instruction.ip())[..instruction.len()]);
    }
    let address = instruction.ip_rel_memory_address();
    if instruction.code() == Code::Lea_r64_m {
        return emit!(code, Mov_r64_imm64, instruction.op0_register(), address);
    }
    // An instruction that names `ah`, `bh`, `ch` or `dh` can use none of `r8` to `r15`.
    let is_high_byte =
        |operand| (Register::AH..=Register::BH).contains(&instruction.op_register(operand));
    let base = match (0..instruction.op_count()).any(is_high_byte) {
        true => step.used.others().next().unwrap_or(scratch),
        false => scratch,
    };
    if base != scratch {
        code.copy(scratch, base);
    }
    code.set(base, address);
    instruction.set_memory_base(base);
    instruction.set_memory_displacement64(0);
    instruction.set_memory_displ_size(0);
    code.push(Ok(instruction));
    if base != scratch {
        code.copy(base, scratch);
    }
}
