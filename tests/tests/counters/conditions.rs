//! Each bad condition has its own reason and remedy, which `kroof doctor` gives beforehand.

use crate::*;
use kroof_tests::{assert_near, number};

/// Runs the doctor and the program in the same conditions. Both must say each of `words`.
#[track_caller]
fn diagnose(set_up: impl Fn(Invocation) -> Invocation, words: &[&str]) -> Profile {
    let sandbox = Sandbox::new();
    let doctor = set_up(sandbox.kroof(["doctor"])).run();
    let advice = doctor
        .stdout
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    let profile = profile(&["faults"], &set_up);
    let said = format!("{} {}", profile["components"], profile["warnings"]);
    for word in words {
        assert!(
            advice.contains(word),
            "the doctor does not say `{word}`: {advice}"
        );
        assert!(
            said.contains(word),
            "the profile does not say `{word}`: {said}"
        );
    }
    assert!(profile.total("touch", "wall_time") > 0.0);
    profile
}

/// `bad` is null, and the page faults that were asked for with it are counted.
#[track_caller]
fn assert_only_loses(profile: &Profile, through: &Through, bad: &str) {
    let lost = metric(profile, "touch", bad);
    assert!(
        lost["total"].is_null() && lost["reason"].is_string() && lost["remedy"].is_string(),
        "{lost}"
    );
    assert_near(profile.total("touch", through.faults()), 20_000.0, 0.01);
}

#[test]
fn a_mistyped_event() {
    for (through, typed, meant) in [
        (Through::Perf, "task-clok", "`task-clock`"),
        (debian_papi(), "perf::TASK-CLOK", "`perf::TASK-CLOCK`"),
    ] {
        let profile = diagnose(
            |run| through.count(run, &format!("{typed} ; {}", through.faults())),
            &[typed, meant],
        );
        assert_only_loses(&profile, &through, typed);
    }
}

#[test]
fn a_preset_that_this_cpu_lacks() {
    for through in every_version().into_iter().skip(1) {
        // No CPU of this century has it.
        let profile = diagnose(
            |run| through.count(run, "PAPI_CSR_TOT,perf::PAGE-FAULTS"),
            &[
                "does not define the preset PAPI_CSR_TOT",
                "papi_native_avail",
            ],
        );
        assert_only_loses(&profile, &through, "PAPI_CSR_TOT");
    }
}

#[test]
fn no_papi() {
    for (library, reason) in [
        ("/no/libpapi.so", "cannot be loaded"),
        ("libm.so.6", "is not PAPI"),
        ("/proc", "/proc/libpapi.so"),
    ] {
        let set_up = |run| {
            Through::Perf.count(
                Through::Papi(library.into()).count(run, "PAPI_TOT_CYC"),
                "page-faults",
            )
        };
        let profile = diagnose(set_up, &[reason, "KROOF_PAPI_LIBRARY"]);
        assert_eq!(profile.component("papi")["status"], "unavailable");
        assert_near(profile.total("touch", "page-faults"), 20_000.0, 0.01);
    }
}

/// Takes the libraries whose names start with `name` off the library path.
fn without(name: &str, command: Invocation) -> Invocation {
    let hides = Program::c("tests/programs/counters/hides.c").build_library("libhides.so");
    command.env("LD_PRELOAD", hides).env("HIDDEN", name)
}

#[test]
fn papi_is_not_on_the_library_path() {
    let faults = "perf::PAGE-FAULTS";
    let set_up = |run| without("libpapi", with_newest_libpfm(run)).env("KROOF_PAPI_EVENTS", faults);
    let missing = diagnose(set_up, &["PAPI was not found", "KROOF_PAPI_LIBRARY"]);
    assert_eq!(missing.component("papi")["status"], "unavailable");
    let prefix = format!("/{}", debian_libraries());
    let found = profile(&["faults"], |run| set_up(run).env("PAPI_DIR", prefix));
    assert_near(found.total("touch", faults), 20_000.0, 0.01);
}

#[test]
fn no_libpfm() {
    let name = "L1D:REPLACEMENT";
    let set_up = |run| Through::Perf.count(without("libpfm", run), &format!("{name},page-faults"));
    let profile = diagnose(set_up, &["libpfm.so.4, which was not found"]);
    assert_only_loses(&profile, &Through::Perf, name);
}

