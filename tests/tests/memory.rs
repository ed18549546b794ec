//! The `memory` component on real Kokkos, against the sizes that `views.cpp` allocates.

use kroof_tests::{Kokkos, Mpi, Profile, Program, Sandbox, assert_near, number};
use serde_json::{Value, json};

const PROGRAM: &str = "tests/programs/memory/views.cpp";
/// `field`, `copy`, `leak` and `workspace`.
const PEAK: u64 = 8 * (1_000_000 + 1_000_000 + 1000 + 3_000_000);

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().expect("a list").iter()
}

/// The program's own Views in a list, as `[label, path, count, bytes]`.
fn own(list: &Value) -> Value {
    let own = items(list).filter(|views| views["internal"] != true);
    own.map(|views| {
        json!([
            views["label"],
            views["path"],
            views["count"],
            views["bytes"]
        ])
    })
    .collect()
}

fn space<'a>(profile: &'a Profile, name: &str) -> &'a Value {
    items(&profile["memory"]["spaces"])
        .find(|space| space["name"] == name)
        .expect("the space")
}

fn copies<'a>(profile: &'a Profile, from: Value, to: &str) -> &'a Value {
    items(&profile["memory"]["copies"])
        .find(|copies| copies["from"] == from && copies["to"] == to)
        .expect("the direction")
}

#[test]
fn figures_are_exact() {
    for kokkos in [Kokkos::V3, Kokkos::V5] {
        let sandbox = Sandbox::new();
        let run = sandbox
            .profiled(kokkos, Program::kokkos(kokkos, PROGRAM).build())
            .env("KROOF_COMPONENTS", "memory")
            .threads(2)
            .succeeds();
        let profile = sandbox.profile();

        let host = space(&profile, "Host");
        let at_peak = json!([
            ["workspace", ["solve", "factor"], 1, 24_000_000],
            ["copy", ["setup"], 1, 8_000_000],
            ["field", ["setup"], 1, 8_000_000],
            ["leak", ["setup"], 1, 8000],
        ]);
        assert_eq!(own(&host["peak"]["views"]), at_peak);
        let internal = items(&host["peak"]["views"]).filter(|views| views["internal"] == true);
        assert_eq!(
            number(&host["peak"]["bytes"]),
            PEAK as f64 + internal.map(|views| number(&views["bytes"])).sum::<f64>()
        );
        assert_eq!(own(&host["live"]), json!([["leak", ["setup"], 1, 8000]]));
        assert_eq!(
            own(&host["repeated"]),
            json!([["temporary", ["solve"], 20, 20 * 40_000]])
        );
        assert_eq!(
            profile.total("solve", "allocated_bytes"),
            20.0 * 40_000.0 + 24e6
        );
        assert_eq!(profile.total("solve", "allocations"), 21.0);
        assert!((PEAK as f64..200e6).contains(&number(&profile["memory"]["peak_rss"])));

        // Three whole copies, one onto itself, and one of a column whose span has gaps.
        let within = copies(&profile, json!("Host"), "Host");
        assert_eq!(
            (
                &within["calls"],
                &within["aliased_calls"],
                &within["timed_bytes"]
            ),
            (&json!(4), &json!(1), &json!(24_000_000))
        );
        assert_eq!(
            number(&within["bytes"]) - number(&within["strided_bytes"]),
            24e6
        );
        assert!(
            (24e6 / run.number("copies", "seconds")..2e12)
                .contains(&number(&within["bytes_per_second"]))
        );
        assert_eq!(copies(&profile, Value::Null, "Host")["bytes"], 16_000_000);

        let cuda = space(&profile, "Cuda");
        assert_eq!(
            (&cuda["peak"]["bytes"], &cuda["live_bytes"]),
            (&json!(4096), &json!(0))
        );
        assert!(number(&profile["memory"]["unmatched_frees"]) >= 1.0);
        let upload = copies(&profile, json!("Host"), "Cuda");
        assert_eq!(
            (&upload["bytes"], &upload["bytes_per_second"]),
            (&json!(4096), &Value::Null)
        );
        assert!(upload["reason"].is_string());

        assert_near(profile.total("touch", "minor_page_faults"), 10_000.0, 0.01);
        assert!(profile.total("sleep", "voluntary_context_switches") >= 10.0);
    }
}

#[test]
fn rss_and_the_clocks_follow_the_system() {
    let sandbox = Sandbox::new();
    let app = Program::kokkos(Kokkos::V5, PROGRAM).build();
    let names = "peak_rss page_rss user_clock system_clock cpu_util";
    sandbox
        .profiled(Kokkos::V5, app)
        .env("TIMEMORY_KOKKOS_COMPONENTS", names)
        .succeeds();
    let profile = sandbox.profile();
    assert_near(
        profile.total("touch", "rss_gained_bytes"),
        40_960_000.0,
        0.05,
    );
    assert_near(
        profile.total("unmap", "rss_released_bytes"),
        40_960_000.0,
        0.05,
    );
    assert!(profile.total("setup", "peak_rss_rise_bytes") > 14e6);
    let root = |metric: &str| number(&profile["tree"]["metrics"][metric]["total"]);
    assert_near(
        root("user_time") + root("system_time"),
        root("cpu_time"),
        0.2,
    );
    assert!(root("system_time") > 0.0);
    assert!(number(&profile.node("sleep")["metrics"]["cpu_util"]["mean"]) < 50.0);
}

#[test]
fn the_report_lists_every_view_on_request() {
    let sandbox = Sandbox::new();
    let views: Vec<_> = (1..=20)
        .map(|index| json!({ "label": format!("view{index}"), "count": 1, "bytes": 8 }))
        .collect();
    let profile = json!({
        "format": "kroof-profile", "version": 1, "complete": true, "ended_by": "finalize",
        "tree": { "name": "app", "label": "app", "kind": "root", "calls": 1, "metrics": {}, "children": [] },
        "memory": { "spaces": [{ "name": "Host", "live": views }] },
    });
    sandbox.write("profile.json", profile.to_string());
    let usual = sandbox.kroof(["report", "profile.json"]).succeeds().stdout;
    assert!(
        usual.contains("(other Views)") && !usual.contains("view20"),
        "{usual}"
    );
    let all = sandbox
        .kroof(["report", "--all", "profile.json"])
        .succeeds()
        .stdout;
    assert!(all.contains("view20"), "{all}");
}

#[test]
fn the_report_names_the_views_of_merged_ranks() {
    let sandbox = Sandbox::new();
    let app = Program::kokkos(Kokkos::V3, PROGRAM).build();
    let launch = sandbox
        .kroof(["run", "-c", "memory", "--"])
        .args(Mpi::OpenMpi.launcher(2))
        .arg(app);
    let report = launch.env("COLUMNS", "120").succeeds().stderr;
    let lines: Vec<String> = report
        .lines()
        .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
        .collect();
    assert!(!report.contains("Every View was freed"));
    for expected in [
        "workspace 24.0 MB 1 solve > factor",
        "Host: never freed",
        "leak 16.0 kB 2 setup",
        "temporary 1.60 MB 40 solve",
    ] {
        assert!(
            lines.iter().any(|line| line == expected),
            "no {expected:?} in\n{report}"
        );
    }
}
