//! The tool library inside real processes: real Kokkos where it can produce the case, else a host
//! program that calls the hooks as a script says.

mod endings;
mod fences;
mod forks;
mod harmless;
mod hooks;
mod limits;
mod oddities;
mod other_tools;
mod random;
mod thinning;

use kroof_tests::{Invocation, Kokkos, Profile, Program, Sandbox, number, tool_library};
use serde_json::Value;

const BOTH: [Kokkos; 2] = [Kokkos::V3, Kokkos::V5];

/// The variables that switch on every component. Those that lack their hardware say so.
const EVERYTHING: [(&str, &str); 3] = [
    (
        "KROOF_COMPONENTS",
        "cpu_clock memory trace roofline cupti_activity",
    ),
    ("KROOF_PERF_EVENTS", "page-faults"),
    ("KROOF_PAPI_EVENTS", "perf::PAGE-FAULTS"),
];

trait Components {
    /// With every component if `all`, else with the default ones.
    fn everything(self, all: bool) -> Self;
}

impl Components for Invocation {
    fn everything(self, all: bool) -> Self {
        EVERYTHING
            .iter()
            .filter(|_| all)
            .fold(self, |command, (name, value)| command.env(name, value))
    }
}

fn host_program() -> std::path::PathBuf {
    Program::c("tests/programs/library/host.c")
        .flags(["-pthread", "-ldl", "-lm"])
        .build()
}

/// The host program, running `script`.
fn host(sandbox: &Sandbox, script: &str) -> Invocation {
    sandbox
        .command(host_program())
        .env("KOKKOS_TOOLS_LIBS", tool_library())
        .args(script.split_whitespace())
}

/// The profile of `script`, which must succeed, once with the default components and once with all.
fn profiles_of(script: &str) -> [Profile; 2] {
    [false, true].map(|all| {
        let sandbox = Sandbox::new();
        host(&sandbox, script).everything(all).succeeds();
        sound(sandbox.profile())
    })
}

fn scenarios(kokkos: Kokkos) -> std::path::PathBuf {
    Program::kokkos(kokkos, "tests/programs/library/scenarios.cpp").build()
}

/// A real Kokkos program with the library loaded.
fn scenario(sandbox: &Sandbox, kokkos: Kokkos, name: &str) -> Invocation {
    sandbox.profiled(kokkos, scenarios(kokkos)).arg(name)
}

fn children(node: &Value) -> &[Value] {
    node["children"].as_array().expect("a list of children")
}

fn seconds(node: &Value) -> f64 {
    number(&node["metrics"]["wall_time"]["total"])
}

/// `profile`, after checking that no component failed and that kroof met no error of its own.
#[track_caller]
fn sound(profile: Profile) -> Profile {
    for code in [
        "internal_error",
        "component_failed",
        "thread_missing",
        "event_lost",
    ] {
        assert_eq!(profile.warning(code), None);
    }
    profile
}

/// Asserts that each node's time is its own plus its children's, as it is on one thread.
#[track_caller]
fn assert_adds_up(profile: &Profile) {
    for node in profile.nodes() {
        let time = &node["metrics"]["wall_time"];
        let Some(total) = time["total"].as_f64() else {
            continue;
        };
        let nested = children(node)
            .iter()
            .filter(|child| child["kind"] != "section");
        let inside: f64 = nested
            .filter_map(|child| child["metrics"]["wall_time"]["total"].as_f64())
            .sum();
        assert!(
            (number(&time["self"]) + inside - total).abs() < 1e-9,
            "{} does not add up: its children took {inside} s, and it has {time}",
            node["label"]
        );
    }
}

#[track_caller]
fn warnings(profile: &Profile, code: &str) -> u64 {
    profile
        .warning(code)
        .map_or(0, |warning| warning["count"].as_u64().expect("a count"))
}
