//! The back end for x86-64. In reading order:
//!
//! | Module | Job |
//! |---|---|
//! | `block`, `cost` | Decode a basic block, and what each instruction computes and moves |
//! | `describe` | Says what an instruction does, in the profile's terms |
//! | `stack` | Tells the stack's traffic from the data's |
//! | `body` | Writes a block's copy, with its `counting`, `tracing` and `branches` |
//! | `fuel`, `subnormals` | What a copy needs for bursts |
//! | `writer`, `assembler` | Put code into a cache |
//! | `switch`, `cpu` | Cross between translated code and Rust |

mod assembler;
mod block;
mod body;
mod branches;
mod cost;
mod counting;
pub mod cpu;
mod describe;
mod fuel;
pub mod sift;
mod stack;
mod subnormals;
mod switch;
mod tracing;
mod writer;

use std::ffi::c_long;

use iced_x86::Register::{R10, R11, RAX, RCX, RDI, RDX, RSI, RSP};

pub use self::describe::describe;
pub use self::switch::{call, check_thread, detour};

use self::assembler::{Assembler, JUMP_BYTES, emit, field};
use self::block::DecodedBlock;
use self::cpu::Cpu;
use self::writer::Writer;
use crate::counts::Gap;
use crate::runtime::arena::Arena;
use crate::runtime::backend::Backend;
use crate::runtime::calls::Replacement;
use crate::runtime::modules::Module;
use crate::runtime::translations::Translations;

/// The routines that every block of a cache uses.
struct Routines {
    leave: u64,
    entrance: u64,
}

pub fn backend(arena: &mut Arena) -> Option<Box<dyn Backend>> {
    let mut code = Assembler::new(arena.addresses(), arena.addresses().routines().start);

    // An empty entry of the lookup table is offset zero, which is here.
    branches::unpark(&mut code);
    emit!(code, Mov_rm64_imm32, code.data(field!(context.exit)), 0);
    let leave = code.here();
    code.save(field!(cpu.registers), RAX);
    code.set(RAX, switch::to_dispatcher as *const () as u64);
    code.save(field!(context.next), RAX);
    code.lea(RAX, code.data(0));
    emit!(code, Jmp_rm64, code.data(field!(context.next)));

    arena.data().cpu.depart = code.here();
    arena.data().cpu.all_signals = u64::MAX;
    code.restore(RAX, field!(cpu.registers));
    emit!(code, Jmp_rm64, code.data(field!(context.next)));

    let entrance = code.here();
    branches::park(&mut code);
    code.restore(RAX, field!(context.target));
    branches::look_up(&mut code);

    assert!(code.here() <= arena.addresses().routines().end);
    let (start, bytes) = code.finish()?;
    arena.write_code(start, bytes);
    Some(Box::new(Routines { leave, entrance }))
}

impl Backend for Routines {
    fn entrance(&self) -> u64 {
        self.entrance
    }

    fn return_address_of_call(&self) -> u64 {
        switch::call_returned as *const () as u64
    }

    fn add_block(
        &self,
        translations: &mut Translations,
        module: &Module,
        address: u64,
        link: u64,
    ) -> Result<u64, Gap> {
        let block = DecodedBlock::decode(module, address).ok_or(Gap::Instruction)?;
        // Code always ends in a jump. If that is the branch, the block takes its place.
        let falls_through = link == translations.hot_end;
        let start = translations.hot_end - if falls_through { JUMP_BYTES } else { 0 };
        let mut writer = Writer::new(translations, start, self.leave);
        body::write(&mut writer, module, &block);
        writer.commit()?;
        if !falls_through {
            self.link(&mut translations.arena, link, start);
        }
        Ok(start)
    }

    fn add_lookup(&self, translations: &mut Translations, target: u64) -> Result<u64, Gap> {
        let base = translations.arena.addresses().routines().start;
        let (start, bucket) = (translations.hot_end, usize::from(target as u16));
        let next_in_bucket = base + u64::from(translations.arena.data().lookup[bucket]);
        let mut writer = Writer::new(translations, start, self.leave);
        let found = writer.compare_target(target, next_in_bucket);
        writer.commit()?;
        translations.arena.data().lookup[bucket] = (start - base) as u32;
        Ok(found)
    }

    /// A link is the address after a branch's 32-bit displacement.
    fn link(&self, arena: &mut Arena, link: u64, destination: u64) {
        let displacement = destination.wrapping_sub(link) as i32;
        arena.write_code(link - 4, &displacement.to_le_bytes());
    }

    fn stack_pointer(&self, cpu: &Cpu) -> u64 {
        cpu.registers[RSP.number()]
    }

    fn arguments(&self, cpu: &Cpu) -> [u64; 4] {
        [RDI, RSI, RDX, RCX].map(|register| cpu.registers[register.number()])
    }

    fn system_call(&self, cpu: &Cpu) -> (c_long, [u64; 4]) {
        let arguments = [RDI, RSI, RDX, R10].map(|register| cpu.registers[register.number()]);
        match cpu.registers[RAX.number()] as c_long {
            libc::SYS_fork | libc::SYS_vfork => (libc::SYS_clone, arguments),
            number => (number, arguments),
        }
    }

    fn divert(&self, cpu: &mut Cpu, function: u64, replacement: &'static Replacement) -> u64 {
        cpu.registers[R10.number()] = std::ptr::from_ref(replacement) as u64;
        cpu.registers[R11.number()] = function;
        switch::to_replacement as *const () as u64
    }
}
