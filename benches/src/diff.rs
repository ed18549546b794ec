//! How often `kroof diff` finds a planted slowdown in real runs, and how often it cries wolf.
//!
//! Each trial runs four Kokkos kernels as they are, as they are again, and with 10% more work in
//! one of them, taking turns. It then compares folders of ten runs, and single runs.

use kroof_tests::{Kokkos, Program, Sandbox, number};
use serde_json::Value;

const TRIALS: usize = 20;
const REPEATS: usize = 10;
const PLANTED: &str = "triad";
const SIDES: [(&str, &str); 3] = [
    ("before", "100000"),
    ("same", "100000"),
    ("slower", "110000"),
];
const OTHER_KERNELS: [&str; 9] = [
    "stencil",
    "40",
    "300",
    "dgemm_blocked",
    "64",
    "200",
    "spmv",
    "24",
    "300",
];

fn main() {
    let kernels = Program::kokkos(Kokkos::V5, "examples/kernels.cpp").build();
    let (mut found, mut false_alarms, mut slowdowns) = ([0; 2], [0; 2], Vec::new());
    for _ in 0..TRIALS {
        let sandbox = Sandbox::new();
        for repeat in 0..REPEATS {
            for (side, size) in SIDES {
                let run = sandbox
                    .profiled(Kokkos::V5, &kernels)
                    .env("KROOF_OUTPUT", format!("{side}/{repeat}"));
                run.args([PLANTED, size, "600"])
                    .args(OTHER_KERNELS)
                    .succeeds();
            }
        }
        for (case, runs) in ["", "/0"].into_iter().enumerate() {
            let changes = |side: &str| -> Vec<Value> {
                let diff = sandbox.kroof([
                    "diff",
                    "--format",
                    "json",
                    &format!("before{runs}"),
                    &format!("{side}{runs}"),
                ]);
                diff.succeeds().json()["changes"]
                    .as_array()
                    .expect("a diff has changes")
                    .clone()
            };
            let planted = changes("slower")
                .into_iter()
                .find(|change| change["label"] == PLANTED)
                .expect("the kernel has a real share");
            found[case] += usize::from(planted["verdict"] == "slower");
            false_alarms[case] += usize::from(
                changes("same")
                    .iter()
                    .any(|change| change["verdict"] != "no_difference"),
            );
            slowdowns.push(number(&planted["after"]) / number(&planted["before"]) - 1.0);
        }
    }
    slowdowns.sort_by(f64::total_cmp);
    println!(
        "10% more work in {PLANTED} took a median of {:.1}% more time",
        100.0 * slowdowns[slowdowns.len() / 2]
    );
    for (case, runs) in [REPEATS, 1].into_iter().enumerate() {
        println!(
            "runs a side: {runs}   found: {} of {TRIALS}   false alarms: {} of {TRIALS}",
            found[case], false_alarms[case]
        );
    }
}
