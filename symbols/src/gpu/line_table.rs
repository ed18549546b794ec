//! A cubin's line table, which tells of inlining by an extension of DWARF's.
//!
//! That opcode gives the following rows a function's name, and the row of the call that it is inlined at.

use gimli::{
    DebugLine, DebugLineOffset, DwLne, EndianSlice, LineInstruction, LineProgramHeader, LineRow,
    LittleEndian, Reader,
};
use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget};

use super::cubin::Cubin;
use crate::frames::Frame;

const INLINED_AT: DwLne = DwLne(0x90);
/// The function is moved to here, and the others are left at 0.
const START: u64 = 1 << 40;

type Bytes<'a> = EndianSlice<'a, LittleEndian>;

pub struct LineTable {
    rows: Vec<Row>,
}

struct Row {
    offset: u64,
    frame: Frame,
    /// The number of an earlier row.
    caller: Option<usize>,
}

impl LineTable {
    /// That of the cubin's function.
    pub fn of(cubin: &Cubin) -> Option<Self> {
        let section = cubin.file.section_by_name(".debug_line")?;
        let mut bytes = section.data().ok()?.to_vec();
        for (at, relocation) in section.relocations() {
            let RelocationTarget::Symbol(symbol) = relocation.target() else {
                continue;
            };
            let symbol = cubin.file.symbol_by_index(symbol).ok()?;
            if symbol.section_index() == Some(cubin.section) {
                let field = bytes.get_mut(at as usize..)?.first_chunk_mut()?;
                let offset = u64::from_le_bytes(*field)
                    .wrapping_add(symbol.address())
                    .wrapping_add_signed(relocation.addend());
                *field = offset.wrapping_add(START).to_le_bytes();
            }
        }
        let names = cubin
            .file
            .section_by_name(".debug_str")
            .and_then(|it| it.data().ok());
        let (mut table, mut start) = (Self { rows: Vec::new() }, 0);
        while let Some(end) = table.read_unit(&bytes, start, names.unwrap_or_default()) {
            start = end;
        }
        (!table.rows.is_empty()).then_some(table)
    }

    /// Returns where the next unit begins.
    fn read_unit(&mut self, section: &[u8], start: usize, names: &[u8]) -> Option<usize> {
        let mut program = DebugLine::new(section, LittleEndian)
            .program(DebugLineOffset(start), 8, None, None)
            .ok()?;
        let header = program.header().clone();
        let end = start + 4 + header.unit_length();
        // The header ends with the place of this unit's names.
        let names_start = section
            .get(..end.checked_sub(header.raw_program_buf().len())?)?
            .last_chunk()
            .map(|it| u32::from_le_bytes(*it))?;
        let (mut instructions, mut row) = (header.instructions(), LineRow::new(&header));
        let (mut first, mut caller, mut function) = (self.rows.len(), None, None);
        while let Some(instruction) = instructions.next_instruction(&header).ok()? {
            if let LineInstruction::UnknownExtended(INLINED_AT, mut operands) = instruction {
                caller = (operands.read_uleb128().ok()? as usize)
                    .checked_sub(1)
                    .and_then(|it| it.checked_add(first));
                let name = names.get(
                    (operands.read_uleb128().ok()? as usize).saturating_add(names_start as usize)..,
                );
                let name = name.and_then(|it| std::ffi::CStr::from_bytes_until_nul(it).ok());
                function = name
                    .filter(|_| caller.is_some())
                    .map(|it| it.to_string_lossy().into_owned());
            }
            if !row.execute(instruction, &mut program).ok()? {
                continue;
            }
            if row.end_sequence() {
                (first, caller, function) = (self.rows.len(), None, None);
            } else if let Some(offset) = row.address().checked_sub(START) {
                let frame = (
                    function.clone(),
                    path(&header, row.file_index()),
                    row.line().map(|it| it.get() as u32),
                );
                self.rows.push(Row {
                    offset,
                    frame,
                    caller: caller.filter(|&it| it < self.rows.len()),
                });
            }
            row.reset(&header);
        }
        Some(end)
    }

    /// The frames at `offset` of the function `name`, innermost first.
    pub fn chain(&self, offset: u64, name: &str) -> impl Iterator<Item = Frame> {
        let innermost = self
            .rows
            .iter()
            .filter(|it| it.offset <= offset)
            .max_by_key(|it| it.offset);
        std::iter::successors(innermost, |row| self.rows.get(row.caller?)).map(|row| {
            let (function, file, line) = row.frame.clone();
            (
                function.or_else(|| row.caller.is_none().then(|| name.into())),
                file,
                line,
            )
        })
    }
}

fn path(header: &LineProgramHeader<Bytes>, index: u64) -> Option<String> {
    let text = |value| match value {
        gimli::AttributeValue::<Bytes>::String(bytes) => Some(bytes.to_string_lossy().into_owned()),
        _ => None,
    };
    let file = header.file(index)?;
    let folder = file.directory(header).and_then(text).unwrap_or_default();
    Some(
        std::path::Path::new(&folder)
            .join(text(file.path_name())?)
            .to_string_lossy()
            .into_owned(),
    )
}
