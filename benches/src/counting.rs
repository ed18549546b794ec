//! What counting instructions costs: a counted and a simulated launch against a native one, and a
//! one-run roofline against the bare program.
//!
//! Usage: `counting [launch] [simulated] [run]`; all three by default.

use std::path::{Path, PathBuf};

use kroof_tests::{Invocation, Kokkos, Program, Sandbox, number};

/// The examples at their default sizes, with few repeats.
const SHORT: &str =
    "triad 16777216 4 stencil 1024 20 dgemm_naive 352 3 dgemm_blocked 352 6 spmv 128 4 cg 48 20";
const KERNELS: [&str; 8] = [
    "triad",
    "stencil",
    "dgemm_naive",
    "dgemm_blocked",
    "spmv",
    "cg_spmv",
    "cg_dot",
    "cg_axpy",
];
const THREADS: usize = 2;
const RUN_SECONDS: f64 = 10.0;
const ROUNDS: usize = 3;

fn main() {
    let chosen: Vec<_> = kroof_benches::arguments().collect();
    let wanted = |part: &str| chosen.is_empty() || chosen.iter().any(|name| name == part);
    if wanted("launch") {
        compare_launches("counted", &["KROOF_ROOFLINE_EXACT"]);
    }
    if wanted("simulated") {
        compare_launches(
            "simulated",
            &["KROOF_ROOFLINE_EXACT", "KROOF_SIMULATE_CACHE"],
        );
    }
    if wanted("run") {
        compare_runs();
    }
}

fn examples(flags: &[&str]) -> PathBuf {
    Program::kokkos(Kokkos::V5, "examples/kernels.cpp")
        .flags(flags.iter().copied())
        .build()
}

fn on_busy_threads(invocation: Invocation) -> Invocation {
    invocation.threads(THREADS).env_remove("OMP_WAIT_POLICY")
}

fn with_roofline(invocation: Invocation) -> Invocation {
    invocation
        .env("KROOF_COMPONENTS", "roofline")
        .env("KROOF_ROOFLINE_SOURCE", "instructions")
}

/// The shortest launch of each kernel, with these settings switched on.
fn launch_seconds(program: &Path, settings: &[&str]) -> [f64; KERNELS.len()] {
    let sandbox = Sandbox::new();
    let mut run = on_busy_threads(sandbox.profiled(Kokkos::V5, program)).args(SHORT.split(' '));
    for setting in settings {
        run = with_roofline(run).env(setting, "1");
    }
    run.succeeds();
    let profile = sandbox.profile();
    KERNELS.map(|kernel| number(&profile.node(kernel)["metrics"]["wall_time"]["min"]))
}

fn compare_launches(how: &str, settings: &[&str]) {
    println!("A {how} launch over a native one, on {THREADS} threads");
    let mut builds = vec![&[][..]];
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        builds.push(&["-O3", "-mavx2", "-mfma"]);
    }
    for flags in builds {
        let program = examples(flags);
        let (native, slowed) = (
            launch_seconds(&program, &[]),
            launch_seconds(&program, settings),
        );
        let ratios =
            (0..KERNELS.len()).map(|k| format!("{} {:.2}x", KERNELS[k], slowed[k] / native[k]));
        let build = if flags.is_empty() {
            "-O2".into()
        } else {
            flags.join(" ")
        };
        println!("  {build}: {}", ratios.collect::<Vec<_>>().join(", "));
    }
}

fn compare_runs() {
    let program = examples(&[]);
    let sandbox = Sandbox::new();
    let seconds = |invocation: Invocation, scale: f64| {
        let examples = [
            ("triad", 1 << 24, 30),
            ("stencil", 1024, 400),
            ("dgemm_naive", 352, 12),
            ("dgemm_blocked", 352, 60),
            ("spmv", 128, 20),
            ("cg", 48, 500),
        ];
        let arguments = examples.map(|(name, size, repeats)| {
            [
                name.into(),
                size.to_string(),
                format!("{:.0}", f64::from(repeats) * scale),
            ]
        });
        on_busy_threads(invocation)
            .args(arguments.concat())
            .succeeds()
            .elapsed
            .as_secs_f64()
    };
    // Setting up takes the same time at any scale, so one guess is not enough.
    let refine = |scale: f64| scale * RUN_SECONDS / seconds(sandbox.command(&program), scale);
    let scale = refine(refine(1.0));
    let (mut bare, mut profiled) = (f64::MAX, f64::MAX);
    for _ in 0..ROUNDS {
        bare = bare.min(seconds(sandbox.command(&program), scale));
        profiled = profiled.min(seconds(
            with_roofline(sandbox.profiled(Kokkos::V5, &program)),
            scale,
        ));
    }
    let added = 100.0 * (profiled / bare - 1.0);
    println!(
        "A one-run roofline: {profiled:.2} s against {bare:.2} s, {added:+.1}% (best of {ROUNDS})"
    );
}
