use kroof_analysis::export;
use kroof_core::profile::{Kind, Metric};

use crate::made_up::*;

#[test]
fn folded_stacks_add_up_to_the_run_and_to_the_gpus_time() {
    let solve = region("so;lve\n 7", 0.25, [kernel("a", 1.0), gpu_kernel("g", 2.0)]);
    let stacks = export::folded(&run(0.5, [solve, leaf(Kind::Section, "s", &[1.0])]));
    let expected = [
        "app 500000",
        "app;SOLVE 250000",
        "app;SOLVE;a 1000000",
        "app;SOLVE;g 500",
        "GPU;app;SOLVE;g 2000000",
        "",
    ];
    assert_eq!(
        stacks,
        expected
            .join("\n")
            .replace("SOLVE", r"so\u{3b}lve\n 7")
            .replace("app", "<program root>")
    );
}

#[test]
fn csv_has_no_formula_and_no_zero_for_what_was_not_measured() {
    let mut counted = leaf(Kind::ParallelFor, "=1+1", &[0.5]);
    counted
        .metrics
        .insert("@cycles".into(), Metric::of_total(7.0));
    let csv = export::csv(&run(0.25, [region("r", 0.25, [counted]), fence(1.0)]));
    let rows: Vec<Vec<_>> = csv.lines().map(|line| line.split(',').collect()).collect();
    let column = |heading| {
        let at = rows[0].iter().position(|&it| it == heading).unwrap();
        rows[1..].iter().map(|row| row[at]).collect::<Vec<_>>()
    };
    assert_eq!(column("label"), ["app", "r", "'=1+1", "wait"]);
    assert_eq!(column("parent"), ["", "0", "1", "0"]);
    assert_eq!(column("wall_time.self"), ["0.25", "0.25", "0.5", "1"]);
    assert_eq!(column("'@cycles.total"), ["", "", "7", ""]);
}

#[test]
fn the_exports_of_two_builds_line_up() {
    let build = |program: &str, labels: &[&str]| {
        let kernels = Vec::from_iter(labels.iter().map(|label| kernel(label, 1.0)));
        let mut profile = run(0.5, [region("step", 0.25, kernels)]);
        (profile.tree.name, profile.tree.label) = (program.into(), program.into());
        profile
    };
    let old = build("app-old", &["a.cpp:10 flux", "axpy[double]"]);
    let renamed = build("app-new", &["a.cpp:10 flux", "axpy[double]"]);
    let mut edited = build("app-new", &["a.cpp:13 flux", "axpy[float]"]);
    export::name_like(&mut edited, &old);
    let names = |profile| {
        let name = |line: &str| line.split(',').nth(3).map(String::from);
        Vec::from_iter(export::csv(profile).lines().map(name))
    };
    for new in [&renamed, &edited] {
        assert_eq!(export::hatchet(new), export::hatchet(&old));
        assert_eq!(export::folded(new), export::folded(&old));
        assert_eq!(names(new), names(&old));
    }
}

#[test]
fn an_estimated_time_and_the_self_time_around_it_are_marked() {
    let mut sampled = kernel("sampled", 1.0);
    (sampled.metrics.values_mut()).for_each(|it| it.mark_estimate("a sample was timed"));
    let profile = run(0.25, [region("r", 0.25, [sampled, kernel("timed", 1.0)])]);

    let csv = export::csv(&profile);
    let rows: Vec<Vec<_>> = csv.lines().map(|line| line.split(',').collect()).collect();
    let column = rows[0].iter().position(|&it| it == "self_time.estimate");
    let marked = rows.iter().filter(|row| row[column.unwrap()] == "1");
    assert_eq!(Vec::from_iter(marked.map(|row| row[3])), ["r", "sampled"]);

    let hatchet: serde_json::Value = serde_json::from_str(&export::hatchet(&profile)).unwrap();
    let around = &hatchet[0]["children"][0];
    let nodes = [
        &hatchet[0],
        around,
        &around["children"][0],
        &around["children"][1],
    ];
    assert_eq!(
        nodes.map(|it| it["metrics"]["estimate"] == 1),
        [false, true, true, false]
    );
}
