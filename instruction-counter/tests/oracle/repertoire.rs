//! The pieces that random kernels are made of, each with its cost from the instruction set's manual.

use iced_x86::Code::*;
use iced_x86::Register::*;
use iced_x86::{Code, Instruction, MemoryOperand, Register, RoundingControl};
use kroof_instruction_counter::Precision::{Double, Half, Single};
use kroof_instruction_counter::Quantity::{LoadBytes, StoreBytes};
use kroof_instruction_counter::{Precision, Quantity, Width};
use libc::{REG_RDI, REG_RSI};

use crate::generator::{Generator, VALUES, accessing, memory};
use crate::stepper::{Access, Effect, Shape};

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Extension {
    Sse2,
    Avx2,
    Avx512,
    Fp16,
}

impl Extension {
    pub const ALL: [Self; 4] = [Self::Sse2, Self::Avx2, Self::Avx512, Self::Fp16];

    pub fn is_present(self) -> bool {
        match self {
            Self::Sse2 => true,
            Self::Avx2 => is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma"),
            Self::Avx512 => {
                is_x86_feature_detected!("avx512vl") && is_x86_feature_detected!("avx512bw")
            }
            Self::Fp16 => is_x86_feature_detected!("avx512fp16"),
        }
    }

    /// Each instruction's precision, lanes, bytes in a lane, and FLOPs in a lane.
    fn arithmetic(self) -> &'static [(Code, Precision, usize, u64, u64)] {
        match self {
            Self::Sse2 => &[
                (Addsd_xmm_xmmm64, Double, 1, 8, 1),
                (Divss_xmm_xmmm32, Single, 1, 4, 1),
                (Mulpd_xmm_xmmm128, Double, 2, 8, 1),
                (Subps_xmm_xmmm128, Single, 4, 4, 1),
                (Sqrtpd_xmm_xmmm128, Double, 2, 8, 1),
                (Maxpd_xmm_xmmm128, Double, 2, 8, 0),
            ],
            Self::Avx2 => &[
                (VEX_Vaddpd_ymm_ymm_ymmm256, Double, 4, 8, 1),
                (VEX_Vmulps_xmm_xmm_xmmm128, Single, 4, 4, 1),
                (VEX_Vfmadd231pd_ymm_ymm_ymmm256, Double, 4, 8, 2),
                (VEX_Vfnmsub132ps_ymm_ymm_ymmm256, Single, 8, 4, 2),
                (VEX_Vfmadd213sd_xmm_xmm_xmmm64, Double, 1, 8, 2),
                (VEX_Vxorps_ymm_ymm_ymmm256, Single, 8, 4, 0),
            ],
            Self::Avx512 => &[
                (EVEX_Vaddpd_zmm_k1z_zmm_zmmm512b64_er, Double, 8, 8, 1),
                (EVEX_Vfmadd231ps_zmm_k1z_zmm_zmmm512b32_er, Single, 16, 4, 2),
                (EVEX_Vmulpd_ymm_k1z_ymm_ymmm256b64, Double, 4, 8, 1),
                (EVEX_Vdivps_xmm_k1z_xmm_xmmm128b32, Single, 4, 4, 1),
                (EVEX_Vfmsub132sd_xmm_k1z_xmm_xmmm64_er, Double, 1, 8, 2),
                (EVEX_Vpaddb_zmm_k1z_zmm_zmmm512, Single, 64, 1, 0),
                (EVEX_Vpaddw_zmm_k1z_zmm_zmmm512, Single, 32, 2, 0),
            ],
            Self::Fp16 => &[
                (EVEX_Vaddph_zmm_k1z_zmm_zmmm512b16_er, Half, 32, 2, 1),
                (EVEX_Vfmadd231ph_ymm_k1z_ymm_ymmm256b16, Half, 16, 2, 2),
                (EVEX_Vmulsh_xmm_k1z_xmm_xmmm16_er, Half, 1, 2, 1),
            ],
        }
    }
}

fn evenly(lanes: usize, bytes: u64) -> Shape {
    Shape::Lanes((0..lanes as i64).map(|lane| lane * bytes as i64).collect())
}

