//! Fences go only where a time would otherwise be wrong.

use super::*;

const HIP: u32 = 3;
const SYCL: u32 = 7;
const CUDA: u32 = 2;

/// The number of fences that `script` got, and its profile.
fn fenced(mode: &str, script: &str) -> (f64, Profile) {
    let sandbox = Sandbox::new();
    let run = host(&sandbox, &format!("init {script} fences finalize"))
        .env("KROOF_FENCE", mode)
        .succeeds();
    let profile = sound(sandbox.profile());
    assert!(
        profile.nodes().iter().all(|node| node["kind"] != "fence"),
        "{}",
        profile.outline()
    );
    (run.number("device", "fences"), profile)
}

#[test]
fn a_device_that_nothing_times_is_fenced() {
    for (device, name) in [(HIP, "hip"), (SYCL, "sycl"), (CUDA, "cuda")] {
        let (fences, profile) = fenced("auto", &format!("device {device} for k queue 30 end"));
        assert_eq!(
            (fences, &profile["metadata"]["timing"][name]),
            (2.0, &"fenced".into())
        );
        assert!(profile.total("k", "wall_time") >= 0.03);
    }
    let (_, profile) = fenced("auto", "copy HIP queue 30 end-copy");
    assert!(profile.total("to (HIP) <- from (Host)", "wall_time") >= 0.03);
}

#[test]
fn the_setting_overrides_that() {
    assert_eq!(fenced("auto", "for k end device 1 for k end").0, 0.0);
    assert_eq!(fenced("ON", "for k end").0, 2.0);
    let (fences, profile) = fenced("off", &format!("device {HIP} for k queue 30 end"));
    assert_eq!(
        (fences, &profile["metadata"]["timing"]["hip"]),
        (0.0, &"launch".into())
    );
    assert_eq!(profile.node("k")["metrics"]["wall_time"]["estimate"], true);
}

#[test]
fn a_nested_launch_is_never_fenced() {
    assert_eq!(fenced("on", "for outer for inner end end").0, 2.0);
    assert_eq!(
        fenced("on", "for outer thread { for inner end } join end").0,
        2.0
    );

    assert_eq!(
        fenced(
            "auto",
            "for host thread { device 3 for inner end } join end"
        )
        .0,
        0.0
    );
    assert_eq!(
        fenced("auto", "push r for bad throw pop device 3 for k end").0,
        2.0
    );

    // Kokkos would deadlock in a fence there.
    let sandbox = Sandbox::new();
    scenario(&sandbox, Kokkos::V5, "nested")
        .threads(2)
        .env("OMP_MAX_ACTIVE_LEVELS", "2")
        .env("KROOF_FENCE", "on")
        .succeeds();
    let profile = sound(sandbox.profile());
    assert_eq!(
        profile
            .find("inner")
            .iter()
            .map(|node| number(&node["calls"]))
            .sum::<f64>(),
        2.0
    );
    assert_eq!(profile["metadata"]["timing"]["openmp"], "fenced");
    assert!(!profile.outline().contains("Tool"), "{}", profile.outline());
}

#[test]
fn nextsilicon_is_an_accelerator() {
    let [profile, _] = profiles_of("init device 9 for k queue 20 end finalize");
    assert_eq!(profile["metadata"]["timing"]["nextsilicon"], "fenced");
    assert!(profile.total("k", "wall_time") >= 0.02);
}
