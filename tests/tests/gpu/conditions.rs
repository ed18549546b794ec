//! Each bad condition has its own reason and remedy, in the profile and in `kroof doctor`, and the
//! program finishes with true times.

use kroof_tests::{Kokkos, Profile, Program, Sandbox, assert_near, number, skip};

use crate::{Machine, REPEATS, assert_says};

fn assert_explains(profile: &Profile, component: &str, (reason, remedy): (&str, &str)) {
    let status = profile.component(component);
    assert_ne!(status["status"], "active", "{status}");
    assert_says(&status["reason"], reason);
    assert_says(&status["remedy"], remedy);
}

/// Without activity records, kernels are fenced.
fn assert_no_activity(machine: &Machine, variables: &[(&str, &str)], why: (&str, &str)) {
    let profile = machine.profile(1, variables);
    assert_explains(&profile, "cupti_activity", why);
    assert_eq!(profile["metadata"]["timing"]["cuda"], "fenced");
    assert!(profile.total("tensor", "wall_time") >= 0.99 * machine.recorded_seconds("tensor"));
    assert!(profile.node("tensor")["metrics"]["gpu_time"].is_null());
}

/// Without counters, activity records still give the times.
fn assert_no_counters(variables: &[(&str, &str)], why: (&str, &str)) -> (Machine, Profile) {
    let machine = Machine::new("known_work");
    let profile = machine.profile(
        1,
        &[
            variables,
            &[("KROOF_COMPONENTS", "cupti_activity,gpu_roofline")],
        ]
        .concat(),
    );
    assert_explains(&profile, "gpu_roofline", why);
    assert_near(
        profile.total("tensor", "gpu_time"),
        machine.recorded_seconds("tensor"),
        0.01,
    );
    (machine, profile)
}

fn assert_doctor_says(
    machine: &Machine,
    variables: &[(&str, &str)],
    (reason, remedy): (&str, &str),
) {
    machine
        .kroof(&["doctor"], variables)
        .run()
        .assert_stdout(reason)
        .assert_stdout(remedy);
}

fn a_real_toolkit_is_installed() -> bool {
    ["/usr/local/cuda", "/opt/cuda", "/proc/driver/nvidia"]
        .iter()
        .any(|path| std::path::Path::new(path).exists())
}

#[test]
fn no_driver() {
    if a_real_toolkit_is_installed() {
        skip!("this machine has CUDA");
    }
    let (sandbox, why) = (
        Sandbox::new(),
        ("no NVIDIA driver", "node with an NVIDIA GPU"),
    );
    let app = Program::kokkos(Kokkos::V5, "examples/kernels.cpp").build();
    sandbox
        .profiled(Kokkos::V5, app)
        .args(["triad", "1000", "2"])
        .env("KROOF_COMPONENTS", "cupti_activity")
        .succeeds();
    assert_explains(&sandbox.profile(), "cupti_activity", why);
    sandbox
        .kroof(["doctor"])
        .run()
        .assert_stdout(why.0)
        .assert_stdout(why.1);
}

#[test]
fn no_gpu() {
    let why = ("shows no GPU", "CUDA_VISIBLE_DEVICES");
    assert_doctor_says(
        &Machine::new("known_work"),
        &[("STANDIN_FAIL", "cuInit=100")],
        why,
    );
}

#[test]
fn no_cupti() {
    if a_real_toolkit_is_installed() {
        skip!("this machine has CUDA");
    }
    let (machine, why) = (
        Machine::new("known_work"),
        ("was not found", "KROOF_CUPTI_LIBRARY"),
    );
    std::fs::rename(
        machine.sandbox.path("toolkit/extras/CUPTI"),
        machine.sandbox.path("elsewhere"),
    )
    .unwrap();
    assert_no_activity(&machine, &[], why);
    assert_doctor_says(&machine, &[], why);
    for chosen in [
        "elsewhere",
        "elsewhere/lib64",
        "elsewhere/lib64/libcupti.so.13",
    ] {
        assert_doctor_says(
            &machine,
            &[("KROOF_CUPTI_LIBRARY", chosen)],
            ("CUPTI 13.0 at", "can be read"),
        );
    }
}

