//! FLOPs and bytes from counted instructions, against what the programs' sources say.
#![cfg(target_arch = "x86_64")]

mod examples;
mod habits;
mod hazards;
mod simulation;
mod third_party;

use std::path::Path;

use kroof_tests::{Invocation, Kokkos, Profile, Sandbox, number};
use serde_json::Value;

/// `program` with a sample of its launches counted, even where there are hardware counters.
fn sampled(sandbox: &Sandbox, kokkos: Kokkos, program: &Path) -> Invocation {
    (sandbox.profiled(kokkos, program))
        .env("KROOF_COMPONENTS", "roofline")
        .env("KROOF_ROOFLINE_SOURCE", "instructions")
}

/// `program` with every launch counted.
fn exact(sandbox: &Sandbox, kokkos: Kokkos, program: &Path) -> Invocation {
    sampled(sandbox, kokkos, program).env("KROOF_ROOFLINE_EXACT", "1")
}

/// The sum of the number at `pointer` in the work of the nodes with this label, which is complete.
#[track_caller]
fn total(profile: &Profile, label: &str, pointer: &str) -> f64 {
    let nodes = profile.find(label);
    assert!(!nodes.is_empty(), "no {label} in\n{}", profile.outline());
    let count = |node: &&Value| {
        let work = &node["work"];
        assert!(work["incomplete"].is_null(), "{label}: {work}");
        number(
            work.pointer(pointer)
                .unwrap_or_else(|| panic!("{label} has no {pointer}: {work}")),
        )
    };
    nodes.iter().map(count).sum()
}
