//! `kroof import`, on the files of `tests/fixtures/import`.

use std::path::PathBuf;

use kroof_tests::{Kokkos, Profile, Program, Sandbox, assert_near, number, read_json, repository};
use serde_json::{Value, json};

const DOT: &str = "dot \"x\" [y]";
const TRACE: &str = "rocprofv3/csv/trace/700_kernel_trace.csv";

fn fixture(name: &str) -> PathBuf {
    repository("tests/fixtures/import").join(name)
}

fn text(name: &str) -> String {
    std::fs::read_to_string(fixture(name)).unwrap()
}

/// Imports `paths` into `out`, and merges the ranks.
fn import(sandbox: &Sandbox, paths: &[PathBuf]) -> Profile {
    sandbox
        .kroof(["import", "-o", "out"])
        .args(paths)
        .succeeds();
    sandbox
        .kroof(["merge", "out", "-o", "merged.json"])
        .succeeds();
    Profile::read(sandbox.path("merged.json"))
}

fn wall(profile: &Profile, label: &str) -> Value {
    profile.node(label)["metrics"]["wall_time"].clone()
}

fn run_seconds(profile: &Profile) -> f64 {
    number(&profile.nodes()[0]["metrics"]["wall_time"]["total"])
}

fn point(sandbox: &Sandbox, label: &str) -> Value {
    sandbox.kroof(["roofline", "out"]).succeeds();
    let roofline = read_json(sandbox.path("out/roofline.json"));
    let mut points = roofline["points"].as_array().unwrap().iter();
    points.find(|it| it["label"] == label).unwrap().clone()
}

#[test]
fn kernel_timer_files_have_the_totals_that_kp_reader_prints() {
    let printed = text("kernel-timer/kp_reader.txt");
    let lines = Vec::from_iter(printed.lines());
    for files in [
        &["node-101.dat", "node-102.dat"][..],
        &["kp_json_writer.json"],
    ] {
        let sandbox = Sandbox::new();
        let paths = files.iter().map(|it| fixture("kernel-timer").join(it));
        let profile = import(&sandbox, &Vec::from_iter(paths));
        let rows = lines
            .windows(2)
            .filter_map(|it| Some((it[0].strip_prefix("- ")?, it[1])));
        let rows = Vec::from_iter(rows);
        assert_eq!((rows.len(), profile.nodes().len()), (8, 9));
        for (name, figures) in rows {
            let figures = Vec::from_iter(figures.split_whitespace());
            let node = profile
                .nodes()
                .into_iter()
                .find(|it| it["name"] == name)
                .unwrap();
            let kind = match figures[0] {
                "(ParFor)" => "parallel_for",
                "(ParRed)" => "parallel_reduce",
                "(ParScan)" => "parallel_scan",
                _ => "section",
            };
            let time = &node["metrics"]["wall_time"];
            assert_eq!(
                (&node["kind"], node["calls"].to_string()),
                (&json!(kind), figures[2].into())
            );
            assert!(
                (number(&time["total"]) - figures[1].parse::<f64>().unwrap()).abs() < 1e-6,
                "{name}"
            );
            assert!(time["p50"].is_null() && time["max"].is_null());
        }
        let whole = lines
            .iter()
            .find(|it| it.starts_with("Total Execution"))
            .unwrap();
        let whole = whole.split_whitespace().nth_back(1).unwrap();
        assert_near(run_seconds(&profile), whole.parse().unwrap(), 1e-4);
        sandbox
            .kroof(["report", "out"])
            .succeeds()
            .assert_stdout("Imported from kernel-timer");
    }
}

#[test]
fn the_timers_json_is_read_despite_its_unescaped_quotes_and_mislabelled_regions() {
    let profile = import(&Sandbox::new(), &[fixture("kernel-timer/node-103.json")]);
    assert_eq!(profile.total(DOT, "wall_time"), 0.023274);
    assert_eq!(profile.node("solve")["kind"], "section");
}

