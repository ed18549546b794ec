//! Time that is left out: by `--only`, by a pause, and in a graph.

use kroof_tests::{Kokkos, Sandbox, assert_near, number};

use crate::{native_seconds, play, report};

/// The share of the run that the report gives the kernels, in percent.
fn share_of_kernels(report: &str) -> f64 {
    let line = report.lines().find(|it| it.starts_with("in kernels"));
    let share = line.and_then(|it| it.split(' ').next_back()?.strip_suffix('%')?.parse().ok());
    share.unwrap_or_else(|| panic!("{report}"))
}

#[test]
fn only_the_chosen_calls_of_the_chosen_regions_are_measured() {
    // Call n of the region launches n kernels.
    for (words, solves, updates) in [
        ("run --only ^sol", 10, 55),
        ("run --only solve --calls 3-5", 3, 12),
        ("run --only solve --calls 9-", 2, 19),
        ("run -c wall_clock,samples --only solve --calls 7", 1, 7),
    ] {
        let sandbox = Sandbox::new();
        play(&sandbox, Kokkos::V3, words, "parts").succeeds();
        let profile = sandbox.profile();
        assert_eq!(
            profile["tree"]["children"].as_array().unwrap().len(),
            1,
            "{}",
            profile.outline()
        );
        assert_eq!(profile.node("solve")["calls"], solves);
        let places = profile.find("update");
        let launches = places.iter().map(|it| number(&it["calls"]));
        assert_eq!(launches.sum::<f64>(), f64::from(updates));
        assert!(number(&profile["left_out"]["not_chosen"]) >= 0.3);
        let report = report(&sandbox);
        assert!(report.contains("outside the chosen regions"), "{report}");
        let in_kernels: f64 = places.iter().map(|it| native_seconds(it, "total")).sum();
        let share = in_kernels / native_seconds(profile.node("solve"), "total");
        assert_near(share_of_kernels(&report), 100.0 * share, 0.02);
    }
}

#[test]
fn the_name_of_folded_steps_chooses_them() {
    let sandbox = Sandbox::new();
    play(
        &sandbox,
        Kokkos::V3,
        "run --only ^step.#$ --calls 11-30",
        "steps 50",
    )
    .succeeds();
    assert_eq!(sandbox.profile().node("step #")["calls"], 20);
}

#[test]
fn choosing_nothing_is_explained() {
    for (words, why) in [
        ("run --only slove", "no region matches `slove`"),
        ("run --only solve --calls 11-20", "had 10 calls"),
    ] {
        play(&Sandbox::new(), Kokkos::V3, words, "parts")
            .succeeds()
            .assert_stderr(why);
    }
    for (words, why) in [
        ("run --only (", "not a regular expression"),
        ("run --only a --calls 5-3", "=5-3"),
        ("run --calls 1-2", "KROOF_ONLY"),
    ] {
        play(&Sandbox::new(), Kokkos::V3, words, "parts")
            .exits_with(2)
            .assert_stderr(why);
    }
}

#[test]
fn paused_time_and_graphs_are_in_no_share() {
    let pauses = Kokkos::ALL.into_iter().map(|it| (it, "paused"));
    for (kokkos, scene) in pauses.chain([(Kokkos::V5, "graph")]) {
        let sandbox = Sandbox::new();
        let run = play(&sandbox, kokkos, "run", scene).succeeds();
        let left_out = &sandbox.profile()["left_out"][scene];
        assert!(left_out.is_number(), "{scene} on {kokkos:?}");
        assert_near(number(left_out), run.number(scene, "seconds"), 0.2);
        let report = report(&sandbox);
        assert!(
            !report.contains("serial") && share_of_kernels(&report) > 80.0,
            "{report}"
        );
    }
}
