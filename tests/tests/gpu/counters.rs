//! `cupti_metrics` and `gpu_roofline`.

use kroof_tests::{Profile, Sandbox, assert_near, number, read_json, repository};
use serde_json::json;

use crate::{FULL_GPU, Machine, REPEATS, assert_says, replay};

const ROOFLINE: (&str, &str) = ("KROOF_COMPONENTS", "gpu_roofline");
const DFMA: &str = "smsp__sass_thread_inst_executed_op_dfma_pred_on.sum";

/// Compares with the counts that the program derived from its source.
fn assert_analytic(machine: &Machine, profile: &Profile, rounds: f64) {
    let expected = machine.lines("# expect ");
    assert_eq!(expected.len(), 8);
    for words in expected {
        let [flops, dram] =
            [2, 3].map(|word| rounds * REPEATS * words[word].parse::<f64>().unwrap());
        let work = &profile.node(&words[0])["work"];
        let tolerance = if words[1] == "fp16" { 1e-3 } else { 0.0 };
        assert_near(number(&work["flops"]), flops, tolerance);
        assert_eq!(work["flops_by_precision"][&words[1]], work["flops"]);
        assert_near(
            number(&work["seconds"]),
            rounds * machine.recorded_seconds(&words[0]),
            0.03,
        );
        assert!(number(&work["bytes"]["L1"]) > 0.0 && number(&work["bytes"]["L2"]) > 0.0);
        if dram > 0.0 {
            assert_near(number(&work["bytes"]["DRAM"]), dram, 0.03);
        }
    }
    let scan: f64 = machine.lines("# scan_bytes ")[0][0].parse().unwrap();
    assert_near(
        number(&profile.node("scan")["work"]["bytes"]["DRAM"]),
        rounds * REPEATS * scan,
        0.03,
    );
    assert_eq!(profile["warnings"], json!([]));
    assert!(profile.total("Kokkos::View::initialization [a] via memset", "gpu_time") > 1e-4);
}

#[test]
fn a_sample_of_the_launches_gives_the_analytic_counts() {
    let machine = Machine::new("known_work");
    let profile = machine.profile(10, &[ROOFLINE]);
    assert_analytic(&machine, &profile, 10.0);
    let counted = number(&profile.node("triad")["work"]["counted_calls"]);
    assert!((2.0..20.0).contains(&counted), "{counted}");
}

#[test]
fn calls_of_unequal_size_never_give_a_rate_over_the_gpus() {
    let machine = Machine::new("known_work");
    // Two hashes read 1 GiB each, and three next to nothing.
    let profile = machine.profile(1, &[ROOFLINE]);
    let work = &profile.node("hash")["work"];
    assert_eq!(work["estimate"], true);
    assert_near(
        number(&work["bytes"]["DRAM"]),
        f64::from(1 << 30) * 2.03,
        0.1,
    );
    assert_near(
        number(&work["seconds"]),
        machine.recorded_seconds("hash"),
        0.03,
    );
}

#[test]
fn exact_takes_every_launch_and_its_time_from_the_counters() {
    let machine = Machine::new("known_work");
    let profile = machine.profile(1, &[ROOFLINE, ("KROOF_ROOFLINE_EXACT", "on")]);
    assert_analytic(&machine, &profile, 1.0);
    let work = &profile.node("triad")["work"];
    assert_eq!(
        (number(&work["counted_calls"]), &work["estimate"]),
        (REPEATS, &json!(false))
    );
}

#[test]
fn counting_is_no_part_of_the_run_or_the_idle_time_even_if_every_call_is_counted() {
    let machine = Machine::new("known_work");
    let slow = ("STANDIN_COUNT_MS", "100");
    let chosen = ("KROOF_ROOFLINE_FILTER", "^triad$");
    let profile = machine.profile(1, &[ROOFLINE, ("KROOF_ROOFLINE_EXACT", "on"), chosen, slow]);
    let [wall, tool] = ["wall_time", "tool_time"].map(|name| profile.total("triad", name));
    assert!(wall > REPEATS * 0.1, "{wall}");
    assert_near(wall - tool, machine.recorded_seconds("triad"), 0.03);
    let own = |name: &str| number(&profile["tree"]["metrics"][name]["self"]);
    let idle = profile["tree"]["gpu"]["idle_seconds"]
        .as_f64()
        .unwrap_or(0.0);
    assert!(idle <= own("wall_time") - own("tool_time") + 1e-3, "{idle}");
}