#[test]
fn processes_are_ranks_unless_they_are_called_repeats() {
    let sandbox = Sandbox::new();
    let files = ["node-101.dat", "node-102.dat"].map(|it| fixture("kernel-timer").join(it));
    // The second import replaces the first.
    for _ in 0..2 {
        sandbox
            .kroof(["import", "-o", "ranks"])
            .args(&files)
            .succeeds();
    }
    sandbox
        .kroof(["import", "--repeats", "-o", "repeats"])
        .args(&files)
        .succeeds();
    let diff = sandbox.kroof(["diff", "ranks", "repeats", "--format", "json"]);
    assert_eq!(diff.succeeds().json()["runs"], json!([1, 2]));
}

#[test]
fn the_space_time_stack_keeps_its_tree_and_its_printed_times() {
    let sandbox = Sandbox::new();
    let copy = "|   |-> 1.00e-03 sec 0.7% 100.0% 0.0% ------ 1 \"y\"=\"x\" (CUDA->HOST) [copy]\n";
    let report = text("space-time-stack/report.txt").replacen(
        "|   |-> 8.18e-03",
        &format!("{copy}|   |-> 8.18e-03"),
        1,
    );
    let log = report
        .lines()
        .map(|line| format!("0: {line}\r\n"))
        .collect::<String>();
    let profile = import(
        &sandbox,
        &[sandbox.write("job.out", format!("step 1\n{log}done\n"))],
    );
    assert_eq!(run_seconds(&profile), 0.137953);
    assert_eq!(profile.at(&["solve", "step", DOT])["calls"], 20);
    assert_eq!(profile.total(DOT, "wall_time"), 4.74e-2);
    assert_near(number(&wall(&profile, "step")["self"]), 0.045 * 0.112, 1e-9);
    assert_eq!(profile.node("y (Cuda) <- x (Host)")["kind"], "deep_copy");

    let profile = import(&Sandbox::new(), &[fixture("space-time-stack/noname.json")]);
    assert_eq!(profile.total("step", "wall_time"), 9.18e-2);
    assert_eq!(
        profile.at(&["solve", "step", DOT])["kind"],
        "parallel_reduce"
    );
    assert_near(run_seconds(&profile), 9.70e-2 / 0.881, 1e-9);
    assert_eq!(profile.nodes()[0]["metrics"]["wall_time"]["estimate"], true);
}

#[test]
fn both_of_timemorys_forms_have_the_totals_of_its_own_table() {
    let table = text("timemory/wall.txt");
    let labels = [
        "Kokkos::View::initialization [long long]",
        "solve",
        "step",
        "axpy",
        "dot",
        "y <- x",
    ];
    for path in ["timemory", "timemory/wall.json", "timemory/wall.tree.json"] {
        let sandbox = Sandbox::new();
        let profile = import(&sandbox, &[fixture(path)]);
        assert_eq!(profile.nodes().len(), labels.len() + 1);
        for (row, label) in table.lines().filter(|it| it.contains(">>>")).zip(labels) {
            let cells = Vec::from_iter(row.rsplit('|').map(str::trim));
            assert_eq!(profile.node(label)["calls"].to_string(), cells[7]);
            // The JSON says `sec`, and means milliseconds.
            assert_near(
                profile.total(label, "wall_time") * 1e3,
                cells[3].parse().unwrap(),
                1e-3,
            );
            assert!(wall(&profile, label)["min"].is_null());
        }
        assert_eq!(
            profile.at(&["solve", "step", "dot"])["kind"],
            "parallel_for"
        );
        assert_eq!(read_json(sandbox.path("merged.json"))["ranks"]["count"], 2);
        assert_near(
            number(&point(&sandbox, "axpy")["seconds"]),
            42.038e-3 / 2.0,
            1e-4,
        );
        sandbox
            .kroof(["report", "out", "--html", "page.html"])
            .succeeds();
        if path == "timemory" {
            assert_eq!(profile.total(labels[0], "peak_rss_rise_bytes"), 16.384e6);
        }
    }
}

