//! The code that records addresses for the cache model.

use iced_x86::Register::RCX;
use iced_x86::{Code, MemoryOperand, Register};

use super::assembler::{emit, offset};
use super::counting::{read_mask, restore_flags, save_flags};
use super::{Exit, STUB_BYTES, Writer};
use crate::engine::block::Step;
use crate::engine::cost::{Access, Layout, Times};
use crate::engine::trace::{self, Tracer};

impl Writer<'_> {
    /// Has the trace replayed if `cursor` is past a whole batch, before `first` and the rest of its
    /// block add to it.
    pub(super) fn make_room_in_trace(&mut self, cursor: Register, first: &Step) {
        if first.flags_live {
            save_flags(&mut self.hot, self.layout);
        }
        emit!(
            self.hot,
            Cmp_r64_rm64,
            cursor,
            context!(self.layout, trace_limit)
        );
        self.hot.branch(Code::Jae_rel32_64, self.cold.here());
        self.cold.store(context!(self.layout, trace_cursor), cursor);
        let (target, resume) = (first.instruction.ip(), self.cold.here() + STUB_BYTES);
        self.stub(Exit::TraceFull { target, resume });
        self.cold.load(cursor, context!(self.layout, trace_cursor));
        self.cold.jump(self.hot.here());
        if first.flags_live {
            restore_flags(&mut self.hot, self.layout);
        }
    }

    /// Writes the record of `access` at `record`, and returns its length in bytes.
    pub(super) fn record(
        &mut self,
        access: &Access,
        tracer: &mut Tracer,
        record: MemoryOperand,
        scratch: Register,
    ) -> i64 {
        let byte = |position: i64| offset(record.base, record.displacement + position);
        let operand = &access.operand;
        // Thread-local storage and `xlat` have addresses that `lea` cannot form. Both are tiny.
        if matches!(operand.segment(), Register::FS | Register::GS)
            || operand.index() == Register::AL
        {
            return 0;
        }
        let index = Some(operand.index()).filter(|index| index.is_gpr());
        let displacement = operand.displacement() as i64;
        match (operand.base(), index) {
            (Register::None, None) => self.hot.set(scratch, displacement as u64),
            (base, None) => self.hot.lea(scratch, offset(base, displacement)),
            (base, Some(index)) => {
                let address = MemoryOperand::with_base_index_scale_displ_size(
                    base,
                    index,
                    operand.scale(),
                    displacement,
                    1,
                );
                self.hot.lea(scratch, address);
            }
        }
        // How far a string comparison goes is not known yet; its first element stands for it.
        if matches!(access.times, Times::Once | Times::UntilStopped) {
            self.hot.store(byte(0), scratch);
            emit!(
                self.hot,
                Mov_rm8_imm8,
                byte(7),
                u32::from(trace::tag(access))
            );
            return 8;
        }

        emit!(
            self.hot,
            Mov_rm64_imm32,
            byte(0),
            tracer.variable.len() as i32
        );
        emit!(self.hot, Mov_rm8_imm8, byte(7), u32::from(trace::VARIABLE));
        tracer.variable.push(*access);
        self.hot.store(byte(8), scratch);
        match access.times {
            Times::Lanes(mask) => {
                read_mask(&mut self.hot, mask, scratch);
                self.hot.store(byte(16), scratch);
                if access.layout == Layout::Indexed {
                    let number = operand.index().number() as u32;
                    match mask.register.is_k() {
                        true => emit!(
                            self.hot,
                            EVEX_Vmovdqu64_zmmm512_k1z_zmm,
                            byte(24),
                            Register::ZMM0 + number
                        ),
                        false => emit!(
                            self.hot,
                            VEX_Vmovdqu_ymmm256_ymm,
                            byte(24),
                            Register::YMM0 + number
                        ),
                    }
                }
            }
            _ => self.hot.store(byte(16), RCX),
        }
        8 * trace::variable_words(access) as i64
    }
}
