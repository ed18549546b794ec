//! A process's place in a parallel run, from its launcher's variables, without linking MPI.

use std::path::PathBuf;
use std::time::SystemTime;

use jiff::{Timestamp, tz::Offset};

use crate::settings::{OUTPUT, OUTPUT_PREFIX, RUN_ID, Settings};

/// The folder that holds one folder for each run, unless `KROOF_OUTPUT` says otherwise.
pub const DEFAULT_OUTPUT: &str = "kroof-output";

/// The variables for the rank, the ranks, the rank on the node and the ranks on the node. MPI's come
/// before Slurm's, which under `mpirun` describe only its daemons.
const LAUNCHERS: [[&str; 4]; 6] = [
    [
        "OMPI_COMM_WORLD_RANK",
        "OMPI_COMM_WORLD_SIZE",
        "OMPI_COMM_WORLD_LOCAL_RANK",
        "OMPI_COMM_WORLD_LOCAL_SIZE",
    ],
    [
        "MV2_COMM_WORLD_RANK",
        "MV2_COMM_WORLD_SIZE",
        "MV2_COMM_WORLD_LOCAL_RANK",
        "MV2_COMM_WORLD_LOCAL_SIZE",
    ],
    ["PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"],
    [
        "PALS_RANKID",
        "PALS_WORLD_SIZE",
        "PALS_LOCAL_RANKID",
        "PALS_LOCAL_SIZE",
    ],
    [
        "PMIX_RANK",
        "PMIX_SIZE",
        "PMIX_LOCAL_RANK",
        "PMIX_LOCAL_SIZE",
    ],
    ["SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", ""],
];

/// A process's place in a run.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Job {
    /// The same on every rank.
    pub run: String,
    /// None unless an MPI launcher or `srun` started the process.
    pub rank: Option<u32>,
    /// How many ranks there are.
    pub ranks: Option<u32>,
    /// The rank among those on this node.
    pub local_rank: Option<u32>,
    /// How many ranks share this node.
    pub local_ranks: Option<u32>,
}

impl Job {
    /// This process's place. Outside any launcher, each call makes up a new run.
    pub fn detect(settings: &Settings) -> Self {
        Self::from_variables(settings, &|name| std::env::var(name).ok())
    }

    /// The place that `variable` describes.
    pub fn from_variables(settings: &Settings, variable: &dyn Fn(&str) -> Option<String>) -> Self {
        let text = |name: &str| {
            variable(name)
                .map(|value| value.trim().to_owned())
                .filter(|value| !value.is_empty())
        };
        let number = |name: &str| text(name)?.parse::<u32>().ok();
        // A batch script has SLURM_PROCID too, but no ordinary step.
        let step = number("SLURM_STEP_ID")
            .or(number("SLURM_STEPID"))
            .filter(|&step| step < 0xffff_fff0);
        let slurm_job = text("SLURM_JOB_ID").or(text("SLURM_JOBID"));
        let in_batch_script = step.is_none() && text("SLURM_JOB_NODELIST").is_some();
        let launcher = LAUNCHERS.iter().find(|names| {
            number(names[0]).is_some() && !(names[0] == "SLURM_PROCID" && in_batch_script)
        });

        let mut job = Self::default();
        if let Some(names) = launcher {
            [job.rank, job.ranks, job.local_rank, job.local_ranks] = names.map(number);
            if job.rank == number("SLURM_PROCID") {
                job.ranks = job
                    .ranks
                    .or(number("SLURM_STEP_NUM_TASKS"))
                    .or(number("SLURM_NTASKS"));
                job.local_rank = job.local_rank.or(number("SLURM_LOCALID"));
                let layout = text("SLURM_STEP_TASKS_PER_NODE").or(text("SLURM_TASKS_PER_NODE"));
                job.local_ranks = job
                    .local_ranks
                    .or_else(|| tasks_on_node(&layout?, number("SLURM_NODEID")?));
            }
        }
        let shared_by_ranks = || {
            job.rank?;
            let namespace = text("PMIX_NAMESPACE").map(|namespace| {
                // Open MPI 4's namespaces recur; its transport key does not.
                let key = text("OMPI_MCA_orte_precondition_transports").unwrap_or_default();
                [namespace, key.chars().take(8).collect()]
                    .join("-")
                    .trim_end_matches('-')
                    .to_owned()
            });
            namespace
                .or_else(|| Some(format!("slurm-{}.{}", slurm_job.as_ref()?, step?)))
                .or_else(|| {
                    text("PALS_APID")
                        .or(text("PMI_KVSNAME"))
                        .or(text("PMI_JOBID"))
                })
                .or_else(hydra_run)
                .or_else(|| Some(format!("slurm-{}", slurm_job.as_ref()?)))
                .or_else(|| Some(format!("mpi-{}", std::os::unix::process::parent_id())))
        };
        let given = settings
            .is_set(&RUN_ID)
            .then(|| settings.text(&RUN_ID).to_owned());
        job.run = given.or_else(shared_by_ranks).unwrap_or_else(new_run_id);
        job
    }

