//! The examples compute what they say, on every Kokkos.

use std::fs;

use kroof_tests::{Kokkos, Program, Sandbox, repository};

#[test]
fn blocked_and_naive_dgemm_agree_to_the_bit() {
    for kokkos in Kokkos::ALL {
        let kernels = Program::kokkos(kokkos, "examples/kernels.cpp").build();
        let sandbox = Sandbox::new();
        let run = sandbox
            .command(kernels)
            .args("dgemm_naive 64 2 dgemm_blocked 64 2".split(' '))
            .threads(2)
            .succeeds();
        assert_eq!(
            run.field("dgemm_naive", "checksum"),
            run.field("dgemm_blocked", "checksum")
        );
        assert_eq!(
            run.number("dgemm_blocked", "flops"),
            2.0 * 2.0 * 64_f64.powi(3)
        );
    }
}

#[test]
fn the_readmes_patch_fits_the_example() {
    let (sandbox, source) = (Sandbox::new(), "examples/kernels.cpp");
    let original = fs::read_to_string(repository(source)).unwrap();
    sandbox.write(source, &original);
    sandbox
        .command("git")
        .arg("apply")
        .arg(repository("README.md"))
        .succeeds();
    assert!(sandbox.read(source) != original);
}
