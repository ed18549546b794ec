//! The headers of a loaded ELF object, read through `/proc/self/mem`.
//!
//! Unlike [`crate::modules`] this takes no lock, so it is safe while the program forks or lies
//! stopped in a signal handler. An object that is unloaded meanwhile only fails to be read.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use crate::procfs::{self, Mapping};

const PROGRAM_HEADER_BYTES: usize = size_of::<libc::Elf64_Phdr>();
const MOST_NOTE_BYTES: u64 = 1 << 16;
const NT_GNU_BUILD_ID: u64 = 3;

/// An ELF object as it lies in memory.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Image {
    /// An address in memory, less the same one in the file's headers.
    pub bias: u64,
    /// The addresses of its code and data.
    pub range: Range<u64>,
    /// Those of each loaded segment.
    pub segments: Vec<Range<u64>>,
    /// Those of `.eh_frame_hdr`.
    pub unwind_index: Option<Range<u64>>,
    /// The linker's build id.
    pub build_id: Option<Vec<u8>>,
}

struct Segment {
    kind: u32,
    flags: u32,
    offset: u64,
    address: u64,
    bytes: u64,
    alignment: u64,
}

impl Image {
    /// The object whose file begins at the address `header`, and has the executable mapping `code`.
    pub fn read(header: u64, code: &Mapping) -> Option<Self> {
        // A process that has changed its user may not open its own memory.
        let (source, start) = match File::open(procfs::own("mem")) {
            Ok(memory) => (memory, Some(header)),
            Err(_) => (File::open(&code.path).ok()?, None),
        };
        let read = |at: u64, bytes: usize| {
            let mut buffer = vec![0; bytes];
            source.read_exact_at(&mut buffer, at).ok().map(|()| buffer)
        };
        let segments = segments(|at, bytes| read(start.unwrap_or(0).checked_add(at)?, bytes))?;
        let of_kind = |kind| segments.iter().filter(move |it| it.kind == kind);

        let mapped_end = code.offset + (code.range.end - code.range.start);
        let text = of_kind(libc::PT_LOAD).find(|it| {
            let end = it.offset.saturating_add(it.bytes);
            it.flags & libc::PF_X != 0 && it.offset < mapped_end && code.offset < end
        })?;
        let bias = (code.range.start.wrapping_sub(code.offset))
            .wrapping_sub(text.address.wrapping_sub(text.offset));
        let place = |segment: &Segment| bias.wrapping_add(segment.address);
        let ends = of_kind(libc::PT_LOAD).map(|it| place(it).saturating_add(it.bytes));
        let range =
            |segment: &Segment| place(segment)..place(segment).saturating_add(segment.bytes);
        Some(Self {
            bias,
            segments: of_kind(libc::PT_LOAD).map(range).collect(),
            unwind_index: of_kind(libc::PT_GNU_EH_FRAME).map(range).next(),
            range: of_kind(libc::PT_LOAD).map(place).min()?..ends.max()?,
            build_id: of_kind(libc::PT_NOTE).find_map(|notes| {
                let at = start.map_or(notes.offset, |_| place(notes));
                let bytes = read(at, notes.bytes.min(MOST_NOTE_BYTES) as usize)?;
                build_id(&bytes, if notes.alignment == 8 { 8 } else { 4 })
            }),
        })
    }
}

/// The little-endian number in `bytes[at]`.
fn number(bytes: &[u8], at: Range<usize>) -> Option<u64> {
    let digits = bytes.get(at)?.iter().rev();
    Some(digits.fold(0, |value, &byte| value << 8 | u64::from(byte)))
}

fn segments(read: impl Fn(u64, usize) -> Option<Vec<u8>>) -> Option<Vec<Segment>> {
    let header = read(0, size_of::<libc::Elf64_Ehdr>())?;
    if !header.starts_with(b"\x7fELF\x02\x01") {
        return None;
    }
    let (at, count) = (number(&header, 32..40)?, number(&header, 56..58)?);
    let table = read(at, count as usize * PROGRAM_HEADER_BYTES)?;
    let parse = |entry| {
        Some(Segment {
            kind: number(entry, 0..4)? as u32,
            flags: number(entry, 4..8)? as u32,
            offset: number(entry, 8..16)?,
            address: number(entry, 16..24)?,
            bytes: number(entry, 40..48)?,
            alignment: number(entry, 48..56)?,
        })
    };
    table.chunks(PROGRAM_HEADER_BYTES).map(parse).collect()
}

fn build_id(mut notes: &[u8], alignment: usize) -> Option<Vec<u8>> {
    loop {
        let name_end = 12 + number(notes, 0..4)? as usize;
        let start = name_end.next_multiple_of(alignment);
        let end = start + number(notes, 4..8)? as usize;
        if number(notes, 8..12)? == NT_GNU_BUILD_ID && notes.get(12..name_end)? == b"GNU\0" {
            return notes.get(start..end).map(Vec::from);
        }
        notes = notes.get(end.next_multiple_of(alignment)..)?;
    }
}
