//! Points per rank, under each rank's share of its node or GPU.

use kroof_tests::{Mpi, Sandbox, assert_near, kroof, number};
use serde_json::{Value, json};

use crate::{MEASURING, Roofline, foreign_profile, kernel, kernels, row};

/// Two nodes of two ranks, with two threads each. Every rank moves 8 GB; rank 2 takes twice as long.
fn four_ranks(change: impl Fn(usize, &mut Value)) -> Sandbox {
    let sandbox = Sandbox::new();
    for rank in 0..4 {
        let mut profile = foreign_profile(vec![kernel(
            "spmv",
            if rank == 2 { 4.0 } else { 2.0 },
            1e9,
            8e9,
        )]);
        profile["metadata"] = json!({"run": "r", "rank": rank, "ranks": 4, "local_ranks": 2, "host": format!("node{}", rank / 2)});
        profile["hardware"]["placement"] =
            json!({"threads": 2, "cpus": (["0-1", "2-3"][rank % 2])});
        for roof in profile["roofs"].as_array_mut().unwrap() {
            (roof["threads"], roof["cpus"]) = (json!(4), json!("0-3"));
        }
        change(rank, &mut profile);
        sandbox.write(format!("run/profile-{rank}.json"), profile.to_string());
    }
    sandbox
}

#[test]
fn a_point_is_one_rank_under_its_share_of_the_node() {
    let sandbox = four_ranks(|_, _| {});
    let drawn = sandbox.kroof(["roofline", "run"]).succeeds();
    let across = &drawn.stdout[drawn.stdout.find("ranks: min").unwrap()..];
    assert_eq!(
        row(across, "spmv")[1..],
        [
            "2.00 s / 2.50 s / 4.00 s",
            "0.250 / 0.438 / 0.500",
            "20.0% / 35.0% / 40.0%",
            "1.60x",
            "2"
        ]
    );

    sandbox.write("merged/profile.json", "");
    sandbox
        .kroof(["merge", "run", "-o", "merged/profile.json"])
        .succeeds();
    sandbox.kroof(["roofline", "merged"]).succeeds();
    for folder in ["run", "merged"] {
        let roofline = Roofline::read(&sandbox, folder);
        let point = roofline.point("spmv");
        assert_eq!(
            (roofline.roof("DRAM"), &point["flops"], &point["calls"]),
            (1e10, &json!(1e9), &json!(10)),
            "{folder}"
        );
        assert_near(number(&point["fraction_of_roof"]), 8e9 / 2.5 / 1e10, 1e-9);
        assert_eq!(
            (
                &point["ranks"]["seconds"]["max"],
                &point["ranks"]["slowest_rank"]
            ),
            (&json!(4.0), &json!(2))
        );
    }
}

#[test]
fn a_rank_whose_neighbours_left_no_profile_still_has_only_its_share() {
    let sandbox = four_ranks(|_, _| {});
    sandbox
        .kroof(["roofline", "run/profile-1.json"])
        .succeeds()
        .assert_stdout("ranks 0, 2, 3");
    assert_eq!(Roofline::read(&sandbox, "run").roof("DRAM"), 1e10);
}

#[test]
fn roofs_of_one_rank_alone_are_not_taken_for_those_of_the_node() {
    let sandbox = four_ranks(|_, profile| {
        profile["roofs"]
            .as_array_mut()
            .unwrap()
            .iter_mut()
            .for_each(|roof| roof["threads"] = json!(2))
    });
    sandbox
        .kroof(["roofline", "run"])
        .succeeds()
        .assert_stdout("kroof ceilings --threads 4 --cpus 0-3");
    assert_eq!(Roofline::read(&sandbox, "run").0["roofs"], json!([]));
}

#[test]
fn ranks_share_a_gpu_only_if_it_is_the_same_one() {
    for (ranks_per_gpu, roof) in [(1, 3e12), (2, 1.5e12)] {
        let sandbox = four_ranks(|rank, profile| {
            profile["hardware"]["gpu"] =
                json!({"model": "A GPU", "uuid": (rank / ranks_per_gpu).to_string()});
            profile["tree"]["children"][0]["work"]["device"] = json!("gpu");
            profile["roofs"] =
                json!([{"name": "DRAM", "device": "gpu", "kind": "bandwidth", "value": 3e12}]);
        });
        sandbox.kroof(["roofline", "run"]).succeeds();
        assert_eq!(Roofline::read(&sandbox, "run").roof("DRAM"), roof);
    }
}

#[test]
fn beneath_mpirun_the_last_rank_measures_the_node_once() {
    let sandbox = Sandbox::new();
    let run = sandbox
        .mpirun(Mpi::OpenMpi, 2)
        .arg(kroof())
        .args(["roofline", "-o", "out", "--"])
        .arg(kernels())
        .args(["triad", "10000", "20"])
        .succeeds();
    assert_eq!(run.stderr.matches(MEASURING).count(), 1, "{}", run.stderr);
    let roofline = Roofline::read(&sandbox, "out");
    assert_eq!(
        (
            &roofline.0["ranks"],
            &roofline.entry("roofs", "name", "DRAM")["share"]
        ),
        (&json!(2), &json!(0.5))
    );
    assert_near(
        number(&roofline.point("triad")["flops"]),
        2.0 * 10_000.0 * 20.0,
        0.01,
    );
    for profile in sandbox.profiles() {
        let node = Roofline(json!({"roofs": profile["roofs"]}));
        assert_near(roofline.roof("DRAM"), node.roof("DRAM") / 2.0, 1e-9);
    }
}

#[test]
fn above_mpirun_both_runs_of_exact_are_joined_rank_by_rank() {
    let sandbox = Sandbox::with_roofs();
    let script = "exec \"$0\" triad $((1000 + 2000 * OMPI_COMM_WORLD_RANK)) 5";
    let launcher = Mpi::OpenMpi.launcher(2);
    let run = sandbox
        .kroof(["roofline", "--exact", "-o", "out", "--"])
        .args(launcher)
        .args(["sh", "-c", script])
        .arg(kernels())
        .succeeds();
    assert!(
        !run.stderr.contains("runs differ") && !run.stderr.contains(MEASURING),
        "{}",
        run.stderr
    );
    for profile in sandbox.profiles() {
        let elements = 1000.0 + 2000.0 * number(&profile["metadata"]["rank"]);
        assert_eq!(profile.node("triad")["work"]["flops"], 2.0 * elements * 5.0);
    }
    assert_eq!(
        Roofline::read(&sandbox, "out").point("triad")["flops"],
        2.0 * 2000.0 * 5.0
    );
}
