//! Builds the tool library for the command to embed, because `cargo install` installs only programs.

use std::env;
use std::hash::{DefaultHasher, Hasher};
use std::path::PathBuf;
use std::process::Command;

const SOURCES: [&str; 10] = [
    "Cargo.lock",
    "Cargo.toml",
    "ceilings",
    "components",
    "core",
    "counters",
    "cuda",
    "instruction-counter",
    "kokkos-tools",
    "process",
];

fn main() {
    let variable = |name| env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"));
    let out_dir = PathBuf::from(variable("OUT_DIR"));
    let library = if env::var_os("CLIPPY_ARGS").is_some() {
        // A lint run links nothing, so it need not wait for the library.
        let empty = out_dir.join("unlinked");
        std::fs::write(&empty, []).expect("OUT_DIR is writable");
        empty
    } else if let Some(built) = env::var_os("KROOF_BUILT_LIBRARY") {
        // A build of the whole workspace makes the library anyway.
        println!("cargo::rerun-if-changed={}", built.display());
        PathBuf::from(built)
    } else {
        for source in SOURCES {
            println!("cargo::rerun-if-changed={source}");
        }
        // OUT_DIR is <profile>/build/<package>/out; beside `build`, all of a profile's builds share it.
        let target_dir = out_dir
            .ancestors()
            .nth(3)
            .unwrap_or(&out_dir)
            .join("tool-library");
        let (target, profile) = (variable("TARGET"), variable("PROFILE"));
        let mut cargo = Command::new(variable("CARGO"));
        cargo.args([
            "build",
            "--locked",
            "--package",
            "kroof-kokkos-tools",
            "--target",
            &target,
        ]);
        cargo
            .arg("--target-dir")
            .arg(&target_dir)
            .env_remove("RUSTC_WORKSPACE_WRAPPER");
        if profile == "release" {
            // The smaller the library, the less memory it adds to the program.
            cargo
                .arg("--release")
                .env("CARGO_PROFILE_RELEASE_LTO", "fat");
        }
        if env::var_os("CARGO_FEATURE_PAPI_SYS").is_some() {
            cargo.args(["--features", "papi-sys"]);
        }
        assert!(
            cargo.status().expect("cargo runs").success(),
            "the tool library did not build"
        );
        target_dir
            .join(target)
            .join(profile)
            .join("libkroof_tool.so")
    };
    let mut hasher = DefaultHasher::new();
    hasher.write(&std::fs::read(&library).expect("the library was just built"));
    println!(
        "cargo::rustc-env=KROOF_TOOL_LIBRARY_HASH={:016x}",
        hasher.finish()
    );
    println!("cargo::rerun-if-env-changed=CLIPPY_ARGS");
    println!("cargo::rerun-if-env-changed=KROOF_BUILT_LIBRARY");
    println!("cargo::rustc-env=KROOF_TOOL_LIBRARY={}", library.display());
}
