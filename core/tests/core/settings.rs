use kroof_core::component::{DEFAULT_GROUP, Descriptor, Unavailable};
use kroof_core::settings::{
    CHECKPOINT, FENCE, FILTER, FLAT, Form, GENERAL, OUTPUT, Setting, Settings,
};

const fn component(name: &'static str) -> Descriptor {
    Descriptor::new(name, "", |_| Err(Unavailable::new("", "")))
}

const EVENTS: Setting = Setting {
    name: "KROOF_PERF_EVENTS",
    form: Form::List,
    default: "",
    help: "",
};
static REGISTRY: &[&Descriptor] = &[
    &component("wall_clock"),
    &component("cpu_clock"),
    &Descriptor {
        groups: &[DEFAULT_GROUP, "roofline"],
        ..component("cupti_activity")
    },
    &Descriptor {
        settings: &[EVENTS],
        enabled_by: Some(&EVENTS),
        ..component("perf")
    },
];

fn read(variables: &[(&str, &str)]) -> Settings {
    Settings::from_variables(variables.iter().copied(), REGISTRY)
}

fn chosen(variables: &[(&str, &str)]) -> Vec<&'static str> {
    let settings = read(variables);
    assert_eq!(settings.problems(), []);
    settings
        .components()
        .iter()
        .map(|choice| choice.name)
        .collect()
}

#[test]
fn lists_as_people_type_them() {
    for list in [
        "cpu_clock,perf",
        " PERF ; Cpu-Clock\r\n",
        "\"perf cpu_clock perf\"",
        "\u{feff}perf,,\tcpu_clock,",
        "'perf','cpu_clock'",
    ] {
        assert_eq!(
            chosen(&[("KROOF_COMPONENTS", list)]),
            ["wall_clock", "cpu_clock", "perf"],
            "{list:?}"
        );
    }
    assert_eq!(
        chosen(&[("KROOF_COMPONENTS", " ")]),
        ["wall_clock", "cupti_activity"]
    );
    assert_eq!(
        chosen(&[("kroof_components", "wall_clock")]),
        ["wall_clock"]
    );
    assert_eq!(
        chosen(&[("KROOF_PERF_EVENTS", "x")]),
        ["wall_clock", "cupti_activity", "perf"]
    );
    assert_eq!(
        read(&[("KROOF_PERF_EVENTS", "a::B:u=1; c")]).list(&EVENTS),
        ["a::B:u=1", "c"]
    );
}

#[test]
fn values_as_people_type_them() {
    let settings = read(&[
        ("KROOF_FENCE", " True\r"),
        ("KROOF_FLAT", "'Y'"),
        ("KROOF_CHECKPOINT", "1E1 "),
        ("KROOF_OUTPUT", "\"my results\""),
    ]);
    assert_eq!(
        (
            settings.text(&FENCE),
            settings.flag(&FLAT),
            settings.number(&CHECKPOINT)
        ),
        ("on", true, Some(10.0))
    );
    assert_eq!(settings.path(&OUTPUT), Some("my results".into()));
}

#[test]
fn each_mistake_gets_one_message_with_its_cause() {
    let long = "x".repeat(100_000);
    for (name, value, expected) in [
        ("KROOF_COMPONENTS", "cpu_clokc", "did you mean cpu_clock"),
        (
            "KROOF_COMPONENTS",
            "zzzzzz",
            "the components are wall_clock, ",
        ),
        ("KROOF_COMPONENT", "perf", "did you mean KROOF_COMPONENTS"),
        ("KROOF_FENCE", "atuo", "did you mean auto"),
        ("KROOF_CHECKPOINT", "1,5", "without a comma"),
        ("KROOF_CHECKPOINT", "NaN", "a number from 0"),
        ("KROOF_CHECKPOINT", "-1", "a number from 0"),
        ("KROOF_FILTER", "(", "not a regular expression"),
        ("KROOF_RUN_ID", &long, "longer than the limit"),
    ] {
        let settings = read(&[(name, value)]);
        let [problem] = settings.problems() else {
            panic!("{name}: {:?}", settings.problems())
        };
        assert!(
            problem.fatal && problem.message.contains(expected) && problem.message.len() < 300,
            "{problem:?}"
        );
        assert_eq!(settings.number(&CHECKPOINT), Some(60.0));
    }
}

/// `FUZZ_RUNS=1000000` makes it the long version.
#[test]
fn random_variables_never_panic_or_leave_an_invalid_value() {
    let foreign = [
        "KROOF_",
        "KROOF_é",
        "TIMEMORY_COMPONENTS",
        "TIMEMORY_MAX_DEPTH",
        "TIMEMORY_FLAT_PROFILE",
        "TIMEMORY_X",
        "PAPI_EVENTS",
        "KOKKOS_PROFILE_REGEX",
    ];
    let names: Vec<_> = GENERAL
        .iter()
        .map(|setting| setting.name)
        .chain(foreign)
        .collect();
    let pieces = [
        "\"",
        "'",
        ",",
        ";",
        ":",
        " ",
        "\r\n",
        "\u{feff}",
        "é",
        "İ",
        "\u{1f600}",
        "on",
        "OFF",
        "1",
        "-",
        "e999",
        ".",
        "inf",
        "(",
        ")",
        "[",
        "{9999}",
        "*",
        "\\",
        "~/",
        "perf",
        "none",
        "roofline",
        "_flops",
    ];
    let mut state = 1_u64;
    let mut below = |bound: usize| {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        (state >> 33) as usize % bound
    };
    for _ in 0..std::env::var("FUZZ_RUNS").map_or(5000, |runs| runs.parse().unwrap()) {
        let mut variable = || {
            (
                names[below(names.len())],
                (0..below(7))
                    .map(|_| pieces[below(pieces.len())])
                    .collect::<String>(),
            )
        };
        let variables = [variable(), variable(), variable()];
        let settings = Settings::from_variables(variables.clone(), REGISTRY);
        assert!(
            settings
                .number(&CHECKPOINT)
                .is_some_and(|seconds| (0.0..=1e6).contains(&seconds)),
            "{variables:?}"
        );
        assert!(
            ["auto", "on", "off"].contains(&settings.text(&FENCE)),
            "{variables:?}"
        );
        assert_eq!(
            settings.pattern(&FILTER).is_some(),
            settings.is_set(&FILTER),
            "{variables:?}"
        );
        assert!(settings.chooses("wall_clock"), "{variables:?}");
    }
}
