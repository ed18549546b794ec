//! `kroof roofline --exact`, which runs the program twice.

use kroof_tests::{Mpi, Outcome, Sandbox, assert_near, kroof, number};
use serde_json::json;

use crate::{Roofline, kernels};

/// Runs the examples with `first` as their arguments, and the second time with `second`.
fn twice(sandbox: &Sandbox, first: &str, second: &str) -> Outcome {
    let script = format!("if mkdir ran 2>/dev/null; then \"$0\" {first}; else \"$0\" {second}; fi");
    sandbox
        .kroof([
            "roofline", "--exact", "-o", "out", "--", "sh", "-c", &script,
        ])
        .arg(kernels())
        .threads(2)
        .run()
}

#[test]
fn counts_are_exact_and_times_come_from_the_run_that_was_not_counted() {
    let sandbox = Sandbox::with_roofs();
    let arguments = "triad 100000 1 cg 8 10";
    let run = twice(&sandbox, arguments, arguments);
    assert!(
        run.status.success()
            && run
                .stderr
                .starts_with("kroof: --exact runs the program twice"),
        "{}",
        run.stderr
    );
    assert!(!run.stderr.contains("runs differ"), "{}", run.stderr);
    assert_eq!(run.stdout.matches("triad checksum").count(), 2);

    let (roofline, profile) = (Roofline::read(&sandbox, "out"), sandbox.profile());
    let triad = roofline.point("triad");
    assert_eq!(
        (&triad["flops"], &triad["counted_calls"], &triad["estimate"]),
        (&json!(2e5), &json!(1), &json!(false))
    );
    assert_near(
        number(&triad["seconds"]),
        profile.total("triad", "wall_time"),
        1e-9,
    );
    assert!(profile.node("triad")["metrics"]["native_time"].is_null());
    // CG divides twice an iteration, outside any kernel.
    assert_eq!(roofline.point("solve")["kind"], "region");
    assert!(number(&roofline.point("solve")["flops"]) >= 20.0);

    sandbox.kroof(["roofline", "out", "-o", "again"]).succeeds();
    assert_eq!(Roofline::read(&sandbox, "again").0, roofline.0);
}

#[test]
fn runs_that_launch_different_kernels_are_noticed() {
    let sandbox = Sandbox::with_roofs();
    twice(&sandbox, "triad 1000 4 stencil 16 2", "triad 1000 8")
        .assert_stderr("two runs of --exact differ");
    let roofline = Roofline::read(&sandbox, "out");
    let (triad, stencil) = (roofline.point("triad"), roofline.point("stencil"));
    assert_eq!(
        (&triad["calls"], &triad["flops"], &triad["estimate"]),
        (&json!(4), &json!(8000.0), &json!(true))
    );
    assert!(stencil["flops"].is_null() && stencil["reason"].as_str().unwrap().contains("differ"));
}

#[test]
fn runs_of_different_sizes_are_noticed() {
    let sandbox = Sandbox::with_roofs();
    twice(&sandbox, "triad 1000 4", "triad 3000 4").assert_stderr("two runs of --exact differ");
    assert_eq!(
        Roofline::read(&sandbox, "out").point("triad")["estimate"],
        true
    );
}

#[test]
fn a_failure_of_either_run_is_the_status_and_a_failed_first_run_is_the_last() {
    let first = twice(
        &Sandbox::with_roofs(),
        "triad 1000 4; exit 3",
        "triad 1000 4",
    );
    assert_eq!(
        (
            first.status.code(),
            first.stdout.matches("checksum").count()
        ),
        (Some(3), 1)
    );
    let second = twice(
        &Sandbox::with_roofs(),
        "triad 1000 4",
        "triad 1000 4; exit 4",
    );
    second.assert_stderr("the second failed");
    assert_eq!(second.status.code(), Some(4));
}

#[test]
fn a_program_that_ends_well_when_told_to_stop_is_not_run_again() {
    let run = twice(
        &Sandbox::new(),
        "triad 1000 4; trap 'exit 0' TERM; kill $PPID; while :; do sleep 0.1; done",
        "triad 1000 4",
    );
    run.assert_stderr("not run again");
    assert_eq!(run.stdout.matches("checksum").count(), 1);
}

#[test]
fn both_runs_read_the_same_input() {
    let sandbox = Sandbox::with_roofs();
    let input = std::fs::File::open(sandbox.write("input", "triad 1000 4\n")).unwrap();
    let run = sandbox
        .kroof(["roofline", "--exact", "-o", "out", "--", "xargs", "-r"])
        .arg(kernels());
    run.with(|command| command.stdin(input)).succeeds();
    assert_eq!(
        Roofline::read(&sandbox, "out").point("triad")["flops"],
        8000.0
    );
}

#[test]
fn beneath_mpirun_it_is_refused_before_the_program_starts() {
    let sandbox = Sandbox::new();
    let run = sandbox
        .mpirun(Mpi::OpenMpi, 2)
        .arg(kroof())
        .args(["roofline", "--exact", "--", "touch", "ran"])
        .run();
    run.assert_stderr("KROOF_ROOFLINE_EXACT");
    assert!(!run.status.success() && !sandbox.path("ran").exists());
}
