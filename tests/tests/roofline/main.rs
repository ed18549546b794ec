//! `kroof roofline` and `kroof ceilings`.

mod caveats;
mod ceilings;
mod exact;
mod launched;
mod ranks;
mod saved;

use std::path::{Path, PathBuf};

use kroof_tests::{Kokkos, Program, Sandbox, number, read_json};
use serde_json::{Value, json};

const MEASURING: &str = "measuring the roofs";

fn kernels() -> PathBuf {
    Program::kokkos(Kokkos::V5, "examples/kernels.cpp").build()
}

/// A `roofline.json`, or what `kroof ceilings --json` prints.
struct Roofline(Value);

impl Roofline {
    fn read(sandbox: &Sandbox, folder: impl AsRef<Path>) -> Self {
        Self(read_json(sandbox.path(folder).join("roofline.json")))
    }

    #[track_caller]
    fn entry(&self, list: &str, key: &str, value: &str) -> &Value {
        let found = self.0[list]
            .as_array()
            .unwrap()
            .iter()
            .find(|entry| entry[key] == value);
        found.unwrap_or_else(|| panic!("no {value} in {:#}", self.0[list]))
    }

    #[track_caller]
    fn point(&self, label: &str) -> &Value {
        self.entry("points", "label", label)
    }

    #[track_caller]
    fn roof(&self, name: &str) -> f64 {
        number(&self.entry("roofs", "name", name)["value"])
    }
}

/// A ten-second profile from another machine, whose fp64 roof is 100 G/s and DRAM roof 20 G/s.
fn foreign_profile(children: Vec<Value>) -> Value {
    let roof = |name, kind, value: f64| json!({"name": name, "device": "cpu", "kind": kind, "value": value, "hardware": "Elsewhere 9000"});
    json!({
        "format": "kroof-profile", "version": 1, "complete": true, "ended_by": "finalize",
        "metadata": {"run": "r", "rank": 0, "command": ["./app"], "host": "node7"},
        "hardware": {"cpu": {"model": "Elsewhere 9000", "logical_cpus": 8}, "placement": {"threads": 4, "cpus": "0-3"}},
        "roofs": [roof("fp64", "compute", 1e11), roof("L1", "bandwidth", 4e11), roof("DRAM", "bandwidth", 2e10)],
        "tree": {"name": "app", "label": "app", "kind": "root", "calls": 1,
                 "metrics": {"wall_time": {"total": 10.0}}, "children": children},
    })
}

fn save(sandbox: &Sandbox, profile: &Value) {
    sandbox.write("run/profile.json", profile.to_string());
}

fn kernel(label: &str, seconds: f64, flops: f64, bytes: f64) -> Value {
    json!({
        "name": label, "label": label, "kind": "parallel_for", "calls": 10,
        "metrics": {"wall_time": {"total": seconds, "self": seconds}},
        "work": {"device": "cpu", "source": "instructions", "counted_calls": 10, "seconds": seconds,
                 "flops": flops, "flops_by_precision": {"fp64": flops}, "bytes": {"core": bytes, "DRAM": bytes}},
    })
}

/// The cells of the first table row that starts with `name`.
#[track_caller]
fn row<'a>(table: &'a str, name: &str) -> Vec<&'a str> {
    let line = table.lines().find(|line| line.starts_with(name));
    line.unwrap_or_else(|| panic!("no {name} in\n{table}"))
        .split("  ")
        .map(str::trim)
        .filter(|cell| !cell.is_empty())
        .collect()
}
