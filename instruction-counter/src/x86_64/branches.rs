//! The ends of blocks. None of this code changes the flags.
//!
//! A return or an indirect branch parks `rax` and `rcx`, and hashes its target into the lookup
//! table. That leads to a chain of comparisons, one for each known target with that hash, and
//! at last to the dispatcher.

use iced_x86::Register::{AX, ECX, RAX, RCX, RSP};
use iced_x86::{Code, Instruction, MemoryOperand, OpKind};

use super::assembler::{Assembler, JUMP_BYTES, at, emit, field, offset};
use super::block::End;
use super::writer::Writer;
use crate::runtime::translations::Exit;

pub fn park(code: &mut Assembler) {
    code.save(field!(cpu.parked_rax), RAX);
    code.save(field!(cpu.parked_rcx), RCX);
}

pub fn unpark(code: &mut Assembler) {
    code.restore(RAX, field!(cpu.parked_rax));
    code.restore(RCX, field!(cpu.parked_rcx));
}

/// Goes to the translation of the address in `rax`.
pub fn look_up(code: &mut Assembler) {
    code.save(field!(context.target), RAX);
    emit!(code, Movzx_r32_rm16, ECX, AX);
    code.lea(RAX, code.data(field!(lookup)));
    let bucket = MemoryOperand::with_base_index_scale(RAX, RCX, 4);
    emit!(code, Mov_r32_rm32, ECX, bucket);
    code.lea(RAX, at(code.arena.routines().start));
    code.lea(RAX, MemoryOperand::with_base_index(RAX, RCX));
    emit!(code, Jmp_rm64, RAX);
}

impl Writer<'_> {
    /// One comparison of a chain. Returns the address that it reaches on a match.
    pub fn compare_target(&mut self, target: u64, otherwise: u64) -> u64 {
        self.hot.restore(RCX, field!(context.target));
        self.hot.set(RAX, target.wrapping_neg());
        self.hot.lea(RCX, MemoryOperand::with_base_index(RAX, RCX));
        let matches = self.hot.forward(Code::Jrcxz_rel8_64);
        self.hot.jump(otherwise);
        self.hot.land(matches);
        unpark(&mut self.hot);
        let found = self.hot.here();
        self.go_to(target);
        found
    }

    /// Does what `last`, the last instruction of a block, does to the flow of control.
    pub fn end_block(&mut self, end: End, last: &Instruction) {
        let (taken, next) = (last.near_branch_target(), last.next_ip());
        match end {
            End::FallThrough => self.go_to(next),
            End::Jump => self.go_to(taken),
            End::Branch => {
                self.exit_by(last.code().as_near_branch(), JUMP_BYTES + 1, taken);
                self.go_to(next);
            }
            End::ShortBranch => {
                let is_taken = self.hot.forward(last.code());
                self.go_to(next);
                self.hot.land(is_taken);
                self.go_to(taken);
            }
            End::Call => {
                self.push_return_address(next);
                self.stand_for(Some(taken));
                self.go_to(taken);
            }
            End::IndirectJump | End::IndirectCall => {
                park(&mut self.hot);
                self.load_target(last);
                if end == End::IndirectCall {
                    self.push_return_address(next);
                }
                look_up(&mut self.hot);
            }
            End::Return => {
                park(&mut self.hot);
                emit!(self.hot, Pop_r64, RAX);
                if last.code() == Code::Retnq_imm16 {
                    self.hot.lea(RSP, offset(RSP, last.immediate16().into()));
                }
                look_up(&mut self.hot);
            }
            End::SystemCall => self.system_call(last),
        }
    }

    pub fn go_to(&mut self, target: u64) {
        self.exit_by(Code::Jmp_rel32_64, JUMP_BYTES, target);
    }

    fn exit_by(&mut self, branch: Code, length: u64, target: u64) {
        let link = self.hot.here() + length;
        let stub = self.stub(Exit::Direct { target, link });
        self.hot.branch(branch, stub);
    }

    fn push_return_address(&mut self, address: u64) {
        let constant = self.cold.here();
        self.cold.raw(&address.to_le_bytes());
        emit!(self.hot, Push_rm64, at(constant));
    }

    /// Puts the target of an indirect branch in `rax`.
    fn load_target(&mut self, branch: &Instruction) {
        if branch.op0_kind() == OpKind::Register {
            return self.hot.copy(RAX, branch.op0_register());
        }
        let mut operand = MemoryOperand::new(
            branch.memory_base(),
            branch.memory_index(),
            branch.memory_index_scale(),
            branch.memory_displacement64() as i64,
            branch.memory_displ_size(),
            false,
            branch.segment_prefix(),
        );
        if branch.is_ip_rel_memory_operand() {
            self.hot.set(RAX, branch.ip_rel_memory_address());
            (operand.base, operand.displacement, operand.displ_size) = (RAX, 0, 0);
        }
        self.hot.load(RAX, operand);
    }

    /// The dispatcher vets every call but `futex`. `rcx` is free, since `syscall` overwrites it.
    fn system_call(&mut self, call: &Instruction) {
        self.hot.lea(RCX, offset(RAX, -libc::SYS_futex));
        let is_futex = self.hot.forward(Code::Jrcxz_rel8_64);
        let (target, resume) = (call.ip(), self.hot.here() + JUMP_BYTES);
        let stub = self.stub(Exit::SystemCall { target, resume });
        self.hot.jump(stub);
        self.hot.land(is_futex);
        emit!(self.hot, Syscall);
        self.go_to(call.next_ip());
    }
}