fn masked(lanes: usize, offset: i64, bytes: u64, quantity: Quantity, shape: Shape) -> Effect {
    let accesses = vec![Access {
        base: REG_RDI,
        offset,
        bytes,
        quantity,
        shape,
    }];
    Effect {
        lanes,
        is_masked: true,
        flops: Option::None,
        accesses,
    }
}

impl Generator<'_> {
    pub fn piece(&mut self) {
        match (self.random.below(12), self.extension) {
            (0..=2, _) => self.integers(),
            (3, _) => self.integers_in_memory(),
            (4, _) => self.string(),
            (5, Extension::Avx2) => self.masked_by_signs(),
            (5 | 6, Extension::Avx512) => self.masked_move(),
            _ => self.arithmetic(),
        }
    }

    /// Loads or stores every vector register.
    pub fn move_vectors(&mut self, quantity: Quantity) {
        let (first, count, load, store) = match self.extension {
            Extension::Sse2 => (XMM0, 16, Movups_xmm_xmmm128, Movups_xmmm128_xmm),
            Extension::Avx2 => (YMM0, 16, VEX_Vmovups_ymm_ymmm256, VEX_Vmovups_ymmm256_ymm),
            _ => (
                ZMM0,
                32,
                EVEX_Vmovups_zmm_k1z_zmmm512,
                EVEX_Vmovups_zmmm512_k1z_zmm,
            ),
        };
        for number in 0..count {
            let (register, offset) = (first + number, 64 * i64::from(number));
            let instruction = match quantity {
                LoadBytes => Instruction::with2(load, register, memory(RDI, offset)),
                _ => Instruction::with2(store, memory(RDI, offset), register),
            };
            self.put(
                instruction,
                accessing(REG_RDI, offset, &[(quantity, first.size() as u64)]),
            );
        }
    }

    /// These write the flags, read them, or keep some of them.
    fn integers(&mut self) {
        let (left, right) = (self.random.one_of(&VALUES), self.random.one_of(&VALUES));
        let binary = [
            Add_r64_rm64,
            Sbb_r64_rm64,
            Adc_r64_rm64,
            Cmp_r64_rm64,
            Cmovo_r64_rm64,
            Cmovle_r64_rm64,
        ];
        let instruction = match self.random.below(8) {
            0 => Instruction::with1(Inc_rm64, left),
            1 => {
                self.set(RCX, 0);
                Instruction::with2(Shl_rm64_CL, left, CL)
            }
            _ => Instruction::with2(self.random.one_of(&binary), left, right),
        };
        self.free(instruction);
    }

    fn integers_in_memory(&mut self) {
        let (value, offset) = (
            self.random.one_of(&VALUES),
            self.place() + i64::from(self.random.below(16)),
        );
        if self.random.below(2) == 0 {
            self.set(RCX, 3);
            let operand =
                MemoryOperand::with_base_index_scale_displ_size(RDI, RCX, 4, offset - 12, 1);
            let update = accessing(REG_RDI, offset, &[(LoadBytes, 8), (StoreBytes, 8)]);
            return self.put(Instruction::with2(Adc_rm64_r64, operand, value), update);
        }
        let word = self.random.word();
        let constant = self.constant(&word.to_le_bytes());
        let (code, register) = self
            .random
            .one_of(&[(Add_r64_rm64, value), (Adc_r8_rm8, BH)]);
        self.free(Instruction::with2(code, register, memory(RIP, constant)));
    }

    fn string(&mut self) {
        let (from, to, count) = (self.place(), self.place(), self.random.below(40));
        let access = |base, bytes, quantity, shape| Access {
            base,
            offset: 0,
            bytes,
            quantity,
            shape,
        };
        let (instruction, accesses) = match self.random.below(3) {
            0 => (
                Instruction::with_rep_stosd(64),
                vec![access(REG_RDI, 4, StoreBytes, Shape::Repeated)],
            ),
            1 => (
                Instruction::with_rep_movsq(64),
                vec![
                    access(REG_RDI, 8, StoreBytes, Shape::Repeated),
                    access(REG_RSI, 8, LoadBytes, Shape::Repeated),
                ],
            ),
            _ => (
                Instruction::with_repne_scasb(64),
                vec![access(REG_RDI, 1, LoadBytes, Shape::Compared)],
            ),
        };
        self.set(RCX, count.into());
        self.free(Instruction::with2(Mov_r64_rm64, R10, RDI));
        self.free(Instruction::with2(Lea_r64_m, RSI, memory(RDI, from)));
        self.free(Instruction::with2(Lea_r64_m, RDI, memory(RDI, to)));
        self.put(
            instruction,
            Effect {
                accesses,
                ..Effect::default()
            },
        );
        self.free(Instruction::with2(Mov_r64_rm64, RDI, R10));
    }

    fn vector(&mut self, bytes: u64) -> Register {
        let number = self.random.below(if self.extension >= Extension::Avx512 {
            32
        } else {
            16
        });
        match bytes {
            64 => ZMM0 + number,
            32 => YMM0 + number,
            _ => XMM0 + number,
        }
    }

    /// Sets a mask register, and `r10`, from a value that changes as the kernel runs.
    fn opmask(&mut self) -> Register {
        let (mask, value) = (K1 + self.random.below(7), self.random.one_of(&VALUES));
        self.free(Instruction::with2(Mov_r64_rm64, R10, value));
        self.free(Instruction::with2(VEX_Kmovq_kr_r64, mask, R10));
        mask
    }

    fn arithmetic(&mut self) {
        let (code, precision, lanes, lane_bytes, flops) =
            self.random.one_of(self.extension.arithmetic());
        let bytes = lanes as u64 * lane_bytes;
        let [first, second, third] = [(); 3].map(|()| self.vector(bytes));
        let (offset, in_memory) = (self.place(), self.random.below(2) == 0);
        let mut instruction = match (self.extension, in_memory) {
            (Extension::Sse2, true) => Instruction::with2(code, first, memory(RDI, offset)),
            (Extension::Sse2, false) => Instruction::with2(code, first, second),
            (_, true) => Instruction::with3(code, first, second, memory(RDI, offset)),
            (_, false) => Instruction::with3(code, first, second, third),
        }
        .unwrap();
        let mut effect = masked(
            lanes,
            offset,
            lane_bytes,
            LoadBytes,
            evenly(lanes, lane_bytes),
        );
        let width = if lanes == 1 {
            Width::Scalar
        } else {
            Width::ALL[bytes.ilog2() as usize - 3]
        };
        effect.flops = Some((Quantity::Flops(precision, width), flops));
        effect.is_masked = self.extension >= Extension::Avx512 && self.random.below(3) > 0;
        if effect.is_masked {
            instruction.set_op_mask(self.opmask());
            instruction.set_zeroing_masking(self.random.below(2) == 0);
        }
        let embellished = self.random.below(3) == 0;
        if !in_memory {
            effect.accesses.clear();
            if embellished && code.op_code().can_use_rounding_control() {
                instruction.set_rounding_control(RoundingControl::RoundUp);
            }
        } else if embellished && code.op_code().can_broadcast() {
            instruction.set_is_broadcast(true);
            effect.accesses[0].shape = Shape::Whole;
        }
        self.put(Ok(instruction), effect);
    }

    /// Loads `register` with lanes of `bytes` each.
    fn load_vector(&mut self, register: Register, lanes: &[i64], bytes: usize) {
        let mut content: Vec<_> = lanes
            .iter()
            .flat_map(|lane| lane.to_le_bytes()[..bytes].to_vec())
            .collect();
        content.resize(register.size(), 0);
        let constant = self.constant(&content);
        let code = if register.is_zmm() {
            EVEX_Vmovups_zmm_k1z_zmmm512
        } else {
            VEX_Vmovups_ymm_ymmm256
        };
        self.free(Instruction::with2(code, register, memory(RIP, constant)));
    }

    /// Loads `register` with indices of either sign, and returns the offsets that they stand for.
    fn load_indices(&mut self, register: Register, index_bytes: usize, scale: u64) -> Shape {
        let lanes = register.size() / index_bytes;
        let indices: Vec<_> = (0..lanes)
            .map(|_| i64::from(self.random.below(512)) - 256)
            .collect();
        self.load_vector(register, &indices, index_bytes);
        Shape::Lanes(indices.iter().map(|index| index * scale as i64).collect())
    }

    fn masked_by_signs(&mut self) {
        let (bits, offset, kind) = (self.random.word(), self.place(), self.random.below(4));
        let (lanes, bytes) = [(4, 8), (8, 4), (4, 8), (2, 4)][kind as usize];
        let signs: Vec<_> = (0..32 / bytes)
            .map(|lane| -((bits >> lane & 1) as i64))
            .collect();
        self.load_vector(YMM1, &signs, bytes as usize);
        self.set(R10, bits);
        let indexed = |index| {
            MemoryOperand::with_base_index_scale_displ_size(RDI, index, bytes as u32, offset, 1)
        };
        let (instruction, quantity, shape) = match kind {
            0 => (
                Instruction::with3(VEX_Vmaskmovpd_ymm_ymm_m256, YMM0, YMM1, memory(RDI, offset)),
                LoadBytes,
                evenly(lanes, bytes),
            ),
            1 => (
                Instruction::with3(VEX_Vpmaskmovd_m256_ymm_ymm, memory(RDI, offset), YMM1, YMM0),
                StoreBytes,
                evenly(lanes, bytes),
            ),
            2 => (
                Instruction::with3(VEX_Vgatherdpd_ymm_vm32x_ymm, YMM0, indexed(XMM9), YMM1),
                LoadBytes,
                self.load_indices(YMM9, 4, bytes),
            ),
            _ => (
                Instruction::with3(VEX_Vgatherqps_xmm_vm64x_xmm, XMM0, indexed(XMM9), XMM1),
                LoadBytes,
                self.load_indices(YMM9, 8, bytes),
            ),
        };
        self.put(instruction, masked(lanes, offset, bytes, quantity, shape));
    }

    fn masked_move(&mut self) {
        let (offset, kind) = (self.place(), self.random.below(6));
        let (lanes, bytes) = [(8, 8), (64, 1), (16, 4), (8, 8), (8, 4), (16, 4)][kind as usize];
        let plain = memory(RDI, offset);
        let indexed = |index| {
            MemoryOperand::with_base_index_scale_displ_size(RDI, index, bytes as u32, offset, 1)
        };
        let (instruction, quantity, shape) = match kind {
            0 => (
                Instruction::with2(EVEX_Vmovupd_zmmm512_k1z_zmm, plain, ZMM20),
                StoreBytes,
                evenly(lanes, bytes),
            ),
            1 => (
                Instruction::with2(EVEX_Vmovdqu8_zmm_k1z_zmmm512, ZMM3, plain),
                LoadBytes,
                evenly(lanes, bytes),
            ),
            2 => (
                Instruction::with2(EVEX_Vcompressps_zmmm512_k1z_zmm, plain, ZMM4),
                StoreBytes,
                Shape::Packed,
            ),
            3 => (
                Instruction::with2(EVEX_Vgatherdpd_zmm_k1_vm32y, ZMM5, indexed(YMM25)),
                LoadBytes,
                self.load_indices(ZMM25, 4, bytes),
            ),
            4 => (
                Instruction::with2(EVEX_Vgatherqps_ymm_k1_vm64z, YMM6, indexed(ZMM2)),
                LoadBytes,
                self.load_indices(ZMM2, 8, bytes),
            ),
            _ => (
                Instruction::with2(EVEX_Vscatterdps_vm32z_k1_zmm, indexed(ZMM30), ZMM7),
                StoreBytes,
                self.load_indices(ZMM30, 4, bytes),
            ),
        };
        let mut instruction = instruction.unwrap();
        instruction.set_op_mask(self.opmask());
        self.put(
            Ok(instruction),
            masked(lanes, offset, bytes, quantity, shape),
        );
    }
}
