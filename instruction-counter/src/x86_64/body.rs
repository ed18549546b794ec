//! The counted copy of a block.
//!
//! ```text
//!         spend fuel, and save the borrowed registers
//! again:  in a burst: the block's own record
//!         for each instruction: its run-time counts, its trace record, the instruction
//!         (the block's own counter goes wherever the flags are dead)
//!         in a loop of one block: branch to `again`, which counts the turn in a register
//!         restore the borrowed registers
//!         the block's end
//! ```

use std::sync::Arc;

use iced_x86::{Code, Register};

use super::assembler::{Assembler, at, emit, field, offset};
use super::block::{DecodedBlock, End, Step};
use super::counting::BlockCounters;
use super::writer::Writer;
use super::{stack, subnormals, tracing};
use crate::counts::Quantity;
use crate::runtime::bursts::Shape;
use crate::runtime::calls::Intercept;
use crate::runtime::modules::Module;
use crate::runtime::translations::Tracing;

/// A loop starts on a cache line, so that it is decoded no slower than the original.
const LOOP_ALIGNMENT: u64 = 64;

/// About how many picoseconds counting adds to a run of `block`. A lookup is dear; a turn of a loop
/// of one block is counted in a register.
fn added_picoseconds(block: &DecodedBlock) -> u32 {
    match block.end {
        End::Return | End::IndirectCall | End::IndirectJump => 5000,
        _ if block.is_loop() => 100,
        _ => 400,
    }
}

pub fn write(writer: &mut Writer, module: &Module, block: &DecodedBlock) {
    let (translations, first) = (&mut *writer.translations, &block.steps[0]);
    let (suspects, storage) = stack::classify(block, translations.arena.data());
    let mut counters = BlockCounters::new(block, &suspects);
    (counters.price).push((Quantity::AddedPicoseconds, added_picoseconds(block)));
    let tally = match module.intercept(block.address()) {
        Some(Intercept::Tally(quantity)) => {
            Some(translations.add_counter(vec![(quantity, 1)], None))
        }
        _ => None,
    };
    let accesses = || block.steps.iter().flat_map(|step| &step.cost.accesses);
    let (traces, shape_number) = match &translations.tracing {
        Tracing::Nothing => (false, None),
        Tracing::Caches(_) => (accesses().next().is_some(), None),
        Tracing::Bursts(shapes) => (true, Some(shapes.len() as i32)),
    };
    let is_relative = |step: &Step| step.instruction.is_ip_rel_memory_operand();
    let needs_scratch = traces || counters.needs_scratch() || block.steps.iter().any(is_relative);

    // One counter stands both for the block's executions and for its fixed cost.
    let code = block.address()..block.last().next_ip();
    let starts = block
        .steps
        .iter()
        .map(|step| (step.instruction.ip() - block.address()) as u16);
    let described = (!module.is_free(block.address()))
        .then(|| Arc::new(module.block(code, starts.collect(), storage, block.expense())));
    let mut counter =
        (described.clone()).map(|it| at(translations.add_counter(counters.price, Some(it))));

    let mut free = block.used.others().rev();
    let mut borrow_if = |is_needed: bool| is_needed.then(|| free.next()).flatten();
    // A counter in memory would make each turn of a short loop wait for the one before.
    let is_turn = block.is_turn() && counter.is_some() && shape_number.is_none();
    let borrowed = [needs_scratch, traces, is_turn && block.is_loop()].map(&mut borrow_if);
    let [scratch, cursor, turns] = borrowed.map(Option::unwrap_or_default);
    let fields = (field!(cpu.borrowed)..).step_by(8).zip(borrowed);
    let borrowed = fields.filter_map(|(field, register)| Some((field, register?)));
    let give_back = |code: &mut Assembler| {
        if traces {
            code.save(field!(context.trace_cursor), cursor);
        }
        (borrowed.clone()).for_each(|(field, register)| code.restore(register, field));
    };

    let loop_counter = counter.take_if(|_| turns != Register::None);
    let watched = shape_number.and_then(|_| subnormals::last_arithmetic(block));
    let own_words = u32::from(shape_number.is_some()) + u32::from(watched.is_some());
    writer.stand_for(Some(block.address()));
    if shape_number.is_some() {
        writer.spend(
            own_words + accesses().map(tracing::most_words).sum::<u32>(),
            first,
        );
    } else if is_turn && loop_counter.is_none() {
        writer.spend(1, first);
    }
    if let Some(tally) = tally {
        writer.increment(at(tally), first.flags_live);
    }
    for (field, register) in borrowed.clone() {
        writer.hot.save(field, register);
    }
    if traces {
        writer.hot.restore(cursor, field!(context.trace_cursor));
    }
    if let Some(counter) = loop_counter {
        writer.begin_turns(turns, counter);
        writer.hot.align(LOOP_ALIGNMENT);
    }

    let again = writer.hot.here();
    if loop_counter.is_some() {
        writer.spend_turn(turns, block.address(), |writer| give_back(&mut writer.cold));
    }
    match shape_number {
        Some(number) => emit!(writer.hot, Mov_rm64_imm32, offset(cursor, 0), number),
        None if traces => writer.make_room_in_trace(cursor, first),
        None => {}
    }
    if watched.is_some() {
        writer.keeping_flags(first.flags_live, subnormals::watch);
    }
    let (mut traced_bytes, mut recorded) = (8 * i64::from(own_words), Vec::new());
    for (position, (step, charges)) in block.steps.iter().zip(counters.charges).enumerate() {
        let next = block.steps.get(position + 1);
        writer.stand_for(Some(step.instruction.ip()));
        if let Some(counter) = counter.take_if(|_| !step.flags_live || next.is_none()) {
            writer.increment(counter, step.flags_live);
        }
        let unspent = writer.charge(charges, scratch, step.flags_live);
        for access in step.cost.accesses.iter().filter(|_| traces) {
            let bytes = writer.record(access, offset(cursor, traced_bytes), scratch);
            recorded.extend((bytes > 0).then_some((position as u8, access.loads)));
            traced_bytes += bytes;
        }
        if next.is_some() || block.end == End::FallThrough {
            copy(writer, module, step, scratch);
        }
        writer.refund_repeats(unspent);
        if watched == Some(position) {
            let flags_live = next.map_or(block.leaves_flags_live, |next| next.flags_live);
            writer.keeping_flags(flags_live, |code| {
                subnormals::report(code, offset(cursor, 8))
            });
        }
    }
    if let Tracing::Bursts(shapes) = &mut writer.translations.tracing {
        shapes.push(Shape {
            block: described,
            has_subnormal_flag: watched.is_some(),
            accesses: recorded,
        });
    }

    if traces {
        writer.hot.lea(cursor, offset(cursor, traced_bytes));
    }
    if let Some(counter) = loop_counter {
        writer
            .hot
            .branch(block.last().code().as_near_branch(), again);
        writer.end_turns(turns, counter, block.leaves_flags_live);
    }
    give_back(&mut writer.hot);
    // In the middle of these, the stack is not as at any instruction of the program.
    match block.end {
        End::Return | End::IndirectCall => writer.stand_for(None),
        End::FallThrough => writer.stand_for(Some(block.last().next_ip())),
        _ => {}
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
