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

/// Asks PAPI itself, likewise.
fn has_presets(through: &Through) -> bool {
    let Through::Papi(library) = through else {
        return true;
    };
    let program = Program::c("tests/programs/counters/has_presets.c").build();
    let sandbox = Sandbox::new();
    let answer = with_newest_libpfm(sandbox.command(program)).args([library]);
    answer.succeeds().stdout.trim() == "yes"
}

/// Whether the processor is one of the servers whose FLOP events the manual lists, by `/proc/cpuinfo`.
fn has_flop_events() -> bool {
    let cpuinfo = std::fs::read_to_string("/proc/cpuinfo").unwrap();
    let field = |key| {
        let mut fields = cpuinfo.lines().filter_map(|line| line.split_once(':'));
        let found = fields.find(|(name, _)| name.trim() == key);
        found.map_or("", |(_, value)| value.trim())
    };
    let number = |key| field(key).parse().unwrap_or(0);
    match field("vendor_id") {
        "GenuineIntel" => [0x55, 0x6a, 0x6c, 0x8f, 0xcf, 0xad, 0xae].contains(&number("model")),
        "AuthenticAMD" => matches!(
            (number("cpu family"), number("model")),
            (23, 0x30..=0x4f | 0x60..=0x7f) | (25 | 26, _)
        ),
        _ => ["0xd40", "0xd49", "0xd4f", "0xd84", "0xd8e", "0x001"].contains(&field("CPU part")),
    }
}

#[test]
fn instructions_and_branches_follow_the_loop_with_and_without_multiplexing() {
    if !has_pmu() {
        skip!("this machine has no hardware PMU");
    }
    for through in every_version() {
        if !has_presets(&through) {
            announce_skip(&format!("{through:?} has no presets for this CPU"));
            continue;
        }
        let run = |events| profile(&["dot"], |run| through.count(run.threads(2), events));
        let alone = run("ipc");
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
    if !has_flop_events() {
        skip!("this processor has no FLOP events that kroof knows");
    }
    let profile = profile(&["dot"], |run| {
        run.threads(2)
            .env("KROOF_COMPONENTS", "cpu_roofline")
            .env("KROOF_ROOFLINE_SOURCE", "counters")
    });
    assert_near(
        number(&profile.node("dot")["work"]["flops"]),
        2.0 * CALLS * ELEMENTS,
        0.05,
    );
}
