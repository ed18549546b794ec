//! Traffic by memory level, from the model of this machine's caches.

use std::collections::BTreeSet;

use kroof_tests::{Kokkos, Outcome, Profile, Program, Sandbox, assert_near};

use crate::{sampled, total};

fn simulate(threads: usize, arguments: &str) -> (Outcome, Profile) {
    simulate_among(1, threads, arguments)
}

/// Runs as one of `ranks` on this node.
fn simulate_among(ranks: u32, threads: usize, arguments: &str) -> (Outcome, Profile) {
    let program = Program::kokkos(Kokkos::V5, "examples/kernels.cpp").build();
    let sandbox = Sandbox::new();
    let run = sampled(&sandbox, Kokkos::V5, &program).env("KROOF_SIMULATE_CACHE", "1");
    let run = (run.env("OMPI_COMM_WORLD_RANK", "0"))
        .env("OMPI_COMM_WORLD_SIZE", ranks.to_string())
        .env("OMPI_COMM_WORLD_LOCAL_SIZE", ranks.to_string());
    (
        run.args(arguments.split(' ')).threads(threads).succeeds(),
        sandbox.profile(),
    )
}

/// The capacity of each cache.
fn cache_bytes() -> Vec<f64> {
    let sizes = (0..).map_while(|index| {
        let size = std::fs::read_to_string(format!(
            "/sys/devices/system/cpu/cpu0/cache/index{index}/size"
        ));
        size.ok()?.trim().strip_suffix('K')?.parse::<f64>().ok()
    });
    sizes.map(|kib| kib * 1024.0).collect()
}

/// The ranks that leave each about `bytes` of a last-level cache.
fn ranks_for_share(bytes: f64) -> u32 {
    let sizes = cache_bytes();
    let last = sizes.len() - 1;
    let sharers = |cpu| {
        let cache = format!("/sys/devices/system/cpu/cpu{cpu}/cache/index{last}");
        std::fs::read_to_string(cache + "/shared_cpu_list").ok()
    };
    let instances: BTreeSet<_> = (0..).map_while(sharers).collect();
    (sizes[last] / bytes).ceil() as u32 * instances.len() as u32
}

#[test]
fn arrays_far_larger_than_the_caches_come_from_memory() {
    let last_level = cache_bytes().into_iter().fold(0.0, f64::max);
    let (length, side) = (4.0 * last_level / 24.0, (4.0 * last_level / 16.0).sqrt());
    let (outcome, profile) = simulate(2, &format!("triad {length:.0} 2 stencil {side:.0} 2"));
    for kernel in ["triad", "stencil"] {
        assert_near(
            total(&profile, kernel, "/bytes/DRAM"),
            outcome.number(kernel, "dram_bytes"),
            0.05,
        );
        assert_near(
            total(&profile, kernel, "/bytes/L1"),
            outcome.number(kernel, "bytes"),
            0.01,
        );
        assert_eq!(profile.node(kernel)["work"]["simulated"], true);
    }
    assert_near(
        total(&profile, "triad", "/bytes/L2"),
        outcome.number("triad", "dram_bytes"),
        0.05,
    );
}

#[test]
fn arrays_that_stay_in_a_cache_cause_no_traffic_behind_it() {
    // 96 KiB: more than any L1, and less than any L2.
    let (outcome, profile) = simulate(1, "triad 4096 500 cg 16 100");
    let streamed = outcome.number("triad", "dram_bytes");
    assert_near(total(&profile, "triad", "/bytes/L2"), streamed, 0.05);
    assert!(total(&profile, "triad", "/bytes/DRAM") < 0.01 * streamed);
    assert!(
        total(&profile, "cg_spmv", "/bytes/DRAM") < 0.03 * outcome.number("cg_spmv", "dram_bytes")
    );
}

#[test]
fn a_blocked_and_a_naive_dgemm_land_far_apart() {
    // A matrix of 2.7 MB passes any L2, and a share of the last level when there are so many ranks.
    let (_, profile) = simulate_among(
        ranks_for_share(512e3),
        1,
        "dgemm_naive 576 1 dgemm_blocked 576 1",
    );
    for level in ["/bytes/L2", "/bytes/DRAM"] {
        let intensity = |kernel| total(&profile, kernel, "/flops") / total(&profile, kernel, level);
        let (naive, blocked) = (intensity("dgemm_naive"), intensity("dgemm_blocked"));
        assert!(
            blocked > 3.0 * naive,
            "{level}: {blocked} and {naive} FLOPs a byte"
        );
    }
}
