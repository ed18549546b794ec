//! Code that is being added to a cache.

use std::num::NonZeroU64;

use super::assembler::{Assembler, JUMP_BYTES, emit, field};
use crate::counts::Gap;
use crate::runtime::origins::Origin;
use crate::runtime::translations::{Exit, Translations};

/// The length of what [`Writer::stub`] writes.
pub const STUB_BYTES: u64 = 11 + JUMP_BYTES;

pub struct Writer<'a> {
    pub hot: Assembler,
    pub cold: Assembler,
    pub translations: &'a mut Translations,
    origins: Vec<Origin>,
    /// The routine that calls the dispatcher.
    leave: u64,
}

impl<'a> Writer<'a> {
    pub fn new(translations: &'a mut Translations, start: u64, leave: u64) -> Self {
        Self {
            hot: Assembler::new(translations.arena.addresses(), start),
            cold: Assembler::new(translations.arena.addresses(), translations.cold_end),
            translations,
            origins: Vec::new(),
            leave,
        }
    }

    /// Writes a stub that leaves by `exit`, and returns its address.
    pub fn stub(&mut self, exit: Exit) -> u64 {
        let code = &mut self.cold;
        let (stub, number) = (code.here(), self.translations.exits.len() as i32);
        self.translations.exits.push(exit);
        emit!(
            code,
            Mov_rm64_imm32,
            code.data(field!(context.exit)),
            number
        );
        code.jump(self.leave);
        debug_assert_eq!(code.here(), stub + STUB_BYTES);
        stub
    }

    /// Says that the hot code from here on stands for the instruction at `address`, or for none.
    pub fn stand_for(&mut self, address: Option<u64>) {
        self.origins
            .push((self.hot.here(), address.and_then(NonZeroU64::new)));
    }

    pub fn commit(mut self) -> Result<(), Gap> {
        self.stand_for(None);
        let finished = self.hot.finish().zip(self.cold.finish());
        let (hot, cold) = finished.ok_or(Gap::Instruction)?;
        self.translations.arena.write_code(hot.0, hot.1);
        self.translations.arena.write_code(cold.0, cold.1);
        self.translations.origins.replace(hot.0, &self.origins);
        self.translations.hot_end = self.hot.here();
        self.translations.cold_end = self.cold.here();
        Ok(())
    }
}
