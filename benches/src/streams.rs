//! Plain compiled loops over main memory, against what kroof says that their mix of reads and writes sustains.
//!
//! Usage: `streams [THREADS]`. The two alternate, and each figure is the median of three rounds.

use std::collections::BTreeMap;

use kroof_benches::median;
use kroof_core::profile::{Roof, RoofName};
use kroof_tests::{Program, Sandbox};
use serde::Deserialize;

const ROUNDS: usize = 3;
const MEGABYTES: &str = "1500";
const SECONDS: &str = "0.5";

fn main() {
    let threads = kroof_benches::arguments().next().unwrap_or("1".into());
    let loops = Program::c("benches/programs/streams.c")
        .flags(["-O3", "-march=native", "-fopenmp"])
        .build();
    let sandbox = Sandbox::new();
    let mut fractions = BTreeMap::<String, Vec<f64>>::new();
    for _ in 0..ROUNDS {
        let ceilings = sandbox.kroof([
            "ceilings",
            "--json",
            "--device",
            "cpu",
            "--threads",
            &threads,
        ]);
        let roofs = Vec::<Roof>::deserialize(&ceilings.succeeds().json()["roofs"]).expect("roofs");
        let dram = roofs
            .iter()
            .find(|roof| roof.name == RoofName::DRAM)
            .expect("a DRAM roof");
        let run = sandbox.command(&loops).args([MEGABYTES, SECONDS]);
        let run = run
            .env("OMP_NUM_THREADS", &threads)
            .env("OMP_PROC_BIND", "spread")
            .succeeds();
        for name in run.stdout.lines().filter_map(|line| line.split(' ').next()) {
            let bytes = ["read", "updated", "written"].map(|key| run.number(name, key));
            fractions
                .entry(name.into())
                .or_default()
                .push(dram.seconds_for(bytes));
        }
    }
    println!("A plain loop's part of its DRAM roof, on {threads} threads");
    for (name, fractions) in fractions {
        println!("  {name:<8}{:>4.0}%", 100.0 * median(fractions));
    }
}
