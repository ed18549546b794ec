//! Runs a program under the tool library, for `kroof run` and `kroof roofline`.
//!
//! The command stands either above an MPI launcher (`kroof run -- mpirun …`) or beneath one, once
//! for each rank (`mpirun kroof run -- …`). Either way one process reports, when all ranks are done.

mod environment;
mod input;
mod kokkos_variables;
mod last_rank;
mod messages;
mod part;
mod signals;
mod sys;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::File;
use std::os::unix::process::ExitStatusExt;
use std::path::{self, Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};
use std::time::Duration;
use std::{env, fs, thread};

use anyhow::{Context, Result, bail};
use kroof_components::REGISTRY;
use kroof_core::job::{self, Job};
use kroof_core::settings::{COMPONENTS, LAUNCHER, OUTPUT, RUN_ID, Settings};
use kroof_core::text::printable;

use crate::stderr::{say, shown};
use crate::tool_library;
pub use input::Input;
pub use kokkos_variables::{CURRENT as TOOLS_VARIABLE, OLD as OLD_TOOLS_VARIABLE};
pub use part::PartArgs;
pub use signals::hold_stop_signals;
use signals::{Heard, Relay};

/// A program to profile, and how.
#[derive(Clone, Copy, Debug, Default)]
pub struct Launch<'a> {
    /// The program and its arguments.
    pub command: &'a [OsString],
    /// Replaces `KROOF_OUTPUT`.
    pub output: Option<&'a Path>,
    /// Replaces `KROOF_COMPONENTS`.
    pub components: Option<&'a str>,
    /// Components to run besides those.
    pub also: &'a [&'a str],
    /// Further variables for the program.
    pub variables: &'a [(&'a str, &'a str)],
    /// Takes the program's output and errors, in place of the command's own.
    pub log: Option<&'a File>,
}

/// What a launch left behind.
#[derive(Debug)]
pub struct Finished {
    /// Where the results are.
    pub folder: PathBuf,
    /// This run's profiles. Empty if there are none, which has been explained on stderr, or if it
    /// falls to another rank's command to report them.
    pub profiles: Vec<PathBuf>,
    status: ExitStatus,
    heard: Heard,
}

impl Finished {
    /// Whether the program exited with 0.
    pub fn succeeded(&self) -> bool {
        self.status.success()
    }

    /// How it ended, such as `exit status: 3`.
    pub fn status(&self) -> ExitStatus {
        self.status
    }

    /// Whether a signal asked the job to end, even if the program then exited with 0.
    pub fn was_told_to_stop(&self) -> bool {
        self.heard.stop
    }

    /// The program's status as a shell gives it, for the command to end with.
    ///
    /// If Ctrl-C ended the program, it ends the command here too: only then does a shell loop stop.
    pub fn exit_code(&self) -> ExitCode {
        if self.heard.interrupt && self.status.signal() == Some(libc::SIGINT) {
            let _ = signal_hook::low_level::emulate_default_handler(libc::SIGINT);
        }
        let code = self
            .status
            .code()
            .or(self.status.signal().map(|signal| 128 + signal));
        ExitCode::from(code.unwrap_or(1) as u8)
    }
}

/// Whether an MPI launcher or `srun` started this process as one of its ranks.
pub fn beneath_mpi_launcher() -> bool {
    Job::detect(&Settings::default()).rank.is_some() && !in_interactive_step()
}

/// The shell of `srun --pty` has a rank's variables, but what is typed there runs alone.
fn in_interactive_step() -> bool {
    env::var_os("SLURM_PTY_PORT").is_some()
        && Job::detect(&Settings::default()).rank == Some(0)
        && ["OMPI_COMM_WORLD_RANK", "MPI_LOCALRANKID"]
            .iter()
            .all(|name| env::var_os(name).is_none())
}

