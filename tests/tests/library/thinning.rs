//! Launches that are so short and frequent that only a sample of them is timed.

use kroof_tests::{Kokkos, Profile, Sandbox, number};

use crate::{BOTH, assert_adds_up, host, scenario, sound};

const STEPS: u64 = 100_000;

/// The profile of `STEPS` tiny steps, of which one naps for 200 ms in the kernel `tiny`.
fn tiny_steps(kokkos: Kokkos, variables: &[(&str, &str)]) -> Profile {
    let sandbox = Sandbox::new();
    let command = scenario(&sandbox, kokkos, "tiny").env("OMP_NUM_THREADS", "1");
    (variables.iter())
        .fold(command, |command, (name, value)| command.env(name, value))
        .succeeds();
    let profile = sound(sandbox.profile());
    for label in ["step", "tiny", "y <- x"] {
        assert_eq!(profile.node(label)["calls"], STEPS, "{label}");
    }
    assert_adds_up(&profile);
    let nap = number(&profile.node("tiny")["metrics"]["wall_time"]["max"]);
    assert!(nap > 0.19 && nap <= profile.total("step", "wall_time"));
    profile
}

#[test]
fn all_are_counted_and_a_long_one_is_seen() {
    for kokkos in BOTH {
        let profile = tiny_steps(kokkos, &[]);
        for node in profile.nodes() {
            let time = &node["metrics"]["wall_time"];
            assert_eq!(time["estimate"] == true, time["coverage"].is_number());
        }
    }
}

#[test]
fn with_the_switch_nothing_is_an_estimate() {
    let all = [
        ("KROOF_TIME_EVERY_CALL", "on"),
        ("KROOF_COMPONENTS", "cpu_clock"),
    ];
    for node in tiny_steps(Kokkos::V3, &all).nodes() {
        for metric in ["wall_time", "cpu_time"] {
            assert!(node["metrics"][metric]["estimate"].is_null(), "{node}");
        }
    }
}

#[test]
fn the_processor_time_leaves_out_the_nap_and_every_copy_has_its_bytes() {
    let profile = tiny_steps(Kokkos::V3, &[("KROOF_COMPONENTS", "cpu_clock memory")]);
    let [wall, cpu] = ["wall_time", "cpu_time"].map(|name| profile.total("tiny", name));
    assert!(cpu > 0.0 && cpu < wall - 0.15, "{cpu} of {wall}");
    assert_eq!(profile.total("y <- x", "copied_bytes"), 8.0 * STEPS as f64);
}

#[test]
fn a_crash_among_them_tells_what_was_running() {
    let sandbox = Sandbox::new();
    let script = "init repeat 200000 { push r for k end pop } push r for k abort";
    host(&sandbox, script).run();
    let profile = sound(sandbox.profile());
    assert_eq!(profile["running"], serde_json::json!([["r", "k"]]));
    assert_eq!(profile.node("k")["calls"], 200_001);
}

#[test]
fn a_long_one_that_is_open_at_the_end_keeps_its_time() {
    for ending in ["exit 0", "finalize"] {
        let sandbox = Sandbox::new();
        let script =
            format!("init push outer repeat 200000 {{ push r pop }} push r sleep 300 {ending}");
        host(&sandbox, &script).succeeds();
        let seconds = sound(sandbox.profile()).total("r", "wall_time");
        assert!(seconds > 0.29, "{ending}: {seconds}");
    }
}
