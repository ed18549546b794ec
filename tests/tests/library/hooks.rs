//! Every kind of event, the settings and the format.

use kroof_tests::{python, read_json, repository};

use super::*;

#[test]
fn every_kind_of_event_lands_in_its_place() {
    for (kokkos, threads) in [(Kokkos::V3, 1), (Kokkos::V5, 1), (Kokkos::V5, 2)] {
        let sandbox = Sandbox::new();
        let run = scenario(&sandbox, kokkos, "events")
            .threads(threads)
            .succeeds();
        let profile = sound(sandbox.profile());
        for (path, kind, calls) in [
            (&["outer"][..], "region", 1),
            (&["outer", "inner", "fill"], "parallel_for", 5),
            (&["outer", "sum"], "parallel_reduce", 5),
            (&["outer", "prefix"], "parallel_scan", 1),
            (&["outer", "y <- x"], "deep_copy", 1),
            (&["outer", "halfway"], "mark", 1),
            (&["phase"], "section", 5),
        ] {
            let node = profile.at(path);
            assert_eq!(
                (&node["kind"], &node["calls"]),
                (&kind.into(), &calls.into()),
                "{path:?}"
            );
        }
        assert_adds_up(&profile);
        assert_eq!(profile["warnings"], Value::Array(Vec::new()));
        assert_eq!(
            (&profile["complete"], &profile["ended_by"]),
            (&true.into(), &"finalize".into())
        );

        // The program's own timer encloses the launch, and the launch encloses a nap of 50 ms.
        let nap = profile.total("nap", "wall_time");
        assert!(
            (0.05..=run.number("nap", "seconds") * 1.001).contains(&nap),
            "{nap}"
        );

        let metadata = &profile["metadata"];
        assert_eq!(metadata["declared"]["mesh"], "coarse");
        assert_eq!(metadata["command"][1], "events");
        assert_eq!(metadata["threads"], threads);
        let (major, backend) = if kokkos == Kokkos::V3 {
            ("3.4", "serial")
        } else {
            ("5.", "openmp")
        };
        assert_eq!(metadata["timing"][backend], "synchronous");
        assert!(
            metadata["kokkos_version"]
                .as_str()
                .is_some_and(|version| version.starts_with(major)),
            "{metadata}"
        );
        if kokkos == Kokkos::V5 {
            assert_eq!(profile.at(&["outer", "my fence"])["kind"], "fence");
        }
    }
}

#[test]
fn a_sleeping_kernel_uses_little_processor_time() {
    let sandbox = Sandbox::new();
    scenario(&sandbox, Kokkos::V5, "events")
        .env("KROOF_COMPONENTS", " CPU_Clock ;")
        .succeeds();
    let profile = sandbox.profile();
    assert!(profile.total("nap", "cpu_time") < 0.01);
    assert!(profile.total("outer", "cpu_time") > profile.total("fill", "cpu_time"));
    assert!(profile.total("fill", "cpu_time") > 0.0);
}

#[test]
fn profiles_follow_the_published_schema() {
    let sandbox = Sandbox::new();
    let schema = repository("docs/profile.schema.json");
    let generated = sandbox.kroof(["schema"]).succeeds().json();
    assert!(
        read_json(&schema) == generated,
        "run: kroof schema > docs/profile.schema.json"
    );

    scenario(&sandbox, Kokkos::V5, "events")
        .everything(true)
        .succeeds();
    let validate = "import json, sys, jsonschema; jsonschema.validate(*(json.load(open(path)) for path in sys.argv[1:]))";
    let check = |file| {
        sandbox
            .command(python())
            .args(["-c", validate])
            .arg(file)
            .arg(&schema)
    };
    let profile = sandbox.profile();
    check(profile.path.clone()).succeeds();
    let damaged = profile
        .to_string()
        .replace("\"parallel_scan\"", "\"parallel_scam\"");
    check(sandbox.write("damaged.json", damaged)).exits_with(1);
}

#[test]
fn a_mistyped_setting_gets_one_message_and_the_rest_goes_on() {
    let sandbox = Sandbox::new();
    let run = scenario(&sandbox, Kokkos::V5, "events")
        .env("KROOF_COMPONENTS", "cpu_clock,memroy")
        .env("KROOF_FENSE", "on")
        .succeeds();
    assert_eq!(
        run.stderr.matches("did you mean memory").count(),
        1,
        "{}",
        run.stderr
    );
    run.assert_stderr("did you mean KROOF_FENCE");
    assert_eq!(sandbox.profile().component("cpu_clock")["status"], "active");
}

#[test]
fn settings_come_as_tool_arguments_too() {
    for kokkos in BOTH {
        let sandbox = Sandbox::new();
        let run = scenario(&sandbox, kokkos, "events")
            .arg("--kokkos-tools-args=--components=cpu_clock -o chosen --flta")
            .succeeds();
        run.assert_stderr("did you mean --flat");
        let profile = sandbox.profile();
        assert!(profile.path.starts_with(sandbox.path("chosen")));
        assert!(profile.total("fill", "cpu_time") > 0.0);
        assert!(!sandbox.path("kroof-output").exists());
    }
    let sandbox = Sandbox::new();
    scenario(&sandbox, Kokkos::V5, "events")
        .env("KOKKOS_TOOLS_ARGS", "components=cpu_clock")
        .succeeds();
    assert!(sandbox.profile().total("fill", "cpu_time") > 0.0);
}

#[test]
fn help_leaves_no_profile() {
    for kokkos in BOTH {
        let sandbox = Sandbox::new();
        scenario(&sandbox, kokkos, "events")
            .arg("--kokkos-tools-help")
            .succeeds()
            .assert_stderr("KROOF_COMPONENTS");
        assert!(!sandbox.path("kroof-output").exists());
    }
}

#[test]
fn the_tree_can_be_flat_cut_or_filtered() {
    let shaped = |name: &str, value: &str| {
        let sandbox = Sandbox::new();
        let script =
            "init push a for k end push b for k end for other end push a pop pop pop finalize";
        host(&sandbox, script).env(name, value).succeeds();
        sandbox.profile()
    };
    let flat = shaped("KROOF_FLAT", "Yes");
    assert_eq!(
        (
            flat.nodes().len(),
            &flat.at(&["k"])["calls"],
            &flat.at(&["a"])["calls"]
        ),
        (5, &2.into(), &2.into())
    );
    assert!(flat.total("a", "wall_time") <= seconds(&flat["tree"]));

    let cut = shaped("KROOF_MAX_DEPTH", "1");
    assert_eq!(
        (cut.nodes().len(), &cut.node("a")["folded"]),
        (2, &true.into())
    );
    assert_adds_up(&cut);

    let filtered = shaped("KROOF_FILTER", "^(k|b)$");
    assert_eq!(filtered.at(&["b", "(filtered out)"])["calls"], 1);
    assert_eq!((filtered.find("k").len(), filtered.find("a").len()), (2, 0));
    assert_adds_up(&filtered);
}

#[test]
fn the_command_finds_a_profile_that_the_programs_own_settings_moved() {
    for arguments in ["-o chosen", "-o chosen --run-id=mine"] {
        let sandbox = Sandbox::new();
        let run = (sandbox
            .kroof(["run", "--"])
            .arg(scenarios(Kokkos::V5))
            .arg("events"))
        .arg(format!("--kokkos-tools-args={arguments}"))
        .succeeds();
        run.assert_stderr("prefix")
            .assert_stderr("saved in ./chosen");
        assert!(sandbox.profile().path.starts_with(sandbox.path("chosen")));
        assert!(!sandbox.path("kroof-output").exists());
    }
}
