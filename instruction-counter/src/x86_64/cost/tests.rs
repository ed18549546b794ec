//! Costs as the instruction set's manual gives them. The encodings are an assembler's.

use iced_x86::{Decoder, DecoderOptions, InstructionInfoFactory};

use super::*;
use crate::runtime::trace::Layout;

/// The cost of the instruction with these bytes, in words.
fn describe(hex: &str) -> String {
    let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
    let bytes: Vec<_> = (0..hex.len()).step_by(2).map(byte).collect();
    let instruction = Decoder::new(64, &bytes, DecoderOptions::NONE).decode();
    assert_eq!(
        instruction.len(),
        bytes.len(),
        "{hex} is not one instruction"
    );
    let cost = Cost::of(
        &instruction,
        InstructionInfoFactory::new().info(&instruction),
    );

    let times = |times| match times {
        Times::Once => String::new(),
        Times::Lanes(mask) => format!(" per {:?}/{}", mask.register, mask.lanes),
        other => format!(" {other:?}"),
    };
    let operation = cost
        .operation
        .map(|(quantity, amount, how_often)| match quantity {
            Quantity::Flops(precision, width) => {
                let fused = if cost.is_fused { " fused" } else { "" };
                format!(
                    "{amount} {precision:?} {width:?}{fused}{}",
                    times(how_often)
                )
            }
            other => format!("{other:?}"),
        });
    let accesses = cost.accesses.iter().map(|access| {
        let verb = match access.loads && access.stores {
            true => "Update".into(),
            false => format!("{:?}", access.transfer()),
        };
        let layout = match (access.times, access.layout) {
            (_, Layout::Indexed { .. }) => " Indexed".into(),
            (Times::Lanes(_), layout) => format!(" {layout:?}"),
            _ => String::new(),
        };
        format!("{verb} {}{}{layout}", access.bytes, times(access.times))
    });
    operation
        .into_iter()
        .chain(accesses)
        .collect::<Vec<_>>()
        .join(", ")
}

/// Each line of the table is `bytes | assembly | cost`.
#[test]
fn instructions_cost_what_the_manual_says() {
    let rows = include_str!("costs.txt")
        .lines()
        .filter(|line| line.contains('|'));
    let wrong: Vec<_> = rows
        .filter_map(|row| {
            let columns: Vec<_> = row.split('|').map(str::trim).collect();
            let found = describe(columns[0]);
            (found != columns[2]).then(|| format!("{}: {found}; not {}", columns[1], columns[2]))
        })
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}
