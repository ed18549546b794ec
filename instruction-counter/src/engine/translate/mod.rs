//! Writes the code of a cache: the counted copies of blocks, and the branches between them.
//!
//! A branch whose destination has no translation yet goes to a stub, which names its [`Exit`] and
//! calls the dispatcher. Once there is a translation, the branch is linked straight to it.

/// The context's word `$field`, as a memory operand.
macro_rules! context {
    ($layout:expr, $field:ident) => {
        context!($layout, $field[0])
    };
    ($layout:expr, $field:ident[$word:expr]) => {{
        let field = std::mem::offset_of!($crate::engine::arena::Context, $field);
        $crate::engine::translate::assembler::at($layout.context(field + 8 * $word))
    }};
}

mod assembler;
mod body;
mod branches;
mod counting;
mod tracing;

use iced_x86::Register::RAX;

use self::assembler::{Assembler, JUMP_BYTES, at, emit};
use super::arena::{Arena, COUNTERS, Layout};
use super::block::{Block, MAX_STEPS};
use super::code_map::Module;
use super::stack::Suspicions;
use super::switch;
use super::trace::Tracer;
use crate::{Gap, Quantity, Tally};

/// More code and more counters than any one block needs.
const BLOCK_BYTES: u64 = 512 * MAX_STEPS as u64;
const BLOCK_COUNTERS: usize = 4 * MAX_STEPS;

/// The length of what [`Writer::stub`] writes.
const STUB_BYTES: u64 = 11 + JUMP_BYTES;

/// Why control left translated code. `target` is an address in the program.
#[derive(Clone, Copy)]
pub enum Exit {
    /// The context's `target` is not in the lookup table.
    Indirect,
    /// A branch that is not linked. `link` is the address after its 32-bit displacement.
    Direct { target: u64, link: u64 },
    /// The system call at `target` is about to be made, by the code at `resume`.
    SystemCall { target: u64, resume: u64 },
    /// The block at `target` needs room in the trace, and goes on at `resume`.
    TraceFull { target: u64, resume: u64 },
}

impl Exit {
    pub fn target(self) -> Option<u64> {
        match self {
            Self::Indirect => None,
            Self::Direct { target, .. }
            | Self::SystemCall { target, .. }
            | Self::TraceFull { target, .. } => Some(target),
        }
    }
}

/// What one count of a counter stands for.
type Price = Vec<(Quantity, u32)>;

/// The code in an arena, and the meaning of its exits and counters.
pub struct Translations {
    layout: Layout,
    /// The routines that every block uses. They come first, and outlast [`Self::clear`].
    leave: u64,
    entrance: u64,
    routines_end: u64,
    hot_end: u64,
    cold_end: u64,
    exits: Vec<Exit>,
    prices: Vec<Price>,
}

/// Code that is being added to [`Translations`].
struct Writer<'a> {
    layout: Layout,
    hot: Assembler,
    cold: Assembler,
    translations: &'a mut Translations,
}

impl Translations {
    pub fn new(arena: &mut Arena) -> Option<Self> {
        let layout = arena.layout();
        let mut code = Assembler::new(layout.hot().start);

        // An empty entry of the lookup table is offset zero, which is here.
        branches::unpark(&mut code, layout);
        emit!(code, Mov_rm64_imm32, context!(layout, exit), 0);
        let leave = code.here();
        code.store(context!(layout, registers), RAX);
        code.set(RAX, switch::to_dispatcher as *const () as u64);
        code.store(context!(layout, next), RAX);
        code.lea(RAX, at(layout.context(0)));
        emit!(code, Jmp_rm64, context!(layout, next));

        arena.context().depart = code.here();
        code.load(RAX, context!(layout, registers));
        emit!(code, Jmp_rm64, context!(layout, next));

        let entrance = code.here();
        branches::park(&mut code, layout);
        code.load(RAX, context!(layout, target));
        branches::look_up(&mut code, layout);

        let (start, bytes) = code.finish()?;
        arena.write_code(start, bytes);
        Some(Self {
            layout,
            leave,
            entrance,
            routines_end: code.here(),
            hot_end: code.here(),
            cold_end: layout.cold().start,
            exits: vec![Exit::Indirect],
            prices: Vec::new(),
        })
    }

    /// The routine that goes to the translation of the context's `target`.
    pub fn entrance(&self) -> u64 {
        self.entrance
    }

    pub fn exit(&self, number: u64) -> Exit {
        self.exits[number as usize]
    }

