//! More events than counters.

use crate::*;
use kroof_tests::{assert_near, number, skip};

/// Twelve hardware events; the stand-in gives event `n`, from 1, `n` times the page faults.
fn twelve_events(through: &Through) -> Vec<String> {
    let prefix = if through.component() == "papi" {
        "perf_raw::"
    } else {
        ""
    };
    (1..=12)
        .map(|mask| format!("{prefix}r{mask:02x}ee"))
        .collect()
}

fn with_twelve(through: &Through, run: Invocation) -> Invocation {
    through.count(
        on_stand_in(run),
        &format!("{},{}", twelve_events(through).join(","), through.faults()),
    )
}

#[track_caller]
fn assert_twelve(profile: &Profile, through: &Through, label: &str, faults: f64, tolerance: f64) {
    for (times, event) in (1..).zip(twelve_events(through)) {
        let value = metric(profile, label, &event);
        assert_near(
            number(&value["total"]),
            f64::from(times) * faults,
            tolerance,
        );
        assert_eq!(value["estimate"], true);
        assert!((1e-4..0.9).contains(&number(&value["coverage"])), "{value}");
    }
}

#[test]
fn twelve_events_over_short_kernels_are_right_and_never_negative() {
    for through in both() {
        let profile = profile(&["short"], |run| with_twelve(&through, run));
        assert_twelve(&profile, &through, "short", 80_000.0, 0.05);
        let values = profile
            .nodes()
            .into_iter()
            .flat_map(|node| node["metrics"].as_object().unwrap().values());
        for value in values.flat_map(|metric| metric.as_object().unwrap().values()) {
            assert!(value.as_f64().is_none_or(|value| value >= 0.0), "{value}");
        }
        // A software event needs no counter, so it does not take turns.
        assert!(metric(&profile, "loop", through.faults())["estimate"].is_null());
    }
}

#[test]
fn a_kernel_that_runs_once_is_seen_by_every_set() {
    let profile = profile(&["long"], |run| with_twelve(&Through::Perf, run));
    assert_twelve(&profile, &Through::Perf, "long", 200_000.0, 0.15);
}

#[test]
fn a_counter_that_the_watchdog_holds_is_not_planned_on() {
    for through in both() {
        let profile = profile(&["short"], |run| {
            with_twelve(&through, run)
                .env("PMU_WATCHDOG", "1")
                .env("KROOF_COUNTER_OVERHEAD", "100")
        });
        assert_says(
            &profile.component(through.component())["notes"][0],
            "4 sets",
        );
        assert_twelve(&profile, &through, "short", 80_000.0, 0.05);
    }
}

#[test]
fn single_and_double_flops_need_no_setting() {
    for through in every_version() {
        let events = if through.component() == "papi" {
            "flops,PAPI_DP_OPS,papi_sp_ops"
        } else {
            "flops"
        };
        let profile = profile(&["flops"], |run| {
            through.count(on_skylake(run).threads(2), events)
        });
        assert_near(profile.total("mixed", "flops_dp"), 50.0 * 1800.0, 0.02);
        assert_near(profile.total("mixed", "flops_sp"), 50.0 * 800.0, 0.02);
        assert_eq!(metric(&profile, "mixed", "flops_dp")["estimate"], true);
        if through.component() == "papi" {
            assert_near(profile.total("mixed", "PAPI_DP_OPS"), 50.0 * 1800.0, 0.02);
            assert_near(profile.total("mixed", "papi_sp_ops"), 50.0 * 800.0, 0.02);
        }
    }
}

#[test]
fn libpfms_names_count_beside_raw_codes() {
    let events = [
        ("FP_ARITH_INST_RETIRED:SCALAR_DOUBLE", 1.0),
        ("fp_arith_inst_retired:256b_packed_double", 2.0),
        ("r08c7", 1.0),
    ];
    let names = events.map(|(name, _)| name).join(",");
    let profile = profile(&["flops"], |run| {
        Through::Perf.count(on_skylake(run), &names)
    });
    for (name, per_round) in events {
        assert_near(
            profile.total("mixed", name),
            50.0 * 8.0 * 25.0 * per_round,
            0.02,
        );
    }
}

#[test]
fn with_multiplexing_off_the_message_names_what_did_not_fit() {
    for through in both() {
        let setting = format!("KROOF_{}_MULTIPLEXING", through.component().to_uppercase());
        let profile = profile(&["faults"], |run| {
            with_twelve(&through, run).env(setting, "OFF")
        });
        let events = twelve_events(&through);
        let message = &profile.warning("event_unavailable").unwrap()["message"];
        assert_says(
            message,
            &format!("count {}: did not fit", events[4..].join(", ")),
        );
        assert!(metric(&profile, "touch", &events[4])["total"].is_null());
        assert_near(profile.total("touch", &events[3]), 4.0 * 20_000.0, 0.01);
        assert!(metric(&profile, "touch", &events[3])["estimate"].is_null());
    }
}

/// The times are the kernel's own: the event counts on CPU 0 alone, and the thread moves.
#[test]
fn real_missed_time_is_scaled_and_no_time_is_null() {
    if !Sandbox::new()
        .command("sh")
        .args(["-c", "taskset -c 0 true && taskset -c 1 true"])
        .run()
        .status
        .success()
    {
        skip!("this process may not run on both CPU 0 and CPU 1");
    }
    let profile = profile(&["migrate"], |run| {
        Through::Perf.count(on_stand_in(run).env("PMU_ONLY_CPU", "0"), "page-faults")
    });
    let half = metric(&profile, "half", "page-faults");
    assert_eq!(half["estimate"], true);
    assert_near(
        number(&half["total"]) * number(&half["coverage"]),
        20_000.0,
        0.01,
    );
    assert_near(number(&half["total"]), 40_000.0, 0.35);
    assert_near(profile.total("all", "page-faults"), 2_000.0, 0.01);
    let none = metric(&profile, "none", "page-faults");
    assert!(none["total"].is_null() && none["coverage"] == 0.0, "{none}");
    assert_says(&none["reason"], "never had a turn");
}