#[test]
fn timemorys_roofline_gives_flops_and_no_bytes() {
    let sandbox = Sandbox::new();
    let file = |key: &str, unit: Value, entry: Value, stats: Value| {
        let row =
            json!({"prefix": ">>> kokkos/dev0/axpy", "depth": 0, "entry": entry, "stats": stats});
        let body = json!({"unit_repr": unit, "ranks": [{"rank": 0, "graph": [row]}]});
        sandbox.write(
            format!("{key}.json"),
            json!({"timemory": {key: body}}).to_string(),
        )
    };
    let stats = json!({"count": 2, "sum": 4.0, "min": 1.0, "max": 3.0, "sqr": 10.0});
    let counted = json!({"laps": 2, "mode": "op", "labels": ["DP_operations", "Runtime"],
        "repr_data": {"DP_operations": 1e6, "Runtime": 0.001}, "accum": {"first": [8e6], "second": 5e6}});
    let files = [
        file(
            "wall_clock",
            json!("msec"),
            json!({"laps": 2, "repr_data": 4.0}),
            stats,
        ),
        file(
            "cpu_roofline_dp_flops",
            json!(["", "sec"]),
            counted,
            json!({}),
        ),
        file("written_bytes", json!("MB"), json!({"laps": 2}), json!({})),
    ];
    let profile = import(&sandbox, &files);
    for (key, seconds) in [
        ("total", 4e-3),
        ("min", 1e-3),
        ("max", 3e-3),
        ("stddev", 1e-3),
    ] {
        assert_near(number(&wall(&profile, "axpy")[key]), seconds, 1e-9);
    }
    assert_eq!(profile.component("written_bytes")["status"], "unavailable");
    let point = point(&sandbox, "axpy");
    assert_near(number(&point["flops_per_second"]), 2e9, 1e-9);
    assert!(point["intensity"].is_null() && point["limited_by"].is_null());
}

#[test]
fn rocprofs_passes_join_on_the_roofline() {
    let sandbox = Sandbox::new();
    let profile = import(&sandbox, &[fixture("rocprofv3/csv")]);
    let axpy = profile.node("axpy");
    // The times are those of the pass without counters.
    assert_near(number(&axpy["metrics"]["gpu_time"]["max"]), 3e-3, 1e-9);
    assert_near(profile.total(DOT, "gpu_time"), 4e-4, 1e-9);
    assert_eq!(
        profile.node("void fill<double, 2>(double*, int)")["calls"],
        1
    );
    assert_eq!(axpy["gpu"]["launch"]["grid"], json!([4096, 1, 1]));
    let hits = &axpy["metrics"]["L2CacheHit"];
    assert_eq!(
        (&hits["total"], &hits["mean"]),
        (&Value::Null, &json!(25.0))
    );

    let bytes = 2.0 * (32.0 * 2e6 + 64.0 * 14e6 + 64.0 * 7e6 + 32.0 * 2e6);
    let axpy = point(&sandbox, "axpy");
    assert_eq!(
        axpy["flops_by_precision"],
        json!({"fp64": 2.0 * 128e6, "fp32": 2.0 * 64e5})
    );
    assert_eq!(
        (&axpy["bytes"], &axpy["limited_by"]),
        (&json!({"DRAM": bytes}), &json!("DRAM"))
    );
    assert_near(number(&axpy["fraction_of_roof"]), bytes / 4e-3 / 1e12, 1e-9);
    assert!(point(&sandbox, DOT)["flops"].is_null());
    let page = sandbox.kroof(["report", "out", "--html", "-"]).succeeds();
    page.assert_stdout("<div class=\"notice\"><p>Imported from rocprofv3");
    let whole = &read_json(sandbox.path("out/roofline.json"))["totals"][0];
    assert_near(number(&whole["seconds"]), 4.45e-3, 1e-9);
}

