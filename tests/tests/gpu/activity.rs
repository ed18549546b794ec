//! `cupti_activity`.

use kroof_tests::{assert_near, number, read_json};
use serde_json::json;

use crate::{Machine, REPEATS, assert_says};

#[test]
fn a_cuda_program_gets_device_times_by_default_with_no_fence() {
    let machine = Machine::new("known_work");
    let profile = machine.profile(1, &[]);
    assert_eq!(profile["metadata"]["timing"]["cuda"], "device");
    assert_eq!(profile["warnings"], json!([]));
    for label in ["triad", "scan", "once", "thrice", "fill"] {
        assert_near(
            profile.total(label, "gpu_time"),
            machine.recorded_seconds(label),
            1e-9,
        );
    }
    let both = machine.recorded_seconds("once") + machine.recorded_seconds("thrice");
    assert_near(profile.total("both", "gpu_time"), both, 1e-9);
    // The two kernels of a scan are one call.
    let scan = profile.node("scan");
    assert_near(
        number(&scan["metrics"]["gpu_time"]["min"]),
        machine.recorded_seconds("scan") / REPEATS,
        0.02,
    );
    assert_eq!(scan["children"].as_array().unwrap().len(), 0);
    assert!(profile.node("on_host")["metrics"]["gpu_time"].is_null());

    let launch = &profile.node("triad")["gpu"]["launch"];
    let product = |shape: &str| {
        launch[shape]
            .as_array()
            .unwrap()
            .iter()
            .map(number)
            .product::<f64>()
    };
    assert_eq!(product("grid") * product("block"), f64::from(1 << 27));
    assert!(
        (8.0..64.0).contains(&number(&launch["registers"])),
        "{launch}"
    );
    let copy = profile
        .nodes()
        .into_iter()
        .find(|node| node["kind"] == "deep_copy")
        .unwrap();
    assert_eq!(
        number(&copy["gpu"]["copies"]["device_to_host"]["bytes"]),
        REPEATS * f64::from(8 << 21)
    );
}

#[test]
fn overlapping_streams_are_busy_once_and_each_has_its_track() {
    let machine = Machine::new("streams");
    let profile = machine.profile(1, &[("KROOF_COMPONENTS", "cupti_activity,trace")]);
    let [warm_up, left, right] =
        ["warm_up", "left", "right"].map(|label| machine.recorded_seconds(label));
    let gpu = &profile["gpu"];
    assert_near(number(&gpu["kernel_seconds"]), warm_up + left + right, 0.01);
    // The stand-in overlaps them as the GPU did only if it is not held up between the launches.
    let busy = number(&gpu["busy_seconds"]);
    assert!(
        busy >= left.max(right) && busy <= 1.01 * (warm_up + left + right),
        "{gpu}"
    );
    assert_near(
        number(&gpu["idle_share"]),
        1.0 - busy / number(&gpu["seconds"]),
        1e-9,
    );

    let files = std::fs::read_dir(profile.path.parent().unwrap())
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let trace = read_json(
        files
            .into_iter()
            .find(|path| path.to_string_lossy().contains("/trace"))
            .unwrap(),
    );
    let tracks = |name: &str| {
        let events = trace["traceEvents"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|event| event["name"] == name);
        events
            .map(|event| format!("{} {}", event["pid"], event["tid"]))
            .collect::<std::collections::BTreeSet<_>>()
    };
    assert_eq!(
        (
            tracks("left").len(),
            (&tracks("left") | &tracks("right")).len()
        ),
        (2, 3)
    );
}

#[test]
fn work_outside_kokkos_kernels_appears_under_its_region_by_its_own_name() {
    let machine = Machine::new("outside_kokkos");
    let profile = machine.profile(1, &[]);
    let kernel = profile.at(&["library", "_Z14library_kernelPd"]);
    assert_eq!(
        (&kernel["kind"], &kernel["calls"]),
        (&json!("gpu_kernel"), &json!(5))
    );
    assert_says(&kernel["name"], "\"library_kernel");
    assert_near(
        number(&kernel["metrics"]["gpu_time"]["total"]),
        machine.recorded_seconds("library"),
        1e-9,
    );
    assert_eq!(
        profile.at(&["library", "copy device to host"])["gpu"]["copies"]["device_to_host"]["bytes"],
        8 << 20
    );
    assert_eq!(profile.node("graph")["children"][0]["calls"], 6);
    assert_near(
        profile.total("graph", "gpu_time"),
        machine.recorded_seconds("graph"),
        1e-9,
    );
    let captured = &profile.node("captured")["metrics"]["gpu_time"];
    assert!(captured["total"].is_null());
    assert_says(&captured["reason"], "graph");
    assert_eq!(profile["warnings"], json!([]));
}

