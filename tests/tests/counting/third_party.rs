//! Programs that we did not write.

use std::collections::BTreeMap;

use kroof_tests::{Kokkos, Profile, Program, Sandbox, number, python, repository};
use serde_json::Value;

use crate::{exact, total};

const QUBITS: u32 = 12;

/// The expectation that the circuit prints, and its profile.
fn circuit(threads: usize) -> (f64, Profile) {
    let sandbox = Sandbox::new();
    let run = exact(&sandbox, Kokkos::V5, &python()).arg(repository("examples/circuit.py"));
    let outcome = run
        .args([&QUBITS.to_string(), "2"])
        .threads(threads)
        .succeeds();
    (outcome.number("circuit", "expectation"), sandbox.profile())
}

fn flops_of_loops(profile: &Profile) -> BTreeMap<&str, f64> {
    let loops = profile
        .nodes()
        .into_iter()
        .filter(|node| node["kind"] == "parallel_for");
    let labels = loops.filter_map(|node| node["label"].as_str());
    labels
        .map(|label| (label, total(profile, label, "/flops")))
        .collect()
}

/// Its OpenMP runtime is renamed, and loaded privately.
#[test]
fn pennylane_does_the_same_flops_on_one_thread_and_on_two() {
    let ((one_result, one), (two_result, two)) = (circuit(1), circuit(2));
    assert!((one_result - two_result).abs() < 1e-12);
    assert_eq!(flops_of_loops(&one), flops_of_loops(&two));
    // Each of the 4 rotations of a qubit takes at least 6 FLOPs for each amplitude.
    let least = f64::from((4 * QUBITS * 6) << QUBITS);
    let flops: f64 = flops_of_loops(&two).values().sum();
    assert!(
        (least..3.0 * least).contains(&flops),
        "{flops} FLOPs, for at least {least}"
    );
    assert!(two.nodes().iter().any(|node| node["work"]["threads"] == 2));
    let nodes = two.nodes();
    let reduction = nodes
        .iter()
        .find(|node| node["kind"] == "parallel_reduce")
        .unwrap();
    let name = reduction["name"].as_str().unwrap();
    assert!(name.starts_with("getExpVal"), "{name}");
}

#[test]
fn the_points_of_a_belos_solve_account_for_its_time() {
    fn seconds_with_counts(node: &Value) -> f64 {
        let work = &node["work"];
        assert!(work["incomplete"].is_null(), "{}: {work}", node["label"]);
        let own = if work["flops"].is_null() {
            0.0
        } else {
            number(&work["seconds"])
        };
        own + node["children"]
            .as_array()
            .into_iter()
            .flatten()
            .map(seconds_with_counts)
            .sum::<f64>()
    }

    fn net_seconds(node: &Value) -> f64 {
        let total = |name: &str| node["metrics"][name]["total"].as_f64().unwrap_or(0.0);
        total("wall_time") - total("tool_time")
    }

    /// A deep copy is no point, and its share depends on the machine's memory.
    fn seconds_in_copies(node: &Value) -> f64 {
        let children = node["children"].as_array().into_iter().flatten();
        match node["kind"] == "deep_copy" {
            true => net_seconds(node) - seconds_with_counts(node),
            false => children.map(seconds_in_copies).sum(),
        }
    }

    let program = Program::tpetra("examples/tpetra_cg.cpp").build();
    let sandbox = Sandbox::new();
    // Large enough that the hooks of an unoptimised library weigh little.
    let arguments = ["--size=56", "--iterations=30"];
    let native = sandbox.command(&program).args(arguments).succeeds();
    let counted = exact(&sandbox, Kokkos::V3, &program)
        .args(arguments)
        .succeeds();
    assert_eq!(
        counted.field("solve", "checksum"),
        native.field("solve", "checksum")
    );
    let profile = sandbox.profile();
    let solve = profile.node("solve");
    let share = seconds_with_counts(solve) / (net_seconds(solve) - seconds_in_copies(solve));
    assert!((0.9..=1.001).contains(&share), "{share} of the solve");
}
