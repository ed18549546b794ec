//! Waiting in MPI, and the code that it waits for.

use std::path::PathBuf;

use kroof_tests::{
    Kokkos, Mpi, Program, Sandbox, assert_near, kroof, number, skip_without_samples,
};
use serde_json::Value;

use crate::{hotspots, line_of, report, seconds};

const SOURCE: &str = "tests/programs/whole_run/late_rank.cpp";
const MPIS: [(Mpi, &str); 2] = [
    (Mpi::OpenMpi, "mpicxx.openmpi"),
    (Mpi::Mpich, "mpicxx.mpich"),
];

fn late_rank(compiler: &'static str) -> PathBuf {
    let program = Program::kokkos(Kokkos::V3, SOURCE).compiler(compiler);
    program.flags(["-g1"]).build()
}

#[test]
fn a_planted_wait_is_measured_and_the_late_rank_and_its_code_are_named() {
    skip_without_samples!();
    for (mpi, compiler) in MPIS {
        let sandbox = Sandbox::new();
        let run = sandbox.kroof("run -c wall_clock,samples -o out --".split(' '));
        let run = run
            .args(mpi.launcher(2))
            .arg(late_rank(compiler))
            .succeeds();
        let profiles = sandbox.profiles();
        let waiting = profiles
            .iter()
            .find(|it| it["metadata"]["rank"] == 0)
            .unwrap();
        let in_mpi = hotspots(waiting, "function", "MPI_Allreduce");
        assert_near(seconds(&in_mpi), run.number("rank0", "seconds"), 0.1);
        assert_eq!(in_mpi[0]["activity"], "mpi");
        assert_eq!(in_mpi[0]["line"], line_of(SOURCE, "// reduces"));

        let report = report(&sandbox);
        assert!(report.contains("Rank imbalance: rank 1"), "{report}");
        assert!(report.contains("in pack_halo at late_rank.cpp"), "{report}");
    }
}

#[test]
fn a_ranks_spinning_in_mpi_is_not_its_traffic() {
    for (mpi, compiler) in MPIS {
        let sandbox = Sandbox::with_roofs();
        let run = sandbox.kroof("run -c cpu_roofline -o out --".split(' '));
        let run = run.env("KROOF_ROOFLINE_SOURCE", "instructions");
        run.args(mpi.launcher(2))
            .arg(late_rank(compiler))
            .succeeds();
        let profiles = sandbox.profiles();
        let waiting = profiles
            .iter()
            .find(|it| it["metadata"]["rank"] == 0)
            .unwrap();
        // Neither touches any data. Binding a symbol reads a little, and a wait would read megabytes.
        for label in ["meet", "exchange"] {
            let work = &waiting.node(label)["work"];
            assert!(number(&work["bytes"]["core"]) < 1e5, "{label}: {work}");
        }
    }
}

#[test]
fn the_report_of_a_solve_on_two_ranks_names_its_time_in_80_lines() {
    skip_without_samples!();
    let program = Program::tpetra("examples/tpetra_cg.cpp").build();
    let sandbox = Sandbox::new();
    let run = sandbox.mpirun(Mpi::OpenMpi, 2).arg(kroof());
    let run = run.args("run -c wall_clock,samples -o out --".split(' '));
    run.arg(program).arg("--size=60").succeeds();
    for profile in sandbox.profiles() {
        let all: Vec<_> = profile["hotspots"].as_array().unwrap().iter().collect();
        let mut unnamed = hotspots(&profile, "activity", "compute");
        unnamed.retain(|it| {
            it["function"].is_null() && ["root", "region"].iter().any(|kind| it["kind"] == *kind)
        });
        // Code that is too short for a sample stays unnamed, however long a preemption holds it up.
        let not_held_up = |row: &&Value| {
            let held_up: f64 = (profile.nodes().into_iter())
                .filter(|node| node["label"] == row["label"])
                .filter_map(|node| node["samples"]["threads"].as_array())
                .flatten()
                .filter_map(|thread| thread["preempted_seconds"].as_f64())
                .sum();
            (number(&row["seconds"]) - held_up).max(0.0)
        };
        let missed: f64 = unnamed.iter().map(not_held_up).sum();
        assert!(missed < 0.05 * seconds(&all), "{unnamed:#?}");
    }
    let report = report(&sandbox);
    assert!(report.lines().count() <= 80, "{report}");
    assert!(report.find("Findings") < report.find("Call tree") && report.contains("Findings"));
    assert!(report.contains("SPMV"), "{report}");
}
