//! One translation of the program's code: the plain one, or the traced one for bursts.

use std::collections::BTreeMap;

use super::arena::{Arena, Context};
use super::backend::Backend;
use super::translations::{Tracing, Translations};
use crate::isa;

pub struct Variant {
    pub backend: Box<dyn Backend>,
    pub translations: Translations,
    /// The translation of each block, by the program's address.
    pub blocks: BTreeMap<u64, u64>,
}

impl Variant {
    /// Its code calls `dispatch` when it needs the dispatcher.
    pub fn new(tracing: Tracing, dispatch: u64) -> Option<Self> {
        let mut arena = Arena::new()?;
        arena.data().context.dispatch = dispatch;
        Some(Self {
            backend: isa::backend(&mut arena)?,
            translations: Translations::new(arena, tracing),
            blocks: BTreeMap::new(),
        })
    }

    pub fn context(&mut self) -> &mut Context {
        &mut self.translations.arena.data().context
    }

    /// Forgets every block. They must have been drained.
    pub fn clear(&mut self) {
        self.translations.clear();
        self.blocks.clear();
    }
}