#[test]
fn each_series_of_gpu_has_its_own_formula_of_traffic() {
    let counters = [
        ("EA0_RDREQ", 100),
        ("EA0_RDREQ_32B", 10),
        ("BUBBLE", 60),
        ("EA0_WRREQ", 50),
        ("EA0_WRREQ_64B", 40),
    ];
    let rows = counters.map(|(name, value)| format!("1,k,TCC_{name}_sum,{value},1000,2000\n"));
    let of_mi300 = json!({"DRAM": f64::from(128 * 60 + 32 * 10 + 64 * 30 + 32 * 10 + 64 * 40)});
    for (architecture, bytes) in [("gfx942", of_mi300), ("gfx950", Value::Null)] {
        let sandbox = Sandbox::new();
        let head =
            "Dispatch_Id,Kernel_Name,Counter_Name,Counter_Value,Start_Timestamp,End_Timestamp\n";
        let agents = text("rocprofv3/csv/trace/700_agent_info.csv").replace("gfx90a", architecture);
        let files = [
            sandbox.write("1_counter_collection.csv", head.to_owned() + &rows.concat()),
            sandbox.write("1_agent_info.csv", agents),
        ];
        assert_eq!(import(&sandbox, &files).node("k")["work"]["bytes"], bytes);
    }
}

#[test]
fn rocprofs_json_has_the_renamed_kernels_and_sums_a_counters_instances() {
    let sandbox = Sandbox::new();
    let profile = import(&sandbox, &[fixture("rocprofv3/700_results.json")]);
    assert_near(profile.total("axpy", "gpu_time"), 4e-3, 1e-9);
    assert_eq!(
        profile.node("axpy")["metrics"]["gpu_time"]["estimate"],
        true
    );
    let point = point(&sandbox, "axpy");
    assert_eq!(
        (&point["flops"], &point["incomplete"]),
        (&json!(256e6), &json!(true))
    );
    let drawn = sandbox.kroof(["roofline", "out"]).succeeds();
    drawn.assert_stdout("hold no roofs");
}

#[test]
fn baselines_pair_with_a_profile_of_the_same_program() {
    let app = Program::kokkos(Kokkos::V3, "tests/programs/reports/imported.cpp").build();
    let sandbox = Sandbox::new();
    sandbox
        .kroof(["run", "-o", "own", "--"])
        .arg(app)
        .succeeds();
    let baselines = [
        "kernel-timer/node-101.dat",
        "space-time-stack/report.txt",
        "space-time-stack/noname.json",
    ];
    for (place, baseline) in baselines.into_iter().enumerate() {
        let out = place.to_string();
        sandbox
            .kroof(["import", "-o", &out])
            .arg(fixture(baseline))
            .succeeds();
        for [before, after] in [[&*out, "own"], ["own", &out]] {
            let diff = sandbox
                .kroof(["diff", before, after, "--format", "json"])
                .succeeds()
                .json();
            let changes = diff["changes"].as_array().unwrap();
            assert!(
                changes.iter().all(|it| it["calls"][0] == it["calls"][1]),
                "{baseline}: {diff:#}"
            );
            for name in ["solve", "step", "axpy", DOT, "Scale"] {
                assert!(
                    changes.iter().any(|it| it["name"] == name),
                    "{baseline}: {name}"
                );
            }
            let warnings = diff["warnings"].to_string();
            assert!(
                warnings.contains("The tools differ") && !warnings.contains("declared"),
                "{warnings}"
            );
        }
    }
}

