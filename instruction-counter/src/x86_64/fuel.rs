//! The code that spends fuel, and leaves for the dispatcher when there is none.

use iced_x86::{Code, MemoryOperand, Register};

use super::assembler::{emit, field};
use super::block::Step;
use super::counting::{restore_flags, save_flags};
use super::writer::Writer;
use crate::runtime::translations::Exit;

impl Writer<'_> {
    /// Spends `amount` before the block that starts with `first` has changed anything.
    pub fn spend(&mut self, amount: u32, first: &Step) {
        if first.flags_live {
            save_flags(&mut self.hot);
        }
        emit!(
            self.hot,
            Sub_rm64_imm32,
            self.hot.data(field!(context.fuel)),
            amount
        );
        self.hot.branch(Code::Js_rel32_64, self.cold.here());
        if first.flags_live {
            restore_flags(&mut self.hot);
            restore_flags(&mut self.cold);
        }
        let target = first.instruction.ip();
        self.stub(Exit::OutOfFuel { target });
    }

    /// Before a loop of one block, with the flags dead. The fuel goes into `turns`, where it counts
    /// the turns too: `counter` gains all of it now, and [`Self::end_turns`] takes back the rest.
    pub fn begin_turns(&mut self, turns: Register, counter: MemoryOperand) {
        self.hot.restore(turns, field!(context.fuel));
        emit!(self.hot, Add_rm64_r64, counter, turns);
    }

    /// Begins a turn. `give_back` writes the code that restores the borrowed registers.
    pub fn spend_turn(&mut self, turns: Register, target: u64, give_back: impl Fn(&mut Self)) {
        emit!(self.hot, Sub_rm64_imm8, turns, 1);
        self.hot.branch(Code::Js_rel32_64, self.cold.here());
        give_back(self);
        self.stub(Exit::OutOfFuel { target });
    }

    pub fn end_turns(&mut self, turns: Register, counter: MemoryOperand, flags_live: bool) {
        self.hot.save(field!(context.fuel), turns);
        self.keeping_flags(flags_live, |code| emit!(code, Sub_rm64_r64, counter, turns));
    }
}
