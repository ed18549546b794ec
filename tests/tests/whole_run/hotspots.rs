//! Own code by function, line and activity.

use std::fs;
use std::os::unix::{fs::PermissionsExt, process::CommandExt};

use kroof_tests::{
    Kokkos, Outcome, Profile, Sandbox, assert_near, kroof, number, skip, skip_without_samples,
};

use crate::{SCENES, hotspots, line_of, play, report, scenes, seconds};

const SAMPLED: &str = "run -c wall_clock,samples";

#[track_caller]
fn assert_activities(run: &Outcome, profile: &Profile) {
    for (activity, function) in [
        ("compute", "grind"),
        ("sleep", "usleep"),
        ("thread_wait", "std::thread::join"),
        ("io", "write"),
        ("allocation", ""),
    ] {
        let spots = hotspots(profile, "activity", activity);
        let share = seconds(&spots) / run.number(activity, "seconds");
        assert!(
            (0.7..1.3).contains(&share),
            "{activity} got {share}: {:#}",
            profile["hotspots"]
        );
        assert!(
            spots[0]["function"]
                .as_str()
                .is_some_and(|it| it.contains(function)),
            "{}",
            spots[0]
        );
    }
    for (activity, comment) in [("compute", "// grinds"), ("sleep", "// sleeps")] {
        assert_eq!(
            hotspots(profile, "activity", activity)[0]["line"],
            line_of(SCENES, comment)
        );
    }
}

#[test]
fn a_regions_own_time_goes_to_functions_on_and_off_the_processor() {
    skip_without_samples!();
    let sandbox = Sandbox::new();
    let run = play(&sandbox, Kokkos::V3, SAMPLED, "activities").succeeds();
    let profile = sandbox.profile();
    assert_activities(&run, &profile);
    let own = profile.total("work", "wall_time");
    assert_near(seconds(&hotspots(&profile, "label", "work")), own, 0.01);

    let report = report(&sandbox);
    assert!(
        report.contains("goes to sleep, above all in usleep"),
        "{report}"
    );
    for (format, row) in [
        ("folded", "work;grind "),
        ("csv", "grind"),
        ("hatchet", "\"grind\""),
        ("hatchet", "\"module\":\"the program\""),
    ] {
        sandbox
            .kroof(["export", "--format", format, "out"])
            .succeeds()
            .assert_stdout(row);
    }
}

/// Such a process may not sample the operating system.
#[test]
fn so_it_does_without_privileges() {
    const NOBODY: u32 = 65534;
    skip_without_samples!();
    let level = fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap();
    // SAFETY: `geteuid` has no preconditions.
    if unsafe { libc::geteuid() } != 0 || level.trim() != "2" {
        skip!("only root can change user, and perf_event_paranoid must be 2");
    }
    let sandbox = Sandbox::new();
    for folder in ["..", ""] {
        fs::set_permissions(sandbox.path(folder), fs::Permissions::from_mode(0o777)).unwrap();
    }
    fs::copy(kroof(), sandbox.path("kroof")).unwrap();
    fs::copy(scenes(Kokkos::V3), sandbox.path("scenes")).unwrap();
    let run = sandbox
        .command(sandbox.path("kroof"))
        .args(SAMPLED.split(' '));
    let run = run
        .args(["--", "./scenes", "activities"])
        .with(|it| it.uid(NOBODY).gid(NOBODY));
    assert_activities(&run.succeeds(), &sandbox.profile());
}

#[test]
fn a_program_without_regions_gets_the_same_and_the_time_before_kokkos() {
    skip_without_samples!();
    let sandbox = Sandbox::new();
    let run = play(&sandbox, Kokkos::V3, SAMPLED, "no_regions").succeeds();
    let profile = sandbox.profile();
    assert_activities(&run, &profile);
    let before = number(&profile["metadata"]["seconds_before"]);
    assert!(
        (0.28..run.elapsed.as_secs_f64() - 1.0).contains(&before),
        "{before}"
    );
    assert!(report(&sandbox).contains("s before Kokkos::initialize"));
}
