//! The code of NVIDIA GPUs, which lies in cubins inside the program's own files.

mod cubin;
mod fat_binary;
mod flow;
mod line_table;
mod sass;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use kroof_core::profile::{GpuFunction, Place, Symbols};

use self::cubin::Cubin;
pub use self::fat_binary::FatBinary;
use self::line_table::LineTable;
use crate::{frames, function_name};

/// The places of `offsets` in `function`, and of the instructions that those wait for.
pub fn places(
    cubin: Option<&[u8]>,
    function: &GpuFunction,
    offsets: impl Iterator<Item = u64>,
) -> (Symbols, BTreeMap<u64, Place>) {
    let symbol = Some(function_name::of(&function.name));
    let mut places: BTreeMap<_, _> = offsets
        .map(|it| {
            (
                it,
                Place {
                    symbol: symbol.clone(),
                    ..Place::default()
                },
            )
        })
        .collect();
    let Some(cubin) = cubin.and_then(|bytes| Cubin::parse(bytes, function)) else {
        return (Symbols::Functions, places);
    };
    let (instructions, lines) = (flow::describe(&cubin), LineTable::of(&cubin));
    let instruction = |offset: u64| instructions.get((offset / sass::BYTES) as usize);
    let awaited: Vec<_> = places
        .keys()
        .filter_map(|&it| instruction(it))
        .flat_map(|it| &it.waits_for)
        .collect();
    places.extend(awaited.into_iter().map(|&it| {
        (
            it,
            Place {
                symbol: symbol.clone(),
                ..Place::default()
            },
        )
    }));
    let frames_at = |offset| {
        frames::choose(&Vec::from_iter(
            lines.iter().flat_map(|it| it.chain(offset, &function.name)),
        ))
    };
    for (&offset, place) in &mut places {
        (place.line, place.inlined) = match cubin.routine_at(offset) {
            None => frames_at(offset),
            // A routine of the compiler's has no lines. It works for that of its calls, if they have one.
            Some(routine) => {
                let callers = flow::callers(&cubin, routine).into_iter();
                let mut lines: BTreeSet<_> = callers.map(|call| frames_at(call).0).collect();
                (
                    lines.pop_first().flatten().filter(|_| lines.is_empty()),
                    Vec::new(),
                )
            }
        };
        place.gpu = instruction(offset).cloned();
    }
    (
        if lines.is_some() {
            Symbols::Lines
        } else {
            Symbols::Functions
        },
        places,
    )
}