#[test]
fn no_activity_records() {
    for (variable, why, in_doctor) in [
        (
            ("KROOF_CUPTI_LIBRARY", "/nonexistent.so"),
            ("could not be loaded", "KROOF_CUPTI_LIBRARY"),
            true,
        ),
        (
            ("KROOF_CUPTI_LIBRARY", "libm.so.6"),
            ("is not CUPTI", "KROOF_CUPTI_LIBRARY"),
            true,
        ),
        (
            ("STANDIN_CUPTI", "17"),
            ("from before CUDA 11.8", "KROOF_CUPTI_LIBRARY"),
            true,
        ),
        (
            ("STANDIN_FAIL", "cuptiSubscribe=39"),
            ("another profiler", "without ncu"),
            true,
        ),
        (
            ("STANDIN_FAIL", "cuptiActivityEnable=8"),
            ("memory is exhausted", "device memory free"),
            true,
        ),
        // These depend on the program, which the doctor does not have.
        (
            ("STANDIN_CUPTI", "26"),
            (
                "12.8, which does not match the program's CUDA 13.0",
                "of CUDA 13.0",
            ),
            false,
        ),
        (
            ("STANDIN_RUNTIME", "11070"),
            ("uses CUDA 11.7", "11.8 or later"),
            false,
        ),
    ] {
        let machine = Machine::new("known_work");
        assert_no_activity(&machine, &[variable], why);
        if in_doctor {
            assert_doctor_says(&machine, &[variable], why);
        }
    }
}

#[test]
fn no_counters() {
    let exhausted = [
        ("STANDIN_FAIL", "cuptiRangeProfilerStart=999"),
        ("STANDIN_FREE_MIB", "1"),
    ];
    for (variables, why) in [
        (
            &[("STANDIN_FAIL", "cuptiProfilerInitialize=35")][..],
            ("no permission", "NVreg_RestrictProfilingToAdminUsers=0"),
        ),
        (
            &[("STANDIN_FAIL", "cuptiRangeProfilerStart=26")],
            ("busy", "one process a GPU"),
        ),
        (&exhausted, ("memory is exhausted", "device memory free")),
    ] {
        assert_doctor_says(&assert_no_counters(variables, why).0, variables, why);
    }
}

#[test]
fn a_cupti_that_silently_counts_nothing_gives_no_zeros() {
    let (_, profile) = assert_no_counters(
        &[("STANDIN_SILENT", "1")],
        ("counted nothing", "KROOF_CUPTI_LIBRARY"),
    );
    assert!(profile.node("triad")["work"]["flops"].is_null());
}

#[test]
fn counters_that_fail_midway_leave_the_samples_so_far() {
    let (_, profile) = assert_no_counters(
        &[("STANDIN_FAIL", "cuptiRangeProfilerStart=26@14")],
        ("busy", "one process"),
    );
    assert_eq!(profile.component("gpu_roofline")["status"], "failed");
    assert_eq!(
        number(&profile.node("triad")["work"]["flops"]),
        REPEATS * f64::from(2 << 27)
    );
    assert_says(
        &profile.node("hash")["work"]["incomplete"],
        "stopped working",
    );
}

#[test]
fn only_unknown_metrics() {
    for (name, why) in [
        ("nonsense", ("no metric `nonsense`", "kroof list")),
        ("dram__bytes.total", ("no suffix", "dram__bytes.sum")),
    ] {
        let (machine, variables) = (Machine::new("known_work"), [("KROOF_CUPTI_METRICS", name)]);
        let profile = machine.profile(1, &variables);
        assert_explains(&profile, "cupti_metrics", why);
        assert_near(
            profile.total("tensor", "gpu_time"),
            machine.recorded_seconds("tensor"),
            1e-9,
        );
        assert_doctor_says(&machine, &variables, why);
    }
}
