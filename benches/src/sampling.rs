//! What `samples` takes from a program that keeps every core busy.
//!
//! Usage: `sampling [SECONDS]`, 3 by default. A machine's speed drifts by more than that cost, so the
//! program measures the gaps in its own running. A figure is the least of its rounds.

use kroof_tests::{Kokkos, Program, Sandbox};

const ROUNDS: usize = 3;

fn main() {
    let seconds = kroof_benches::arguments().next().unwrap_or("3".into());
    let program = Program::kokkos(Kokkos::V5, "benches/programs/interrupted.cpp").build();
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let mut least = [1.0_f64; 2];
    for _ in 0..ROUNDS {
        for (components, least) in ["wall_clock", "wall_clock,samples"]
            .into_iter()
            .zip(&mut least)
        {
            let sandbox = Sandbox::new();
            let run = sandbox.profiled(Kokkos::V5, &program).arg(&seconds);
            let run = run
                .env("KROOF_COMPONENTS", components)
                .env("OMP_WAIT_POLICY", "active");
            *least = least.min(run.threads(cores).succeeds().number("time", "lost"));
        }
    }
    let [without, with] = least.map(|lost| 100.0 * lost);
    let added = 100.0 * ((100.0 - without) / (100.0 - with) - 1.0);
    println!("lost {without:.2}% without samples and {with:.2}% with them, which adds {added:.2}%");
}
