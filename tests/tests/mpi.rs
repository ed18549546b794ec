//! Ranks under real Open MPI and MPICH, and under Slurm's variables.

use std::fs;
use std::path::PathBuf;

use kroof_tests::{
    Invocation, Kokkos, Mpi, Outcome, Profile, Program, Sandbox, assert_near, kroof, number,
    read_json, repository, tool_library,
};

const SAVED: &str = "kroof: saved";
const HOST: &str = "tests/programs/run/host.c";

/// The ways to profile ranks.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    AboveMpirun,
    BeneathMpirun,
    VariablesAlone,
}

const WAYS: [Way; 3] = [Way::AboveMpirun, Way::BeneathMpirun, Way::VariablesAlone];

/// The program follows as arguments. `kokkos` says which variable it reads.
fn start(sandbox: &Sandbox, way: Way, mpi: Mpi, ranks: usize, kokkos: Kokkos) -> Invocation {
    match way {
        Way::AboveMpirun => sandbox.kroof(["run", "--"]).args(mpi.launcher(ranks)),
        Way::BeneathMpirun => sandbox.mpirun(mpi, ranks).arg(kroof()).args(["run", "--"]),
        Way::VariablesAlone => sandbox
            .mpirun(mpi, ranks)
            .env(kokkos.tool_variable(), tool_library()),
    }
}

fn mpi_host(mpi: Mpi) -> PathBuf {
    let compiler = match mpi {
        Mpi::OpenMpi => "mpicc.openmpi",
        Mpi::Mpich => "mpicc.mpich",
    };
    Program::c(HOST)
        .compiler(compiler)
        .flags(["-DWITH_MPI"])
        .build()
}

/// Checks that the sandbox holds one complete run of `ranks` ranks, alone in one folder.
#[track_caller]
fn assert_one_run(sandbox: &Sandbox, ranks: usize) {
    let profiles = sandbox.profiles();
    let mut found: Vec<_> = profiles
        .iter()
        .map(|profile| number(&profile["metadata"]["rank"]) as usize)
        .collect();
    found.sort_unstable();
    assert_eq!(found, Vec::from_iter(0..ranks));
    for profile in &profiles {
        assert_eq!(profile["complete"], true);
        assert_eq!(profile["metadata"]["ranks"], ranks);
        assert_eq!(profile["metadata"]["run"], profiles[0]["metadata"]["run"]);
        assert_eq!(profile.path.parent(), profiles[0].path.parent());
    }
    assert_eq!(
        fs::read_dir(profiles[0].path.parent().unwrap())
            .unwrap()
            .count(),
        ranks
    );
}

/// The report, which `kroof run` must have printed exactly once.
#[track_caller]
fn report(sandbox: &Sandbox, way: Way, run: &Outcome) -> String {
    if way == Way::VariablesAlone {
        return sandbox.kroof(["report", "kroof-output"]).succeeds().stdout;
    }
    assert_eq!(run.stderr.matches(SAVED).count(), 1, "{run}");
    run.stderr.clone()
}

fn merged(sandbox: &Sandbox, folder: &str) -> Profile {
    sandbox
        .kroof(["merge", folder, "-o", "merged.json"])
        .succeeds();
    Profile::read(sandbox.path("merged.json"))
}

#[test]
fn the_slow_rank_of_a_tpetra_solve_is_named() {
    let solver = Program::tpetra("examples/tpetra_cg.cpp").build();
    for (way, ranks, slow) in [(Way::AboveMpirun, 2, 1), (Way::BeneathMpirun, 4, 2)] {
        let sandbox = Sandbox::new();
        let arguments = [
            "--size=12".into(),
            format!("--slow-rank={slow}"),
            "--delay=1".into(),
        ];
        let alone = sandbox
            .mpirun(Mpi::OpenMpi, ranks)
            .arg(&solver)
            .arg(&arguments[0])
            .succeeds();
        let run = start(&sandbox, way, Mpi::OpenMpi, ranks, Kokkos::V3)
            .arg(&solver)
            .args(arguments)
            .succeeds();
        assert_eq!(
            run.field("solve", "checksum"),
            alone.field("solve", "checksum")
        );
        assert_one_run(&sandbox, ranks);
        let report = report(&sandbox, way, &run);
        assert!(
            report.contains(&format!("slowest is rank {slow}")),
            "{report}"
        );

        let merged = merged(&sandbox, "kroof-output");
        assert_eq!(merged["ranks"]["slowest_rank"], slow);
        assert_eq!(merged.node("solve")["calls"], ranks);
        let spread = &merged.node("boundary_update")["ranks"];
        assert_eq!(spread["slowest_rank"], slow);
        assert!(
            number(&spread["max"]) >= 1.0 && number(&spread["min"]) < 0.5,
            "{spread}"
        );
    }
}

