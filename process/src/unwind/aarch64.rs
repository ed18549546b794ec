//! What Arm's stacks need: return addresses may be signed, and a leaf function's is in a register.
//!
//! Linux does not tell that register of a sleeping thread. If it sleeps in a leaf, such as `syscall`, the
//! leaf's caller is missing, and the time goes to the line one call further out.

use framehop::aarch64::{PtrAuthMask, UnwindRegsAarch64};

use super::Snapshot;

/// A return address from a stack, without the signature that pointer authentication adds.
#[inline(always)]
pub fn unsigned(mut address: u64) -> u64 {
    // SAFETY: this is `xpaclri`, which changes only that register; older processors pass over it.
    unsafe {
        std::arch::asm!("hint #7", inout("x30") address, options(pure, nomem, nostack, preserves_flags))
    };
    address
}

pub fn registers(snapshot: &Snapshot) -> UnwindRegsAarch64 {
    // Bit 55 is clear in all of a program's addresses.
    let mask = PtrAuthMask(unsigned((1 << 55) - 1));
    UnwindRegsAarch64::new_with_ptr_auth_mask(mask, snapshot.link, snapshot.stack, snapshot.frame)
}

/// The calls above a leaf function whose link register is not known, as that of a sleeping thread is not.
///
/// Its caller is lost. That has its frame record at the stack pointer, unless it keeps variables below.
pub fn calls_above_leaf(snapshot: &Snapshot) -> impl Iterator<Item = u64> {
    let mut record = snapshot.stack;
    std::iter::from_fn(move || {
        let place = (record - snapshot.stack) as usize / 8;
        let &[next, link] = snapshot.words.get(place..)?.first_chunk()?;
        (next > record && next.is_multiple_of(8)).then_some(())?;
        record = next;
        unsigned(link).checked_sub(1)
    })
}

/// Blanks the instructions of `.eh_frame` that say where a return address is signed. `framehop`
/// gives up on a function that has one.
pub fn drop_signing(mut eh_frame: &mut [u8]) {
    while let Some((length, rest)) = eh_frame.split_first_chunk_mut()
        && let Some((entry, rest)) = rest.split_at_mut_checked(u32::from_le_bytes(*length) as usize)
        && !entry.is_empty()
    {
        // A function's entry names its common part, and then has a start and a length of 32 bits.
        if !entry.starts_with(&[0; 4]) {
            entry.get_mut(12..).and_then(drop_signing_in);
        }
        eh_frame = rest;
    }
}

/// `program` is a block of augmentation data, and then call frame instructions.
fn drop_signing_in(program: &mut [u8]) -> Option<()> {
    const NEGATE_RA_STATE: u8 = 0x2d;
    const NOP: u8 = 0;
    let mut at = after_block(program, 0)?;
    loop {
        let opcode = program.get_mut(at)?;
        if *opcode == NEGATE_RA_STATE {
            *opcode = NOP;
        }
        let (opcode, next) = (*opcode, at + 1);
        let after_number = |at| Some(number(program, at)?.1);
        // The operands of each, from section 7.24 of DWARF 5.
        at = match opcode {
            NOP | 0x0a | 0x0b | 0x40..=0x7f | 0xc0.. => next,
            0x02..=0x04 => next + (1 << (opcode - 2)),
            0x06..=0x08 | 0x0d | 0x0e | 0x13 | 0x2e | 0x80..=0xbf => after_number(next)?,
            0x05 | 0x09 | 0x0c | 0x11 | 0x12 | 0x14 | 0x15 => after_number(after_number(next)?)?,
            0x0f => after_block(program, next)?,
            0x10 | 0x16 => after_block(program, after_number(next)?)?,
            _ => return None,
        };
    }
}

/// The LEB128 number at `at`, and its end.
fn number(bytes: &[u8], at: usize) -> Option<(usize, usize)> {
    let last = at + bytes.get(at..)?.iter().position(|byte| byte & 0x80 == 0)?;
    let digits = bytes[at..=last].iter().rev();
    let value = digits.fold(0, |value, byte| value << 7 | usize::from(byte & 0x7f));
    Some((value, last + 1))
}

fn after_block(bytes: &[u8], at: usize) -> Option<usize> {
    let (length, start) = number(bytes, at)?;
    start.checked_add(length)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_opcode_is_blanked_and_no_operand_like_it() {
        let frame = |sign: u8| {
            let common = [4, 0, 0, 0, 0, 0, 0, 0];
            let head = [
                26, 0, 0, 0, 12, 0, 0, 0, 0x2d, 0, 0, 0, 0x2d, 0, 0, 0, 1, 0x2d,
            ];
            // Advance, sign, the frame's size, where x29 is, a longer advance, an empty expression, sign.
            let program = [
                0x41, sign, 0x0e, 0x80, 0x2d, 0x9d, 0x2d, 0x02, 0x2d, 0x0f, 0, sign,
            ];
            [&common[..], &head, &program, &[0; 4]].concat()
        };
        let mut signed = frame(0x2d);
        drop_signing(&mut signed);
        assert_eq!(signed, frame(0));
    }
}