#[test]
fn a_full_gpu_is_never_replayed() {
    let machine = Machine::new("known_work");
    let profile = machine.profile(2, &[ROOFLINE, FULL_GPU]);
    assert_analytic(&machine, &profile, 2.0);
    assert_says(
        &profile.component("gpu_roofline")["notes"],
        "different launches",
    );
    assert_eq!(profile.node("triad")["work"]["estimate"], true);

    let machine = Machine::new("known_work");
    let profile = machine.profile(1, &[ROOFLINE, FULL_GPU]);
    let once = &profile.node("fill")["work"];
    assert!(once["flops"].is_null());
    assert_says(&once["incomplete"], "KROOF_CUPTI_REPLAY");
    assert_near(
        number(&once["seconds"]),
        machine.recorded_seconds("fill"),
        0.03,
    );
}

#[test]
fn a_filter_leaves_the_other_points_where_they_were() {
    let work = |variables: &[(&str, &str)]| {
        let profile = Machine::new("known_work").profile(1, variables);
        ["triad", "once"].map(|label| profile.node(label)["work"].clone())
    };
    let (all, filtered) = (
        work(&[ROOFLINE]),
        work(&[ROOFLINE, ("KROOF_ROOFLINE_FILTER", "^tri")]),
    );
    for value in ["/flops", "/bytes/DRAM", "/seconds"] {
        assert_near(
            number(filtered[0].pointer(value).unwrap()),
            number(all[0].pointer(value).unwrap()),
            0.01,
        );
    }
    assert!(filtered[1]["flops"].is_null());
    assert_says(&filtered[1]["incomplete"], "KROOF_ROOFLINE_FILTER");
}

#[test]
fn nested_kernels_never_get_each_others_counts_and_are_told_why() {
    let (once, thrice) = (
        "end for\nbegin for 33554433 thrice\n",
        "begin for 33554433 thrice\n",
    );
    let machine = Machine::new("known_work").edited(|text| {
        let is_event = |line: &&str| !line.starts_with("record");
        let (events, records): (Vec<_>, Vec<_>) = text.lines().partition(is_event);
        let nested = events.join("\n").replace(once, thrice);
        nested.replace("end for\nend region", "end for\nend for\nend region")
            + "\n"
            + &records.join("\n")
    });
    let profile = machine.profile(1, &[ROOFLINE]);
    let [outer, inner] = ["once", "thrice"].map(|label| &profile.node(label)["work"]);
    assert!(
        outer["flops"].is_null() && inner["flops"].is_null(),
        "{outer} {inner}"
    );
    assert_says(&outer["incomplete"], "inside its counted launches");
    assert_says(&inner["incomplete"], "inside another GPU kernel's call");
    assert_near(
        number(&outer["seconds"]),
        machine.recorded_seconds("once"),
        0.03,
    );
}

#[test]
fn counting_leaves_a_stream_capture_alone() {
    let profile = Machine::new("outside_kokkos").profile(1, &[ROOFLINE]);
    assert_eq!(profile.node("direct")["work"]["flops"], f64::from(1 << 20));
    assert_says(&profile.node("captured")["work"]["incomplete"], "graph");
    assert_says(
        &profile.node("_Z14library_kernelPd")["work"]["incomplete"],
        "where counters are not read",
    );
    // The hash is integer work, though the compiler loads its constants with half-precision FMAs.
    assert_eq!(profile.node("hash")["work"]["flops"], 0.0);
}

#[test]
fn valid_legacy_and_bogus_names_give_two_values_and_one_warning() {
    let machine = Machine::new("known_work");
    let names = format!("{DFMA}; gld_efficiency dram__byts");
    let profile = machine.profile(
        1,
        &[("KROOF_CUPTI_METRICS", &names), ("KROOF_CUPTI_EXACT", "on")],
    );
    let once = machine.lines("# expect once ")[0][1]
        .parse::<f64>()
        .unwrap()
        / 2.0
        * REPEATS;
    assert_eq!(
        ["once", "thrice", "both"].map(|label| profile.total(label, DFMA) / once),
        [1.0, 3.0, 4.0]
    );
    let ratio = &profile.node("triad")["metrics"]["gld_efficiency"];
    assert_eq!(
        (&ratio["mean"], &ratio["total"], &ratio["unit"]),
        (&json!(100.0), &json!(null), &json!("percent"))
    );
    assert!(profile.node("both")["metrics"]["gld_efficiency"].is_null());
    assert_says(
        &profile.component("cupti_metrics")["notes"],
        "gld_efficiency = smsp__sass_average_data_bytes",
    );
    assert_eq!(profile["warnings"].as_array().unwrap().len(), 1);
    assert_says(
        profile.warning("unknown_metric").unwrap(),
        "did you mean dram__bytes",
    );
}

