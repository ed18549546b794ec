//! Finds the slot of the dynamic linker's table through which a call goes.

use object::{Architecture, Object, ObjectSegment};

use crate::debug_file::Elf;

const CALL: [u8; 1] = [0xe8];
const CALL_THROUGH_SLOT: [u8; 2] = [0xff, 0x15];
const JUMP_THROUGH_SLOT: [u8; 2] = [0xff, 0x25];
/// What may stand before the jump of a stub: `endbr64` and `bnd`.
const PREFIXES: [&[u8]; 2] = [&[0xf3, 0x0f, 0x1e, 0xfa], &[0xf2]];

/// That of the call whose last byte is at `offset`. Other bytes may look like one, but then hardly
/// name a slot that has a relocation.
pub fn slot(elf: &Elf, offset: u64) -> Option<u64> {
    let bytes = |at: u64, count| elf.segments().find_map(|it| it.data_range(at, count).ok()?);
    let end = offset.checked_add(1)?;
    match elf.architecture() {
        Architecture::X86_64 => on_x86_64(end, bytes),
        Architecture::Aarch64 => on_aarch64(end, bytes),
        _ => None,
    }
}

/// A `bl` to a stub, which begins `adrp x16, PAGE; ldr x17, [x16, OFFSET]`, perhaps after a `bti c`.
fn on_aarch64<'a>(end: u64, bytes: impl Fn(u64, u64) -> Option<&'a [u8]>) -> Option<u64> {
    const BTI_C: u32 = 0xd503_245f;
    let word = |at| Some(u32::from_le_bytes(*bytes(at, 4)?.first_chunk()?));
    let matching = |at, mask: u32, bits: u32| word(at).filter(|word| word & mask == bits);
    let signed = |field: u32, bits: u32| i64::from((field << (32 - bits)) as i32 >> (32 - bits));
    let at = end.checked_sub(4).filter(|at| at.is_multiple_of(4))?;
    let call = matching(at, 0xfc00_0000, 0x9400_0000)?;
    let stub = at.checked_add_signed(4 * signed(call, 26))?;
    let at = stub + 4 * u64::from(word(stub)? == BTI_C);
    let page = matching(at, 0x9f00_001f, 0x9000_0010)?;
    let load = matching(at + 4, 0xffc0_03ff, 0xf940_0211)?;
    let pages = signed(page >> 5, 19) << 2 | i64::from(page >> 29 & 3);
    (at & !0xfff).checked_add_signed((pages << 12) + 8 * i64::from(load >> 10 & 0xfff))
}

fn on_x86_64<'a>(end: u64, bytes: impl Fn(u64, u64) -> Option<&'a [u8]>) -> Option<u64> {
    let call = bytes(end.checked_sub(6)?, 6)?;
    target(call, &CALL_THROUGH_SLOT, end).or_else(|| {
        let start = target(&call[1..], &CALL, end)?;
        let whole = bytes(start, 11).or_else(|| bytes(start, 6))?;
        let jump = (PREFIXES.iter()).fold(whole, |rest, prefix| {
            rest.strip_prefix(*prefix).unwrap_or(rest)
        });
        target(
            jump,
            &JUMP_THROUGH_SLOT,
            start + (whole.len() - jump.len()) as u64 + 6,
        )
    })
}

/// The address that an instruction with this `opcode` and this `end` names, if `code` begins with one.
fn target(code: &[u8], opcode: &[u8], end: u64) -> Option<u64> {
    let distance = i32::from_le_bytes(*code.strip_prefix(opcode)?.first_chunk()?);
    end.checked_add_signed(distance.into())
}
