//! `kroof explain` on real programs. Lines, Views and sizes are known from the programs' sources.
#![cfg(target_arch = "x86_64")]

mod diff;
mod lines;
mod recorded;
mod samples;
mod views;

use std::path::{Path, PathBuf};

use kroof_tests::{Invocation, Kokkos, Program, Sandbox, read_json, repository};
use serde_json::Value;

const SOURCE: &str = "tests/programs/explain/subjects.cpp";

fn subjects(kokkos: Kokkos) -> PathBuf {
    Program::kokkos(kokkos, SOURCE).flags(["-g1"]).build()
}

/// `kroof explain -o out -- program`.
fn explain(sandbox: &Sandbox, program: impl AsRef<Path>) -> Invocation {
    sandbox
        .kroof(["explain", "-o", "out", "--"])
        .arg(program.as_ref())
}

/// The first point in `folder` whose label has `part` in it.
#[track_caller]
fn point(sandbox: &Sandbox, folder: &str, part: &str) -> Value {
    let roofline = read_json(sandbox.path(folder).join("roofline.json"));
    let mut points = roofline["points"].as_array().unwrap().iter();
    let found = points.find(|point| point["label"].as_str().unwrap().contains(part));
    found
        .unwrap_or_else(|| panic!("no {part} in {roofline:#}"))
        .clone()
}

/// The number of the line of the source that ends in `comment`.
fn line_of(comment: &str) -> usize {
    let source = std::fs::read_to_string(repository(SOURCE)).unwrap();
    1 + source
        .lines()
        .position(|line| line.ends_with(comment))
        .unwrap()
}

#[track_caller]
fn assert_at(point: &Value, comment: &str) {
    let first = &point["diagnosis"]["lines"][0];
    assert_eq!(first["line"], line_of(comment), "{:#}", point["diagnosis"]);
    assert!(first["file"].as_str().unwrap().ends_with("subjects.cpp"));
}