#[test]
fn names_are_taken_as_people_type_them_beside_the_roofline() {
    let machine = Machine::new("known_work");
    let profile = machine.profile(
        1,
        &[
            ROOFLINE,
            (
                "KROOF_CUPTI_METRICS",
                "FLOP_COUNT_DP,DRAM__bytes,dram__bytes.sum.per_second",
            ),
        ],
    );
    assert_analytic(&machine, &profile, 1.0);
    let triad = &profile.node("triad")["metrics"];
    assert_eq!(
        (
            number(&triad["FLOP_COUNT_DP"]["total"]),
            &triad["FLOP_COUNT_DP"]["estimate"]
        ),
        (REPEATS * f64::from(2 << 27), &json!(true))
    );
    assert_near(
        number(&triad["DRAM__bytes"]["mean"]),
        24.0 * f64::from(1 << 27),
        0.03,
    );
    assert!(triad["dram__bytes.sum.per_second"]["total"].is_null());
}

#[test]
fn a_ratio_of_two_passes_gets_them_in_a_row_on_a_full_gpu() {
    let variables = [
        ("KROOF_CUPTI_METRICS", "gst_efficiency"),
        ("KROOF_ROOFLINE_FILTER", "scan|triad"),
        FULL_GPU,
    ];
    let profile = Machine::new("known_work").profile(3, &variables);
    assert_eq!(
        profile.node("triad")["metrics"]["gst_efficiency"]["mean"],
        100.0
    );
    // The GPU gave 25% for the scan's short first kernel, and 100% for its second.
    assert_near(
        number(&profile.node("scan")["metrics"]["gst_efficiency"]["mean"]),
        86.0,
        0.02,
    );
}

#[test]
fn a_rare_kernel_does_not_keep_the_counters_from_a_frequent_one() {
    // In each round the one fill holds the counters for its next pass, and five hashes follow.
    let variables = [
        ("KROOF_CUPTI_METRICS", "gst_efficiency"),
        ("KROOF_CUPTI_EXACT", "on"),
        ("KROOF_ROOFLINE_FILTER", "hash|fill"),
        FULL_GPU,
    ];
    let profile = Machine::new("known_work").profile(5, &variables);
    assert!(number(&profile.node("hash")["metrics"]["gst_efficiency"]["measured_calls"]) >= 6.0);
}

#[test]
fn kroof_roofline_picks_the_gpu_by_itself_and_measures_within_free_memory() {
    let machine = Machine::new("known_work");
    let command = machine.kroof(
        &["roofline", "-o", "out", "--"],
        &[("STANDIN_FREE_MIB", "1000")],
    );
    command
        .arg(replay())
        .threads(1)
        .succeeds()
        .assert_stderr("triad");
    let plot = read_json(machine.sandbox.path("out/roofline.json"));
    let find = |list: &str, name: &str| {
        let found = plot[list]
            .as_array()
            .unwrap()
            .iter()
            .find(|entry| entry["name"] == name && entry["device"] == "gpu");
        found.unwrap_or_else(|| panic!("no {name} in {plot}"))
    };
    assert_eq!(find("points", "triad")["source"], "cupti");
    assert_says(&find("roofs", "DRAM")["method"], "524288 KiB");
}

#[test]
fn a_profile_from_an_h100_is_drawn_under_its_own_roofs_with_no_gpu() {
    let sandbox = Sandbox::new();
    sandbox
        .kroof(["roofline", "-o", "out"])
        .arg(repository("tests/fixtures/h100/profile.json"))
        .succeeds();
    let plot = read_json(sandbox.path("out/roofline.json"));
    let points = plot["points"].as_array().unwrap();
    for (label, roof) in [
        ("triad", "DRAM"),
        ("thrice", "fp64"),
        ("single", "fp32"),
        ("half", "fp16"),
    ] {
        let point = points.iter().find(|point| point["label"] == label).unwrap();
        assert_eq!(point["limited_by"], roof);
        assert!(
            (0.8..1.0).contains(&number(&point["fraction_of_roof"])),
            "{point}"
        );
    }
    // This region only launches two kernels near the roof, and ends before they do.
    let totals = plot["totals"].as_array().unwrap();
    let both = totals
        .iter()
        .find(|it| it["label"] == "both" && it["device"] == "gpu")
        .unwrap();
    let fp64_peak = 132.0 * 128.0 * 1.98e9;
    let share = number(&both["flops"]) / number(&both["seconds"]) / fp64_peak;
    assert!((0.8..1.0).contains(&share), "{both}");
    assert!(sandbox.read("out/roofline.svg").contains("NVIDIA H100"));
}

