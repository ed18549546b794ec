//! Time outside kernels, and the parts of a run. Expected times are the programs' own measurements.

mod hotspots;
mod parts;
mod ranks;
mod steps;
#[cfg(target_arch = "x86_64")]
mod work;

use std::path::PathBuf;

use kroof_tests::{Invocation, Kokkos, Program, Sandbox, number, repository};
use serde_json::Value;

const SCENES: &str = "tests/programs/whole_run/scenes.cpp";

fn scenes(kokkos: Kokkos) -> PathBuf {
    Program::kokkos(kokkos, SCENES).flags(["-g1"]).build()
}

/// `kroof WORDS -o out -- scenes SCENE`.
fn play(sandbox: &Sandbox, kokkos: Kokkos, words: &str, scene: &str) -> Invocation {
    let command = sandbox.kroof(words.split(' ')).args(["-o", "out", "--"]);
    command.arg(scenes(kokkos)).args(scene.split(' '))
}

fn report(sandbox: &Sandbox) -> String {
    sandbox.kroof(["report", "out"]).succeeds().stdout
}

/// The hotspots of `profile` whose `field` has this `value`, longest first.
fn hotspots<'a>(profile: &'a Value, field: &str, value: &str) -> Vec<&'a Value> {
    let all = profile["hotspots"].as_array().expect("hotspots").iter();
    all.filter(|it| it[field] == value).collect()
}

fn seconds(hotspots: &[&Value]) -> f64 {
    hotspots.iter().map(|it| number(&it["seconds"])).sum()
}

/// The number of the line of `source` that ends in `comment`.
fn line_of(source: &str, comment: &str) -> usize {
    let text = std::fs::read_to_string(repository(source)).unwrap();
    1 + text.lines().position(|it| it.ends_with(comment)).unwrap()
}

/// The `total` or `self` of a node's time, without kroof's.
fn native_seconds(node: &Value, part: &str) -> f64 {
    let metrics = &node["metrics"];
    number(&metrics["wall_time"][part]) - metrics["tool_time"][part].as_f64().unwrap_or(0.0)
}
