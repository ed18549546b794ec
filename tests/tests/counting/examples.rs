//! The example kernels on real Kokkos, for each instruction set.

use kroof_tests::{Kokkos, Program, Sandbox, assert_near, number, skip};

use crate::{exact, sampled, total};

const SMALL: &str =
    "triad 100003 3 stencil 301 3 dgemm_naive 64 2 dgemm_blocked 64 2 spmv 24 3 cg 24 5";
const EXAMPLES: [&str; 6] = [
    "triad",
    "stencil",
    "dgemm_naive",
    "dgemm_blocked",
    "spmv",
    "cg",
];
const KERNELS: [&str; 8] = [
    "triad",
    "stencil",
    "dgemm_naive",
    "dgemm_blocked",
    "spmv",
    "cg_spmv",
    "cg_axpy",
    "cg_dot",
];
const SETUPS: [(Kokkos, usize); 3] = [(Kokkos::V3, 1), (Kokkos::V5, 1), (Kokkos::V5, 2)];

/// Checks a build with `flags`, whose triad uses vectors of `width`.
fn check_exact_counts(flags: &[&str], width: &str) {
    for (kokkos, threads) in SETUPS {
        let program = Program::kokkos(kokkos, "examples/kernels.cpp")
            .flags(flags.iter().copied())
            .build();
        let sandbox = Sandbox::new();
        let native = sandbox
            .command(&program)
            .args(SMALL.split(' '))
            .threads(threads)
            .succeeds();
        let counted = exact(&sandbox, kokkos, &program)
            .args(SMALL.split(' '))
            .threads(threads)
            .succeeds();
        for example in EXAMPLES {
            assert_eq!(
                counted.field(example, "checksum"),
                native.field(example, "checksum")
            );
        }

        let profile = sandbox.profile();
        for kernel in KERNELS {
            let case = format!("{kernel} on {kokkos:?} with {threads} threads");
            // A reduction also adds up its threads' sums.
            let joins = if kernel == "cg_dot" {
                (threads - 1) as f64 * native.number(kernel, "calls")
            } else {
                0.0
            };
            assert_eq!(
                total(&profile, kernel, "/flops"),
                native.number(kernel, "flops") + joins,
                "{case}"
            );
            let bytes = total(&profile, kernel, "/bytes/core") / native.number(kernel, "bytes");
            assert!((bytes - 1.0).abs() <= 0.01, "{case}: {bytes} of its bytes");
        }
        let triad = &profile.node("triad")["work"];
        assert_eq!(triad["threads"], threads);
        assert_eq!(triad["flops_by_precision"]["fp64"], triad["flops"]);
        assert_near(
            number(&triad["flops_by_width"][width]),
            number(&triad["flops"]),
            0.001,
        );
        assert_near(
            number(&triad["load_bytes"]),
            2.0 * number(&triad["store_bytes"]),
            0.01,
        );
        let fused = if flags.contains(&"-mfma") {
            number(&triad["flops"])
        } else {
            0.0
        };
        assert_eq!(number(&triad["fma_flops"]), fused);
    }
}

#[test]
fn exact_counts_equal_the_analytic_ones_on_sse2() {
    // At -O2, GCC 12 loads part of each row twice in the blocked dgemm, which the source does not.
    check_exact_counts(&["-O3"], "128");
}

#[test]
fn exact_counts_equal_the_analytic_ones_on_avx2() {
    if !is_x86_feature_detected!("avx2") {
        skip!("this processor has no AVX2");
    }
    check_exact_counts(&["-O3", "-mavx2", "-mfma"], "256");
}

#[test]
fn exact_counts_equal_the_analytic_ones_on_avx512() {
    if !is_x86_feature_detected!("avx512f") {
        skip!("this processor has no AVX-512");
    }
    check_exact_counts(
        &["-O3", "-mavx512f", "-mfma", "-mprefer-vector-width=512"],
        "512",
    );
}

#[test]
fn one_run_gives_steady_kernels_within_one_percent_and_a_native_time() {
    for (kokkos, threads) in SETUPS {
        let program = Program::kokkos(kokkos, "examples/kernels.cpp").build();
        let sandbox = Sandbox::new();
        let arguments = "triad 100000 200 stencil 200 200 cg 24 100".split(' ');
        let run = sampled(&sandbox, kokkos, &program)
            .args(arguments)
            .threads(threads)
            .succeeds();
        let profile = sandbox.profile();
        for kernel in ["triad", "stencil", "cg_spmv", "cg_dot", "cg_axpy"] {
            assert_near(
                total(&profile, kernel, "/flops"),
                run.number(kernel, "flops"),
                0.01,
            );
            assert_near(
                total(&profile, kernel, "/bytes/core"),
                run.number(kernel, "bytes"),
                0.01,
            );
            let node = profile.node(kernel);
            let (work, calls) = (&node["work"], number(&node["calls"]));
            // How many are counted depends on the machine's load, which makes calls look unlike.
            assert!(number(&work["counted_calls"]) < calls, "{work}");
            assert!(work["spread"].is_null(), "{work}");
            let native_mean = number(&node["metrics"]["native_time"]["mean"]);
            assert_near(number(&work["seconds"]), native_mean * calls, 1e-6);
        }
    }
}

#[test]
fn a_filter_leaves_other_kernels_uncounted_with_the_reason() {
    let program = Program::kokkos(Kokkos::V3, "examples/kernels.cpp").build();
    let sandbox = Sandbox::new();
    let run = exact(&sandbox, Kokkos::V3, &program)
        .args(["cg", "8", "3"])
        .env("KROOF_ROOFLINE_FILTER", "spmv")
        .succeeds();
    let profile = sandbox.profile();
    assert_eq!(
        total(&profile, "cg_spmv", "/flops"),
        run.number("cg_spmv", "flops")
    );
    let other = &profile.node("cg_dot")["work"];
    assert!(
        other["flops"].is_null()
            && other["incomplete"]
                .to_string()
                .contains("KROOF_ROOFLINE_FILTER"),
        "{other}"
    );
}