#[test]
fn time_that_a_tool_does_not_see_is_no_change() {
    let node = |kind: &str, label: &str, total: f64, own: f64, children: Value| {
        json!({"name": label, "label": label, "kind": kind, "calls": 1, "children": children,
               "backend": (kind == "parallel_for").then_some("serial"),
               "metrics": {"wall_time": {"total": total, "self": own}}})
    };
    let inside = json!([
        node("parallel_for", "k", 1.0, 1.0, json!([])),
        node("fence", "f", 2.0, 2.0, json!([]))
    ]);
    let tree = node(
        "root",
        "app",
        9.0,
        5.0,
        json!([node("region", "r", 4.0, 1.0, inside)]),
    );
    let own = json!({"format": "kroof-profile", "version": 1, "complete": true, "ended_by": "finalize", "tree": tree});
    let row = |prefix: &str, depth: u32, seconds: f64| json!({"prefix": prefix, "depth": depth, "entry": {"laps": 1, "repr_data": seconds}});
    let graph = [row(">>> r", 0, 4.0), row(">>> |_kokkos/k", 1, 1.0)];
    let timemory = json!({"timemory": {"wall_clock": {"unit_repr": "sec", "ranks": [{"rank": 0, "graph": graph}]}}});
    let trace = "Agent_Id,Kernel_Name,Start_Timestamp,End_Timestamp\n1,k,1000000000,2000000000\n";
    for baseline in [timemory.to_string(), trace.into()] {
        let sandbox = Sandbox::new();
        sandbox.write("own.json", own.to_string());
        sandbox
            .kroof(["import", "-o", "out"])
            .arg(sandbox.write("baseline", baseline))
            .succeeds();
        let diff = sandbox
            .kroof(["diff", "out", "own.json", "--format", "json"])
            .succeeds()
            .json();
        let changes = diff["changes"].as_array().unwrap();
        assert!(changes.iter().any(|it| it["name"] == "k"), "{diff:#}");
        for change in changes {
            assert_near(number(&change["after"]), number(&change["before"]), 1e-9);
        }
    }
}

#[test]
fn a_damaged_or_unknown_file_is_named_with_the_cause() {
    let cut = |name: &str, length: usize| std::fs::read(fixture(name)).unwrap()[..length].to_vec();
    let edited = |name: &str, old: &str, new: &str| text(name).replacen(old, new, 1).into_bytes();
    let stack = "space-time-stack/report.txt";
    let cases = [
        (
            cut("kernel-timer/node-101.dat", 70),
            "the record at byte 50 is cut short",
        ),
        (cut("kernel-timer/node-103.json", 900), "cut short"),
        (
            edited("kernel-timer/node-103.json", "\"total-time\"", "\"time\""),
            "missing field `total-time`",
        ),
        (cut(stack, 400), "line 9"),
        (
            edited(stack, "4.74e-02", "4.74e-01"),
            "inside step takes longer",
        ),
        (cut("timemory/wall.json", 900), "cut short"),
        (
            edited("timemory/wall.json", "\"depth\":2", "\"depth\":5"),
            "has no parent",
        ),
        (
            text("timemory/peak_rss.tree.json").into(),
            "no wall-clock time",
        ),
        (cut(TRACE, 700), "line 4"),
        (
            edited(TRACE, "1551401624050000", "1.5514E+15"),
            "line 2: End_Timestamp",
        ),
        (
            edited(TRACE, "1551401624050000", "1551401623050000"),
            "cannot run from",
        ),
        (b"SQLite format 3\0".into(), "--output-format csv"),
        (b"x,y\n1,2\n".into(), "format is not known"),
        (Vec::new(), "empty"),
    ];
    for (content, cause) in cases {
        let sandbox = Sandbox::new();
        sandbox.write("results", content);
        let refused = sandbox
            .kroof(["import", "results", "-o", "out"])
            .exits_with(2);
        refused.assert_stderr("results: ").assert_stderr(cause);
        assert!(!sandbox.path("out").exists());
    }
}

#[test]
fn a_folder_may_hold_other_files_but_no_damaged_rank() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "job/node-1.dat",
        std::fs::read(fixture("kernel-timer/node-101.dat")).unwrap(),
    );
    sandbox.write("job/notes.txt", "nothing");
    sandbox.kroof(["import", "job", "-o", "out"]).succeeds();
    sandbox.write("job/node-2.dat", "");
    let refused = sandbox.kroof(["import", "job", "-o", "out"]).exits_with(2);
    refused.assert_stderr("node-2.dat: the file is empty");
}
