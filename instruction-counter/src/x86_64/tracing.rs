//! The code that records addresses, for the cache model or a burst.

use iced_x86::Register::RCX;
use iced_x86::{Code, MemoryOperand, Register};

use super::assembler::{emit, field, offset};
use super::block::Step;
use super::cost::{Access, Times};
use super::counting::{read_mask, restore_flags, save_flags};
use super::writer::{STUB_BYTES, Writer};
use crate::runtime::trace::{self, Layout, VariableAccess};
use crate::runtime::translations::Exit;

/// The most words that the record of `access` takes.
pub fn most_words(access: &Access) -> u32 {
    match access.times {
        Times::Once | Times::UntilStopped => 1,
        _ => trace::LONGEST_RECORD as u32,
    }
}

impl Writer<'_> {
    /// Has the trace replayed if `cursor` is past a whole batch, before `first` and the rest of its
    /// block add to it.
    pub fn make_room_in_trace(&mut self, cursor: Register, first: &Step) {
        if first.flags_live {
            save_flags(&mut self.hot);
        }
        let limit = self.hot.data(field!(context.trace_limit));
        emit!(self.hot, Cmp_r64_rm64, cursor, limit);
        self.hot.branch(Code::Jae_rel32_64, self.cold.here());
        self.cold.save(field!(context.trace_cursor), cursor);
        let (target, resume) = (first.instruction.ip(), self.cold.here() + STUB_BYTES);
        self.stub(Exit::TraceFull { target, resume });
        self.cold.restore(cursor, field!(context.trace_cursor));
        self.cold.jump(self.hot.here());
        if first.flags_live {
            restore_flags(&mut self.hot);
        }
    }

    /// Writes the record of `access` at `record`, and returns its length in bytes.
    pub fn record(&mut self, access: &Access, record: MemoryOperand, scratch: Register) -> i64 {
        let (code, operand) = (&mut self.hot, &access.operand);
        let variable_accesses = &mut self.translations.variable;
        let byte = |position: i64| offset(record.base, record.displacement + position);
        // Thread-local storage and `xlat` have addresses that `lea` cannot form. Both are tiny.
        if matches!(operand.segment(), Register::FS | Register::GS)
            || operand.index() == Register::AL
        {
            return 0;
        }
        let mut address = offset(operand.base(), operand.displacement() as i64);
        if operand.index().is_gpr() {
            (address.index, address.scale) = (operand.index(), operand.scale());
        }
        match (address.base, address.index) {
            (Register::None, Register::None) => code.set(scratch, operand.displacement()),
            _ => code.lea(scratch, address),
        }
        let (transfer, bytes, layout) = (access.transfer(), access.bytes, access.layout);
        let mask = match access.times {
            // How far a string comparison goes is not known yet; its first element stands for it.
            Times::Once | Times::UntilStopped => {
                let tag = u32::from(trace::tag(transfer, bytes));
                code.store(byte(0), scratch);
                emit!(code, Mov_rm8_imm8, byte(7), tag);
                return 8;
            }
            Times::Lanes(mask) => Some(mask),
            Times::Repeats => None,
        };

        emit!(
            code,
            Mov_rm64_imm32,
            byte(0),
            variable_accesses.len() as i32
        );
        emit!(code, Mov_rm8_imm8, byte(7), u32::from(trace::VARIABLE));
        code.store(byte(8), scratch);
        if let Some(mask) = mask {
            read_mask(code, mask, scratch);
        }
        code.store(byte(16), mask.map_or(RCX, |_| scratch));
        if let (Some(mask), Layout::Indexed { .. }) = (mask, layout) {
            let (store, first) = match mask.register.is_k() {
                true => (Code::EVEX_Vmovdqu64_zmmm512_k1z_zmm, Register::ZMM0),
                false => (Code::VEX_Vmovdqu_ymmm256_ymm, Register::YMM0),
            };
            let indices = first + operand.index().number() as u32;
            emit!(code, (store), byte(24), indices);
        }
        let variable = VariableAccess {
            transfer,
            bytes,
            lanes: mask.map(|mask| mask.lanes),
            layout,
        };
        let length = 8 * variable.words() as i64;
        variable_accesses.push(variable);
        length
    }
}
