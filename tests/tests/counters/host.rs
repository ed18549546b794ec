//! The program is not disturbed.

use crate::*;
use kroof_tests::{Outcome, assert_near};

fn four_events(through: &Through) -> &'static str {
    match through {
        Through::Perf => "page-faults,task-clock,minor-faults,major-faults",
        _ => "perf::PAGE-FAULTS,perf::TASK-CLOCK,perf::MINOR-FAULTS,perf::MAJOR-FAULTS",
    }
}

/// Four events on 256 threads, after `ulimit` with these arguments.
fn on_256_threads(through: &Through, ulimit: &str) -> (Outcome, Profile) {
    let sandbox = Sandbox::new();
    let shell = sandbox.profiled(Kokkos::V5, "sh").args([
        "-c",
        &format!("ulimit {ulimit} && exec \"$0\" faults surroundings"),
    ]);
    let outcome = through
        .count(shell.arg(app()).threads(256), four_events(through))
        .succeeds();
    (outcome, sandbox.profile())
}

#[test]
fn a_large_node_keeps_its_descriptors_and_its_limit() {
    for through in with_and_without_pmu(both()) {
        let (outcome, profile) = on_256_threads(&through, "-Sn 512");
        for event in four_events(&through).split(',') {
            assert!(
                metric(&profile, "touch", event)["total"].is_number(),
                "{event}"
            );
        }
        assert_near(profile.total("touch", through.faults()), 20_000.0, 0.01);
        assert_eq!(outcome.number("process", "limit"), 512.0);
        assert!(outcome.number("process", "openable") > 500.0);
        assert_eq!(outcome.number("process", "sigprof_handled"), 0.0);
        assert_eq!(outcome.number("child", "counters"), 0.0);
    }
}

#[test]
fn a_hard_limit_costs_the_last_events_and_says_so() {
    for through in with_and_without_pmu(both()) {
        let (outcome, profile) = on_256_threads(&through, "-n 1024");
        assert_near(profile.total("touch", through.faults()), 20_000.0, 0.01);
        let last = metric(
            &profile,
            "touch",
            four_events(&through).rsplit(',').next().unwrap(),
        );
        assert!(last["total"].is_null());
        assert_says(&last["remedy"], "ulimit -Hn");
        assert!(outcome.number("process", "openable") >= 256.0);
    }
}

#[test]
fn initialising_twice_gives_two_profiles() {
    for through in with_and_without_pmu(every_version()) {
        let sandbox = Sandbox::new();
        let run = sandbox
            .profiled(Kokkos::V5, app())
            .args(["faults", "restart", "faults"])
            .threads(2);
        through.count(run, through.faults()).succeeds();
        let profiles = sandbox.profiles();
        assert_eq!(profiles.len(), 2);
        for profile in profiles {
            assert_near(profile.total("touch", through.faults()), 20_000.0, 0.01);
        }
    }
}

#[test]
fn a_program_that_uses_papi_keeps_working() {
    let own = Program::c("tests/programs/counters/uses_papi.c")
        .flags(["-lpapi"])
        .build_library("libown.so");
    for through in both() {
        let sandbox = Sandbox::new();
        let run = sandbox
            .profiled(Kokkos::V5, app())
            .args(["own_papi", "faults"])
            .threads(2)
            .env("LD_PRELOAD", &own);
        let outcome = through
            .count(with_newest_libpfm(run), through.faults())
            .succeeds();
        assert_near(outcome.number("own", "faults"), 7_000.0, 0.01);
        let profile = sandbox.profile();
        if through.component() == "papi" {
            assert_says(&profile.component("papi")["notes"][0], "uses PAPI itself");
        }
        assert_near(profile.total("inside", through.faults()), 7_000.0, 0.01);
        assert_near(profile.total("touch", through.faults()), 20_000.0, 0.01);
    }
}
