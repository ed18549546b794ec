//! What only a real PMU can show. `perf stat -e instructions true` tells whether there is one.

use crate::*;
use kroof_tests::{assert_near, number, skip};

const CALLS: f64 = 20.0;
const ELEMENTS: f64 = 1e6;

/// Asks the kernel, not kroof, so that a fault in kroof cannot skip these tests.
fn has_pmu() -> bool {
    // A `perf_event_attr` of its first size, for instructions in user mode.
    let attributes: [u64; 8] = [64 << 32, 1, 0, 0, 0, 0b110_0001, 0, 0];
    // SAFETY: the attributes state their own size, and the descriptor is closed at once.
    unsafe {
        let event = libc::syscall(libc::SYS_perf_event_open, attributes.as_ptr(), 0, -1, -1, 0);
        event >= 0 && libc::close(event as i32) == 0
    }
}

#[test]
fn instructions_and_branches_follow_the_loop_with_and_without_multiplexing() {
    if !has_pmu() {
        skip!("this machine has no hardware PMU");
    }
    for through in every_version() {
        let run = |events| profile(&["dot"], |run| through.count(run.threads(2), events));
        let alone = run("ipc");
        let component = alone.component(through.component());
        if component["reason"]
            .to_string()
            .contains("does not define the preset")
        {
            announce_skip(&format!("{through:?} has no presets for this CPU"));
            continue;
        }
        let instructions = alone.total("dot", "instructions");
        assert!(
            (1.0..20.0).contains(&(instructions / (CALLS * ELEMENTS))),
            "{instructions}"
        );
        assert!((0.05..10.0).contains(&number(&metric(&alone, "dot", "ipc")["mean"])));
        let crowded = run("cache,traffic,flops,branch,ipc");
        assert_near(crowded.total("dot", "instructions"), instructions, 0.05);
        assert!(crowded.total("dot", "branches") < instructions);
    }
}

#[test]
fn the_roofline_from_counters_has_the_analytic_flops() {
    if !has_pmu() {
        skip!("this machine has no hardware PMU");
    }
    let profile = profile(&["dot"], |run| {
        run.threads(2)
            .env("KROOF_COMPONENTS", "cpu_roofline")
            .env("KROOF_ROOFLINE_SOURCE", "counters")
    });
    let component = profile.component("cpu_roofline");
    if component["status"] == "unavailable" {
        skip!("no formula passed on this CPU: {}", component["reason"]);
    }
    assert_near(
        number(&profile.node("dot")["work"]["flops"]),
        2.0 * CALLS * ELEMENTS,
        0.05,
    );
}
