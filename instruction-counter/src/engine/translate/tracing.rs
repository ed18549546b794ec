//! The code that records addresses for the cache model. None of it changes the flags.

use iced_x86::Register::{ECX, RCX};
use iced_x86::{MemoryOperand, Register};

use super::assembler::{emit, offset};
use super::counting::read_mask;
use super::{Exit, Writer};
use crate::engine::cost::{Access, Layout, Times};
use crate::engine::trace::{self, Tracer};

impl Writer<'_> {
    /// Has the trace replayed if it holds a whole batch, before the block at `target` adds to it.
    pub(super) fn make_room_in_trace(&mut self, target: u64) {
        const BATCH_BYTE: u32 = trace::BATCH_BYTES.ilog2() / 8;
        let first_batch = self.layout.trace().to_le_bytes()[BATCH_BYTE as usize];
        let mut batch = context!(self.layout, trace_cursor);
        batch.displacement += i64::from(BATCH_BYTE);

        self.hot.store(context!(self.layout, parked_rcx), RCX);
        emit!(self.hot, Movzx_r32_rm8, ECX, batch);
        self.hot.lea(RCX, offset(RCX, -i64::from(first_batch)));
        self.exit_unless_rcx_is_zero(|resume| Exit::TraceFull { target, resume });
        self.hot.load(RCX, context!(self.layout, parked_rcx));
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
