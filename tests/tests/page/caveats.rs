//! A figure that is an estimate, a bound or less than it seems says so on the page.

use serde_json::{Value, json};

use super::{NAMES, cells, kernel, node, open_json, profile};

#[test]
fn times_that_are_not_plain_measurements_are_marked() {
    let mut slowed = kernel("slowed", 8.0, 8e9, json!({ "core": 8e10 }));
    slowed["metrics"]["native_time"] = json!({ "total": null });
    let mut run = profile(node("root", "app", 10.0, vec![slowed]));
    run["tree"]["metrics"]["tool_time"] = json!({ "total": 0.0001, "self": 0.0001 });
    run["metadata"] = json!({ "timing": { "hip": "launch" } });
    run["gpu"] = json!({ "seconds": 10.0, "busy_seconds": 3.0, "dropped_records": 2 });
    run["memory"] =
        json!({ "spaces": [{ "name": "Host", "peak": { "views": [{ "label": "x" }] } }] });
    (run["complete"], run["ended_by"]) = (json!(false), json!("checkpoint"));

    let mut page = open_json(&run);
    assert_eq!(
        cells(&mut page, 2, ["Share", "Total", "Self", "Calls"]),
        ["80.0%", "~8.00 s", "~8.00 s", "10"]
    );
    for (place, words) in [
        (".notice", "still running"),
        ("#tree", "counting slowed every call"),
        ("#tree", "only those of their launches"),
        ("#gpu", "Busy for at least 3.00 s"),
        ("#gpu", "2 records dropped"),
        ("#memory", "kroof's own time included"),
    ] {
        let text = page.text(place);
        assert!(text.contains(words), "no {words:?} in {text}");
    }
    assert!(!page.text("#memory").contains("Every View was freed"));
    page.assert_clean();
}

#[test]
fn several_ranks_give_the_gain_of_one_and_the_run_of_the_longest() {
    let mut run = profile(node(
        "root",
        "app",
        20.0,
        vec![kernel(
            "slow",
            20.0,
            8e6,
            json!({ "core": 8e6, "DRAM": 8e6 }),
        )],
    ));
    run["ranks"] = json!({ "count": 2 });
    run["tree"]["ranks"] = json!({ "min": 9.0, "mean": 10.0, "max": 11.0 });
    run["tree"]["metrics"]["wall_time"]["max"] = json!(11.5);
    let mut page = open_json(&run);
    let finding = page.text(".finding");
    assert!(finding.contains("possible gain") && finding.contains("s a rank"));
    assert_eq!(cells(&mut page, 1, ["Max"]), ["11.0 s"]);
}

#[test]
fn the_roofline_promises_no_more_than_is_known() {
    let stream = kernel("stream", 10.0, 6e9, json!({ "L1": 6e10, "DRAM": 6e10 }));
    let untimed = kernel("untimed", 0.0, 1e9, json!({ "L1": 1e9, "DRAM": 1e9 }));
    let mut run = profile(node("root", "app", 10.0, vec![stream, untimed]));
    run["roofs"][2]["triad_fraction"] = json!(0.45);

    let mut page = open_json(&run);
    assert!(page.text("#chart").contains("STREAM triad: 6.00 GB/s"));
    let rows = page.texts("#verdicts tr");
    assert!(rows[1].ends_with("40.0%*"), "{rows:?}");
    assert!(
        page.text("#roofline")
            .contains("* Already about as fast as a STREAM triad")
    );
    assert!(rows[2].starts_with("untimed--"), "{rows:?}");
    page.assert_clean();
}

#[test]
fn a_flat_profile_counts_no_time_twice() {
    let mut solve = node("region", "solve", 10.0, Vec::new());
    solve["metrics"]["wall_time"]["self"] = json!(2.0);
    let stream = kernel("stream", 8.0, 8e9, json!({ "core": 8e10 }));
    let mut run = profile(node("root", "app", 10.0, vec![solve, stream]));
    run["memory"] = json!({ "spaces": [{ "name": "Host" }] });

    let mut page = open_json(&run);
    assert_eq!(page.texts(NAMES), ["app", "solve", "stream"]);
    assert_eq!(
        page.texts(".frame"),
        ["app (10.0 s)", "stream (8.00 s)", "solve (2.00 s)"]
    );
    page.hover(".frame[aria-label^=stream]");
    assert!(page.text("#tip").contains("Of the whole80.0%"));
    assert!(page.text("#roofline").contains("--simulate-cache"));
    assert!(page.text("#memory").contains("Every View was freed"));
    page.assert_clean();
}