    pub fn is_full(&self) -> bool {
        self.hot_end + BLOCK_BYTES > self.layout.hot().end
            || self.cold_end + BLOCK_BYTES > self.layout.cold().end
            || self.prices.len() + BLOCK_COUNTERS > COUNTERS
    }

    /// Drops all blocks. Their counters must have been drained.
    pub fn clear(&mut self, arena: &mut Arena) {
        if self.hot_end != self.routines_end {
            arena.data().lookup.fill(0);
        }
        (self.hot_end, self.cold_end) = (self.routines_end, self.layout.cold().start);
        self.exits.truncate(1);
        self.prices.clear();
    }

    /// Adds what the counters stand for to `tally`, and zeroes them.
    pub fn drain_counters(&self, arena: &mut Arena, tally: &mut Tally) {
        // Few blocks run between two readings, so zeroes are skipped in bulk.
        const BULK: usize = 32;
        let (counters, _) = arena.data().counters.as_chunks_mut::<BULK>();
        for (counters, prices) in counters.iter_mut().zip(self.prices.chunks(BULK)) {
            if counters.iter().fold(0, |any, count| any | count) == 0 {
                continue;
            }
            for (count, price) in counters
                .iter_mut()
                .zip(prices)
                .filter(|(count, _)| **count != 0)
            {
                for &(quantity, amount) in price {
                    tally[quantity] =
                        tally[quantity].saturating_add(count.saturating_mul(amount.into()));
                }
                *count = 0;
            }
        }
    }

    /// Aims the branch that ends at `link` at `destination`.
    pub fn link(&self, arena: &mut Arena, link: u64, destination: u64) {
        let displacement = destination.wrapping_sub(link) as i32;
        arena.write_code(link - 4, &displacement.to_le_bytes());
    }

    /// Translates `block`, which the program is about to run, and links the branch that leads to it.
    pub fn add_block(
        &mut self,
        arena: &mut Arena,
        module: &Module,
        block: &Block,
        tracer: Option<&mut Tracer>,
        link: u64,
    ) -> Result<u64, Gap> {
        // Code always ends in a jump. If that is the branch, the block takes its place.
        let falls_through = link == self.hot_end;
        let start = self.hot_end - if falls_through { JUMP_BYTES } else { 0 };
        let mut writer = self.writer(start);
        body::write(
            &mut writer,
            module,
            block,
            Suspicions::new(arena.context()),
            tracer,
        );
        writer.commit(arena)?;
        if !falls_through {
            self.link(arena, link, start);
        }
        Ok(start)
    }

    /// Enters `target` in the lookup table. Returns code that goes there.
    pub fn add_lookup(&mut self, arena: &mut Arena, target: u64) -> Result<u64, Gap> {
        let (base, start) = (self.layout.hot().start, self.hot_end);
        let bucket = usize::from(target as u16);
        let next_in_bucket = base + u64::from(arena.data().lookup[bucket]);
        let mut writer = self.writer(start);
        let found = writer.compare_target(target, next_in_bucket);
        writer.commit(arena)?;
        arena.data().lookup[bucket] = (start - base) as u32;
        Ok(found)
    }

    fn writer(&mut self, start: u64) -> Writer<'_> {
        Writer {
            layout: self.layout,
            hot: Assembler::new(start),
            cold: Assembler::new(self.cold_end),
            translations: self,
        }
    }
}

impl Writer<'_> {
    /// Writes a stub that leaves by `exit`, and returns its address.
    fn stub(&mut self, exit: Exit) -> u64 {
        let (stub, number) = (self.cold.here(), self.translations.exits.len());
        self.translations.exits.push(exit);
        emit!(
            self.cold,
            Mov_rm64_imm32,
            context!(self.layout, exit),
            number as i32
        );
        self.cold.jump(self.translations.leave);
        debug_assert_eq!(self.cold.here(), stub + STUB_BYTES);
        stub
    }

    /// A new counter, as a memory operand.
    fn counter(&mut self, price: Price) -> iced_x86::MemoryOperand {
        self.translations.prices.push(price);
        at(self.layout.counter(self.translations.prices.len() - 1))
    }

    fn commit(self, arena: &mut Arena) -> Result<(), Gap> {
        let (hot, cold) = self
            .hot
            .finish()
            .zip(self.cold.finish())
            .ok_or(Gap::Instruction)?;
        arena.write_code(hot.0, hot.1);
        arena.write_code(cold.0, cold.1);
        self.translations.hot_end = self.hot.here();
        self.translations.cold_end = self.cold.here();
        Ok(())
    }
}
