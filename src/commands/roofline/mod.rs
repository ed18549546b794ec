//! `kroof roofline`: the verdict table and the plot, of a program or of saved profiles.
//!
//! `kroof explain` takes the same arguments, and shows the same [`Study`] in another way.

mod exact;
mod files;
mod roofs;
pub mod separator;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use kroof_analysis::explain::Conditions;
use kroof_analysis::roofline::Roofline;
use kroof_analysis::runs::{Run, newest_run};
use kroof_analysis::terminal::Terminal;
use kroof_components::REGISTRY;
use kroof_core::profile::Profile;
use kroof_core::settings::{SIMULATE_CACHE, Settings};

use super::ceilings::this_host;
use super::report;
use crate::launch::{Finished, Launch, PartArgs, make_writable};
use crate::resolve::{Reader, SourceArgs, gather};
use crate::stderr::say;
use roofs::Supplier;

#[derive(Debug, clap::Args)]
#[command(
    override_usage = "kroof roofline [OPTIONS] -- <COMMAND>...\n       kroof roofline [-o <DIR>] <PATH>...",
    arg_required_else_help = true
)]
pub struct Args {
    /// The folder for the results [default: a new one under kroof-output/, or that of the profiles]
    #[arg(short, long, value_name = "DIR")]
    pub output: Option<PathBuf>,
    /// Components to run besides the roofline's; see `kroof list`
    #[arg(short, long, conflicts_with = "paths")]
    components: Vec<String>,
    /// Run the program twice: once to time it, and once to count every launch
    #[arg(long, conflicts_with = "paths")]
    exact: bool,
    /// Simulate this machine's caches, for a point at each memory level
    #[arg(long, conflicts_with = "paths")]
    simulate_cache: bool,
    #[command(flatten)]
    part: PartArgs,
    #[command(flatten)]
    source: SourceArgs,
    /// Saved profiles, or folders of them
    #[arg(
        value_name = "PATH",
        conflicts_with = "command",
        required_unless_present = "command"
    )]
    pub paths: Vec<PathBuf>,
    /// The program and its arguments
    #[arg(last = true)]
    command: Vec<OsString>,
}

/// What a run's profiles come to.
pub struct Study {
    pub roofline: Roofline,
    pub conditions: Conditions,
}

pub fn run(args: Args) -> Result<ExitCode> {
    if args.has_program() {
        return args.profile(&[], |study, finished, reader| {
            // With standard error gone, the files still hold everything.
            let _ = report::print_to_stderr(&finished.profiles, reader);
            let table = study.roofline.table(&Terminal::of(io::stderr()));
            let _ = io::stderr().write_all(table.as_bytes());
        });
    }
    let run = report::newest(&args.paths)?;
    let folder = args.output.as_deref().unwrap_or(run.folder());
    let Study { roofline, .. } = args.study_saved(&run, Some(folder))?;
    io::stdout().write_all(roofline.table(&Terminal::of(io::stdout())).as_bytes())?;
    say_where(folder);
    Ok(ExitCode::SUCCESS)
}

impl Args {
    pub fn has_program(&self) -> bool {
        !self.command.is_empty()
    }

    /// Studies a saved run, and writes the roofline's files in `folder` if there is one.
    pub fn study_saved(&self, run: &Run, folder: Option<&Path>) -> Result<Study> {
        folder.map(make_writable).transpose()?;
        let (study, supplier) = study(run, &mut Reader::new(self.source), false)?;
        // Diagnoses rest on roofs and latencies, so those must travel with the code.
        let add =
            |profile: &mut Profile| !profile.code.modules.is_empty() && supplier.add_to(profile);
        for file in run.files().filter(|_| supplier.has_supplied()) {
            crate::resolve::update_if_safe(file, add);
        }
        if let Some(folder) = folder {
            files::write_roofline(&study.roofline, folder)?;
        }
        Ok(study)
    }

    /// Runs the program with `more` variables, writes the roofline's files, and has `show` print the result.
    pub fn profile(
        &self,
        more: &[(&str, &str)],
        show: impl FnOnce(&Study, &Finished, &mut Reader),
    ) -> Result<ExitCode> {
        let simulate = self.simulate_cache.then_some((SIMULATE_CACHE.name, "on"));
        let variables = Vec::from_iter(
            self.part
                .variables()
                .chain(simulate)
                .chain(more.iter().copied())
                .chain(self.source.variable()),
        );
        let components = (!self.components.is_empty()).then(|| self.components.join(","));
        let launch = Launch {
            command: &self.command,
            output: self.output.as_deref(),
            components: components.as_deref(),
            also: &["roofline"],
            variables: &variables,
            log: None,
        };
        let (finished, second) = if self.exact {
            exact::run_twice(launch)?
        } else {
            (launch.run()?, None)
        };
        let last = second.as_ref().unwrap_or(&finished);
        let draw = || -> Result<()> {
            let (run, _) = newest_run(&finished.profiles)?;
            let mut reader = Reader::new(self.source);
            let (study, supplier) = study(&run, &mut reader, last.was_told_to_stop())?;
            let saved = files::add_roofs(run.files(), &supplier)
                .and_then(|()| files::write_roofline(&study.roofline, &finished.folder));
            show(&study, &finished, &mut reader);
            saved.inspect(|()| say_where(&finished.folder))
        };
        match (!finished.profiles.is_empty()).then(draw) {
            Some(Err(error)) if last.succeeded() => return Err(error),
            // The program's own failure is the one to end with.
            Some(Err(error)) => say(format!("{error:#}")),
            _ => {}
        }
        Ok(last.exit_code())
    }
}

/// The study of `run`, and what became of its missing roofs.
fn study(run: &Run, reader: &mut Reader, was_told_to_stop: bool) -> Result<(Study, Supplier)> {
    let mut conditions = Conditions::default();
    let mut hindrance = was_told_to_stop.then_some("the run was told to stop");
    let host = this_host();
    let gathered = gather(run, |profile| {
        conditions.add(profile);
        if is_running_here(profile, &host) {
            hindrance = Some("the program is still running here, and would compete");
        }
    })?;
    let mut supplier = Supplier::new(&Settings::from_environment(REGISTRY), hindrance);
    let mut roofline = reader.roofline(gathered, |machine| supplier.supply(machine));
    roofline
        .notes
        .extend(supplier.notes.iter().take(3).cloned());
    Ok((
        Study {
            roofline,
            conditions,
        },
        supplier,
    ))
}

fn is_running_here(profile: &Profile, host: &str) -> bool {
    let Profile {
        metadata, ended_by, ..
    } = profile;
    ended_by == "checkpoint"
        && metadata.host == host
        && Path::new(&format!("/proc/{}", metadata.pid)).exists()
}

pub fn say_where(folder: &Path) {
    say(format!(
        "the plot is {}, with .png, .json and .csv beside it",
        folder.join("roofline.svg").display()
    ));
}
