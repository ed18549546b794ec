//! Every thread is counted, once.

use crate::*;
use kroof_tests::{assert_near, number, tool_library};
use std::os::unix::process::CommandExt;

#[track_caller]
fn assert_faults(profile: &Profile, through: &Through) {
    let faults = through.faults();
    for (label, pages) in [
        ("touch", 20_000.0),
        ("touch_less", 5_000.0),
        ("outer", 28_000.0),
    ] {
        assert_near(profile.total(label, faults), pages, 0.01);
        assert!(
            metric(profile, label, faults)["estimate"].is_null(),
            "{through:?}"
        );
    }
    #[cfg(target_arch = "x86_64")]
    if let Through::PapiWithPmu(_) = through {
        assert!(
            profile.component("papi")["notes"].is_null(),
            "PAPI did not count"
        );
    }
    assert_near(
        number(&metric(profile, "outer", faults)["self"]),
        3_000.0,
        0.05,
    );
}

#[test]
fn page_faults_are_the_same_on_1_2_and_8_threads() {
    for through in with_and_without_pmu(every_version()) {
        for threads in [1, 2, 8] {
            let profile = profile(&["faults"], |run| {
                through.count(run.threads(threads), through.faults())
            });
            assert_faults(&profile, &through);
        }
    }
}

#[test]
fn an_ordinary_user_counts_too() {
    const NOBODY: u32 = 65534;
    // SAFETY: it takes no arguments.
    let is_root = unsafe { libc::geteuid() } == 0;
    let paranoid = std::fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap();
    if paranoid.trim().parse::<i32>().unwrap() > 2 {
        kroof_tests::skip!(
            "perf_event_paranoid is {} here, which forbids it",
            paranoid.trim()
        );
    }
    for (through, threads) in with_and_without_pmu(both())
        .iter()
        .flat_map(|through| [1, 2, 8].map(|threads| (through, threads)))
    {
        let sandbox = Sandbox::new();
        let library = sandbox.path("libkroof.so");
        std::fs::copy(tool_library(), &library).unwrap();
        let mut run = sandbox
            .command(app())
            .arg("faults")
            .threads(threads)
            .env("KOKKOS_TOOLS_LIBS", library);
        if is_root {
            sandbox
                .command("chown")
                .args(["-R", &NOBODY.to_string(), ".."])
                .succeeds();
            run = run.with(|command| command.uid(NOBODY).gid(NOBODY));
        }
        through.count(run, through.faults()).succeeds();
        assert_faults(&sandbox.profile(), through);
    }
}

#[test]
fn threads_made_later_are_counted() {
    for through in with_and_without_pmu(every_version()) {
        let profile = profile(&["late_threads"], |run| {
            through.count(run.threads(2), through.faults())
        });
        assert_near(profile.total("spawns", through.faults()), 6_000.0, 0.01);
        assert_near(profile.total("delegates", through.faults()), 4_000.0, 0.01);
    }
}

#[test]
fn overlapping_kernels_keep_their_own_counts() {
    for through in with_and_without_pmu(both()) {
        let profile = profile(&["overlap"], |run| {
            through.count(run.threads(2), through.faults())
        });
        assert_near(profile.total("left", through.faults()), 4_000.0, 0.01);
        assert_near(profile.total("right", through.faults()), 12_000.0, 0.01);
    }
}

#[test]
fn reads_that_cost_too_much_are_sampled_and_marked() {
    for through in with_and_without_pmu(both()) {
        let faults = through.faults();
        let run = |overhead| {
            profile(&["short"], |run| {
                through
                    .count(run, faults)
                    .env("KROOF_COUNTER_OVERHEAD", overhead)
            })
        };
        let sampled = run("0.5");
        let short = metric(&sampled, "short", faults);
        // Launches differ by an eighth, and where reads are dear the sample is small.
        assert_near(number(&short["total"]), 80_000.0, 0.15);
        assert!(
            number(&short["measured_calls"]) < 10_000.0 && number(&short["coverage"]) < 1.0,
            "{short}"
        );
        assert_eq!(short["estimate"], true);
        // The region around them runs once, so it is still exact.
        assert!(metric(&sampled, "loop", faults)["estimate"].is_null());

        let complete = run("100");
        let short = metric(&complete, "short", faults);
        assert_near(number(&short["total"]), 80_000.0, 0.01);
        assert!(
            short["estimate"].is_null() && short["min"] == 7.0,
            "{short}"
        );
    }
}
