//! A processor with two kinds of core. The real kernel keeps each PMU's events on its own CPU.

use crate::*;
use kroof_tests::{assert_near, number, skip};

/// Meteor Lake's formulas, with the 512-bit events that the stand-in's host may need.
const FLOPS_OF_BOTH: &str = "[[group]]
name = 'flops'
[group.events]
d1 = 'r01c7'
d2 = 'r04c7'
d4 = 'r10c7'
d8 = 'r40c7'
s1 = 'r02c7'
s4 = 'r08c7'
s8 = 'r20c7'
s16 = 'r80c7'
dp_atom = 'cpu_atom/r01c8/'
sp_atom = 'cpu_atom/r02c8/'
[group.metrics]
flops_dp = 'd1 + 2 * d2 + 4 * d4 + 8 * d8 + dp_atom'
flops_sp = 's1 + 4 * s4 + 8 * s8 + 16 * s16 + sp_atom'";

fn has_cpus_0_and_1() -> bool {
    let pinned = std::process::Command::new("taskset")
        .args(["-c", "0,1", "nproc"])
        .output();
    pinned.is_ok_and(|output| output.stdout == b"2\n")
}

fn on_hybrid(run: Invocation) -> Invocation {
    run.threads(1)
        .env("PMU_HYBRID", "1")
        .env("PMU_COUNTERS", "16")
}

#[test]
fn time_on_the_other_kind_of_core_is_neither_lost_nor_scaled() {
    if !has_cpus_0_and_1() {
        skip!("CPUs 0 and 1 are not both allowed");
    }
    let papi = (debian_papi(), ["perf::INSTRUCTIONS", "perf_raw::r01ee"]);
    for (through, [generic, raw]) in [(Through::Perf, ["instructions", "r01ee"]), papi] {
        let profile = profile(&["migrate"], |run| {
            let events = format!("{generic},{raw},{}", through.faults());
            through.count(on_hybrid(on_stand_in(run)), &events)
        });
        for (label, faults) in [("half", 40_000.0), ("all", 2000.0), ("none", 2000.0)] {
            for event in [generic, through.faults()] {
                let value = metric(&profile, label, event);
                assert_near(number(&value["total"]), faults, 0.01);
                assert!(
                    label == "half" || value["estimate"].is_null(),
                    "{label} {event}: {value}"
                );
            }
        }
        // A raw code is that of the performance cores.
        let [half, all, none] = ["half", "all", "none"].map(|label| metric(&profile, label, raw));
        assert_near(number(&half["total"]), 20_000.0, 0.01);
        assert_says(
            &half["reason"],
            "50% of the instructions that ran on cpu_atom",
        );
        assert!(half["estimate"] == true && all["estimate"].is_null() && none["total"].is_null());
        assert_says(&none["reason"], "cpu_atom");
    }
}

#[test]
fn the_roofline_sums_the_flops_of_both_kinds_or_counts_instructions() {
    if !has_cpus_0_and_1() {
        skip!("CPUs 0 and 1 are not both allowed");
    }
    let files = Sandbox::new();
    let groups = files.write("groups.toml", FLOPS_OF_BOTH);
    // Only the performance cores count bytes.
    for (asked, source) in [("perf", "perf"), ("auto", "instructions")] {
        let profile = profile(&["flops_on_two"], |run| {
            on_hybrid(on_skylake(run))
                .env("KROOF_EVENT_GROUPS", &groups)
                .env("KROOF_COMPONENTS", "cpu_roofline")
                .env("KROOF_ROOFLINE_SOURCE", asked)
        });
        let work = &profile.node("on_two")["work"];
        assert_eq!(
            work["source"],
            source,
            "{}",
            profile.component("cpu_roofline")
        );
        assert_near(number(&work["flops"]), 200.0 * 325.0, 0.02);
        if source == "perf" {
            assert_near(number(&work["bytes"]["DRAM"]), 100.0 * 200.0, 0.05);
            assert!(work["notes"].to_string().contains("cpu_atom"), "{work}");
        }
    }
}
