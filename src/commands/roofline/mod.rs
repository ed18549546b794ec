//! `kroof roofline`: the verdict table and the plot, of a program or of saved profiles.

mod exact;
mod files;
mod roofs;
pub mod separator;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use kroof_analysis::roofline::{Roofline, Survey};
use kroof_analysis::runs::{Run, newest_run};
use kroof_analysis::terminal::Terminal;
use kroof_components::REGISTRY;
use kroof_core::profile::Profile;
use kroof_core::settings::{SIMULATE_CACHE, Settings};

use super::ceilings::this_host;
use super::report;
use crate::launch::{Finished, Launch, make_writable};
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
    output: Option<PathBuf>,
    /// Components to run besides the roofline's; see `kroof list`
    #[arg(short, long, conflicts_with = "paths")]
    components: Vec<String>,
    /// Run the program twice: once to time it, and once to count every launch
    #[arg(long, conflicts_with = "paths")]
    exact: bool,
    /// Simulate this machine's caches, for a point at each memory level
    #[arg(long, conflicts_with = "paths")]
    simulate_cache: bool,
    /// Saved profiles, or folders of them
    #[arg(
        value_name = "PATH",
        conflicts_with = "command",
        required_unless_present = "command"
    )]
    paths: Vec<PathBuf>,
    /// The program and its arguments
    #[arg(last = true)]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    if args.command.is_empty() {
        draw_saved(&args)
    } else {
        profile_and_draw(&args)
    }
}

fn draw_saved(args: &Args) -> Result<ExitCode> {
    let run = report::newest(&args.paths)?;
    let folder = args.output.as_deref().unwrap_or(run.folder());
    make_writable(folder)?;
    let (roofline, _) = roofline_of(&run, false)?;
    files::write_roofline(&roofline, folder)?;
    io::stdout().write_all(roofline.table(&Terminal::of(io::stdout())).as_bytes())?;
    say_where(folder);
    Ok(ExitCode::SUCCESS)
}

fn profile_and_draw(args: &Args) -> Result<ExitCode> {
    let simulate = args.simulate_cache.then_some((SIMULATE_CACHE.name, "on"));
    let components = (!args.components.is_empty()).then(|| args.components.join(","));
    let launch = Launch {
        command: &args.command,
        output: args.output.as_deref(),
        components: components.as_deref(),
        also: &["roofline"],
        variables: simulate.as_slice(),
    };
    let (finished, second) = if args.exact {
        exact::run_twice(launch)?
    } else {
        (launch.run()?, None)
    };
    let last = second.as_ref().unwrap_or(&finished);
    match draw_finished(&finished, last.was_told_to_stop()) {
        Err(error) if last.succeeded() => return Err(error),
        // The program's own failure is the one to end with.
        Err(error) => say(format!("{error:#}")),
        Ok(()) => {}
    }
    Ok(last.exit_code())
}

fn draw_finished(finished: &Finished, was_told_to_stop: bool) -> Result<()> {
    if finished.profiles.is_empty() {
        return Ok(());
    }
    let (run, _) = newest_run(&finished.profiles)?;
    let (roofline, supplier) = roofline_of(&run, was_told_to_stop)?;
    let saved = files::add_roofs(run.files(), &supplier.supplied)
        .and_then(|()| files::write_roofline(&roofline, &finished.folder));
    // With standard error gone, the files still hold everything.
    let _ = report::print_to_stderr(&finished.profiles);
    let table = roofline.table(&Terminal::of(io::stderr()));
    let _ = io::stderr().write_all(table.as_bytes());
    saved.inspect(|()| say_where(&finished.folder))
}

/// The roofline of `run`, and what became of its missing roofs.
fn roofline_of(run: &Run, was_told_to_stop: bool) -> Result<(Roofline, Supplier)> {
    let mut survey = Survey::default();
    let mut hindrance = was_told_to_stop.then_some("the run was told to stop");
    let host = this_host();
    for profile in run.profiles() {
        let profile = profile?;
        survey.add(&profile);
        if is_running_here(&profile, &host) {
            hindrance = Some("the program is still running here, and would compete");
        }
    }
    let mut supplier = Supplier::new(&Settings::from_environment(REGISTRY), hindrance);
    let mut roofline = survey.finish(|machine| supplier.supply(machine));
    roofline
        .notes
        .extend(supplier.notes.iter().take(3).cloned());
    Ok((roofline, supplier))
}

fn is_running_here(profile: &Profile, host: &str) -> bool {
    let Profile {
        metadata, ended_by, ..
    } = profile;
    ended_by == "checkpoint"
        && metadata.host == host
        && Path::new(&format!("/proc/{}", metadata.pid)).exists()
}

fn say_where(folder: &Path) {
    say(format!(
        "the plot is {}, with .png, .json and .csv beside it",
        folder.join("roofline.svg").display()
    ));
}
