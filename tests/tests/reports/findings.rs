//! Each mistake of the example has its finding, and its correction has not.

use kroof_tests::{Mpi, Sandbox, skip};
use serde_json::json;

use crate::example;

/// A busy machine makes true outliers and imbalance of its own, so a run that it disturbed is repeated.
const ATTEMPTS: usize = 12;

/// `report` runs the example with the arguments given, and returns its report.
fn assert_found_until_fixed(mode: &str, title: &str, report: impl Fn(&Sandbox, &[&str]) -> String) {
    for (args, is_expected) in [(&[mode][..], true), (&[mode, "fixed"], false)] {
        let mut last = String::new();
        let is_right = (0..ATTEMPTS).any(|_| {
            last = report(&Sandbox::new(), args);
            assert!(last.contains("Call tree"), "{last}");
            last.contains(title) == is_expected
        });
        assert!(is_right, "{args:?} and {title:?}:\n{last}");
    }
}

fn timed(sandbox: &Sandbox, args: &[&str]) -> String {
    sandbox
        .kroof(["run", "--"])
        .arg(example())
        .args(args)
        .succeeds()
        .stderr
}

/// Counts the work with no evidence for a diagnosis, as hardware counters would, under the roofs of
/// a modest core: measuring a busy machine's would take long and give any value.
fn counted(sandbox: &Sandbox, args: &[&str]) -> String {
    sandbox
        .kroof(["run", "-c", "cpu_roofline", "--"])
        .env("KROOF_SIMULATE_CACHE", "on")
        .arg(example())
        .args(args)
        .succeeds();
    let mut profile = (*sandbox.profile()).clone();
    for kernel in profile["tree"]["children"].as_array_mut().unwrap() {
        kernel.as_object_mut().unwrap().remove("execution");
    }
    profile["roofs"] = json!([
        {"name": "fp64", "device": "cpu", "kind": "compute", "value": 3e10},
        {"name": "L1", "device": "cpu", "kind": "bandwidth", "value": 3e11},
        {"name": "L2", "device": "cpu", "kind": "bandwidth", "value": 1.6e11},
        {"name": "L3", "device": "cpu", "kind": "bandwidth", "value": 8e10},
        {"name": "DRAM", "device": "cpu", "kind": "bandwidth", "value": 4e10},
    ]);
    sandbox
        .kroof(["report"])
        .arg(sandbox.write("with-roofs.json", profile.to_string()))
        .succeeds()
        .stdout
}

#[test]
fn launch_bound() {
    assert_found_until_fixed(
        "launch_bound",
        "Launch-bound kernels, above all relax",
        timed,
    );
}

#[test]
fn copies() {
    assert_found_until_fixed("copies", "Deep copies take much of the run", timed);
}

#[test]
fn fences() {
    assert_found_until_fixed("fences", "Fences take much of the run", timed);
}

#[test]
fn outliers() {
    assert_found_until_fixed("outliers", "Outlier calls of relax", timed);
}

#[test]
fn outside_kernels() {
    assert_found_until_fixed("outside_kernels", "is in the region prepare", timed);
}

#[test]
fn rank_imbalance() {
    assert_found_until_fixed(
        "rank_imbalance",
        "Rank imbalance: rank 1",
        |sandbox, args| {
            sandbox
                .kroof(["run", "--"])
                .args(Mpi::OpenMpi.launcher(2))
                .arg(example())
                .args(args)
                .succeeds()
                .stderr
        },
    );
}

#[test]
fn scalar_loop() {
    if !cfg!(target_arch = "x86_64") {
        skip!("instructions are counted only on x86-64");
    }
    assert_found_until_fixed("scalar_loop", "chains is a scalar hot loop", counted);
}

#[test]
fn below_roof() {
    if !cfg!(target_arch = "x86_64") {
        skip!("instructions are counted only on x86-64");
    }
    assert_found_until_fixed("below_roof", "scale is far below its roof", counted);
}
