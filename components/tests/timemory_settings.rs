//! timemory's variables and names, against the real registry.

use kroof_components::REGISTRY;
use kroof_core::settings::Settings;

fn read(variables: &[(&str, &str)]) -> Settings {
    Settings::from_variables(variables.iter().copied(), REGISTRY)
}

/// The components that were named, but for the wall clock.
fn named(settings: &Settings) -> String {
    let named = settings.components().iter().filter(|choice| choice.named);
    let mut names: Vec<_> = named
        .map(|choice| choice.name)
        .filter(|name| *name != "wall_clock")
        .collect();
    names.sort_unstable();
    names.join(" ")
}

#[test]
fn every_name_chooses_what_measures_it() {
    let table = [
        ("wall_clock real_clock trip_count none", ""),
        ("cpu_clock", "cpu_clock"),
        ("user_clock", "user_clock"),
        ("system_clock", "system_clock"),
        ("cpu_util timers", "cpu_clock cpu_util"),
        ("peak_rss page_rss", "memory rss"),
        (
            "memory num_minor_page_faults num_major_page_faults voluntary_context_switch priority_context_switch",
            "memory",
        ),
        (
            "papi papi_vector papi_array cpu_instructions cpu_cache_misses cpu_branching cpu_tlb_wall_rate",
            "papi",
        ),
        ("cupti_activity cuda_event", "cupti_activity"),
        ("cupti_counters gpu_efficiency", "cupti_metrics"),
        ("cpu_flops", "cpu_roofline papi"),
        (
            "cpu_roofline cpu_roofline_flops cpu_roofline_dp_flops cpu_roofline_dp cpu_roofline_double",
            "cpu_roofline",
        ),
        (
            "cpu_roofline_sp_flops cpu_roofline_sp cpu_roofline_single",
            "cpu_roofline",
        ),
        (
            "gpu_roofline gpu_roofline_flops gpu_roofline_dp gpu_roofline_hp_flops gpu_roofline_hp gpu_roofline_half",
            "gpu_roofline",
        ),
    ];
    for (names, expected) in table {
        for name in names.split(' ') {
            for variable in ["KROOF_COMPONENTS", "TIMEMORY_KOKKOS_COMPONENTS"] {
                let settings = read(&[(variable, &name.to_uppercase())]);
                assert_eq!(
                    (named(&settings).as_str(), settings.problems()),
                    (expected, &[][..]),
                    "{variable}={name}"
                );
            }
        }
    }
}

#[test]
fn the_first_list_that_is_not_empty_counts() {
    let lists = [
        ("TIMEMORY_KOKKOS_COMPONENTS", " , "),
        (
            "KOKKOS_TIMEMORY_COMPONENTS",
            "'cpu_clock':\"user_clock\";trace\r\n",
        ),
        ("TIMEMORY_COMPONENTS", "papi"),
    ];
    assert_eq!(named(&read(&lists)), "cpu_clock trace user_clock");
    assert_eq!(read(&lists).problems(), []);
    assert_eq!(
        named(&read(&[
            ("TIMEMORY_KOKKOSP_COMPONENTS", "None"),
            ("TIMEMORY_GLOBAL_COMPONENTS", "papi")
        ])),
        ""
    );
    assert!(read(&[("KOKKOS_ROOFLINE", "ON")]).chooses("cpu_roofline"));
    assert!(!read(&[("KOKKOS_ROOFLINE", "f")]).chooses("cpu_roofline"));
    assert!(read(&[("TIMEMORY_TIMELINE_PROFILE", "1")]).chooses("cupti_activity"));
}

#[test]
fn kroof_settings_win() {
    let settings = read(&[
        ("KROOF_COMPONENTS", "memory"),
        ("TIMEMORY_KOKKOS_COMPONENTS", "cpu_clock"),
        ("KOKKOS_ROOFLINE", "ON"),
        ("KROOF_FLAT", "off"),
        ("TIMEMORY_FLAT_PROFILE", "ON"),
    ]);
    assert_eq!(settings.components().len(), 2);
    assert_eq!(
        (
            named(&settings).as_str(),
            settings.given()["KROOF_FLAT"].as_str()
        ),
        ("memory", "off")
    );
    assert_eq!(settings.problems(), []);
}

#[test]
fn events_keep_their_colons_and_presets_add_to_them() {
    let settings = read(&[
        ("TIMEMORY_PAPI_EVENTS", "perf::CYCLES:u PAPI_TOT_INS"),
        ("TIMEMORY_COMPONENTS", "cpu_instructions"),
    ]);
    assert_eq!(
        settings.given()["KROOF_PAPI_EVENTS"],
        "perf::CYCLES:u,PAPI_TOT_INS,PAPI_LD_INS,PAPI_SR_INS"
    );
    assert_eq!(
        read(&[("KROOF_COMPONENTS", "gpu_efficiency")]).given()["KROOF_CUPTI_METRICS"]
            .split(',')
            .count(),
        10
    );
    assert!(!read(&[("PAPI_EVENTS", "PAPI_TOT_CYC")]).chooses("papi"));
    assert_eq!(
        read(&[
            ("PAPI_EVENTS", "PAPI_TOT_CYC"),
            ("TIMEMORY_COMPONENTS", "papi_vector")
        ])
        .given()["KROOF_PAPI_EVENTS"],
        "PAPI_TOT_CYC"
    );
}

#[test]
fn flags_are_true_unless_they_say_false() {
    let settings = read(&[
        ("TIMEMORY_ADD_SECONDARY", "2"),
        ("TIMEMORY_PAPI_MULTIPLEXING", "N"),
        ("TIMEMORY_ENABLE_SIGNAL_HANDLER", "True"),
    ]);
    let given: Vec<_> = settings
        .given()
        .iter()
        .map(|(name, value)| format!("{name}={value}"))
        .collect();
    assert_eq!(
        given,
        [
            "KROOF_BACKTRACE=on",
            "KROOF_GPU_KERNELS=on",
            "KROOF_PAPI_MULTIPLEXING=off"
        ]
    );
}

#[test]
fn what_is_not_honoured_is_named_and_stops_nothing() {
    let settings = read(&[
        ("TIMEMORY_MAX_DEPTH", "deep"),
        (
            "TIMEMORY_COMPONENTS",
            "read_bytes,written_bytes,virtual_memory,nvtx_marker,vtune_event,tau_marker,cpu_clock",
        ),
        ("TIMEMORY_WIDTH", "12"),
    ]);
    assert_eq!(
        (named(&settings).as_str(), settings.problems().len()),
        ("cpu_clock", 3)
    );
    for (problem, cause) in
        settings
            .problems()
            .iter()
            .zip(["TIMEMORY_MAX_DEPTH=deep", "tau_marker", "TIMEMORY_WIDTH"])
    {
        assert!(
            problem.message.contains(cause) && !problem.fatal,
            "{problem:?}"
        );
    }
}
