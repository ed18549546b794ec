//! Time samples: what they find, what they leave alone, and what remains without them.

use kroof_tests::{Kokkos, Program, Sandbox, assert_near, number, skip_without_samples};

use crate::{assert_at, explain, point, subjects};

#[test]
fn a_kernel_that_sleeps_is_waiting_and_has_no_roof() {
    let sandbox = Sandbox::with_roofs();
    explain(&sandbox, subjects(Kokkos::V3))
        .arg("sleeps")
        .succeeds();
    let point = point(&sandbox, "out", "sleeps");
    assert_eq!(point["diagnosis"]["cause"], "waiting", "{point:#}");
    assert!(point["limited_by"].is_null());
    assert_at(&point, "// sleeps");
}

#[test]
fn more_threads_than_processors_is_waiting_and_the_report_says_so() {
    skip_without_samples!();
    let cpu = kroof_ceilings::allowed_cpus()
        .iter()
        .next()
        .unwrap()
        .to_string();
    let sandbox = Sandbox::with_roofs();
    let on_one = explain(&sandbox, "taskset")
        .args(["-c", &cpu])
        .arg(subjects(Kokkos::V5));
    on_one
        .arg("transpose")
        .threads(3)
        .succeeds()
        .assert_stderr("kept off the processor");
    let diagnosis = &point(&sandbox, "out", "transpose")["diagnosis"];
    assert_eq!(diagnosis["cause"], "waiting", "{diagnosis:#}");
    sandbox
        .kroof(["report", "out"])
        .succeeds()
        .assert_stdout("kept off the processor");
}

#[test]
fn samples_leave_the_programs_waits_and_its_own_timer_alone() {
    skip_without_samples!();
    let sandbox = Sandbox::new();
    let run = sandbox
        .kroof(["run", "-c", "samples", "--"])
        .arg(subjects(Kokkos::V3));
    let run = run.arg("signals").succeeds();
    assert_eq!(run.number("signals", "interrupted"), 0.0);
    assert!(run.number("signals", "ticks") >= 10.0);
    // The program runs the kernel for 0.2 s of processor time, or 20 calls.
    let profile = sandbox.profile();
    let samples = &profile.node("transpose")["samples"];
    let running = number(&samples["threads"][0]["running_seconds"]);
    assert!(running > 0.18, "{samples}");
    let sampled = samples["addresses"]
        .as_object()
        .unwrap()
        .values()
        .map(number)
        .sum();
    assert_near(sampled, running, 0.25);
}

#[test]
fn where_sampling_is_refused_counts_give_the_lines() {
    let sandbox = Sandbox::with_roofs();
    let refusing = Program::c("tests/programs/explain/without_perf.c").build();
    let run = explain(&sandbox, refusing)
        .arg(subjects(Kokkos::V3))
        .arg("transpose");
    run.succeeds().assert_stderr("there are no time samples");
    let point = point(&sandbox, "out", "transpose");
    assert_at(&point, "// <b>transposes</b>");
    assert_eq!(point["diagnosis"]["lines_from"], "counts");
    assert!(sandbox.profile().warning("no_time_samples").is_some());
}
