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

use super::assembler::{at, emit, field, offset};
use super::block::{DecodedBlock, End, Step};
use super::counting::BlockCounters;
use super::stack::Suspicions;
use super::writer::Writer;
use crate::runtime::modules::Module;

/// A loop starts on a cache line, so that it is decoded no slower than the original.
const LOOP_ALIGNMENT: u64 = 64;

pub fn write(writer: &mut Writer, module: &Module, block: &DecodedBlock) {
    let translations = &mut *writer.translations;
    let counters = BlockCounters::new(block, Suspicions::new(translations.arena.data()));
    let has_accesses = |step: &Step| !step.cost.accesses.is_empty();
    let traces = translations.tracer.is_some() && block.steps.iter().any(has_accesses);
    let is_relative = |step: &Step| step.instruction.is_ip_rel_memory_operand();
    let needs_scratch = traces || counters.needs_scratch() || block.steps.iter().any(is_relative);

    // One counter stands both for the block's executions and for its fixed cost.
    let mut counter = (!module.is_free(block.address())).then(|| {
        let described = module.block(block.address()..block.last().next_ip(), block.steps.len());
        at(translations.add_counter(counters.price, Some(described)))
    });

    let mut free = block.used.others().rev();
    let mut borrow_if = |is_needed: bool| is_needed.then(|| free.next()).flatten();
    // A counter in memory would make each turn of a short loop wait for the one before.
    let counts_turns = block.is_loop() && counter.is_some();
    let borrowed = [needs_scratch, traces, counts_turns].map(&mut borrow_if);
    let [scratch, cursor, turns] = borrowed.map(Option::unwrap_or_default);
    let fields = (field!(cpu.borrowed)..).step_by(8).zip(borrowed);
    let borrowed = fields.filter_map(|(field, register)| Some((field, register?)));

    for (field, register) in borrowed.clone() {
        writer.hot.save(field, register);
    }
    if traces {
        writer.hot.restore(cursor, field!(context.trace_cursor));
    }
    let loop_counter = counter.take_if(|_| turns != Register::None);
    if let Some(counter) = loop_counter {
        writer.hot.load(turns, counter);
        writer.hot.align(LOOP_ALIGNMENT);
    }

    let again = writer.hot.here();
    if traces {
        writer.make_room_in_trace(cursor, &block.steps[0]);
    }
    let mut traced_bytes = 0;
    for (position, (step, charges)) in block.steps.iter().zip(counters.charges).enumerate() {
        let is_last = position + 1 == block.steps.len();
        if let Some(counter) = counter.take_if(|_| !step.flags_live || is_last) {
            writer.increment(counter, step.flags_live);
        }
        let unspent = writer.charge(charges, scratch, step.flags_live);
        for access in &step.cost.accesses {
            traced_bytes += writer.record(access, offset(cursor, traced_bytes), scratch);
        }
        if !is_last || block.end == End::FallThrough {
            copy(writer, module, step, scratch);
        }
        writer.refund_repeats(unspent);
    }

    let code = &mut writer.hot;
    if traces {
        code.lea(cursor, offset(cursor, traced_bytes));
    }
    if let Some(counter) = loop_counter {
        code.lea(turns, offset(turns, 1));
        code.branch(block.last().code().as_near_branch(), again);
        code.store(counter, turns);
    }
    if traces {
        code.save(field!(context.trace_cursor), cursor);
    }
    for (field, register) in borrowed {
        code.restore(register, field);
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
