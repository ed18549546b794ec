//! What each launcher tells a rank about its place and its run.

use std::fs::File;
use std::io::Read;

use super::{Job, lineage};

/// The variables for the rank, the ranks, the rank on the node and the ranks on the node. MPI's come
/// before the batch systems', which under `mpirun` describe only its daemons.
#[rustfmt::skip]
const LAUNCHERS: [[&str; 4]; 9] = [
    ["OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"],
    ["MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_SIZE"],
    ["PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"],
    // Hydra with `-pmi-port`.
    ["PMI_ID", "", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"],
    // Cray's PMI.
    ["PMI_RANK", "PMI_SIZE", "PMI_LOCAL_RANK", "PMI_LOCAL_SIZE"],
    ["PALS_RANKID", "PALS_WORLD_SIZE", "PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE"],
    ["PMIX_RANK", "PMIX_SIZE", "PMIX_LOCAL_RANK", "PMIX_LOCAL_SIZE"],
    ["FLUX_TASK_RANK", "FLUX_JOB_SIZE", "FLUX_TASK_LOCAL_ID", ""],
    ["SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", ""],
];

/// A process's environment.
pub(super) struct Variables<'a>(pub &'a dyn Fn(&str) -> Option<String>);

impl Variables<'_> {
    fn text(&self, name: &str) -> Option<String> {
        let value = self.0(name).map(|value| value.trim().to_owned());
        value.filter(|value| !value.is_empty())
    }

    fn number(&self, name: &str) -> Option<u32> {
        self.text(name)?.parse().ok()
    }

    /// The place, without its run. Launchers that agree on the rank fill each other's gaps.
    pub fn place(&self) -> Job {
        // A batch script has SLURM_PROCID too, but no ordinary step.
        let in_batch_script =
            self.slurm_step().is_none() && self.text("SLURM_JOB_NODELIST").is_some();
        // Beneath Hydra, a batch system's tasks are its proxies.
        let is_proxy = self.number("MPI_LOCALRANKID").is_some() && self.text("PMI_PORT").is_some();
        let is_slurm_task = !in_batch_script && !is_proxy;
        let places = (LAUNCHERS.iter())
            .filter(|names| match names[0] {
                "SLURM_PROCID" => is_slurm_task,
                "FLUX_TASK_RANK" => !is_proxy,
                _ => true,
            })
            .map(|names| names.map(|name| self.number(name)));
        let mut known = [None; 4];
        for place in places.filter(|place| place[0].is_some()) {
            let agrees = |at: usize| known[at].zip(place[at]).is_none_or(|(a, b)| a == b);
            if agrees(0) && agrees(1) {
                known = std::array::from_fn(|at| known[at].or(place[at]));
            }
        }
        let mut job = Job::default();
        [job.rank, job.ranks, job.local_rank, job.local_ranks] = known;
        let is_by = |name| job.rank.is_some() && job.rank == self.number(name);
        if is_by("PALS_RANKID") {
            job.ranks = job.ranks.or_else(|| pals_ranks(&self.text("PALS_APINFO")?));
        }
        if self.is_flux_task(&job) {
            // Flux spreads tasks evenly where it can.
            let spread = job.ranks.zip(self.number("FLUX_JOB_NNODES"));
            let even = spread.filter(|&(ranks, nodes)| ranks.checked_rem(nodes) == Some(0));
            job.local_ranks = job.local_ranks.or(even.map(|(ranks, nodes)| ranks / nodes));
        } else if is_by("SLURM_PROCID") && is_slurm_task {
            job.ranks = job.ranks.or(self.number("SLURM_NTASKS"));
            let layout =
                (self.text("SLURM_STEP_TASKS_PER_NODE")).or(self.text("SLURM_TASKS_PER_NODE"));
            let on_node = || tasks_on_node(&layout?, self.number("SLURM_NODEID")?);
            job.local_ranks = job.local_ranks.or_else(on_node);
        }
        job
    }

    /// A name that all ranks of `job` arrive at; none if it is no rank.
    pub fn run_of(&self, job: &Job) -> Option<String> {
        job.rank?;
        let slurm_job = self.text("SLURM_JOB_ID").or(self.text("SLURM_JOBID"));
        let flux_job = || {
            let id = self.text("FLUX_JOB_ID_PATH").or(self.text("FLUX_JOB_ID"))?;
            let id = id.trim_start_matches('/').replace('ƒ', "f");
            self.is_flux_task(job).then(|| format!("flux-{id}"))
        };
        let own_ids = ["PALS_APID", "PMI_KVSNAME", "PMI_JOBID"];
        // A Flux instance may itself be a step of Slurm's.
        flux_job()
            .or_else(|| self.pmix_namespace())
            .or_else(|| self.text("I_MPI_HYDRA_UUID"))
            .or_else(|| {
                Some(format!(
                    "slurm-{}.{}",
                    slurm_job.as_ref()?,
                    self.slurm_step()?
                ))
            })
            .or_else(|| own_ids.into_iter().find_map(|name| self.text(name)))
            .or_else(hydra_run)
            .or_else(|| Some(format!("slurm-{}", slurm_job.as_ref()?)))
            .or_else(|| {
                Some(format!(
                    "mpi-{}",
                    lineage::name(lineage::ancestors().next()?)?
                ))
            })
    }

    fn is_flux_task(&self, job: &Job) -> bool {
        let place = ["FLUX_TASK_RANK", "FLUX_JOB_SIZE"].map(|name| self.number(name));
        job.rank.is_some() && place == [job.rank, job.ranks]
    }

    fn slurm_step(&self) -> Option<u32> {
        let step = self.number("SLURM_STEP_ID").or(self.number("SLURM_STEPID"));
        step.filter(|&step| step < 0xffff_fff0)
    }

    fn pmix_namespace(&self) -> Option<String> {
        let namespace = self.text("PMIX_NAMESPACE")?;
        // Open MPI 4's namespaces recur; its transport key does not.
        Some(match self.text("OMPI_MCA_orte_precondition_transports") {
            Some(key) => format!("{namespace}-{key:.8}"),
            None => namespace,
        })
    }
}

