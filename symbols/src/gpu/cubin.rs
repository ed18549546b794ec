//! What a cubin, which is an ELF file, says of one function.

use std::ops::Range;

use kroof_core::profile::{Argument, GpuFunction};
use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionIndex};

/// The attribute that gives the parameters' place in bank 0, and the form of attributes with a length.
const PARAMETER_BANK: u8 = 0x0a;
const SIZED: u8 = 4;
const CONSTANT_BANK: u8 = 3;
/// Where Kokkos puts a functor of middling size.
const FUNCTOR: &str = "kokkos_impl_cuda_constant_memory_buffer";

pub struct Cubin<'a> {
    pub file: object::File<'a>,
    pub architecture: u32,
    pub section: SectionIndex,
    pub code: &'a [u8],
    /// The routines that the compiler has put after the function.
    routines: Vec<Routine>,
    parameters: Option<u32>,
    functor: Option<Range<u64>>,
}

pub struct Routine {
    pub offsets: Range<u64>,
    pub divides: bool,
}

impl<'a> Cubin<'a> {
    pub fn parse(bytes: &'a [u8], function: &GpuFunction) -> Option<Self> {
        let file = object::File::parse(bytes).ok()?;
        let section = |prefix| file.section_by_name(&format!("{prefix}{}", function.name));
        let text = section(".text.")?;
        let extent = |symbol: &object::Symbol| {
            symbol.address()..symbol.address().saturating_add(symbol.size())
        };
        let routine = |symbol: object::Symbol| {
            let name = symbol
                .name()
                .ok()
                .filter(|it| it.contains("$__cuda_") || it.contains("$__internal_"))?;
            let name = name.rsplit('$').next()?;
            let divides = ["div", "rem_", "sqrt", "rcp"]
                .iter()
                .any(|it| name.contains(it));
            (symbol.section_index() == Some(text.index())).then(|| Routine {
                offsets: extent(&symbol),
                divides,
            })
        };
        let functor = file
            .symbols()
            .find(|it| it.name().is_ok_and(|name| name.contains(FUNCTOR)));
        Some(Self {
            architecture: function.architecture,
            section: text.index(),
            code: text.data().ok()?,
            routines: file.symbols().filter_map(routine).collect(),
            parameters: section(".nv.info.").and_then(|it| start_of_parameters(it.data().ok()?)),
            functor: functor.as_ref().map(extent),
            file,
        })
    }

    pub fn routine_at(&self, offset: u64) -> Option<&Routine> {
        self.routines.iter().find(|it| it.offsets.contains(&offset))
    }

    /// Only `-G` describes a function's variables. A linked cubin may hold functions of both kinds.
    pub fn is_unoptimised(&self) -> bool {
        let is_here = |(_, relocation): (u64, object::Relocation)| match relocation.target() {
            RelocationTarget::Symbol(symbol) => self
                .file
                .symbol_by_index(symbol)
                .is_ok_and(|it| it.section_index() == Some(self.section)),
            _ => false,
        };
        let described = self
            .file
            .section_by_name(".debug_loc")
            .and(self.file.section_by_name(".debug_info"));
        described.is_some_and(|it| it.relocations().any(is_here))
    }

    /// The argument at `offset` in a constant `bank`, if a pointer can begin there.
    pub fn argument(&self, bank: u8, offset: u32) -> Option<Argument> {
        let functor = self
            .functor
            .as_ref()
            .filter(|it| it.contains(&offset.into()));
        match bank {
            _ if !offset.is_multiple_of(8) => None,
            0 => offset
                .checked_sub(self.parameters?)
                .map(Argument::Parameter),
            CONSTANT_BANK => Some(Argument::Constant(offset - functor?.start as u32)),
            _ => None,
        }
    }
}

fn start_of_parameters(mut attributes: &[u8]) -> Option<u32> {
    loop {
        let ([form, name, low, high], rest) = attributes
            .split_first_chunk()
            .map(|(head, rest)| (*head, rest))?;
        let (value, rest) = rest.split_at_checked(if form == SIZED {
            u16::from_le_bytes([low, high]).into()
        } else {
            0
        })?;
        if name == PARAMETER_BANK {
            return Some(u16::from_le_bytes(*value.get(4..)?.first_chunk()?).into());
        }
        attributes = rest;
    }
}