#[test]
fn a_clock_is_not_passed_off_as_time_in_the_kernel() {
    for (through, clock) in [
        (Through::Perf, "task-clock:k"),
        (debian_papi(), "perf::TASK-CLOCK:k"),
    ] {
        let profile = profile(&["faults"], |run| {
            through.count(run, &format!("{clock},{}", through.faults()))
        });
        assert_only_loses(&profile, &through, clock);
        assert_says(
            &metric(&profile, "touch", clock)["reason"],
            "kernel mode from user mode",
        );
    }
}

#[test]
fn the_syntax_of_perf_stat_is_explained_once() {
    let profile = profile(&["faults"], |run| {
        Through::Perf.count(run, "cpu/event=0xc7,nonsense,umask=0x01/")
    });
    let remedy = profile.component("perf")["remedy"].to_string();
    assert_eq!(
        remedy.matches("unit mask 0x01 as r01c7").count(),
        1,
        "{remedy}"
    );
}

#[test]
fn a_cpu_that_papi_does_not_know() {
    for through in every_version().into_iter().skip(1) {
        // libpfm then finds no PMU of this CPU's, as when the CPU is newer than it is.
        let set_up = |run| {
            through
                .count(run, "PAPI_TOT_CYC")
                .env("LIBPFM_FORCE_PMU", "perf")
        };
        diagnose(set_up, &["does not know this CPU", "newer PAPI"]);
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn no_pmu() {
    // Not a preset: Debian's PAPI has none for recent CPUs.
    for (through, event) in [(Through::Perf, "cycles"), (debian_papi(), "perf::CYCLES")] {
        let set_up = |run| {
            through.count(
                on_stand_in(run).env("PMU_COUNTERS", "0"),
                &format!("{event},{}", through.faults()),
            )
        };
        assert_only_loses(
            &diagnose(set_up, &["no hardware counters", "bare metal"]),
            &through,
            event,
        );
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn an_event_that_the_pmu_lacks() {
    let profile = diagnose(
        |run| Through::Perf.count(on_stand_in(run), "bus-cycles,page-faults"),
        &["this CPU does not count it"],
    );
    assert_only_loses(&profile, &Through::Perf, "bus-cycles");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_paranoid_setting() {
    for (through, switches) in [
        (Through::Perf, "context-switches"),
        (debian_papi(), "perf::CONTEXT-SWITCHES"),
    ] {
        let at = |level, run| {
            through.count(
                on_stand_in(run).env("PMU_PARANOID", level),
                &format!("{switches},{}", through.faults()),
            )
        };
        let profile = diagnose(
            |run| at("3", run),
            &["paranoid is 3", "perf_event_paranoid=2"],
        );
        assert_eq!(
            profile.component(through.component())["status"],
            "unavailable"
        );
        // Switches happen in the kernel, so counting user mode alone would give a false 0.
        let profile = diagnose(
            |run| at("2", run),
            &["kernel mode", "perf_event_paranoid=1"],
        );
        assert_only_loses(&profile, &through, switches);
    }
}

const GROUPS: &str = "\u{feff}[[group]]\r
name = 'Memory'\r
events = { minor = 'minor-faults', all = 'page-faults' }\r
metrics = { touched_bytes = '4096 * minor', minor_share = 'minor / all' }\r
";

#[test]
fn a_group_of_the_users_own() {
    let files = Sandbox::new();
    let file = files.write("groups.toml", GROUPS);
    let profile = profile(&["faults"], |run| {
        Through::Perf
            .count(run, "memory")
            .env("KROOF_EVENT_GROUPS", &file)
    });
    assert_near(
        profile.total("touch", "touched_bytes"),
        4096.0 * 20_000.0,
        0.01,
    );
    let ratio = metric(&profile, "touch", "minor_share");
    assert!(ratio["total"].is_null());
    assert_near(number(&ratio["mean"]), 1.0, 0.01);
    let list = files
        .kroof(["list", "perf", "memory"])
        .env("KROOF_EVENT_GROUPS", &file)
        .succeeds();
    assert!(
        list.stdout
            .split_whitespace()
            .collect::<String>()
            .contains("touched_bytes=4096*minor"),
        "{}",
        list.stdout
    );
}

#[test]
fn a_broken_file_of_groups() {
    let files = Sandbox::new();
    let file = files.write("groups.toml", GROUPS.replace("/ all", "/ every"));
    let set_up = |run| {
        Through::Perf
            .count(run, "memory,page-faults")
            .env("KROOF_EVENT_GROUPS", &file)
    };
    assert_only_loses(
        &diagnose(set_up, &["`minor_share`", "`every`"]),
        &Through::Perf,
        "memory",
    );
}
