//! The Python package, in real interpreters and a real Jupyter kernel.

use std::env;
use std::path::PathBuf;

use kroof_tests::{Invocation, Kokkos, Program, Sandbox, kroof, python, repository};

/// `invocation`, with the checkout's package and the command under test in reach.
fn with_package(invocation: Invocation) -> Invocation {
    let inherited = env::var_os("PATH").unwrap_or_default();
    let own = kroof().parent().map(PathBuf::from);
    let path = env::join_paths(own.into_iter().chain(env::split_paths(&inherited))).unwrap();
    invocation
        .env("PATH", path)
        .env("PYTHONPATH", repository("python"))
}

/// Has `interpreter` run a scene of `scenes.py`, which holds the assertions.
fn play_with(interpreter: Invocation, scene: &str) -> String {
    let module = Program::kokkos(Kokkos::V3, "tests/programs/python/module.cpp")
        .build_library("libmodule.so");
    let scenes = with_package(interpreter).arg(repository("tests/programs/python/scenes.py"));
    scenes.arg(scene).arg(module).succeeds().stderr
}

fn play(scene: &str) {
    let sandbox = Sandbox::with_roofs();
    assert_eq!(play_with(sandbox.command(python()), scene), "");
}

#[test]
fn each_block_holds_its_own_work_and_time() {
    play("blocks");
}

#[test]
fn exceptions_keep_the_profile_and_misuse_is_named() {
    play("mishaps");
}

#[test]
fn children_are_as_they_would_be_without_the_import() {
    play("children");
}

#[test]
fn two_copies_of_kokkos_share_a_profile() {
    play("two_modules");
}

#[test]
fn a_kokkos_that_started_first_is_named_with_the_remedy() {
    play("too_late");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn tables_have_the_counted_work_and_labels_stay_text() {
    play("tables");
}

#[test]
fn regions_join_the_profile_of_the_command() {
    let sandbox = Sandbox::new();
    let interpreter = sandbox.kroof(["run", "--"]).arg(python());
    play_with(interpreter, "under_the_command");
    let profile = sandbox.profile();
    assert_eq!(profile.node("from Python")["kind"], "region");
    assert_eq!(profile.node("axpy")["calls"], 2);
}

#[test]
fn the_notebook_profiles_a_circuit_twice_and_compares() {
    let sandbox = Sandbox::with_roofs();
    let results = with_package(sandbox.command(python()))
        .arg(repository("tests/programs/python/run_notebook.py"))
        .arg(repository("examples/circuit.ipynb"))
        .succeeds()
        .json();
    let shown = |cell: usize| results[cell]["text/html"].as_str().unwrap();
    assert!(shown(0).contains("applyNCRX"), "{}", shown(0));
    assert!(shown(1).contains("<table") && shown(3).contains("circuit"));
    if cfg!(target_arch = "x86_64") {
        assert!(shown(0).contains("<img") && shown(2).contains("<img"));
    }

    // Three calls of a circuit with 16 qubits and 3 layers, with two RX gates for each and then one.
    let profiles = sandbox.profiles();
    assert_eq!(profiles.len(), 2);
    for (profile, gates) in profiles.iter().zip([2, 1]) {
        let kernels = profile.node("circuit")["children"].as_array().unwrap();
        let is_rx = |it: &&serde_json::Value| it["name"].as_str().unwrap().contains("applyNCRX");
        assert_eq!(
            kernels.iter().find(is_rx).unwrap()["calls"],
            3 * 16 * 3 * gates
        );
    }
}
