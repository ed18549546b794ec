//! The expected values are those of Intel's manual.

use kroof_core::profile::Operation::*;

use super::*;

const RAX: u8 = 0;
const RCX: u8 = 1;
const RDX: u8 = 2;
const RDI: u8 = 7;
const XMM0: u8 = FIRST_VECTOR as u8;
const XMM1: u8 = XMM0 + 1;
const XMM2: u8 = XMM0 + 2;
const STATUS: u8 = FLAGS as u8;

fn described(hexadecimal: &str, storage: Storage) -> profile::Instruction {
    let byte = |text| u8::from_str_radix(text, 16).unwrap();
    let code: Vec<_> = hexadecimal.split(' ').map(byte).collect();
    let instruction = describe(&code, 0x1000, &[storage]).remove(0);
    assert_eq!(usize::from(instruction.length), code.len());
    instruction
}

#[test]
fn kinds_and_shapes() {
    for (code, text, expected) in [
        ("f2 0f 58 c1", "addsd", (FloatAdd, 8, 0)),
        ("c5 f4 59 c2", "vmulps ymm", (FloatMultiply, 4, 8)),
        ("c4 e2 f5 b8 07", "vfmadd231pd ymm", (FloatFma, 8, 4)),
        ("62 f1 f5 58 58 07", "vaddpd {1to8}", (FloatAdd, 8, 8)),
        ("66 0f 5e c1", "divpd", (FloatDivide, 8, 2)),
        ("f3 0f 51 c1", "sqrtss", (FloatSqrt, 4, 0)),
        ("66 0f 2e c1", "ucomisd", (FloatOther, 8, 0)),
        ("f2 0f 5f c1", "maxsd", (FloatOther, 8, 0)),
        ("de f9", "fdivp", (FloatDivide, 10, 0)),
        ("48 f7 f9", "idiv rcx", (IntegerDivide, 8, 0)),
        ("f7 f1", "div ecx", (IntegerDivide, 4, 0)),
        ("48 0f af c1", "imul", (IntegerMultiply, 8, 0)),
        ("c5 f5 fe c2", "vpaddd ymm", (Integer, 4, 8)),
        ("66 0f 54 c1", "andpd", (Integer, 8, 2)),
        ("f3 48 0f b8 c1", "popcnt", (Integer, 8, 0)),
        ("48 8d 04 4f", "lea", (Integer, 8, 0)),
        ("58", "pop", (Move, 8, 0)),
        ("f2 0f 10 07", "movsd from memory", (Move, 8, 0)),
        ("c4 e2 7d 19 07", "vbroadcastsd from memory", (Move, 8, 4)),
        ("c4 e2 7d 19 c1", "vbroadcastsd", (Shuffle, 8, 4)),
        ("66 0f 15 c1", "unpckhpd", (Shuffle, 8, 2)),
        ("c4 e2 ed 92 04 cf", "vgatherdpd ymm", (Gather, 8, 4)),
        ("f3 48 ab", "rep stosq", (Repeat, 8, 0)),
        ("f0 48 0f b1 0f", "lock cmpxchg", (Atomic, 8, 0)),
        ("87 07", "xchg with memory", (Atomic, 4, 0)),
        ("0f ae f0", "mfence", (Atomic, 0, 0)),
        ("f3 90", "pause", (Pause, 0, 0)),
        ("0f 05", "syscall", (SystemCall, 0, 0)),
        ("0f a2", "cpuid", (Other, 0, 0)),
    ] {
        let it = described(code, Storage::Data);
        let found = (it.operation, it.element_bytes, it.lanes);
        assert_eq!(found, expected, "{text}");
    }
}

#[test]
fn dependencies() {
    let cases: [(_, _, &[u8], &[u8]); 10] = [
        ("31 c0", "xor eax, eax", &[], &[RAX, STATUS]),
        ("c5 f1 57 c1", "vxorpd xmm0, xmm1, xmm1", &[], &[XMM0]),
        ("66 0f 76 c0", "pcmpeqd xmm0, xmm0", &[], &[XMM0]),
        ("48 0f 44 c1", "cmove", &[RAX, RCX, STATUS], &[RAX]),
        ("48 8b 00", "mov rax, [rax]", &[], &[RAX]),
        ("48 89 00", "mov [rax], rax", &[RAX], &[]),
        ("48 8d 04 4f", "lea rax, [rdi+2*rcx]", &[RCX, RDI], &[RAX]),
        (
            "f2 0f 58 04 cf",
            "addsd xmm0, [rdi+8*rcx]",
            &[XMM0],
            &[XMM0],
        ),
        ("c5 f3 58 c2", "vaddsd", &[XMM1, XMM2], &[XMM0]),
        ("48 f7 f9", "idiv", &[RAX, RCX, RDX], &[RAX, RDX, STATUS]),
    ];
    for (code, text, reads, writes) in cases {
        let it = described(code, Storage::Data);
        let found = (Vec::from(it.reads), Vec::from(it.writes));
        assert_eq!(found, (reads.to_vec(), writes.to_vec()), "{text}");
    }
}

#[test]
fn operands_in_memory_and_targets() {
    let memory = |code, storage| described(code, storage).memory.unwrap();
    let update = memory("48 01 04 cf", Storage::Data);
    assert_eq!((update.loads, update.stores), (8, 8));
    assert_eq!(Vec::from(update.address), [RCX, RDI]);
    let stream = memory("c5 fd 2b 07", Storage::Data);
    assert_eq!((stream.stores, stream.non_temporal), (32, true));
    assert_eq!(memory("c4 e2 ed 92 04 cf", Storage::Data).loads, 32);
    for (code, displacement) in [("48 8b 44 24 18", 24), ("48 8b 45 f0", -16)] {
        let slot = memory(code, Storage::Frame);
        assert_eq!((slot.displacement, slot.address.0), (displacement, 0));
    }
    assert_eq!(described("48 8d 04 4f", Storage::Data).memory, None);
    assert_eq!(described("75 f0", Storage::Data).target, Some(0xff2));
    let through_table = described("ff 25 10 00 00 00", Storage::Data);
    assert_eq!(through_table.slot, Some(0x1016));
    assert_eq!(described("ff 10", Storage::Data).slot, None);
}
