//! Kokkos kernels as people write them.

use std::path::Path;

use kroof_tests::{Invocation, Kokkos, Outcome, Profile, Program, Sandbox, assert_near, number};

use crate::{exact, sampled, total};

type Mode = fn(&Sandbox, Kokkos, &Path) -> Invocation;

fn run(mode: Mode, habit: &str) -> (Outcome, Profile) {
    run_on(Kokkos::V5, mode, habit)
}

fn run_on(kokkos: Kokkos, mode: Mode, habit: &str) -> (Outcome, Profile) {
    let program = Program::kokkos(kokkos, "tests/programs/counting/habits.cpp").build();
    let sandbox = Sandbox::new();
    let outcome = mode(&sandbox, kokkos, &program)
        .arg(habit)
        .threads(2)
        .succeeds();
    (outcome, sandbox.profile())
}

#[track_caller]
fn assert_as_printed((outcome, profile): &(Outcome, Profile), label: &str) {
    assert_eq!(
        total(profile, label, "/flops"),
        outcome.number(label, "flops")
    );
    assert_near(
        total(profile, label, "/bytes/core"),
        outcome.number(label, "bytes"),
        0.01,
    );
}

#[test]
fn reloads_from_the_closure_are_stack_traffic() {
    for kokkos in Kokkos::ALL {
        assert_as_printed(&run_on(kokkos, exact, "views"), "views");
    }
}

#[test]
fn a_kernel_that_ran_once_has_exact_counts_and_an_estimated_time() {
    let (outcome, profile) = run(sampled, "single");
    let work = &profile.node("single")["work"];
    assert_eq!(
        number(&work["flops_by_precision"]["fp32"]),
        outcome.number("single", "flops")
    );
    assert_eq!(work["estimate"], true);
}

#[test]
fn work_that_varies_is_an_estimate_with_its_spread() {
    let (_, profile) = run(sampled, "growing");
    let work = &profile.node("growing")["work"];
    assert_eq!(work["estimate"], true);
    assert_eq!(number(&work["spread"]["min"]), 200.0);
    assert!(number(&work["spread"]["max"]) > 200.0, "{work}");
    assert_as_printed(&run(exact, "growing"), "growing");
}

#[test]
fn atomics_are_pointed_out() {
    let (_, profile) = run(exact, "atomics");
    let notes = profile.node("atomics")["work"]["notes"].to_string();
    assert!(notes.contains("atomics"), "{notes}");
}

#[test]
fn after_a_kernel_has_thrown_the_run_goes_on_natively() {
    let result = run_on(Kokkos::V3, sampled, "throwing");
    result.0.assert_stdout("caught half way");
    assert_as_printed(&result, "throwing");
    assert!(number(&result.1.node("throwing")["work"]["counted_calls"]) <= 50.0);
    let thrower = &result.1.node("thrower")["work"];
    assert!(
        thrower["flops"].is_null() && thrower["incomplete"].is_string(),
        "{thrower}"
    );
}

#[test]
fn exact_mode_counts_a_regions_own_code() {
    let result = run(exact, "region");
    assert_as_printed(&result, "inside");
    assert_as_printed(&result, "region");
}