#[test]
fn ranks_share_a_folder_however_they_start_and_whichever_finalizes_first() {
    let orders = [
        "mpi_init init kernel finalize mpi_finalize",
        "init mpi_init kernel mpi_finalize finalize",
    ];
    for mpi in [Mpi::OpenMpi, Mpi::Mpich] {
        for way in WAYS {
            for steps in orders {
                let sandbox = Sandbox::new();
                let run = start(&sandbox, way, mpi, 3, Kokkos::V5)
                    .arg(mpi_host(mpi))
                    .args(steps.split(' '))
                    .succeeds();
                assert_one_run(&sandbox, 3);
                let report = report(&sandbox, way, &run);
                assert!(report.contains("3 ranks"), "{mpi:?} {way:?}: {report}");
            }
        }
    }
}

#[test]
fn two_runs_in_one_folder_are_not_taken_for_ranks() {
    let host = Program::c(HOST).build();
    for mpi in [Mpi::OpenMpi, Mpi::Mpich] {
        for way in WAYS {
            let sandbox = Sandbox::new();
            for steps in ["init kernel kernel kernel finalize", "init kernel finalize"] {
                start(&sandbox, way, mpi, 2, Kokkos::V5)
                    .arg(&host)
                    .args(steps.split(' '))
                    .env("KROOF_OUTPUT", "out")
                    .succeeds();
            }
            assert_eq!(sandbox.profiles().len(), 4);
            assert_eq!(
                merged(&sandbox, "out").node("work")["calls"],
                2,
                "{mpi:?} {way:?}"
            );
        }
    }
}

#[test]
fn a_failing_rank_keeps_its_status_and_is_reported() {
    let sandbox = Sandbox::new();
    let steps = "mpi_init init kernel fail_on_1 hang".split(' ');
    let run = start(&sandbox, Way::AboveMpirun, Mpi::OpenMpi, 2, Kokkos::V5)
        .arg(mpi_host(Mpi::OpenMpi))
        .args(steps)
        .exits_with(7);
    run.assert_stderr("the mesh is inside out")
        .assert_stderr(SAVED);
    let failed = sandbox
        .profiles()
        .into_iter()
        .find(|profile| profile["metadata"]["rank"] == 1);
    assert_eq!(failed.unwrap()["ended_by"], "exit");
}

#[test]
fn a_mistake_beneath_mpirun_gets_one_message() {
    let sandbox = Sandbox::new();
    let ranks = start(&sandbox, Way::BeneathMpirun, Mpi::OpenMpi, 3, Kokkos::V5);
    let run = ranks
        .arg("true")
        .env("KROOF_COMPONENTS", "memroy")
        .exits_with(2);
    assert_eq!(
        run.stderr.matches("did you mean memory").count(),
        1,
        "{run}"
    );
}

#[test]
fn ranks_beneath_mpirun_draw_one_roofline() {
    let sandbox = Sandbox::with_roofs();
    let kernels = Program::kokkos(Kokkos::V3, "examples/kernels.cpp").build();
    let ranks = sandbox
        .mpirun(Mpi::OpenMpi, 2)
        .arg(kroof())
        .args(["roofline", "-o", "out", "--"]);
    let run = ranks.arg(kernels).args(["triad", "10000", "20"]).succeeds();
    assert_eq!(run.stderr.matches("out/roofline").count(), 1, "{run}");
    let roofline = read_json(sandbox.path("out/roofline.json"));
    let points = roofline["points"].as_array().unwrap();
    let triad = points
        .iter()
        .find(|point| point["label"] == "triad")
        .unwrap();
    assert_near(number(&triad["flops"]) / number(&triad["calls"]), 2e4, 0.01);
}

