//! `kroof diff --by instructions`, `kroof compare` and the CMake helper, on real Kokkos.

use std::path::PathBuf;

use kroof_tests::{Invocation, Kokkos, Program, Sandbox, repository};

const SOURCE: &str = "tests/programs/diff/planted.cpp";

fn build(flags: &[&str]) -> PathBuf {
    Program::kokkos(Kokkos::V5, SOURCE)
        .flags(["-g1"])
        .flags(flags.iter().copied())
        .build()
}

#[test]
#[cfg(target_arch = "x86_64")]
fn counts_name_a_planted_line_and_leave_spinning_out() {
    let sandbox = Sandbox::new();
    let (plain, planted) = (build(&[]), build(&["-DPLANTED"]));
    for (folder, program, threads) in [
        ("before", &plain, 2),
        ("after", &planted, 2),
        ("alone", &plain, 1),
    ] {
        let run = sandbox
            .profiled(Kokkos::V5, program)
            .args(["3", "spinning", "uneven"]);
        let run = run
            .env("KROOF_COMPONENTS", "roofline")
            .env("KROOF_ROOFLINE_EXACT", "1");
        run.env("KROOF_OUTPUT", folder).threads(threads).succeeds();
    }
    let diff = |after| {
        sandbox.kroof([
            "diff",
            "--by",
            "instructions",
            "--format",
            "json",
            "--fail-above",
            "1",
            "before",
            after,
        ])
    };
    let changes = diff("after").exits_with(1).json()["changes"].take();
    let changed =
        |it: &&serde_json::Value| it["verdict"] != "no_difference" && it["inclusive"] == false;
    let changed: Vec<_> = changes.as_array().unwrap().iter().filter(changed).collect();
    assert!(
        changed.len() == 1 && changed[0]["label"] == "smooth",
        "{changes:#}"
    );
    let source = std::fs::read_to_string(repository(SOURCE)).unwrap();
    let line = 1 + source
        .lines()
        .position(|it| it.ends_with("// planted"))
        .unwrap();
    assert_eq!(changed[0]["lines"][0]["line"], line);
    // An addition and a multiplication for each of 20,000 elements, in 3 steps.
    let flops = |side: &str| kroof_tests::number(&changed[0]["flops"][side]);
    assert_eq!(flops("after") - flops("before"), 120_000.0);

    // One thread neither spins nor retries.
    let changes = diff("alone").run().json()["changes"].take();
    for label in ["barriers", "atomics"] {
        let row = changes
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["label"] == label)
            .unwrap();
        kroof_tests::assert_near(
            kroof_tests::number(&row["before"]),
            kroof_tests::number(&row["after"]),
            0.05,
        );
    }
}

#[test]
fn profiles_without_counts_get_the_remedy() {
    let sandbox = Sandbox::new();
    sandbox
        .profiled(Kokkos::V5, build(&[]))
        .arg("1")
        .env("KROOF_OUTPUT", "a")
        .succeeds();
    sandbox
        .kroof(["diff", "--by", "instructions", "a", "a"])
        .exits_with(2)
        .assert_stderr("no counted instructions")
        .assert_stderr("kroof roofline --exact");
}

/// Compares two shell commands, in which `$0` is the program.
fn compare(sandbox: &Sandbox, options: &[&str], scripts: [&str; 2]) -> Invocation {
    let start = sandbox.kroof(["compare"]).args(options);
    scripts.iter().fold(start, |line, script| {
        line.args(["--", "sh", "-c", script]).arg(build(&[]))
    })
}

#[test]
fn compare_takes_balanced_turns_and_is_a_gate() {
    let sandbox = Sandbox::new();
    let scripts = ["printf a >>order; $0 10", "printf b >>order; $0 200"];
    let options = ["--fail-above", "50", "--format", "json", "-o", "kept"];
    let outcome = compare(&sandbox, &options, scripts).exits_with(1);
    outcome.assert_stderr("round 1,");
    let order = sandbox.read("order");
    assert!(
        order
            .as_bytes()
            .chunks_exact(4)
            .all(|it| it == b"abba" || it == b"baab"),
        "{order}"
    );
    assert_eq!(outcome.json()["runs"][0], order.len() / 2);
    assert_eq!(sandbox.profiles().len(), order.len());
    compare(&sandbox, &options, scripts)
        .exits_with(2)
        .assert_stderr("earlier runs");
}

#[test]
fn compare_gives_no_pass_without_a_verdict() {
    let sandbox = Sandbox::new();
    compare(&sandbox, &[], ["$0 1", "$0 1; echo diverged; exit 1"])
        .exits_with(2)
        .assert_stderr("diverged");
    compare(&sandbox, &[], ["true", "true"])
        .exits_with(2)
        .assert_stderr("left no profile");
    compare(
        &sandbox,
        &["--time-limit", "0.001", "--fail-above", "5"],
        ["$0 1"; 2],
    )
    .exits_with(2)
    .assert_stdout("cannot tell")
    .assert_stderr("raise --time-limit");

    let waits = "$0 1; if [ -e once ]; then touch waiting; exec sleep 600; fi; touch once";
    let mut running = compare(&sandbox, &[], ["$0 1", waits]).spawn();
    running.wait_until("the second round", || sandbox.path("waiting").exists());
    running.signal_group(libc::SIGINT);
    running.wait().assert_stdout("stopped after 1 round");
    assert_eq!(
        std::fs::read_dir(sandbox.path("")).unwrap().count(),
        2,
        "its folder is gone"
    );
}

#[test]
#[cfg(target_arch = "x86_64")]
fn the_cmake_helper_gates_a_ctest() {
    let sandbox = Sandbox::new();
    let lists = format!(
        "cmake_minimum_required(VERSION 3.16)
         project(user NONE)
         enable_testing()
         include(\"{}\")
         add_executable(app IMPORTED)
         set_target_properties(app PROPERTIES IMPORTED_LOCATION ${{APP}})
         kroof_add_test(NAME work BASELINE \"base line\" FAIL_ABOVE 1 COMMAND app 2)",
        repository("integrations/cmake/Kroof.cmake").display()
    );
    sandbox.write("CMakeLists.txt", lists);
    let configure = |program: PathBuf| {
        let kroof = format!("-DKROOF_EXECUTABLE={}", kroof_tests::kroof().display());
        let app = format!("-DAPP={}", program.display());
        sandbox
            .command("cmake")
            .args(["-S", ".", "-B", "build", &kroof, &app])
            .succeeds();
    };
    let ctest = || {
        sandbox
            .command("ctest")
            .args(["--test-dir", "build", "--output-on-failure"])
    };
    configure(build(&[]));
    ctest().exits_with(8).assert_stdout("work_baseline");
    sandbox
        .command("cmake")
        .args(["--build", "build", "--target", "work_baseline"])
        .succeeds();
    ctest().succeeds();
    configure(build(&["-DPLANTED"]));
    ctest()
        .exits_with(8)
        .assert_stdout("More instructions in smooth");
}
