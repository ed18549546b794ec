//! What is hard to follow is either counted in full or reported, and the program is never harmed.

use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};

use kroof_tests::{Kokkos, Profile, Program, Sandbox, assert_near};

use crate::{exact, total};

/// The FLOPs of the program's `share()`.
const SHARE: f64 = 200_000.0;

fn build(linking: &[&str]) -> PathBuf {
    let program = Program::cpp("tests/programs/counting/hazards.cpp").flags(["-fopenmp"]);
    program.flags(linking.iter().copied()).build()
}

/// Runs a hazard, and checks that counting still works after it.
fn run_in(program: &Path, arguments: &[&str]) -> Profile {
    let sandbox = Sandbox::new();
    exact(&sandbox, Kokkos::V5, program)
        .args(arguments)
        .succeeds();
    let is_parents = |it: &Profile| it["metadata"]["forked_from"].is_null();
    let profile = sandbox.profiles().into_iter().find(is_parents).unwrap();
    assert_eq!(
        total(&profile, "after", "/flops"),
        SHARE,
        "after {arguments:?}"
    );
    profile
}

#[track_caller]
fn assert_counted(program: &Path, hazards: &[(&str, u32)]) {
    for &(hazard, shares) in hazards {
        let flops = total(&run_in(program, &[hazard]), "work", "/flops");
        assert_eq!(flops, f64::from(shares) * SHARE, "{hazard}");
    }
}

#[track_caller]
fn assert_incomplete(profile: &Profile, reason: &str) {
    let work = &profile.node("work")["work"];
    assert!(
        work["incomplete"].to_string().contains(reason),
        "not '{reason}': {work}"
    );
}

const TEAMS: [(&str, u32); 4] = [
    ("changing_teams", 11),
    ("nested_teams", 6),
    ("loops_and_sections", 9),
    ("several_launching_threads", 60),
];

#[test]
fn every_thread_of_every_team_is_counted() {
    assert_counted(&build(&[]), &TEAMS);
}

#[test]
fn so_it_is_with_llvms_runtime() {
    let program = build(&["-l:libomp.so.5"]);
    assert_counted(&program, &TEAMS);
    assert_counted(&program, &[("llvm_fork", 3)]);
}

#[test]
fn a_static_runtime_is_followed_by_its_symbols_and_else_reported() {
    let program = build(&["-l:libgomp.a"]);
    assert_counted(&program, &TEAMS);
    let sandbox = Sandbox::new();
    sandbox
        .command("strip")
        .arg(&program)
        .args(["-o", "stripped"])
        .succeeds();
    assert_incomplete(
        &run_in(&sandbox.path("stripped"), &["existing_team"]),
        "other threads",
    );
}

#[test]
fn a_nested_launch_is_counted_once() {
    let profile = run_in(&build(&[]), &["nested_launches"]);
    assert_eq!(total(&profile, "work", "/flops"), 2.0 * SHARE);
    assert_eq!(total(&profile, "inner", "/flops"), 4.0 * SHARE);
}

#[test]
fn exceptions_signals_and_thread_state_pass_through() {
    let hazards = [
        ("exception_in_region", 2),
        ("thread_state", 1),
        ("cancelled_thread", 1),
        ("signal_storm", 200),
        ("repaired_fault", 2),
    ];
    assert_counted(&build(&[]), &hazards);
}

#[test]
fn what_follows_a_kernel_that_threw_runs_natively_and_is_not_its_work() {
    let sandbox = Sandbox::new();
    let run = exact(&sandbox, Kokkos::V5, &build(&[])).arg("throwing_kernel");
    run.env("KROOF_ROOFLINE_FILTER", "thrower|work").succeeds();
    assert_eq!(total(&sandbox.profile(), "work", "/flops"), SHARE);
}

#[test]
fn new_threads_tasks_and_caught_exceptions_are_followed() {
    let tasks = [("tasks", 5)];
    assert_counted(&build(&["-l:libomp.so.5"]), &tasks);
    assert_counted(
        &build(&[]),
        &[tasks[0], ("new_thread", 3), ("exception_in_kernel", 2)],
    );
}

