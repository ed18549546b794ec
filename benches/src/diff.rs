//! How often a comparison finds a planted change in real runs, and how often it cries wolf.
//!
//! The arguments choose among `instructions`, `time` and `compare`; all run by default. A thread of
//! the benchmark keeps one processor busy throughout.

use std::path::{Path, PathBuf};

use kroof_benches::{arguments, median};
use kroof_tests::{Kokkos, Program, Sandbox, number, repository};
use serde_json::Value;

const SOURCE: &str = "tests/programs/diff/planted.cpp";
const PLANTED: &str = "smooth";
const TRIALS: usize = 20;
const STEPS: &str = "100";
const RUNS: [usize; 5] = [1, 5, 8, 12, 20];

fn main() {
    // The load on the machine.
    std::thread::spawn(|| {
        loop {
            std::hint::black_box(())
        }
    });
    let is_chosen = |name: &str| arguments().next().is_none() || arguments().any(|it| it == name);
    let plain = build(&[]);
    if is_chosen("instructions") {
        let planted = build(&["-DPLANTED"]);
        for (exact, threads) in [("off", 1), ("off", 2), ("on", 1), ("on", 2)] {
            instructions([&plain, &planted], exact, threads);
        }
    }
    if is_chosen("time") {
        time(&plain);
    }
    if is_chosen("compare") {
        compare(&plain);
    }
}

fn build(flags: &[&str]) -> PathBuf {
    Program::kokkos(Kokkos::V5, SOURCE)
        .flags(["-g1"])
        .flags(flags.iter().copied())
        .build()
}

fn changes(diff: &Value) -> impl Iterator<Item = &Value> {
    diff["changes"]
        .as_array()
        .expect("a diff has changes")
        .iter()
}

fn has_alarm(diff: &Value) -> bool {
    changes(diff).any(|it| it["verdict"] != "no_difference")
}

fn is_slower(diff: &Value) -> bool {
    changes(diff).any(|it| it["label"] == PLANTED && it["verdict"] == "slower")
}

/// One line adds 2% to a kernel's instructions. Any other kernel that differs is a false alarm too.
fn instructions([plain, planted]: [&Path; 2], exact: &str, threads: usize) {
    let source = std::fs::read_to_string(repository(SOURCE)).expect("the source is readable");
    let line = source
        .lines()
        .position(|it| it.ends_with("// planted"))
        .map(|it| it as u64 + 1);
    let (mut found, mut named, mut false_alarms, mut growth) = (0, 0, 0, Vec::new());
    for _ in 0..TRIALS {
        let sandbox = Sandbox::new();
        for (side, program) in [("before", plain), ("same", plain), ("more", planted)] {
            let run = sandbox
                .profiled(Kokkos::V5, program)
                .args(["20", "spinning", "uneven"]);
            let run = run
                .env("KROOF_COMPONENTS", "roofline")
                .env("KROOF_ROOFLINE_EXACT", exact);
            run.env("KROOF_OUTPUT", side).threads(threads).succeeds();
        }
        let [same, more] = ["same", "more"].map(|side| {
            let diff = sandbox.kroof([
                "diff",
                "--by",
                "instructions",
                "--format",
                "json",
                "before",
                side,
            ]);
            diff.succeeds().json()
        });
        let row = changes(&more)
            .find(|it| it["label"] == PLANTED)
            .expect("the kernel was counted");
        found += usize::from(row["verdict"] == "more");
        named += usize::from(row["lines"][0]["line"].as_u64() == line);
        growth.push(100.0 * (number(&row["after"]) / number(&row["before"]) - 1.0));
        let mut others =
            changes(&more).filter(|it| it["label"] != PLANTED && it["inclusive"] == false);
        false_alarms +=
            usize::from(has_alarm(&same) || others.any(|it| it["verdict"] != "no_difference"));
    }
    println!(
        "{:.1}% more instructions, exact {exact}, {threads} threads   found: {found} of {TRIALS}   line named: {named}   false alarms: {false_alarms}",
        median(growth)
    );
}

/// A kernel gets 10% more elements. `KROOF_TEST_COMMAND` can name an earlier release to judge the runs.
fn time(program: &Path) {
    let (mut found, mut false_alarms) = ([0; RUNS.len()], [0; RUNS.len()]);
    for _ in 0..TRIALS {
        let sandbox = Sandbox::new();
        for (case, &runs) in RUNS.iter().enumerate() {
            for _ in case.checked_sub(1).map_or(0, |it| RUNS[it])..runs {
                for side in ["before", "same", "larger"] {
                    let run = sandbox.profiled(Kokkos::V5, program).args([STEPS, side]);
                    run.env("KROOF_OUTPUT", side).succeeds();
                }
            }
            let diff = |side| {
                sandbox
                    .kroof(["diff", "--format", "json", "before", side])
                    .succeeds()
                    .json()
            };
            found[case] += usize::from(is_slower(&diff("larger")));
            false_alarms[case] += usize::from(has_alarm(&diff("same")));
        }
    }
    for (case, runs) in RUNS.into_iter().enumerate() {
        println!(
            "diff, runs a side: {runs}   found: {} of {TRIALS}   false alarms: {}",
            found[case], false_alarms[case]
        );
    }
}

/// The same change.
fn compare(program: &Path) {
    for side in ["larger", "same"] {
        let trial = |_| {
            let sandbox = Sandbox::new();
            let before = sandbox.kroof(["compare", "--format", "json", "--time-limit", "10", "--"]);
            let after = before.arg(program).args([STEPS, "--"]).arg(program);
            after.args([STEPS, side]).succeeds().json()
        };
        let diffs: Vec<_> = (0..TRIALS).map(trial).collect();
        let count = |test: fn(&Value) -> bool| diffs.iter().filter(|it| test(it)).count();
        let runs: Vec<_> = diffs.iter().map(|it| number(&it["runs"][0])).collect();
        println!(
            "compare, {side}   slower: {} of {TRIALS}   any alarm: {}   settled: {}   runs a side: median {}, mean {:.1}",
            count(is_slower),
            count(has_alarm),
            count(|it| it["ended_by"] == "settled"),
            median(runs.clone()),
            runs.iter().sum::<f64>() / TRIALS as f64,
        );
    }
}
