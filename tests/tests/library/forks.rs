//! A forked child that does work gets a profile of its own, in its parent's run.

use kroof_tests::{python, read_json, repository};

use super::*;

fn merged(sandbox: &Sandbox) -> Value {
    sandbox
        .kroof(["merge", "kroof-output", "-o", "all.json"])
        .succeeds();
    read_json(sandbox.path("all.json"))
}

#[test]
fn children_add_to_the_run_inside_the_regions_of_their_fork() {
    for (all, rank) in [(false, ""), (true, ""), (false, "0")] {
        let sandbox = Sandbox::new();
        let script = "init section 0 s push r for k end \
            fork { for k end start 0 stop 0 _exit 0 } fork { for k end pop finalize } fork { fork { for k end } } \
            for k fork { end exit 3 } end fork { raise 15 } fork { pop finalize } pop finalize";
        let run = (host(&sandbox, script).everything(all))
            .env("KROOF_CHECKPOINT", "0.01")
            .env("PMI_RANK", rank)
            .env("PMI_SIZE", "1")
            .succeeds();
        let statuses = run.stdout.replace("child status=", "");
        assert_eq!(statuses, "0\n0\n0\n0\n768\n15\n0\n");
        assert_eq!(
            run.stderr.matches("profile saved").count(),
            1,
            "{}",
            run.stderr
        );
        assert_eq!(sandbox.profiles().into_iter().map(sound).count(), 4);
        let whole = merged(&sandbox);
        let [region, section] = children(&whole["tree"]) else {
            panic!("{whole}")
        };
        assert_eq!(
            (&children(region)[0]["calls"], &section["calls"]),
            (&5.into(), &1.into())
        );
        assert_eq!(whole["complete"], true);
        assert_eq!(whole["warnings"][0]["code"], "forked_workers");
    }
}

#[test]
fn a_child_that_is_forked_during_a_save_knows_the_sections() {
    let sandbox = Sandbox::new();
    // So many that some forks find a checkpoint reading them.
    let script = "init section 0 s repeat 20000 { section 1 t# } \
        repeat 150 { sleep 1 fork { for k end start 0 stop 0 _exit 0 } } finalize";
    let command = host(&sandbox, script).env("KROOF_CHECKPOINT", "0.01");
    command.succeeds();
    let whole = merged(&sandbox);
    let section = children(&whole["tree"])
        .iter()
        .find(|it| it["label"] == "s");
    assert_eq!(section.unwrap()["calls"], 150);
}

#[test]
fn pythons_workers_are_one_run_wherever_kokkos_starts() {
    for (way, circuits) in [
        ("inside", 2.0),
        ("before", 3.0),
        ("after", 3.0),
        ("pool", 2.0),
    ] {
        let sandbox = Sandbox::new();
        let command = sandbox.profiled(Kokkos::V5, python()).threads(1);
        command
            .arg(repository("tests/programs/library/workers.py"))
            .arg(way)
            .succeeds();
        let whole = merged(&sandbox);
        assert_eq!(whole["complete"], true);
        // Each circuit has one expectation value.
        let is_reduction = |node: &&Value| node["kind"] == "parallel_reduce";
        let reductions = children(&whole["tree"]).iter().filter(is_reduction);
        assert_eq!(
            reductions.map(|it| number(&it["calls"])).sum::<f64>(),
            circuits
        );
    }
}
