//! CPU counters, on the real kernel and real PAPI. A stand-in plays the PMU where one is needed.

mod conditions;
mod hardware;
mod host;
#[cfg(target_arch = "x86_64")]
mod hybrid;
#[cfg(target_arch = "x86_64")]
mod multiplexing;
#[cfg(target_arch = "x86_64")]
mod roofline;
mod threads;

use kroof_tests::{Invocation, Kokkos, Profile, Program, Sandbox, announce_skip, dev_cache};
use serde_json::Value;
use std::path::PathBuf;
use std::sync::OnceLock;

/// A way to the counters.
#[derive(Clone, Debug)]
enum Through {
    Perf,
    Papi(PathBuf),
    /// PAPI's own event sets, which attach to a thread only where a hardware event opens.
    #[cfg(target_arch = "x86_64")]
    PapiWithPmu(PathBuf),
}

impl Through {
    fn component(&self) -> &'static str {
        match self {
            Self::Perf => "perf",
            _ => "papi",
        }
    }

    /// Its name for page faults.
    fn faults(&self) -> &'static str {
        match self {
            Self::Perf => "page-faults",
            _ => "perf::PAGE-FAULTS",
        }
    }

    fn count(&self, command: Invocation, events: &str) -> Invocation {
        match self {
            Self::Perf => command.env("KROOF_PERF_EVENTS", events),
            #[cfg(target_arch = "x86_64")]
            Self::PapiWithPmu(library) => {
                Self::Papi(library.clone()).count(on_stand_in(command), events)
            }
            Self::Papi(library) => with_newest_libpfm(command)
                .env("KROOF_PAPI_LIBRARY", library)
                .env("KROOF_PAPI_EVENTS", events),
        }
    }
}

/// Debian's libpfm does not know recent CPUs, and conda-forge's does.
fn with_newest_libpfm(command: Invocation) -> Invocation {
    command.env("LD_LIBRARY_PATH", dev_cache("papi7.2/lib"))
}

fn debian_libraries() -> String {
    format!("usr/lib/{}-linux-gnu", std::env::consts::ARCH)
}

fn debian_papi() -> Through {
    let library = PathBuf::from(format!("/{}/libpapi.so", debian_libraries()));
    assert!(library.exists(), "PAPI is missing; run scripts/get.sh papi");
    Through::Papi(library)
}

/// perf_event and one PAPI.
fn both() -> [Through; 2] {
    [Through::Perf, debian_papi()]
}

/// perf_event, and PAPI 6.0, 7.0 and 7.2.
fn every_version() -> Vec<Through> {
    let mut all = both().to_vec();
    for library in [
        format!("papi6/{}/libpapi.so.6.0", debian_libraries()),
        "papi7.2/lib/libpapi.so".into(),
    ] {
        match dev_cache(&library) {
            path if path.exists() => all.push(Through::Papi(path)),
            _ => announce_skip(&format!(
                "no {library}; scripts/get.sh papi gets it where it can"
            )),
        }
    }
    all
}

/// `ways`, and each PAPI among them again on the stand-in.
fn with_and_without_pmu(ways: impl Into<Vec<Through>>) -> Vec<Through> {
    let each = |way: Through| match &way {
        #[cfg(target_arch = "x86_64")]
        Through::Papi(library) => vec![Through::PapiWithPmu(library.clone()), way],
        _ => vec![way],
    };
    ways.into().into_iter().flat_map(each).collect()
}

fn app() -> PathBuf {
    static BUILT: OnceLock<PathBuf> = OnceLock::new();
    BUILT
        .get_or_init(|| Program::kokkos(Kokkos::V5, "tests/programs/counters/counted.cpp").build())
        .clone()
}

/// Plays `scenes` of counted.cpp with the tool loaded, and returns the profile.
fn profile(scenes: &[&str], set_up: impl FnOnce(Invocation) -> Invocation) -> Profile {
    let sandbox = Sandbox::new();
    set_up(sandbox.profiled(Kokkos::V5, app()).args(scenes)).succeeds();
    sandbox.profile()
}

/// Gives the command the stand-in: a Skylake with four counters.
#[cfg(target_arch = "x86_64")]
fn on_stand_in(command: Invocation) -> Invocation {
    command.env(
        "LD_PRELOAD",
        Program::c("tests/programs/counters/pmu.c").build_library("libpmu.so"),
    )
}

/// The stand-in, counting floating-point instructions, and with PAPI's presets for a Skylake.
#[cfg(target_arch = "x86_64")]
fn on_skylake(command: Invocation) -> Invocation {
    on_stand_in(command)
        .env("PMU_TRAP", "1")
        .env("LIBPFM_FORCE_PMU", "skx")
}

fn metric<'a>(profile: &'a Profile, label: &str, name: &str) -> &'a Value {
    &profile.node(label)["metrics"][name]
}

#[track_caller]
fn assert_says(value: &Value, text: &str) {
    assert!(
        value.as_str().is_some_and(|said| said.contains(text)),
        "{value} does not say `{text}`"
    );
}
