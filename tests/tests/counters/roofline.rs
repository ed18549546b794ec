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
fn a_formula_for_another_level_is_caught() {
    let files = Sandbox::new();
    let shifted = "[[group]]
name = 'traffic'
events = { l1_fills = 'r0151', l2_fills = 'r1ff1' }
metrics = { bytes_L2 = '64 * l2_fills', bytes_L3 = '64 * l1_fills', bytes_DRAM = '64 * l2_fills' }";
    let profile = roofline("perf", |run| {
        run.env("KROOF_EVENT_GROUPS", files.write("groups.toml", shifted))
    });
    let work = assert_work(&profile, "perf");
    assert!(
        work["bytes"]["L2"].is_null() && work["bytes"]["L3"].is_null(),
        "{work}"
    );
    assert!(
        work["notes"]
            .to_string()
            .contains("bytes_DRAM: the check could not tell it from traffic with L3"),
        "{work}"
    );
}

#[test]
fn events_say_beside_their_values_what_is_known_of_their_formulas() {
    let count = |defect| {
        profile(&["flops"], |run| {
            Through::Perf
                .count(on_skylake(run), "flops")
                .env("PMU_COUNTERS", "8")
                .env("PMU_FMA_ONCE", defect)
        })
    };
    let (sound, wrong) = (count("0"), count("1"));
    let [sound, wrong] = [&sound, &wrong].map(|profile| metric(profile, "mixed", "flops_dp"));
    assert_says(&sound["reason"], "minima and maxima");
    assert!(!sound["reason"].to_string().contains("known kernel"));
    assert_says(&wrong["reason"], "gave 3000 instead of 4000");
    assert_eq!(wrong["estimate"], true);
}

#[test]
fn a_kernels_counts_and_time_both_leave_out_nested_kernels_and_nothing_else() {
    for (source, exact, filter) in [("perf", "1", ""), ("papi", "0", ""), ("perf", "1", "outer")] {
        let profile = profile(&["nested"], |run| {
            with_newest_libpfm(on_skylake(run).threads(2))
                .env("PMU_COUNTERS", "16")
                .env("KROOF_COUNTER_OVERHEAD", "100")
                .env("KROOF_COMPONENTS", "cpu_roofline")
                .env("KROOF_ROOFLINE_SOURCE", source)
                .env("KROOF_ROOFLINE_EXACT", exact)
                .env("KROOF_ROOFLINE_FILTER", filter)
        });
        let work = &profile.node("outer")["work"];
        assert_near(number(&work["flops"]), 5.0 * 8.0 * 325.0, 0.03);
        assert_near(number(&work["bytes"]["L2"]), 5.0 * 8.0 * 200.0, 0.1);
        let [outer, inner] = ["outer", "inner"].map(|label| profile.total(label, "wall_time"));
        let tool = profile.total("outer", "tool_time")
            - metric(&profile, "inner", "tool_time")["total"]
                .as_f64()
                .unwrap_or(0.0);
        assert_near(number(&work["seconds"]), outer - inner - tool, 1e-6);
        assert!(work["notes"].to_string().contains("minima and maxima"));
        assert!(profile.node("part")["work"].is_null());
        assert_eq!(profile.node("inner")["work"].is_null(), filter == "outer");
    }
}

#[test]
fn the_cost_of_counting_a_nested_kernel_is_not_the_outer_ones_time() {
    let profile = profile(&["nested"], |run| {
        run.threads(1)
            .env("KROOF_COMPONENTS", "cpu_roofline")
            .env("KROOF_ROOFLINE_SOURCE", "instructions")
    });
    let work = &profile.node("outer")["work"];
    assert_near(number(&work["flops"]), 5.0 * 7.0 * 325.0, 0.01);
    // Its own code is 2,000 instructions a call, and counting translates far more than that.
    assert!(
        number(&work["seconds"]) < 0.2 * profile.total("outer", "tool_time"),
        "{work}"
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