impl Launch<'_> {
    /// Runs the program to its end, passing signals on.
    ///
    /// Fails, before starting it, on bad settings or a folder that cannot be written.
    pub fn run(&self) -> Result<Finished> {
        let Some((program, arguments)) = self.command.split_first() else {
            bail!("name the program to profile after `--`");
        };
        let mut variables = self.variables();
        let settings = settings_with(&variables);
        let job = place_in_run(&settings);
        let speaks_for_run = job.rank.is_none_or(|rank| rank == 0);
        refuse_bad_settings(&settings, speaks_for_run)?;

        let library = tool_library::install(&settings, speaks_for_run)?;
        let folder = job.output_folder(&settings);
        let made = make_writable(&folder)?;
        // The program may change its working folder.
        let absolute = path::absolute(&folder)?;
        let own_place = absolute.join(job::file_name_part(&job.run));
        let outer_reports =
            (settings.path(&LAUNCHER)).is_some_and(|outer| outer.parent() == Some(&absolute));
        variables.extend([
            (OUTPUT.name, absolute.clone().into()),
            (LAUNCHER.name, own_place.into()),
            (RUN_ID.name, job.run.clone().into()),
        ]);
        // Other ranks may be saving already, and a fixed KROOF_RUN_ID may have been used before.
        let earlier = if job.rank.is_some() {
            BTreeSet::new()
        } else {
            profiles_of_run(&folder, &job.run)
        };

        let mut command = Command::new(program);
        command.args(arguments).envs(variables);
        if let Some(log) = self.log {
            command.stdout(log.try_clone()?).stderr(log.try_clone()?);
        }
        environment::prepare(&mut command, self.command, &library);

        let mut relay = Relay::new().context("cannot watch for signals")?;
        let (status, started) = match relay.run(&mut command) {
            Ok(status) => (status, true),
            Err(error) => (messages::failed_start(program, &error), false),
        };
        if let Some(signal) = status.signal() {
            let name = signal_hook::low_level::signal_name(signal).unwrap_or("a signal");
            say(format!("{} was ended by {name}", shown(program)));
        }

        let (mut profiles, mut results) = (Vec::new(), folder.clone());
        if !outer_reports && reports_for_run(&job, &folder) && started {
            profiles.extend(&profiles_of_run(&folder, &job.run) - &earlier);
            let elsewhere = follow_links(&folder, &job.run);
            if let Some(other) = elsewhere
                .first()
                .and_then(|it| it.parent())
                .filter(|_| profiles.is_empty())
            {
                let here = env::current_dir().unwrap_or_default();
                results = Path::new(".").join(other.strip_prefix(here).unwrap_or(other));
            }
            profiles.extend(elsewhere);
            if profiles.is_empty() {
                messages::no_profile(self.command, status, &folder);
            }
        }
        if job.rank.is_none() {
            // Only what is still empty goes.
            let _ = made.iter().try_for_each(fs::remove_dir);
        }
        Ok(Finished {
            folder: results,
            profiles,
            status,
            heard: relay.heard(),
        })
    }

    /// The settings that the command line gives.
    fn variables(&self) -> Vec<(&str, OsString)> {
        let mut variables: Vec<_> = self
            .variables
            .iter()
            .map(|&(name, value)| (name, value.into()))
            .collect();
        variables.extend(self.output.map(|folder| (OUTPUT.name, folder.into())));
        variables.extend(self.components.map(|list| (COMPONENTS.name, list.into())));
        if !self.also.is_empty() {
            // A mistyped component must still be refused, so the list is kept as it was typed.
            let settings = settings_with(&variables);
            let typed = match settings.text(&COMPONENTS) {
                "" => kroof_core::component::DEFAULT_GROUP,
                typed => typed,
            };
            variables.push((
                COMPONENTS.name,
                format!("{typed},{}", self.also.join(",")).into(),
            ));
        }
        variables
    }
}

/// The settings as the program will see them.
fn settings_with(variables: &[(&str, OsString)]) -> Settings {
    let given = variables
        .iter()
        .map(|(name, value)| (name.into(), value.clone()));
    Settings::from_variables(env::vars_os().chain(given), REGISTRY)
}

/// Every rank finds the same mistake. The others give the MPI launcher time to end them over rank
/// 0's refusal, and repeat it only if that does not happen.
fn refuse_bad_settings(settings: &Settings, speaks_for_run: bool) -> Result<()> {
    let fatal = settings.problems().iter().filter(|problem| problem.fatal);
    let messages: Vec<_> = fatal.map(|problem| printable(&problem.message)).collect();
    if messages.is_empty() {
        return Ok(());
    }
    if !speaks_for_run {
        thread::sleep(Duration::from_secs(5));
    }
    bail!("{}", messages.join("\n"))
}

/// This command's place. Its `rank` is none unless those of other ranks share the run.
fn place_in_run(settings: &Settings) -> Job {
    let job = Job::detect(settings);
    if beneath_mpi_launcher() && job.ranks != Some(1) {
        return job;
    }
    let run = if settings.is_set(&RUN_ID) {
        job.run
    } else {
        job::new_run_id()
    };
    Job {
        run,
        ..Job::default()
    }
}

/// Whether it falls to this command to report, now that its program has ended.
fn reports_for_run(job: &Job, folder: &Path) -> bool {
    let Some(rank) = job.rank else { return true };
    let run = job::file_name_part(&job.run);
    let last = job
        .ranks
        .is_some_and(|ranks| last_rank::is_last(folder, &run, rank, ranks).unwrap_or(false));
    // No rank gets to be last if one is killed outright, or if the nodes do not share the folder.
    if !last && rank == 0 {
        say(format!(
            "rank 0 is done; when all are, see `kroof report {}`",
            shown(folder)
        ));
    }
    last
}

/// Makes `folder` and tries it. Returns the folders that were missing, innermost first.
pub fn make_writable(folder: &Path) -> Result<Vec<PathBuf>> {
    let missing = folder
        .ancestors()
        .take_while(|path| !path.as_os_str().is_empty() && !path.exists());
    let missing = missing.map(Path::to_owned).collect();
    fs::create_dir_all(folder)
        .and_then(|()| tempfile::tempfile_in(folder))
        .with_context(|| {
            format!(
                "cannot write in {} (name another folder with -o or {})",
                shown(folder),
                OUTPUT.name
            )
        })?;
    Ok(missing)
}

/// The profiles of `run` that the program's own settings sent elsewhere. It removes their links from `folder`.
fn follow_links(folder: &Path, run: &str) -> BTreeSet<PathBuf> {
    let (entries, prefix) = (
        fs::read_dir(folder).into_iter().flatten().flatten(),
        job::link_prefix(run),
    );
    let links = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(&prefix));
    let follow = |link: fs::DirEntry| {
        let profile = fs::read_link(link.path());
        let _ = fs::remove_file(link.path());
        profile.ok().filter(|it| it.is_file())
    };
    links.filter_map(follow).collect()
}

fn profiles_of_run(folder: &Path, run: &str) -> BTreeSet<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter(|entry| job::is_profile_of_run(&entry.file_name().to_string_lossy(), run))
        .map(|entry| entry.path())
        .collect()
}