/// Reads Slurm's `4(x2),3`: four tasks on each of two nodes, then three.
fn tasks_on_node(layout: &str, mut node: u32) -> Option<u32> {
    for group in layout.split(',') {
        let (tasks, nodes) = group
            .trim_end_matches(')')
            .split_once("(x")
            .unwrap_or((group, "1"));
        match node.checked_sub(nodes.parse().ok()?) {
            Some(later) => node = later,
            None => return tasks.parse().ok(),
        }
    }
    None
}

/// PALS has the number of ranks only in the file that describes the application to Cray's PMI.
fn pals_ranks(path: &str) -> Option<u32> {
    /// Where its header has the file's size, and the number of processes.
    const FIELDS: [usize; 2] = [8, 80];
    let (mut file, mut header) = (File::open(path).ok()?, [0; 84]);
    file.read_exact(&mut header).ok()?;
    let size = u64::from_ne_bytes(*header[FIELDS[0]..].first_chunk()?);
    let ranks = u32::from_ne_bytes(*header[FIELDS[1]..].first_chunk()?);
    (size == file.metadata().ok()?.len() && u64::from(ranks) < size).then_some(ranks)
}

/// MPICH's launcher names no run, but its proxy on every node is given `mpiexec`'s address.
fn hydra_run() -> Option<String> {
    lineage::ancestors().find_map(|process| {
        let command = std::fs::read(format!("/proc/{process}/cmdline")).ok()?;
        let command = String::from_utf8_lossy(&command);
        let after = |flag| {
            let mut words = command.split('\0').skip_while(move |&word| word != flag);
            words.nth(1)
        };
        let upstream = || Some([after("--upstream-host")?, after("--upstream-port")?].join(":"));
        let address = after("--control-port")
            .map(String::from)
            .or_else(upstream)?;
        Some(format!("hydra-{address}"))
    })
}
