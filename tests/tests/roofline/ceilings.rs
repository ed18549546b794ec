//! `kroof ceilings`. How high the roofs are is the benchmark's business.

use kroof_tests::{Kokkos, Sandbox};
use serde_json::Value;

use crate::{Roofline, kernels};

/// The roofs that a one-thread job finds in the sandbox's cache.
fn carried_roofs(sandbox: &Sandbox) -> Value {
    sandbox
        .profiled(Kokkos::V5, kernels())
        .args(["triad", "100", "1"])
        .env("KROOF_COMPONENTS", "roofline")
        .succeeds();
    sandbox.profile()["roofs"].clone()
}

#[test]
fn every_roof_is_measured_in_its_natural_order_and_cached_unless_contended() {
    let sandbox = Sandbox::new();
    let ceilings = Roofline(
        sandbox
            .kroof(["ceilings", "--threads", "1", "--device", "cpu", "--json"])
            .succeeds()
            .json(),
    );
    // These differ several times over on every processor, so no load reverses them.
    for [lower, higher] in [
        ["fp64_scalar", "fp64"],
        ["fp64", "fp32"],
        ["DRAM", "L1"],
        ["DRAM", "L2"],
    ] {
        assert!(
            ceilings.roof(lower) < ceilings.roof(higher),
            "{:#}",
            ceilings.0
        );
    }
    for cache in ceilings.0["hardware"]["cpu"]["caches"].as_array().unwrap() {
        assert!(ceilings.roof(&format!("L{}", cache["level"])) > 0.0);
    }
    let roofs = &ceilings.0["roofs"];
    assert_eq!(
        (&roofs[0]["hardware"], roofs[0]["threads"].as_u64()),
        (&ceilings.0["hardware"]["cpu"]["model"], Some(1))
    );
    let triad = &ceilings.entry("roofs", "name", "DRAM")["triad_fraction"];
    assert!(triad.as_f64() > Some(0.0));
    let expected = if roofs[0]["contended"] == true {
        &Value::Null
    } else {
        roofs
    };
    assert_eq!(&carried_roofs(&sandbox), expected);
}

#[test]
fn a_measurement_that_shares_its_cpu_says_so_and_is_not_cached() {
    let sandbox = Sandbox::new();
    let cpu = kroof_ceilings::allowed_cpus()
        .iter()
        .last()
        .unwrap()
        .to_string();
    let _rival = sandbox
        .command("taskset")
        .args(["-c", &cpu, "sh", "-c", "while :; do :; done"])
        .spawn();
    let run = sandbox
        .kroof(["ceilings", "--cpus", &cpu, "--device", "cpu"])
        .succeeds();
    run.assert_stderr("not cached");
    run.assert_stdout("DRAM");
    assert_eq!(carried_roofs(&sandbox), Value::Null);
}

#[test]
fn impossible_requests_are_refused_at_once() {
    let sandbox = Sandbox::new();
    for (arguments, message) in [
        (["--threads", "0"], "--threads"),
        (["--threads", "100000"], "needs a CPU for each thread"),
        (["--cpus", "3-1"], "such as 0-3,8"),
        (["--cpus", ""], "such as 0-3,8"),
        (["--cpus", "8191"], "cannot run on CPU 8191"),
    ] {
        sandbox
            .kroof(["ceilings"])
            .args(arguments)
            .exits_with(2)
            .assert_stderr(message);
    }
}