#[test]
fn a_thread_that_only_wakes_now_and_then_leaves_the_count_complete() {
    assert_counted(&build(&[]), &[("idle_thread", 500)]);
}

#[test]
fn the_threads_back_end_is_counted_where_it_has_no_workers() {
    assert_counted(&build(&[]), &[("lone_threads_back_end", 1)]);
}

#[test]
fn a_program_named_like_the_loader_is_counted() {
    let sandbox = Sandbox::new();
    let program = sandbox.path("ld-solver");
    sandbox
        .command("cp")
        .arg(build(&[]))
        .arg(&program)
        .succeeds();
    assert_counted(&program, &[("existing_team", 2)]);
}

#[test]
fn tables_and_the_launching_threads_arrays_are_data_and_local_arrays_are_pointed_out() {
    const READ: f64 = 800_000.0;
    let profile = run_in(&build(&[]), &["arrays"]);
    let has_note = |label| {
        profile.node(label)["work"]["notes"]
            .to_string()
            .contains("stack")
    };
    for (label, bytes) in [
        ("table", READ),
        ("launching_frames", READ),
        ("string", READ),
        ("team", 2.0 * READ),
    ] {
        assert_near(total(&profile, label, "/bytes/core"), bytes, 0.01);
        assert!(!has_note(label), "{label}");
    }
    assert_near(total(&profile, "local", "/stack_bytes"), READ, 0.02);
    assert!(has_note("local"));
}

#[test]
fn work_that_is_not_followed_makes_the_point_incomplete() {
    let program = build(&[]);
    for (hazard, reason) in [
        ("outliving_thread", "thread"),
        ("forking", "process"),
        ("small_stack", "stack"),
        ("region_in_team", "parallel block"),
        ("former_launcher", "other threads"),
        ("ending_thread", "other threads"),
        ("library_pool", "other threads"),
        ("late_library_pool", "other threads"),
        ("threads_back_end", "other threads"),
        ("generated_code", "made at run time"),
        ("jump_from_handler", "signal handler"),
    ] {
        assert_incomplete(&run_in(&program, &[hazard]), reason);
    }
}

#[test]
fn a_library_that_replaces_another_runs_its_own_code() {
    let plugin = |result: &str| {
        let program =
            Program::c("tests/programs/counting/plugin.c").flags([format!("-DRESULT={result}")]);
        program.build_library("libplugin.so").display().to_string()
    };
    let profile = run_in(
        &build(&[]),
        &["replaced_library", &plugin("x+x"), &plugin("x*x+x")],
    );
    let flops =
        ["first", "second", "third", "fourth"].map(|label| total(&profile, label, "/flops"));
    assert_eq!(flops, [1.0, 2.0, 1.0, 2.0]);
    assert_incomplete(&profile, "unloaded");
}

#[test]
fn a_process_that_ends_in_a_counted_kernel_keeps_its_status_and_its_profile() {
    let program = build(&[]);
    for (ending, code, signal) in [
        ("exit", Some(3), None),
        ("abort", None, Some(libc::SIGABRT)),
        ("terminate", None, Some(libc::SIGTERM)),
        ("bad_store", None, Some(libc::SIGSEGV)),
        ("bad_call", None, Some(libc::SIGSEGV)),
        ("trap", None, Some(libc::SIGILL)),
    ] {
        for thread in ["0", "1"] {
            let sandbox = Sandbox::new();
            let status = exact(&sandbox, Kokkos::V5, &program)
                .args([ending, thread])
                .run()
                .status;
            assert_eq!(
                (status.code(), status.signal()),
                (code, signal),
                "{ending} on thread {thread}"
            );
            let profile = sandbox.profile();
            assert_eq!(total(&profile, "before", "/flops"), SHARE);
            let work = &profile.node("work")["work"];
            assert!(
                work["incomplete"].is_string(),
                "{ending} on thread {thread}: {work}"
            );
        }
    }
}