#[test]
fn open_mpi_carries_the_settings_to_other_nodes() {
    let sandbox = Sandbox::new();
    let needs_other_node = r#"[ "$ON_OTHER_NODE$MINE" = yes1 ] && exec "$0" init kernel finalize"#;
    sandbox
        .kroof(["run", "-c", "cpu_clock", "--"])
        .args(Mpi::OpenMpi.launcher(2))
        .args([
            "--host",
            "127.0.0.2:2",
            "--mca",
            "oob_tcp_if_include",
            "lo",
            "--mca",
            "plm_rsh_agent",
        ])
        .arg(repository("tests/programs/run/remote-shell.sh"))
        .args(["sh", "-c", needs_other_node])
        .arg(Program::c(HOST).build())
        .env("OMPI_MCA_mca_base_env_list", "MINE=1")
        .succeeds();
    assert_one_run(&sandbox, 2);
    assert_eq!(
        sandbox.profiles()[1].component("cpu_clock")["status"],
        "active"
    );

    // These words are the program's, though with a dash they would be options of `mpirun`.
    sandbox
        .kroof(["run", "--"])
        .args(Mpi::OpenMpi.launcher(1))
        .args([
            "sh",
            "-c",
            "printenv OMPI_MCA_mca_base_env_list",
            "app",
            "x",
        ])
        .succeeds()
        .assert_stdout("KROOF_OUTPUT");

    let own_exports = sandbox
        .kroof(["run", "--"])
        .args(Mpi::OpenMpi.launcher(1))
        .args(["-x", "MINE=2", "printenv", "MINE"]);
    assert_eq!(own_exports.succeeds().stdout, "2\n");
}

/// What `srun -n 3` sets for one task of this step.
fn slurm_task(task: Invocation, step: usize, rank: usize) -> Invocation {
    let numbers = [
        ("SLURM_JOB_ID", 4242),
        ("SLURM_STEP_ID", step),
        ("SLURM_PROCID", rank),
        ("SLURM_LOCALID", rank),
        ("SLURM_NTASKS", 3),
        ("SLURM_STEP_NUM_TASKS", 3),
        ("SLURM_STEP_TASKS_PER_NODE", 3),
        ("SLURM_NODEID", 0),
    ];
    task.env("SLURM_JOB_NODELIST", "node1")
        .with(|command| command.envs(numbers.map(|(name, value)| (name, value.to_string()))))
}

#[test]
fn under_slurm_the_last_task_reports_and_a_missing_one_is_named() {
    let sandbox = Sandbox::new();
    let host = Program::c(HOST).build();
    let task = |step, rank| {
        let command = sandbox
            .kroof(["run", "--"])
            .arg(&host)
            .args(["init", "kernel", "finalize"]);
        slurm_task(command, step, rank).succeeds().stderr
    };
    assert_eq!(
        [2, 0, 1].map(|rank| task(0, rank).contains(SAVED)),
        [false, false, true]
    );
    assert_one_run(&sandbox, 3);

    assert!(task(1, 0).contains("kroof report kroof-output/slurm-4242.1"));
    assert!(!task(1, 2).contains(SAVED));
    assert_eq!(
        merged(&sandbox, "kroof-output")["ranks"]["missing"],
        serde_json::json!([1])
    );
}

#[test]
fn a_batch_script_is_not_a_rank_and_mpi_comes_before_slurm() {
    for way in WAYS {
        let sandbox = Sandbox::new();
        let batch = [
            ("SLURM_JOB_ID", "4242"),
            ("SLURM_JOB_NODELIST", "node1"),
            ("SLURM_PROCID", "0"),
            ("SLURM_NTASKS", "64"),
        ];
        let ranks = start(&sandbox, way, Mpi::OpenMpi, 2, Kokkos::V5)
            .arg(Program::c(HOST).build())
            .args(["init", "kernel", "finalize"]);
        // There is no Slurm here for Open MPI itself to ask.
        let run = ranks
            .env("OMPI_MCA_ras", "^slurm")
            .env("OMPI_MCA_plm", "^slurm")
            .with(|command| command.envs(batch))
            .succeeds();
        assert_one_run(&sandbox, 2);
        assert!(report(&sandbox, way, &run).contains("2 ranks"));
    }
}
