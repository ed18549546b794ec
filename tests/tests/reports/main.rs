//! `kroof report`, `merge`, `diff` and `export` on the profiles of real programs.

mod commands;
mod consistency;
mod exports;
mod findings;
mod import;
mod version_1;

use std::path::PathBuf;

use kroof_tests::{Kokkos, Program};

/// `examples/findings`, built as a user would for speed.
fn example() -> PathBuf {
    let program = Program::kokkos(Kokkos::V5, "examples/findings/findings.cpp");
    let has_avx2 =
        std::fs::read_to_string("/proc/cpuinfo").is_ok_and(|cpus| cpus.contains(" avx2"));
    if has_avx2 {
        program.flags(["-O3", "-mavx2", "-mfma"])
    } else {
        program.flags(["-O3"])
    }
    .build()
}
