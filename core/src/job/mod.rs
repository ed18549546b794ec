//! A process's place in a parallel run, from its launcher's variables, without linking MPI.

mod launchers;
mod lineage;

use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;
use std::time::SystemTime;

use jiff::{Timestamp, tz::Offset};

use self::launchers::Variables;
use crate::settings::{OUTPUT, OUTPUT_PREFIX, RUN_ID, Settings};

/// The folder that holds one folder for each run, unless `KROOF_OUTPUT` says otherwise.
pub const DEFAULT_OUTPUT: &str = "kroof-output";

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
    /// In a forked worker, the process that started the program.
    pub forked_from: Option<u32>,
}

impl Job {
    /// This process's place. Outside any launcher, it is a run with the workers that it forks.
    pub fn detect(settings: &Settings) -> Self {
        Self::from_variables(settings, &|name| std::env::var(name).ok())
    }

    /// The place that `variable` describes.
    pub fn from_variables(settings: &Settings, variable: &dyn Fn(&str) -> Option<String>) -> Self {
        let variables = Variables(variable);
        let mut job = variables.place();
        job.forked_from = lineage::founder();
        let given = (settings.is_set(&RUN_ID)).then(|| settings.text(&RUN_ID).to_owned());
        job.run = (given.or_else(|| variables.run_of(&job)))
            .or_else(|| lineage::name(job.forked_from.or_else(|| lineage::line().next())?))
            .unwrap_or_else(new_run_id);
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

/// How the names begin of the links that lead the command of `run` to profiles that were saved elsewhere.
pub fn link_prefix(run: &str) -> String {
    format!(".elsewhere-{}+", file_name_part(run))
}

/// A name for a new run: the UTC date and time, and a random number, since process ids recur
/// in other containers and on other nodes.
pub fn new_run_id() -> String {
    let now = SystemTime::now();
    run_id(now, RandomState::new().hash_one(now))
}

fn run_id(start: SystemTime, number: u64) -> String {
    let now = Offset::UTC.to_datetime(Timestamp::try_from(start).unwrap_or_default());
    // Field by field, since `strftime` would add its whole formatter to the tool library.
    let (year, month, day) = (now.year(), now.month(), now.day());
    let (hour, minute, second) = (now.hour(), now.minute(), now.second());
    format!(
        "{year}{month:02}{day:02}-{hour:02}{minute:02}{second:02}-{:08x}",
        number as u32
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
