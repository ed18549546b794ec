//! The exports, read by the tools that they are for.

use kroof_tests::{Mpi, Program, Sandbox, assert_near, number, python, repository};

#[test]
fn hatchet_thicket_and_a_csv_reader_get_the_profiles_totals() {
    let sandbox = Sandbox::new();
    let solver = Program::tpetra("examples/tpetra_cg.cpp").build();
    let launch = sandbox
        .kroof(["run", "-c", "memory", "-o", "out", "--"])
        .args(Mpi::OpenMpi.launcher(2));
    launch
        .arg(solver)
        .args(["--size=6", "--iterations=3"])
        .succeeds();
    let ranks = sandbox.profiles();
    let run: f64 = ranks
        .iter()
        .map(|rank| number(&rank["tree"]["metrics"]["wall_time"]["total"]))
        .sum();
    let solve: f64 = ranks
        .iter()
        .map(|rank| rank.total("solve", "wall_time"))
        .sum();
    let nodes = ranks.iter().flat_map(|rank| rank.nodes());
    let calls: f64 = nodes.map(|node| number(&node["calls"])).sum();

    for (format, file) in [("hatchet", "hatchet.json"), ("csv", "nodes.csv")] {
        sandbox
            .kroof(["export", "out", "--format", format, "-o", file])
            .succeeds();
    }
    let script = repository("tests/programs/reports/read_exports.py");
    let read = sandbox
        .command(python())
        .arg(script)
        .args(["hatchet.json", "nodes.csv"])
        .succeeds();
    for reader in ["hatchet", "thicket", "csv"] {
        assert_near(read.number(reader, "self"), run, 1e-6);
        assert_near(read.number(reader, "solve"), solve, 1e-6);
        assert_eq!(read.number(reader, "calls"), calls);
    }
    assert_near(read.number("recomputed", "solve"), solve, 1e-6);

    let stacks = sandbox
        .kroof(["export", "out", "--format", "folded"])
        .succeeds()
        .stdout;
    let microseconds: f64 = stacks
        .lines()
        .map(|line| line.rsplit_once(' ').unwrap().1.parse::<f64>().unwrap())
        .sum();
    let tool: f64 = ranks
        .iter()
        .filter_map(|rank| rank["tree"]["metrics"]["tool_time"]["total"].as_f64())
        .sum();
    assert_near(microseconds / 1e6, run - tool, 0.01);
}
