//! Decodes `tests/fixtures/cubins/probe.cu`, against its source and against `nvdisasm`.

use std::collections::BTreeMap;

use kroof_core::profile::{Addressing, Argument, GpuFunction, GpuOperation, Place, Symbols};

use super::cubin::Cubin;
use super::sass::{BYTES, Instruction};
use super::{FatBinary, places};

const ARCHITECTURES: [u32; 5] = [75, 80, 90, 100, 120];

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(format!(
        "{}/../tests/fixtures/cubins/{name}",
        env!("CARGO_MANIFEST_DIR")
    ))
    .unwrap()
}

fn text(name: &str) -> String {
    String::from_utf8(fixture(name)).unwrap()
}

fn probe(architecture: u32) -> GpuFunction {
    GpuFunction {
        name: "probe".into(),
        architecture,
    }
}

fn cubin(section: &[u8], architecture: u32) -> Option<Vec<u8>> {
    FatBinary::index(section, architecture)
        .cubin(section, &probe(architecture))
        .map(Into::into)
}

fn all_places(section: &[u8], architecture: u32) -> (Symbols, BTreeMap<u64, Place>) {
    places(
        cubin(section, architecture).as_deref(),
        &probe(architecture),
        (0..1024).map(|it| it * BYTES),
    )
}

fn operation_of(mnemonic: &str) -> GpuOperation {
    match mnemonic.split('.').next().unwrap() {
        "LDG" | "LD" => GpuOperation::Load,
        "STG" | "ST" => GpuOperation::Store,
        "RED" | "REDG" | "ATOMG" | "ATOM" => GpuOperation::Atomic,
        "LDL" | "STL" => GpuOperation::Local,
        "LDS" | "STS" => GpuOperation::Shared,
        "BAR" => GpuOperation::Barrier,
        "MUFU" => GpuOperation::Division,
        _ => GpuOperation::Plain,
    }
}

#[test]
fn kinds_lines_and_jumps_are_those_that_nvdisasm_prints() {
    let section = fixture("size.fatbin");
    for architecture in ARCHITECTURES {
        let (bytes, (_, places)) = (
            cubin(&section, architecture).unwrap(),
            all_places(&section, architecture),
        );
        let cubin = Cubin::parse(&bytes, &probe(architecture)).unwrap();
        let code = Instruction::all(cubin.code, architecture);
        let (mut labels, mut jumps, mut offset) = (BTreeMap::new(), Vec::new(), 0);
        // Of the lines before an instruction, the first is the innermost.
        let (mut line, mut is_new) = (None, true);
        let listing = text(&format!("sm_{architecture}.txt"));
        for (first, rest) in listing.lines().filter_map(|it| it.split_once(' ')) {
            match first {
                "line" => {
                    line = if std::mem::take(&mut is_new) {
                        rest.parse().ok()
                    } else {
                        line
                    }
                }
                "label" => drop(labels.insert(rest, offset)),
                _ => {
                    let (place, mnemonic) = (
                        &places[&offset],
                        rest.split(' ').find(|it| !it.starts_with('@')).unwrap(),
                    );
                    assert_eq!(
                        place.gpu.as_ref().unwrap().operation,
                        operation_of(mnemonic),
                        "sm_{architecture} {first} {rest}"
                    );
                    if cubin.routine_at(offset).is_none() {
                        assert_eq!(
                            place.line.as_ref().map(|it| it.line),
                            line,
                            "sm_{architecture} {first} {rest}"
                        );
                    }
                    let label = rest
                        .split_once("`(")
                        .filter(|_| mnemonic.starts_with("BRA"));
                    jumps.extend(label.map(|it| (offset, it.1.trim_end_matches([')', ' ']))));
                    (offset, is_new) = (offset + BYTES, true);
                }
            }
        }
        assert!(offset == cubin.code.len() as u64 && jumps.len() > 3);
        for (from, label) in jumps {
            assert_eq!(
                code[(from / BYTES) as usize].target(from),
                Some(labels[label]),
                "sm_{architecture} {from:x}"
            );
        }
    }
}

