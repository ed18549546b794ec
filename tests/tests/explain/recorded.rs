//! The rules, on runs of `examples/causes` that a quiet machine recorded, cut down to some of their kernels.
//!
//! The suite's source states each kernel's cause, View and lines, and its twin has proved them.

use kroof_tests::{Sandbox, assert_near, number, read_json, repository};
use serde_json::{Value, json};

use crate::point;

pub fn recorded(file: &str) -> Value {
    read_json(repository("tests/fixtures/causes").join(file))
}

pub fn kernel<'a>(profile: &'a mut Value, label: &str) -> &'a mut Value {
    let mut kernels = profile["tree"]["children"]
        .as_array_mut()
        .unwrap()
        .iter_mut();
    kernels.find(|it| it["label"] == label).unwrap()
}

/// A sandbox with the explanation of `profile` in `out`.
fn explained(profile: &Value) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("out/profile.json", profile.to_string());
    sandbox.kroof(["explain", "out"]).succeeds();
    sandbox
}

#[test]
fn each_cause_is_named_with_its_line_and_its_view() {
    let optimised = [
        ("deposit_charge", "atomics", Some("charge")),
        ("update_solution", "bandwidth", None),
        ("collide", "barriers", None),
        ("select_leavers", "branch_misses", None),
        ("evaluate_series", "compute_peak", None),
        ("diffuse_tracer", "denormals", None),
        ("advance_springs", "dependency_chain", None),
        ("periodic_shift", "division", None),
        ("energy_spectrum", "false_sharing", Some("counts")),
        ("body_norms", "launch_overhead", None),
        ("radiate", "library_calls", None),
        ("interpolate_faces", "memory_latency", Some("pressure")),
        ("cell_mass", "memory_latency", Some("atoms")),
        ("equation_of_state", "not_vectorised", None),
        ("burgers_flux", "page_faults", Some("flux")),
        ("change_basis", "register_spills", None),
        ("heat_flux", "strided_access", Some("temperature")),
        ("react_cells", "thread_imbalance", None),
        ("species_rates", "too_few_threads", None),
        ("fetch_boundary", "waiting", None),
    ];
    let unoptimised = [("lump_mass", "unoptimised", None)];
    for (file, cases) in [
        ("profile.json", &optimised[..]),
        ("unoptimised.json", &unoptimised),
    ] {
        let profile = recorded(file);
        let sandbox = explained(&profile);
        for &(label, cause, view) in cases {
            let diagnosis = &point(&sandbox, "out", label)["diagnosis"];
            let said = (diagnosis["cause"].as_str(), diagnosis["view"].as_str());
            assert_eq!(said, (Some(cause), view), "{diagnosis:#}");
            let first = &diagnosis["lines"][0];
            let text = &profile["code"]["sources"][first["file"].as_str().unwrap()]
                [first["line"].to_string()];
            let (_, marked) = text.as_str().unwrap().split_once("// hot:").unwrap();
            assert!(marked.contains(label), "{text}");
            let [low, high] = ["low", "high"].map(|end| number(&diagnosis["speedup"][end]));
            assert!(1.0 <= low && low <= high && diagnosis["remedy"].is_string());
        }
    }
}

#[test]
fn a_label_at_many_places_has_one_diagnosis_and_the_bytes_of_all() {
    let mut profile = recorded("profile.json");
    let alone = point(&explained(&profile), "out", "heat_flux");

    // One place has a View with other extents, and another too little time for an `execution`.
    let mut places = [(); 2].map(|()| kernel(&mut profile, "heat_flux").clone());
    let accesses = places[0]["execution"]["accesses"].as_object_mut().unwrap();
    for access in accesses
        .values_mut()
        .filter(|it| it["stride"].as_i64() > Some(64))
    {
        access["stride"] = json!(access["stride"].as_i64().unwrap() + 8);
    }
    places[1].as_object_mut().unwrap().remove("execution");
    for (name, kernel) in ["a", "b"].into_iter().zip(places) {
        let region = json!({"name": name, "label": name, "kind": "region", "calls": 1, "metrics": kernel["metrics"], "children": [kernel]});
        profile["tree"]["children"]
            .as_array_mut()
            .unwrap()
            .push(region);
    }
    let thrice = point(&explained(&profile), "out", "heat_flux");
    assert_eq!(thrice["diagnosis"]["cause"], "strided_access");
    let bytes = |point: &Value| {
        let views = point["views"].as_array().unwrap().iter();
        views.map(|it| number(&it["bytes_read"])).sum::<f64>()
    };
    assert_near(bytes(&thrice), 3.0 * bytes(&alone), 0.001);
    let fraction = |point: &Value| number(&point["fraction_of_roof"]);
    assert_near(fraction(&thrice), fraction(&alone), 0.001);
}

#[test]
fn a_thread_that_is_kept_off_makes_it_waiting_but_slight_delays_of_many_do_not() {
    let cause = |threads: usize, kept_off: f64| {
        let mut profile = recorded("profile.json");
        profile["hardware"]["placement"]["threads"] = json!(threads);
        let samples = &mut kernel(&mut profile, "cell_mass")["samples"];
        let mut thread = samples["threads"][0].clone();
        thread["preempted_seconds"] = json!(kept_off * number(&samples["seconds"]));
        samples["threads"] = json!(vec![thread; threads]);
        point(&explained(&profile), "out", "cell_mass")["diagnosis"]["cause"].clone()
    };
    assert_eq!(cause(2, 0.5), "waiting");
    assert_ne!(cause(64, 0.01), "waiting");
}

#[test]
fn a_thread_outside_the_team_takes_no_share_of_the_lines() {
    let mut profile = recorded("profile.json");
    let share = |profile: &Value| {
        number(&point(&explained(profile), "out", "heat_flux")["diagnosis"]["lines"][0]["share"])
    };
    let alone = share(&profile);
    profile["code"]["modules"]["00000001"] = json!({"path": "/recorded/libmpi.so"});
    let samples = &mut kernel(&mut profile, "heat_flux")["samples"];
    let all = samples["seconds"].clone();
    samples["addresses"]["00000001+10"] = all.clone();
    let spinner =
        json!({"user_seconds": all, "running_seconds": all, "modules": {"00000001": all}});
    samples["threads"]
        .as_array_mut()
        .unwrap()
        .insert(1, spinner);
    assert_near(share(&profile), alone, 0.001);
}

#[test]
fn findings_rank_the_repairs_and_leave_out_kernels_at_their_limit() {
    let mut profile = recorded("profile.json");
    let kernels =
        ["update_solution", "heat_flux", "cell_mass"].map(|it| kernel(&mut profile, it).clone());
    let seconds: f64 = kernels
        .iter()
        .map(|it| number(&it["metrics"]["wall_time"]["total"]))
        .sum();
    profile["tree"]["metrics"] = json!({"wall_time": {"total": seconds}});
    profile["tree"]["children"] = json!(kernels);
    let sandbox = explained(&profile);
    let report = sandbox.kroof(["report", "out"]).succeeds();
    report.assert_stdout("1. cell_mass: memory latency, at memory_latency.hpp:");
    report.assert_stdout("2. heat_flux: strided access, at strided_access.hpp:");
    assert!(!report.stdout.contains("update_solution:"), "{report}");
    let limit = sandbox.kroof(["explain", "-k", "update_sol(", "out"]).run();
    limit.assert_stderr("no kernel matches `update_sol(`");
}