#[test]
fn a_setting_lists_the_gpu_kernels_and_counts_no_time_twice() {
    let machine = Machine::new("known_work");
    let profile = machine.profile(1, &[("KROOF_GPU_KERNELS", "on")]);
    let parts = profile.node("scan")["children"].as_array().unwrap();
    assert_eq!(
        parts.iter().map(|part| number(&part["calls"])).sum::<f64>(),
        2.0 * REPEATS
    );
    let seconds = parts
        .iter()
        .map(|part| number(&part["metrics"]["gpu_time"]["total"]))
        .sum();
    assert_near(seconds, machine.recorded_seconds("scan"), 1e-9);
    let own = profile
        .nodes()
        .into_iter()
        .filter_map(|node| node["metrics"]["gpu_time"]["self"].as_f64())
        .sum();
    assert_near(
        own,
        number(&profile["tree"]["metrics"]["gpu_time"]["total"]),
        1e-9,
    );
}

#[test]
fn launches_are_attributed_across_many_buffers() {
    let machine = Machine::new("outside_kokkos");
    // More driver calls than the ledger remembers at once.
    let profile = machine.profile(4500, &[]);
    assert_near(
        profile.total("direct", "gpu_time"),
        4500.0 * machine.recorded_seconds("direct"),
        1e-9,
    );
    assert_eq!(profile["gpu"]["dropped_records"], 0);
}

#[test]
fn dropped_records_are_reported_and_their_times_are_estimates() {
    let machine = Machine::new("streams");
    let profile = machine.profile(1, &[("STANDIN_DROP", "10")]);
    assert_eq!(profile.warning("dropped_gpu_records").unwrap()["count"], 4);
    assert!(profile["gpu"]["idle_share"].is_null());
    let time = &profile.node("left")["metrics"]["gpu_time"];
    assert_eq!(
        (&time["estimate"], &time["measured_calls"]),
        (&json!(true), &json!(18))
    );
    assert_near(
        number(&time["total"]),
        machine.recorded_seconds("left"),
        0.01,
    );
}

#[test]
fn every_ending_keeps_the_times_and_the_counts() {
    for (ending, profiles) in [("exit", 1), ("signal", 1), ("twice", 2)] {
        let machine = Machine::new("known_work");
        let run = machine
            .program(&[("KROOF_COMPONENTS", "gpu_roofline")])
            .args(["1", ending])
            .run();
        assert_eq!(
            run.status.success(),
            ending != "signal",
            "{ending}: {}",
            run.stderr
        );
        assert_eq!(machine.sandbox.profiles().len(), profiles);
        for profile in machine.sandbox.profiles() {
            assert_near(
                profile.total("triad", "gpu_time"),
                machine.recorded_seconds("triad"),
                0.02,
            );
            assert_eq!(
                number(&profile.node("triad")["work"]["flops"]),
                REPEATS * f64::from(2 << 27)
            );
        }
    }
}

#[test]
fn the_gpu_is_the_one_that_kokkos_uses() {
    let machine = Machine::new("known_work");
    let profile = machine.profile(
        1,
        &[
            ("STANDIN_DEVICE", "1"),
            ("KROOF_COMPONENTS", "gpu_roofline"),
        ],
    );
    assert_eq!(
        profile["hardware"]["gpu"]["uuid"],
        "GPU-22222222-2222-2222-2222-222222222222"
    );
    assert_eq!(profile["hardware"]["gpu"]["multiprocessors"], 132);
    assert!(
        number(&profile["gpu"]["busy_seconds"]) > 0.0
            && number(&profile.node("triad")["work"]["flops"]) > 0.0
    );
}

#[test]
fn a_fill_without_a_record_has_no_time_and_an_empty_range_takes_none() {
    let machine = Machine::new("known_work")
        .edited(|text| text.replace("\nrecord 7 ", "\n# ") + "begin for 33554433 empty\nend for\n");
    let profile = machine.profile(1, &[]);
    let fill = &profile.node("Kokkos::View::initialization [a] via memset")["metrics"]["gpu_time"];
    assert!(fill["total"].is_null(), "{fill}");
    assert_says(&fill["reason"], "no time");
    assert_eq!(profile.total("empty", "gpu_time"), 0.0);
}

#[test]
fn the_setup_of_counters_is_not_idle_time_and_counted_kernels_are_busy_time() {
    let machine = Machine::new("known_work");
    let variables = [
        ("KROOF_COMPONENTS", "gpu_roofline"),
        ("KROOF_CUPTI_EXACT", "on"),
        ("STANDIN_SETUP_MS", "500"),
    ];
    let profile = machine.profile(1, &variables);
    let (gpu, run) = (&profile["gpu"], &profile["tree"]["metrics"]);
    let [watched, busy] = ["seconds", "busy_seconds"].map(|name| number(&gpu[name]));
    // The stand-in takes no time over a counted kernel.
    assert!(watched - busy < number(&run["wall_time"]["total"]), "{gpu}");
    assert_near(busy, number(&run["gpu_time"]["total"]), 0.01);
}
