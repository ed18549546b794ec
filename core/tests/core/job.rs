use kroof_core::component::Descriptor;
use kroof_core::job::{Job, file_name_part, is_profile_of_run};
use kroof_core::settings::Settings;

fn job(variables: &str) -> Job {
    let pairs: Vec<_> = variables
        .split(' ')
        .filter_map(|pair| pair.split_once('='))
        .collect();
    let settings = Settings::from_variables(pairs.clone(), &[] as &[&Descriptor]);
    Job::from_variables(&settings, &|name| {
        Some(pairs.iter().find(|pair| pair.0 == name)?.1.into())
    })
}

const STEP: &str = "SLURM_JOB_ID=77 SLURM_STEP_ID=2 SLURM_PROCID=9 SLURM_STEP_NUM_TASKS=11 SLURM_LOCALID=1 SLURM_NODEID=2 SLURM_STEP_TASKS_PER_NODE=4(x2),3";

#[test]
fn srun_gives_the_place_and_the_run() {
    let expected = Job {
        run: "slurm-77.2".into(),
        rank: Some(9),
        ranks: Some(11),
        local_rank: Some(1),
        local_ranks: Some(3),
        forked_from: None,
    };
    assert_eq!(job(STEP), expected);
}

#[test]
fn mpi_comes_before_slurm_and_the_users_id_before_both() {
    let mpi = format!("OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=6 PMIX_NAMESPACE=ns {STEP}");
    assert_eq!(
        job(&mpi),
        Job {
            run: "ns".into(),
            rank: Some(5),
            ranks: Some(6),
            ..Job::default()
        }
    );
    assert_eq!(job(&format!("KROOF_RUN_ID=mine {mpi}")).run, "mine");
}

#[test]
fn each_launchers_own_variables_give_the_place_and_the_run() {
    let flux =
        "FLUX_JOB_ID=ƒ2Ab FLUX_JOB_SIZE=8 FLUX_JOB_NNODES=2 FLUX_TASK_RANK=5 FLUX_TASK_LOCAL_ID=1";
    let hydra = "MPI_LOCALRANKID=1 MPI_LOCALNRANKS=4 I_MPI_HYDRA_UUID=u-1";
    let pals = "PALS_APID=ap PALS_RANKID=5 PALS_LOCAL_RANKID=1 PALS_LOCAL_SIZE=4";
    for (variables, run, ranks) in [
        (flux.to_owned(), "flux-f2Ab", Some(8)),
        // The instance of Flux is a step of Slurm's, in which this node's broker is task 5.
        (
            format!("{flux} PMI_RANK=5 PMI_SIZE=8 SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_PROCID=5"),
            "flux-f2Ab",
            Some(8),
        ),
        (format!("{hydra} PMI_RANK=5 PMI_SIZE=8"), "u-1", Some(8)),
        (format!("{hydra} PMI_ID=5 PMI_PORT=n2:4000"), "u-1", None),
        (format!("{pals} PMI_RANK=5 PMI_SIZE=8"), "ap", Some(8)),
        (
            "PALS_APID=ap PMI_RANK=5 PMI_LOCAL_RANK=1 PMI_LOCAL_SIZE=4".into(),
            "ap",
            None,
        ),
    ] {
        let (rank, local_rank, local_ranks) = (Some(5), Some(1), Some(4));
        let expected = Job {
            run: run.into(),
            rank,
            ranks,
            local_rank,
            local_ranks,
            forked_from: None,
        };
        assert_eq!(job(&variables), expected, "{variables}");
    }
}

#[test]
fn pals_has_the_number_of_ranks_in_its_file() {
    // The header of Slurm's and Flux's `pals_header_t`, with its `total_size` and `npes`.
    let mut bytes = [0; 400];
    bytes[8..16].copy_from_slice(&400_u64.to_ne_bytes());
    bytes[80..84].copy_from_slice(&12_u32.to_ne_bytes());
    let path = format!("{}/apinfo", env!("CARGO_TARGET_TMPDIR"));
    let ranks = |bytes: &[u8]| {
        std::fs::write(&path, bytes).unwrap();
        job(&format!("PALS_RANKID=5 PALS_APINFO={path}")).ranks
    };
    assert_eq!([ranks(&bytes), ranks(&bytes[..300])], [Some(12), None]);
}

#[test]
fn hydras_proxies_do_not_lend_their_number_to_a_rank() {
    let first = job(
        "PMI_ID=0 PMI_PORT=n1:9 MPI_LOCALRANKID=0 SLURM_PROCID=0 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=2",
    );
    assert_eq!((first.rank, first.ranks), (Some(0), None));
}

#[test]
fn a_batch_script_is_not_a_rank() {
    let script = job("SLURM_JOB_ID=77 SLURM_JOB_NODELIST=n1 SLURM_PROCID=0 SLURM_NTASKS=64");
    assert_eq!((script.rank, script.ranks), (None, None));
    assert!(!script.run.contains("slurm"));
}

#[test]
fn file_names_are_safe_and_tell_their_run() {
    assert_eq!(file_name_part("../a b/é"), "_.._a_b__");
    let name = job(STEP).profile_name(&Settings::default(), 1);
    assert!(is_profile_of_run(&name, "slurm-77.2") && !is_profile_of_run(&name, "slurm-77.21"));
    assert!(!is_profile_of_run(&name, "77.2"));
    assert!(is_profile_of_run("profile-night-+1.rank0.5.json", "1"));
}

#[test]
fn a_run_outside_mpi_is_named_by_its_time() {
    let now = || {
        let date = std::process::Command::new("date")
            .args(["-u", "+%Y%m%d-%H%M%S"])
            .output();
        String::from_utf8(date.unwrap().stdout).unwrap()
    };
    let (before, id, after) = (now(), kroof_core::job::new_run_id(), now());
    assert!((before.trim()..=after.trim()).contains(&&id[..15]), "{id}");
}
