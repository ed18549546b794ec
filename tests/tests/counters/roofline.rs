//! The roofline takes counters that pass its check, and instructions otherwise.

use crate::*;
use kroof_tests::{assert_near, number};

fn roofline(source: &str, set_up: impl FnOnce(Invocation) -> Invocation) -> Profile {
    profile(&["flops"], |run| {
        set_up(
            on_skylake(run)
                .env("KROOF_COMPONENTS", "cpu_roofline")
                .env("KROOF_ROOFLINE_SOURCE", source),
        )
    })
}

#[track_caller]
fn assert_work<'a>(profile: &'a Profile, source: &str) -> &'a Value {
    let work = &profile.node("mixed")["work"];
    assert_eq!(
        work["source"],
        source,
        "{}",
        profile.component("cpu_roofline")
    );
    assert_near(number(&work["flops"]), 50.0 * 2600.0, 0.02);
    assert_near(
        number(&work["flops_by_precision"]["fp32"]),
        50.0 * 800.0,
        0.02,
    );
    work
}

#[test]
fn counters_that_pass_give_flops_and_bytes_by_level() {
    let profile = roofline("auto", |run| run.threads(2));
    let work = assert_work(&profile, "perf");
    for level in ["L2", "L3", "DRAM"] {
        assert_near(number(&work["bytes"][level]), 50.0 * 1600.0, 0.05);
    }
    assert_eq!(work["estimate"], true);
    let metrics = profile.node("mixed")["metrics"].as_object().unwrap();
    assert!(
        metrics.keys().all(|name| name.ends_with("_time")),
        "{metrics:?}"
    );
}

#[test]
fn exact_mode_gives_regions_and_copies_their_own_work() {
    let on_counters = |counters| {
        profile(&["solver"], |run| {
            on_skylake(run)
                .env("PMU_COUNTERS", counters)
                .env("KROOF_COMPONENTS", "cpu_roofline")
                .env("KROOF_ROOFLINE_SOURCE", "perf")
                .env("KROOF_ROOFLINE_EXACT", "1")
        })
    };
    let roomy = on_counters("16");
    assert_work(&roomy, "perf");
    let own = &roomy.node("solver")["work"];
    assert_near(number(&own["flops"]), 200.0 * 325.0, 0.03);
    assert_near(number(&own["bytes"]["DRAM"]), 200.0 * 200.0, 0.1);
    assert_ne!(own["estimate"], true);
    assert!(
        number(&own["seconds"])
            < roomy.total("solver", "wall_time") - roomy.total("mixed", "wall_time") + 1e-9
    );
    let mut copies = roomy
        .nodes()
        .into_iter()
        .filter(|node| node["kind"] == "deep_copy");
    assert_eq!(copies.next().unwrap()["work"]["source"], "perf");

    let multiplexed = on_counters("4");
    let own = &multiplexed.node("solver")["work"];
    assert!(
        own["estimate"] == true && own["notes"].to_string().contains("difference of estimates"),
        "{own}"
    );
}

#[test]
fn papi_presets_serve_too() {
    let profile = roofline("papi", with_newest_libpfm);
    assert_near(
        number(&assert_work(&profile, "papi")["bytes"]["L2"]),
        50.0 * 1600.0,
        0.05,
    );
}

#[test]
fn a_level_that_fails_is_left_out() {
    let files = Sandbox::new();
    let wrong = "[[group]]
name = 'traffic'
events = { lines = 'r412e' }
metrics = { bytes_L2 = '128 * lines', bytes_DRAM = '64 * lines' }";
    let profile = roofline("auto", |run| {
        run.env("KROOF_EVENT_GROUPS", files.write("groups.toml", wrong))
    });
    let bytes = &assert_work(&profile, "perf")["bytes"];
    assert!(
        bytes["L2"].is_null() && bytes["DRAM"].is_number(),
        "{bytes}"
    );
    assert!(
        profile.component("cpu_roofline")["notes"]
            .to_string()
            .contains("left out bytes_L2")
    );
}

#[test]
fn the_cost_of_counting_instructions_is_kept_out_of_the_events() {
    let profile = profile(&["short", "faults"], |run| {
        let run = run
            .env("KROOF_COMPONENTS", "cpu_roofline")
            .env("KROOF_ROOFLINE_SOURCE", "instructions");
        Through::Perf.count(run, "page-faults")
    });
    assert_near(profile.total("short", "page-faults"), 80_000.0, 0.05);
    assert_eq!(metric(&profile, "short", "page-faults")["estimate"], true);
    assert_says(
        &metric(&profile, "loop", "page-faults")["reason"],
        "another component",
    );
    assert!(metric(&profile, "touch", "page-faults")["total"].is_null());
}

#[test]
fn a_wrong_formula_is_caught() {
    let profile = roofline("perf", |run| run.env("PMU_FMA_ONCE", "1"));
    let component = profile.component("cpu_roofline");
    assert_eq!(component["status"], "unavailable");
    assert_says(&component["reason"], "gave 3000 instead of 4000");
    assert!(profile.node("mixed")["work"].is_null());
}

#[test]
fn instructions_are_counted_where_the_counters_fail_or_by_choice() {
    // Without its traps, the stand-in accepts every event and counts no arithmetic.
    for (source, counters) in [("auto", "4"), ("auto", "0"), ("instructions", "4")] {
        assert_work(
            &roofline(source, |run| {
                run.env("PMU_TRAP", "0").env("PMU_COUNTERS", counters)
            }),
            "instructions",
        );
    }
}
