//! A loop of short launches, of which only a sample gets a record.

use kroof_tests::{Profile, assert_near, number};
use serde_json::json;

use crate::{Machine, assert_says};

const SAMPLED: (&str, &str) = ("KROOF_GPU_SAMPLE_LAUNCHES", "on");
const ROUNDS: u32 = 20;
/// Of the steady kernel, in each round.
const LAUNCHES: u32 = 2000;

/// Each round also has a call of the loop's label with another kernel, and a library's kernel.
fn looping() -> Machine {
    Machine::new("outside_kokkos").edited(|text| {
        let kept = ["gpu ", "attribute ", "metric "];
        let is_kept = |line: &&str| kept.iter().any(|start| line.starts_with(start));
        let mut lines = Vec::from_iter(text.lines().filter(is_kept).map(String::from));
        let mut launch = |kind: &str, space: &str, label: &str, recorded: u32| {
            let start = format!("record {recorded} ");
            let record = text.lines().find_map(|it| it.strip_prefix(&start)).unwrap();
            let number = lines.len();
            lines.push(format!(
                "begin {kind} {space} {label}\ncall 307 {number} cuLaunchKernel\nend {kind}\nrecord {number} {record}"
            ));
        };
        (0..LAUNCHES).for_each(|_| launch("for", "33554433", "tiny", 62));
        launch("for", "33554433", "tiny", 107);
        launch("region", "0", "library", 11);
        lines.join("\n") + "\n"
    })
}

/// The totals are those of the recording, with or without a sample.
fn check_totals(machine: &Machine, profile: &Profile) {
    let labels = ["tiny", "library"];
    let seconds = labels.map(|it| f64::from(ROUNDS) * machine.recorded_seconds(it));
    for (label, seconds) in labels.into_iter().zip(seconds) {
        assert_near(profile.total(label, "gpu_time"), seconds, 1e-7);
    }
    let gpu = &profile["gpu"];
    assert_near(number(&gpu["kernel_seconds"]), seconds.iter().sum(), 1e-6);
    assert_eq!(profile.node("tiny")["calls"], ROUNDS * (LAUNCHES + 1));
    assert_eq!(profile.node("library")["children"][0]["calls"], ROUNDS);
    assert_eq!(profile["warnings"], json!([]));
}

#[test]
fn a_steady_loop_is_sampled_and_all_that_rests_on_it_says_so() {
    let machine = looping();
    let profile = machine.profile(ROUNDS, &[SAMPLED]);
    check_totals(&machine, &profile);
    let (tiny, gpu) = (profile.node("tiny"), &profile["gpu"]);
    let (time, calls) = (&tiny["metrics"]["gpu_time"], number(&tiny["calls"]));
    let skipped = number(&gpu["skipped_launches"]);
    assert!(skipped > 0.0, "{gpu}");
    assert_eq!(number(&time["measured_calls"]) + skipped, calls);
    assert_eq!(time["estimate"], true);
    assert_says(&time["remedy"], "KROOF_GPU_SAMPLE_LAUNCHES=off");
    assert_eq!(profile["tree"]["metrics"]["gpu_time"]["estimate"], true);
    assert!(profile.node("library")["metrics"]["gpu_time"]["estimate"].is_null());

    let idle = profile.nodes().into_iter();
    let idle: f64 = idle
        .filter_map(|it| it["gpu"]["idle_seconds"].as_f64())
        .sum();
    let [watched, busy] = ["seconds", "busy_seconds"].map(|name| number(&gpu[name]));
    assert!(busy > number(&time["mean"]) * (calls - skipped), "{gpu}");
    assert_near(idle + busy, watched, 0.1);

    let saved = profile.path.to_str().unwrap();
    let report = machine.kroof(&["report", saved], &[]).succeeds().stdout;
    for words in ["Idle for ~", "busy for ~", "counted but not timed"] {
        assert!(report.contains(words), "{report}");
    }
    let diff = machine.kroof(&["diff", "--format", "json", saved, saved], &[]);
    assert!(
        diff.succeeds()
            .stdout
            .replace(' ', "")
            .contains("\"scaled\":true")
    );
}

#[test]
fn the_default_a_trace_a_list_of_kernels_and_the_counters_have_every_launch_timed() {
    let none_counted = ("KROOF_ROOFLINE_FILTER", "^none$");
    for variables in [
        &[][..],
        &[SAMPLED, ("KROOF_COMPONENTS", "cupti_activity,trace")],
        &[SAMPLED, ("KROOF_GPU_KERNELS", "on")],
        &[SAMPLED, ("KROOF_TIME_EVERY_CALL", "on")],
        &[
            SAMPLED,
            ("KROOF_CUPTI_METRICS", "dram__bytes.sum"),
            none_counted,
        ],
    ] {
        let machine = looping();
        let profile = machine.profile(ROUNDS, variables);
        check_totals(&machine, &profile);
        let time = &profile.node("tiny")["metrics"]["gpu_time"];
        assert!(
            time["estimate"].is_null() && time["measured_calls"].is_null(),
            "{variables:?}: {time}"
        );
        assert!(profile["gpu"]["skipped_launches"].is_null());
    }
}
