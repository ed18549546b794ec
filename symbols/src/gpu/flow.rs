//! Follows values through a function: which arguments an address comes from, and what each instruction waits for.

use std::collections::{BTreeMap, BTreeSet};

use kroof_core::profile::{Addressing, Argument, GpuInstruction, GpuOperation};

use super::cubin::{Cubin, Routine};
use super::sass::{BYTES, Effect, Instruction, SCOREBOARDS};

/// About how many instructions nvcc spends on a division: of doubles, of integers, and of floats.
const DIVISION_LENGTHS: [u8; 3] = [16, 18, 10];
/// The rest of a division lies within so many instructions of its estimate.
const NEAR: usize = 12;

/// What a register may hold.
#[derive(Clone, PartialEq)]
struct Value {
    arguments: BTreeSet<Argument>,
    addressing: Addressing,
}

impl Value {
    fn new(addressing: Addressing) -> Self {
        Self {
            arguments: BTreeSet::new(),
            addressing,
        }
    }

    fn join(&mut self, other: &Self) {
        self.arguments.extend(&other.arguments);
        self.addressing = self.addressing.max(other.addressing);
    }
}

#[derive(Clone, Default, PartialEq)]
struct State {
    registers: BTreeMap<usize, Value>,
    /// The instructions that may hold each scoreboard.
    holders: [BTreeSet<u64>; SCOREBOARDS],
    /// The barrier that has just been reached.
    barrier: Option<u64>,
}

impl State {
    fn join(&mut self, other: &Self) {
        for (&register, value) in &other.registers {
            self.registers
                .entry(register)
                .or_insert_with(|| value.clone())
                .join(value);
        }
        self.holders
            .iter_mut()
            .zip(&other.holders)
            .for_each(|(mine, theirs)| mine.extend(theirs));
        self.barrier = self.barrier.max(other.barrier);
    }

    /// Goes past the instruction at `offset`, and says what it does.
    fn step(&mut self, instruction: Instruction, offset: u64, cubin: &Cubin) -> GpuInstruction {
        let (operation, mut waits_for) =
            (instruction.operation(), BTreeSet::from_iter(self.barrier));
        instruction
            .awaits()
            .for_each(|board| waits_for.append(&mut self.holders[board]));
        if operation != GpuOperation::Plain {
            instruction
                .holds()
                .for_each(|board| self.holders[board].extend([offset]));
        }
        self.barrier = (operation == GpuOperation::Barrier).then_some(offset);

        let argument = |word: usize| {
            instruction
                .constant()
                .and_then(|(bank, at)| cubin.argument(bank, at + 4 * word as u32))
        };
        let mut input = Value::new(Addressing::Uniform);
        for source in instruction.sources() {
            input.join(
                self.registers
                    .get(&source)
                    .unwrap_or(&Value::new(Addressing::Computed)),
            );
        }
        let scattered = if input.addressing == Addressing::Uniform {
            Addressing::Uniform
        } else {
            Addressing::Indirect
        };
        for (registers, effect) in instruction.result().iter() {
            for (word, register) in registers.clone().enumerate() {
                let mut value = match *effect {
                    Effect::Computes {
                        mixes_bits: true, ..
                    }
                    | Effect::Loads => Value::new(scattered),
                    Effect::Computes {
                        moves_pointers: true,
                        ..
                    } if word == 0 => Value {
                        arguments: input.arguments.iter().copied().chain(argument(0)).collect(),
                        ..input
                    },
                    Effect::Computes { .. } => Value::new(input.addressing),
                    Effect::LoadsConstant => Value {
                        arguments: argument(word).into_iter().collect(),
                        addressing: Addressing::Uniform,
                    },
                    Effect::Identifies { varies: false } => Value::new(Addressing::Uniform),
                    Effect::Identifies { .. } | Effect::Unknown => Value::new(Addressing::Computed),
                };
                self.registers
                    .get(&register)
                    .filter(|_| instruction.is_conditional())
                    .inspect(|old| value.join(old));
                self.registers.insert(register, value);
            }
        }
        let address = if operation.is_global() {
            input
        } else {
            Value::new(Addressing::default())
        };
        GpuInstruction {
            operation,
            bytes: instruction.bytes() * u8::from(operation.is_global()),
            arguments: address.arguments.into_iter().collect(),
            addressing: address.addressing,
            waits_for: waits_for.into_iter().collect(),
            ..GpuInstruction::default()
        }
    }
}

/// Each instruction of the cubin's function.
pub fn describe(cubin: &Cubin) -> Vec<GpuInstruction> {
    let code = Instruction::all(cubin.code, cubin.architecture);
    let target = |number: usize| {
        code[number]
            .target(number as u64 * BYTES)
            .map(|it| (it / BYTES) as usize)
            .filter(|&it| it < code.len())
    };
    let targets: BTreeSet<_> = (0..code.len()).filter_map(target).collect();
    let mut described = vec![GpuInstruction::default(); code.len()];
    let (mut entries, mut pending) = (BTreeMap::from([(0, State::default())]), BTreeSet::from([0]));
    while let Some(start) = pending.pop_first() {
        let mut state = entries[&start].clone();
        for (number, &instruction) in code.iter().enumerate().skip(start) {
            described[number] = state.step(instruction, number as u64 * BYTES, cubin);
            // What no known jump leads to is reached through a table, about as the code before it is.
            let next = Some(number + 1)
                .filter(|next| instruction.falls_through() || !targets.contains(next));
            for to in target(number)
                .into_iter()
                .chain(next.filter(|it| targets.contains(it)))
            {
                let before = entries.get(&to).cloned();
                let entry = entries.entry(to).or_default();
                entry.join(&state);
                pending.extend((before.as_ref() != Some(entry)).then_some(to));
            }
            if targets.contains(&(number + 1)) {
                break;
            }
        }
    }
    let is_unoptimised = cubin.is_unoptimised();
    for (number, instruction) in described.iter_mut().enumerate() {
        instruction.is_unoptimised = is_unoptimised;
        instruction.division_length = match cubin.routine_at(number as u64 * BYTES) {
            Some(routine) => routine.divides.into(),
            None => division_length(&code, number),
        };
    }
    described
}

/// An estimate that is used as it is needs neither a routine for hard cases nor a conversion.
fn division_length(code: &[Instruction], number: usize) -> u8 {
    let near = &code[number.saturating_sub(NEAR)..(number + NEAR).min(code.len())];
    match code[number] {
        it if it.operation() != GpuOperation::Division => 0,
        it if it.estimates_double() => DIVISION_LENGTHS[0],
        _ if near.iter().any(|it| it.is_call()) => DIVISION_LENGTHS[2],
        _ if near.iter().any(|it| it.converts_to_integer()) => DIVISION_LENGTHS[1],
        _ => 1,
    }
}

/// The offsets of the calls of `routine`.
pub fn callers(cubin: &Cubin, routine: &Routine) -> Vec<u64> {
    let code = (0..)
        .step_by(BYTES as usize)
        .zip(Instruction::all(cubin.code, cubin.architecture));
    code.filter(|(at, it)| it.is_call() && it.target(*at) == Some(routine.offsets.start))
        .map(|it| it.0)
        .collect()
}
