//! Runs a kernel one instruction at a time, and adds up what the generator declared.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{c_int, c_void};

use kroof_instruction_counter::{Counts, Quantity};
use libc::{REG_R10, REG_RCX, REG_RIP, REG_RSP, greg_t};

use crate::Function;
use crate::generator::Kernel;

type Registers = [greg_t; 23];

/// What one instruction does. A masked one is active in the lanes that `r10` has bits for.
#[derive(Clone, Default)]
pub struct Effect {
    pub lanes: usize,
    pub is_masked: bool,
    /// For each active lane.
    pub flops: Option<(Quantity, u64)>,
    pub accesses: Vec<Access>,
}

#[derive(Clone)]
pub struct Access {
    /// A register's index in the signal context.
    pub base: c_int,
    pub offset: i64,
    pub bytes: u64,
    pub quantity: Quantity,
    pub shape: Shape,
}

#[derive(Clone)]
pub enum Shape {
    Whole,
    /// An element for each active lane, at that lane's offset.
    Lanes(Vec<i64>),
    /// An element for each active lane, side by side.
    Packed,
    /// An element for each decrement of `rcx`.
    Repeated,
    /// Likewise, but the cache model is told only of the first.
    Compared,
}

#[derive(Default)]
pub struct Expected {
    pub counts: Counts,
    pub lines: BTreeSet<i64>,
    /// By the address of each instruction that ran.
    pub executions: BTreeMap<u64, u64>,
}

thread_local! {
    /// The registers before each instruction. The handler has it only while a kernel runs.
    static STATES: Cell<Vec<Registers>> = const { Cell::new(Vec::new()) };
}

extern "C" fn on_trap(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes the interrupted context.
    let registers = unsafe { (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs };
    let mut states = STATES.take();
    // String instructions and gathers also trap part of the way through.
    if states
        .last()
        .is_none_or(|last| last[REG_RIP as usize] != registers[REG_RIP as usize])
    {
        states.push(registers);
    }
    STATES.set(states);
}

pub fn run(kernel: &Kernel, function: Function, data: *mut u8) -> Expected {
    STATES.set(Vec::new());
    // SAFETY: the handler interrupts only the kernel, which holds no lock; and a kernel touches
    // only its data, its constants and its own stack frame.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = on_trap as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO;
        libc::sigaction(libc::SIGTRAP, &action, std::ptr::null_mut());
        std::arch::asm!(
            "pushfq", "or qword ptr [rsp], 0x100", "popfq",
            "call {function}",
            "pushfq", "and qword ptr [rsp], ~0x100", "popfq",
            function = in(reg) function,
            in("rdi") data,
            clobber_abi("C"),
        );
    }
    let start = function as usize as i64;
    let mut expected = Expected::default();
    for pair in STATES.take().windows(2) {
        let (before, after) = (pair[0], pair[1]);
        let offset = before[REG_RIP as usize] - start;
        if let Some(effect) = kernel.effects.get(&offset) {
            *expected
                .executions
                .entry((start + offset) as u64)
                .or_default() += 1;
            expected.add(effect, &before, &after);
        }
    }
    expected
}

impl Expected {
    fn add(&mut self, effect: &Effect, before: &Registers, after: &Registers) {
        let is_active =
            |lane: &usize| !effect.is_masked || before[REG_R10 as usize] >> lane & 1 != 0;
        let active: Vec<_> = (0..effect.lanes).filter(is_active).collect();
        if let Some((quantity, per_lane)) = effect.flops {
            self.counts[quantity] += per_lane * active.len() as u64;
        }
        for access in &effect.accesses {
            let side_by_side = |elements| (0..elements).map(|n| n * access.bytes as i64).collect();
            let offsets: Vec<_> = match &access.shape {
                Shape::Whole => vec![0],
                Shape::Lanes(offsets) => active.iter().map(|&lane| offsets[lane]).collect(),
                Shape::Packed => side_by_side(active.len() as i64),
                Shape::Repeated | Shape::Compared => {
                    side_by_side(before[REG_RCX as usize] - after[REG_RCX as usize])
                }
            };
            let address = before[access.base as usize] + access.offset;
            if address.abs_diff(before[REG_RSP as usize]) > 4096 {
                self.counts[access.quantity] += access.bytes * offsets.len() as u64;
            }
            let traced = if matches!(access.shape, Shape::Compared) {
                &[0]
            } else {
                &offsets[..]
            };
            for first in traced.iter().map(|offset| address + offset) {
                self.lines
                    .extend(first / 64..=(first + access.bytes as i64 - 1) / 64);
            }
        }
    }
}
