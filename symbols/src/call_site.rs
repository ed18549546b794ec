//! Finds the slot of the dynamic linker's table through which a call goes, on x86-64.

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
    (elf.architecture() == Architecture::X86_64).then_some(())?;
    let bytes = |at: u64, count| elf.segments().find_map(|it| it.data_range(at, count).ok()?);
    let end = offset.checked_add(1)?;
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
