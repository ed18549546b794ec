//! `kroof roofline -- CMD` on real Kokkos.

use kroof_tests::{Kokkos, Program, Sandbox, assert_near, number};
use serde_json::json;

use crate::{MEASURING, Roofline, kernels};

const TRIAD: [&str; 3] = ["triad", "100000", "50"];

/// Other tests may keep the kernel off the processor, and it then has no roof.
fn assert_has_verdict(point: &serde_json::Value) {
    let is_waiting = point["diagnosis"]["cause"] == "waiting";
    assert_eq!(
        point["fraction_of_roof"].as_f64() > Some(0.0),
        !is_waiting,
        "{point}"
    );
}

#[test]
fn one_command_gives_the_tree_the_verdict_and_roofs_that_travel_with_the_profile() {
    let sandbox = Sandbox::new();
    let run = sandbox
        .kroof(["roofline", "-o", "out", "--"])
        .arg(kernels())
        .args(TRIAD)
        .succeeds();
    assert_eq!(
        run.stdout,
        sandbox.command(kernels()).args(TRIAD).succeeds().stdout
    );
    for text in [MEASURING, "triad example", "limited by", "out/roofline.svg"] {
        run.assert_stderr(text);
    }
    let roofline = Roofline::read(&sandbox, "out");
    let triad = roofline.point("triad");
    assert_near(number(&triad["flops"]), run.number("triad", "flops"), 0.01);
    assert_near(
        number(&triad["bytes"]["core"]),
        run.number("triad", "bytes"),
        0.01,
    );
    assert_has_verdict(triad);
    assert_eq!(roofline.entry("roofs", "name", "DRAM")["threads"], 1);

    let login_node = Sandbox::new();
    login_node.write("profile.json", sandbox.read(&sandbox.profile().path));
    assert!(
        !login_node
            .kroof(["roofline", "."])
            .succeeds()
            .stderr
            .contains(MEASURING)
    );
    assert_eq!(Roofline::read(&login_node, "").0, roofline.0);
}

#[test]
fn the_library_carries_the_cached_roofs_of_the_threads_that_the_program_used() {
    let two_cpus = std::thread::available_parallelism().unwrap().get().min(2);
    let serial = Program::kokkos(Kokkos::V3, "examples/kernels.cpp").build();
    for (kokkos, program, bind, threads) in [
        (Kokkos::V3, serial, "false", 1),
        (Kokkos::V5, kernels(), "false", two_cpus),
        (Kokkos::V5, kernels(), "spread", two_cpus),
    ] {
        let sandbox = Sandbox::with_roofs();
        let job = sandbox.profiled(kokkos, program).args(TRIAD).threads(2);
        job.env("KROOF_COMPONENTS", "roofline")
            .env("OMP_PROC_BIND", bind)
            .succeeds();
        let profile = sandbox.profile();
        assert_eq!(
            profile["hardware"]["placement"]["threads"],
            if kokkos == Kokkos::V3 { 1 } else { 2 }
        );
        // On a larger machine, bound threads may lie otherwise than those of the cached roofs.
        if profile["hardware"]["cpu"]["logical_cpus"] == 2 || bind == "false" {
            assert_eq!(profile["roofs"][0]["threads"], threads, "{bind}");
        }
    }
}

#[test]
fn a_job_never_measures_and_drawing_it_on_the_same_hardware_does() {
    let sandbox = Sandbox::new();
    sandbox
        .profiled(Kokkos::V5, kernels())
        .args(TRIAD)
        .env("KROOF_COMPONENTS", "roofline")
        .succeeds();
    assert!(sandbox.profile()["roofs"].is_null() && !sandbox.cache().join("roofs").exists());
    sandbox
        .kroof(["roofline", "kroof-output"])
        .succeeds()
        .assert_stderr(MEASURING);
    let roofline = Roofline::read(&sandbox, sandbox.profile().path.parent().unwrap());
    assert!(roofline.roof("fp64") > 0.0);
    assert_has_verdict(roofline.point("triad"));
    assert!(sandbox.profile()["roofs"].is_array());
}

#[test]
#[cfg(target_arch = "x86_64")]
fn simulated_caches_give_a_verdict_that_is_not_inferred() {
    let sandbox = Sandbox::with_roofs();
    let run = sandbox
        .kroof(["roofline", "--simulate-cache", "-o", "out", "--"])
        .arg(kernels())
        .args(TRIAD)
        .succeeds();
    run.assert_stderr("simulated GB/s");
    let roofline = Roofline::read(&sandbox, "out");
    let triad = roofline.point("triad");
    assert_eq!(
        (&triad["simulated"], &triad["inferred"]),
        (&json!(true), &json!(false))
    );
    // Its arrays overflow L1, where each stored line is fetched as well as written back.
    assert_near(
        number(&triad["bytes"]["L2"]),
        run.number("triad", "dram_bytes"),
        0.05,
    );
    assert!(
        sandbox
            .read("out/roofline.svg")
            .contains("simulated traffic")
    );
}

#[test]
fn a_program_that_fails_keeps_its_status_and_still_gets_its_roofline() {
    let sandbox = Sandbox::with_roofs();
    sandbox
        .kroof([
            "roofline",
            "-o",
            "out",
            "--",
            "sh",
            "-c",
            "\"$0\" triad 1000 5; exit 7",
        ])
        .arg(kernels())
        .exits_with(7);
    assert_eq!(Roofline::read(&sandbox, "out").point("triad")["calls"], 5);
    sandbox
        .kroof(["roofline", "--", "true"])
        .succeeds()
        .assert_stderr("never loaded");
}