    /// The folder for this run's results.
    pub fn output_folder(&self, settings: &Settings) -> PathBuf {
        settings
            .path(&OUTPUT)
            .unwrap_or_else(|| PathBuf::from(DEFAULT_OUTPUT).join(file_name_part(&self.run)))
    }

    /// The name of this process's profile. `attempt` rises until the name is one that no file has.
    pub fn profile_name(&self, settings: &Settings, attempt: u32) -> String {
        let prefix = match settings.text(&OUTPUT_PREFIX) {
            "" => String::new(),
            prefix => file_name_part(prefix) + "+",
        };
        let (run, rank, pid) = (
            file_name_part(&self.run),
            self.rank.unwrap_or(0),
            std::process::id(),
        );
        let repeat = if attempt == 0 {
            String::new()
        } else {
            format!(".{attempt}")
        };
        format!("profile-{prefix}{run}.rank{rank}.{pid}{repeat}.json")
    }
}

/// Whether `file_name` is one that [`Job::profile_name`] gives to a process of `run`.
pub fn is_profile_of_run(file_name: &str, run: &str) -> bool {
    let middle = file_name
        .strip_prefix("profile-")
        .and_then(|name| name.strip_suffix(".json"));
    middle
        .and_then(|middle| middle.rsplit_once(".rank"))
        .is_some_and(|(start, _)| start.rsplit('+').next() == Some(&file_name_part(run)))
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

/// MPICH's launcher names no run, but its proxy on every node is given `mpiexec`'s address.
fn hydra_run() -> Option<String> {
    let mut process = std::os::unix::process::parent_id();
    for _ in 0..16 {
        let command = std::fs::read(format!("/proc/{process}/cmdline")).ok()?;
        let command = String::from_utf8_lossy(&command);
        let after = |flag| {
            command
                .split('\0')
                .skip_while(move |&word| word != flag)
                .nth(1)
        };
        if let Some(address) = after("--control-port") {
            return Some(format!("hydra-{address}"));
        }
        if let (Some(host), Some(port)) = (after("--upstream-host"), after("--upstream-port")) {
            return Some(format!("hydra-{host}:{port}"));
        }
        let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
        process = status
            .lines()
            .find_map(|line| line.strip_prefix("PPid:"))?
            .trim()
            .parse()
            .ok()?;
    }
    None
}

/// A name for a new run: the UTC date and time, and this process's id.
pub fn new_run_id() -> String {
    let now = Offset::UTC.to_datetime(Timestamp::try_from(SystemTime::now()).unwrap_or_default());
    // Field by field, since `strftime` would add its whole formatter to the tool library.
    let (year, month, day) = (now.year(), now.month(), now.day());
    let (hour, minute, second) = (now.hour(), now.minute(), now.second());
    format!(
        "{year}{month:02}{day:02}-{hour:02}{minute:02}{second:02}-{}",
        std::process::id()
    )
}

/// `text` cut down to what is safe in a file's name.
pub fn file_name_part(text: &str) -> String {
    let safe = |c: char| {
        if c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.') {
            c
        } else {
            '_'
        }
    };
    let name: String = text.chars().take(100).map(safe).collect();
    if name.starts_with('.') {
        format!("_{name}")
    } else {
        name
    }
}
