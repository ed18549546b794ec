//! What the commands print, write and exit with.

use kroof_tests::{Kokkos, Mpi, Profile, Program, Sandbox, assert_near, kroof, number};

use crate::example;

fn profile_into(sandbox: &Sandbox, folder: &str, args: &[&str]) {
    sandbox
        .kroof(["run", "-o", folder, "--"])
        .arg(example())
        .args(args)
        .succeeds();
}

#[test]
fn the_report_takes_the_newest_run_and_says_so() {
    let sandbox = Sandbox::new();
    profile_into(&sandbox, "out", &["fences", "fixed"]);
    sandbox
        .kroof(["run", "-c", "cpu_clock", "-o", "out", "--"])
        .arg(example())
        .arg("outside_kernels")
        .succeeds();
    let report = sandbox
        .kroof(["report", "out"])
        .env("COLUMNS", "70")
        .succeeds();
    report
        .assert_stderr("Found 2 runs; using the newest")
        .assert_stdout("CPU/wall")
        .assert_stdout("prepare (own code)");
    assert!(
        report.stdout.lines().all(|line| line.chars().count() <= 70),
        "{}",
        report.stdout
    );
}

#[test]
fn only_a_terminal_without_no_color_gets_emphasis() {
    let sandbox = Sandbox::new();
    profile_into(&sandbox, "out", &["fences", "fixed"]);
    let in_terminal = || {
        let command = format!("'{}' report out", kroof().display());
        sandbox
            .command("script")
            .args(["--quiet", "--return", "--command", &command, "/dev/null"])
            .env("TERM", "xterm")
    };
    in_terminal().succeeds().assert_stdout("\x1b[1mCall tree");
    for plain in [
        in_terminal().env("NO_COLOR", "1"),
        sandbox.kroof(["report", "out"]).env("TERM", "xterm"),
    ] {
        assert!(
            !plain
                .succeeds()
                .assert_stdout("Call tree")
                .stdout
                .contains('\x1b')
        );
    }
}

#[test]
fn a_profile_can_come_from_a_pipe_and_a_damaged_one_is_named() {
    let sandbox = Sandbox::new();
    profile_into(&sandbox, "out", &["fences", "fixed"]);
    let piped = |filter| {
        sandbox
            .command("sh")
            .args([
                "-c",
                &format!("{filter} out/profile*.json | \"$0\" report /dev/stdin"),
            ])
            .arg(kroof())
    };
    piped("cat").succeeds().assert_stdout("relax");
    piped("head -c 999")
        .exits_with(2)
        .assert_stderr("/dev/stdin: damaged: the JSON is cut short");
}

#[test]
fn the_ranks_of_a_real_solver_are_merged_and_the_slow_and_missing_ones_named() {
    let sandbox = Sandbox::new();
    let solver = Program::tpetra("examples/tpetra_cg.cpp").build();
    let launch = sandbox
        .kroof(["run", "-o", "out", "--"])
        .args(Mpi::OpenMpi.launcher(4));
    launch
        .arg(solver)
        .args(["--size=6", "--iterations=3", "--slow-rank=2", "--delay=1.5"])
        .succeeds();
    let mut ranks = sandbox.profiles();
    let seconds: f64 = ranks
        .iter()
        .map(|rank| rank.total("boundary_update", "wall_time"))
        .sum();

    for _ in 0..2 {
        sandbox
            .kroof(["merge", "out", "-o", "out/profile-merged.json"])
            .succeeds()
            .assert_stdout("The slowest is rank 2");
    }
    let merged = Profile::read(sandbox.path("out/profile-merged.json"));
    assert_eq!(number(&merged.node("boundary_update")["calls"]), 4.0);
    assert_near(merged.total("boundary_update", "wall_time"), seconds, 1e-9);
    let report = sandbox
        .kroof(["report", "--all", "out/profile-merged.json"])
        .succeeds();
    report
        .assert_stdout("most of all in boundary_update")
        .assert_stdout("  ConvertColumnIndicesFromGlobalToLocal  ");

    ranks.retain(|rank| rank["metadata"]["rank"] != 3);
    let files: Vec<_> = (0..)
        .zip(ranks)
        .map(|(at, rank)| sandbox.write(format!("some/{at}.json"), rank.to_string()))
        .collect();
    sandbox
        .kroof(["report"])
        .args(&files)
        .succeeds()
        .assert_stdout("Missing rank 3");
    sandbox
        .kroof(["merge", "-o", "some/0.json"])
        .args(&files)
        .exits_with(2)
        .assert_stderr("one of the profiles being read");
}

#[test]
fn diff_is_a_gate() {
    let sandbox = Sandbox::new();
    let kernels = Program::kokkos(Kokkos::V3, "examples/kernels.cpp").build();
    for (folder, size) in [("small", "5000"), ("large", "100000")] {
        sandbox
            .kroof(["run", "-o", folder, "--"])
            .arg(&kernels)
            .args(["triad", size, "3000"])
            .succeeds();
    }
    let diff = |args: &[&str]| sandbox.kroof(["diff"]).args(args);
    diff(&["small", "large"])
        .succeeds()
        .assert_stdout("slower calls")
        .assert_stdout("The arguments differ");
    diff(&[
        "small",
        "large",
        "--fail-above",
        "50%",
        "--format",
        "markdown",
    ])
    .exits_with(1)
    .assert_stdout("| triad | ");
    diff(&["large", "large", "--fail-above", "0"])
        .succeeds()
        .assert_stdout("no difference");
    let faster = diff(&["large", "small", "--format", "json"])
        .succeeds()
        .json();
    assert!(
        faster["changes"]
            .as_array()
            .unwrap()
            .iter()
            .any(|change| change["label"] == "triad" && change["verdict"] == "faster")
    );
    diff(&["small", "nowhere", "--fail-above", "5"])
        .exits_with(2)
        .assert_stderr("nowhere");
    diff(&["small", "large", "--fail-above", "-5"])
        .exits_with(2)
        .assert_stderr("percentage");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn diff_names_added_work_and_draws_the_arrows() {
    let sandbox = Sandbox::new();
    let kernels = Program::kokkos(Kokkos::V3, "examples/kernels.cpp").build();
    for (folder, size) in [("before", "5000"), ("after", "100000")] {
        sandbox
            .kroof(["run", "-c", "roofline", "-o", folder, "--"])
            .arg(&kernels)
            .args(["triad", size, "3000"])
            .succeeds();
    }
    // On a busy machine some launches look longer than any counted one, which marks the counts.
    let diff = sandbox.kroof(["diff", "before", "after"]).succeeds();
    let unmarked = diff.stdout.replace('~', "");
    assert!(
        unmarked.contains("more FLOPs a call (10000 → 200000)"),
        "{diff}"
    );
    assert!(sandbox.read("after/roofline-diff.svg").contains("triad"));
}