#[test]
fn kroof_list_searches_the_gpus_metrics() {
    let listed = Machine::new("known_work")
        .kroof(&["list", "cupti_metrics", "DRAM"], &[])
        .succeeds();
    listed
        .assert_stdout("dram__bytes.sum")
        .assert_stdout("# of bytes accessed in DRAM")
        .assert_stdout("dram_read_bytes");
    assert!(!listed.stdout.contains("lts__t_bytes"));
}

#[test]
fn a_sum_that_leaves_out_a_library_kernel_is_a_lower_bound() {
    // The stand-in does not name a kernel at its launch, so none outside Kokkos is counted.
    let profile = Machine::new("outside_kokkos").profile(1, &[("KROOF_CUPTI_METRICS", DFMA)]);
    let metric = &profile.node("_Z14library_kernelPd")["metrics"][DFMA];
    assert!(metric["total"].is_null());
    assert_says(&metric["reason"], "where counters are not read");
    assert_says(&profile["tree"]["metrics"][DFMA], "lower bound");
}

#[test]
fn calls_over_an_empty_range_add_no_work_and_hide_none() {
    let empty = "begin for 33554433 triad\nend for\n";
    for (before, after) in [(0, 1), (1, 20), (2, 0)] {
        let machine = Machine::new("known_work")
            .edited(|text| empty.repeat(before) + &text + &empty.repeat(after));
        let profile = machine.profile(1, &[ROOFLINE]);
        let work = &profile.node("triad")["work"];
        let seconds = machine.recorded_seconds("triad");
        assert_near(number(&work["seconds"]), seconds, 0.03);
        if before > 0 && work["flops"].is_null() {
            assert_says(&work["incomplete"], "empty range");
        } else {
            assert_near(number(&work["flops"]), REPEATS * f64::from(2 << 27), 0.03);
        }
    }
}

#[test]
fn a_brief_run_counts_a_kernel_once_and_scales_an_uneven_one_by_its_time() {
    let machine = Machine::new("known_work");
    let brief = [("KROOF_CUPTI_BRIEF", "on"), ("KROOF_CUPTI_BUDGET", "0")];
    let profile = machine.profile(10, &[ROOFLINE, brief[0], brief[1]]);
    assert_analytic(&machine, &profile, 10.0);
    let work = |label| &profile.node(label)["work"];
    assert_eq!(work("tensor")["counted_calls"], 1);
    assert_eq!(work("tensor")["estimate"], true);
    // Two hashes read 1 GiB each, and three next to nothing.
    assert_eq!(work("hash")["estimate"], true);
    let bytes = number(&work("hash")["bytes"]["DRAM"]);
    assert_near(bytes, 10.0 * f64::from(1 << 30) * 2.03, 0.1);
}

#[test]
fn a_call_of_many_kernels_is_counted_whole() {
    // One call around each round of three streaming kernels and the two of a scan.
    let machine = Machine::new("known_work").edited(|text| {
        let mut is_open = false;
        let mut is_kept = |line: &&str| {
            let was_open = is_open;
            is_open = line.ends_with(" triad") || is_open && *line != "end scan";
            !(was_open && is_open && (line.starts_with("begin") || line.starts_with("end")))
        };
        let lines = Vec::from_iter(text.lines().filter(&mut is_kept));
        lines.join("\n").replace("end scan", "end for")
    });
    let bytes = |words: &Vec<String>| words.last().unwrap().parse::<f64>().unwrap();
    let parts = [machine.lines("# expect "), machine.lines("# scan_bytes ")].concat();
    let expected = REPEATS * parts.iter().map(bytes).sum::<f64>();
    let profile = machine.profile(1, &[ROOFLINE]);
    assert_near(
        number(&profile.node("triad")["work"]["bytes"]["DRAM"]),
        expected,
        0.03,
    );
}