#[test]
fn each_address_is_traced_to_its_argument_and_each_wait_to_its_cause() {
    use {Addressing::*, Argument::*, GpuOperation::*};
    let (source, section) = (text("probe.cu"), fixture("speed.fatbin"));
    let pointers = [
        Parameter(8),
        Parameter(16),
        Parameter(24),
        Parameter(32),
        Constant(0),
        Constant(8),
    ];
    for architecture in ARCHITECTURES {
        let (symbols, places) = all_places(&section, architecture);
        assert_eq!(symbols, Symbols::Lines);
        let find = |mark: &str, operation| {
            let line = 1 + source
                .lines()
                .position(|it| it.ends_with(&format!("// {mark}")))
                .unwrap() as u32;
            let on_line = places
                .iter()
                .filter(|it| it.1.line.as_ref().is_some_and(|it| it.line == line));
            on_line
                .filter_map(|(&offset, it)| Some((offset, it.gpu.clone()?)))
                .find(|it| it.1.operation == operation)
                .unwrap()
        };
        for (mark, operation, argument, addressing) in [
            ("direct", Load, Parameter(8), Computed),
            ("gathered", Load, Parameter(16), Indirect),
            ("uniform", Load, Parameter(32), Uniform),
            ("searched", Load, Parameter(32), Indirect),
            ("constant", Load, Constant(0), Computed),
            ("stored", Store, Parameter(24), Computed),
            ("atomic", Atomic, Constant(8), Indirect),
        ] {
            let (_, mut found) = find(mark, operation);
            found.arguments.retain(|it| pointers.contains(it));
            assert_eq!(
                (found.arguments, found.addressing),
                (vec![argument], addressing),
                "sm_{architecture} {mark}"
            );
        }
        for (offset, _) in [
            find("direct", Load),
            find("gathered", Load),
            find("barrier", Barrier),
        ] {
            assert!(
                places
                    .values()
                    .flat_map(|it| &it.gpu)
                    .any(|it| it.waits_for.contains(&offset)),
                "sm_{architecture} {offset:x}"
            );
        }
        assert!(find("stored", Division).1.division_length > 1);
    }
}

#[test]
fn a_cubin_serves_only_later_gpus_of_its_generation_and_needs_no_lines() {
    let section = fixture("size.fatbin");
    assert_eq!(cubin(&section, 86), Some(cubin(&section, 80).unwrap()));
    assert_eq!((cubin(&section, 70), cubin(&section, 110)), (None, None));
    let (symbols, places) = all_places(&fixture("without-lines.fatbin"), 90);
    assert_eq!(
        (symbols, &places[&0].line, places[&0].gpu.is_some()),
        (Symbols::Functions, &None, true)
    );
}

#[test]
fn only_a_build_for_the_debugger_is_unoptimised() {
    for (file, expected) in [("debug.fatbin", true), ("size.fatbin", false)] {
        let (_, places) = all_places(&fixture(file), 90);
        assert_eq!(places[&0].gpu.as_ref().unwrap().is_unoptimised, expected);
    }
}

#[test]
fn a_damaged_file_is_survived() {
    let (section, whole) = (
        fixture("without-lines.fatbin"),
        cubin(&fixture("size.fatbin"), 90).unwrap(),
    );
    let spoiled =
        |bytes: &[u8], at: usize| [&bytes[..at], &[!bytes[at]], &bytes[at + 1..]].concat();
    for at in (0..100).chain((100..section.len()).step_by(397)) {
        assert_eq!(all_places(&spoiled(&section, at), 90).1.len(), 1024);
    }
    for at in (0..whole.len()).step_by(197) {
        assert!(
            places(Some(&spoiled(&whole, at)), &probe(90), [0].into_iter())
                .1
                .contains_key(&0)
        );
    }
}