#[test]
fn a_kernel_on_overlapping_streams_has_its_share_of_the_run() {
    let on_device = |mut node: Value, seconds: f64| {
        node["metrics"]["gpu_time"] = json!({ "total": seconds, "mean": seconds / 10.0 });
        node
    };
    let launch = |label, on_host, seconds| {
        on_device(node("parallel_for", label, on_host, Vec::new()), seconds)
    };
    let mut run = profile(on_device(
        node(
            "root",
            "app",
            3.5,
            vec![launch("short", 0.002, 1.0), launch("long", 0.001, 3.0)],
        ),
        4.0,
    ));
    run["tree"]["children"][0]["metrics"]["gpu_time"]["estimate"] = json!(true);
    run["gpu"] = json!({ "seconds": 3.5, "busy_seconds": 3.0, "kernel_seconds": 4.0, "idle_share": 0.5 / 3.5 });
    let mut page = open_json(&run);
    assert_eq!(
        cells(&mut page, 2, ["Name", "Share", "Total", "Host time"]),
        ["long", "85.7%", "3.00 s", "1.00 ms"]
    );
    assert_eq!(
        page.texts(".frame"),
        ["app (4.00 s)", "long (3.00 s)", "short (~1.00 s)"]
    );
    assert!(page.text("#gpu").contains("Idle for 14.3%"));
    page.assert_clean();
}

#[test]
fn a_histogram_has_every_call() {
    // Bin -160 begins at 2^-10 s, and bin -16368 holds 0.
    let mut counted = node("parallel_for", "counted", 2.0, Vec::new());
    counted["metrics"]["wall_time"]["histogram"] = json!([[-16368, 1], [-160, 7], [-16, 2]]);
    counted["metrics"]["native_time"] = json!({ "total": null, "mean": 0.001, "measured_calls": 7, "histogram": [[-16368, 1], [-160, 6]] });
    let mut steady = node("parallel_for", "steady", 0.01, Vec::new());
    steady["metrics"]["wall_time"]["histogram"] = json!([[-160, 10]]);
    let mut page = open_json(&profile(node("root", "app", 3.0, vec![counted, steady])));
    let calls = "[...document.querySelectorAll('#details .bars i')].map(bar => +bar.title.split(': ')[1]).filter(Boolean)";
    page.click("#body [role=row]:nth-child(2)");
    assert_eq!(page.eval(calls), json!([1, 7, 2]));
    let text = page.text("#details");
    assert!(
        text.contains("All 10 calls") && text.contains("3 that counting disturbed"),
        "{text}"
    );
    page.click("#body [role=row]:nth-child(3)");
    assert_eq!(page.eval(calls), json!([10]));
}

/// Rank 0 waits for rank 1 inside a kernel, and so has the most time in kernels.
#[test]
fn only_the_rank_that_the_others_wait_for_is_called_the_slowest() {
    let mut run = profile(node("root", "app", 20.0, Vec::new()));
    let rank = |rank, kernels, mpi| json!({ "rank": rank, "seconds": 10.0, "kernel_seconds": kernels, "mpi_seconds": mpi, "ended_by": "finalize" });
    let spread = |min: f64, max: f64| json!({ "min": min, "mean": min.midpoint(max), "max": max, "slowest_rank": 0 });
    run["ranks"] = json!({
        "count": 2, "slowest_rank": 1, "slowest_by": 3.0, "kernel_time": spread(4.0, 9.0),
        "waiting": { "in_mpi": spread(1.0, 7.0), "seconds": 3.0 }, "each": [rank(0, 9.0, 7.0), rank(1, 4.0, 1.0)],
    });
    let mut page = open_json(&run);
    let bars = "[...document.querySelectorAll('#ranks .bars i')].map(bar => [bar.className, Math.round(parseFloat(bar.style.height))])";
    assert_eq!(page.eval(bars), json!([["kernel", 33], ["marked", 100]]));
    let text = page.text("#ranks");
    assert!(text.contains("Time outside MPI") && text.contains("The slowest is rank 1"));
    assert!(page.text("#ranks td").starts_with("1 on"));
    assert!(!text.contains("Slowest"), "{text}");
}
