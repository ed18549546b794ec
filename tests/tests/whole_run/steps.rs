//! Numbered regions, and the course of a run.

use kroof_tests::{Kokkos, Sandbox, number};

use crate::{play, report};

#[test]
fn numbered_steps_share_a_row_and_lose_no_call_while_levels_stay_apart() {
    for steps in [6, 9, 50_000] {
        let sandbox = Sandbox::new();
        play(&sandbox, Kokkos::V3, "run", &format!("steps {steps}")).succeeds();
        let profile = sandbox.profile();
        assert_eq!(profile.nodes().len(), 8, "{}", profile.outline());
        assert_eq!(profile.at(&["step #", "level 2", "smooth"])["calls"], steps);
        let course = profile.node("step #")["course"].as_array().unwrap().iter();
        assert_eq!(
            course.map(|it| number(&it["calls"])).sum::<f64>(),
            f64::from(steps)
        );
        assert!(profile["warnings"].as_array().is_none_or(Vec::is_empty));
    }
}

#[test]
fn a_kernel_that_gets_slower_is_a_finding_and_a_steady_one_is_not() {
    let sandbox = Sandbox::new();
    play(&sandbox, Kokkos::V3, "run", "slowing").succeeds();
    let report = report(&sandbox);
    assert!(
        report.contains("grows gets slower as the run goes on"),
        "{report}"
    );
    let courses = report.split("Over the run").nth(1).expect(&report);
    assert!(
        courses.contains("step #") && !courses.contains("steady"),
        "{report}"
    );
}
