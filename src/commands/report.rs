//! `kroof report`, and what the other commands that read profiles share with it.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use kroof_analysis::report::render;
use kroof_analysis::runs::{Run, find_runs, newest_run};
use kroof_analysis::section::Detail;
use kroof_analysis::terminal::Terminal;
use kroof_core::job::DEFAULT_OUTPUT;

use crate::resolve::{Reader, SourceArgs};
use crate::stderr::say;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Profiles, or folders of them; of several runs, the newest is taken
    #[arg(value_name = "PATH", default_value = DEFAULT_OUTPUT)]
    paths: Vec<PathBuf>,
    /// Write the report as one self-contained page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Show every row, not only the largest
    #[arg(long, conflicts_with = "html")]
    all: bool,
    #[command(flatten)]
    source: SourceArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let run = newest(&args.paths)?;
    let profile = Reader::new(args.source).load(&run)?;
    if let Some(file) = &args.html {
        write_output(file, &run, &kroof_plot::html::page(&profile))?;
    } else {
        let detail = if args.all {
            Detail::All
        } else {
            Detail::Largest
        };
        io::stdout().write_all(render(&profile, Terminal::of(io::stdout()), detail).as_bytes())?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Prints the report of each run that `files` hold, as `kroof run` does when its program has ended.
pub fn print_to_stderr(files: &[PathBuf], reader: &mut Reader) -> Result<()> {
    for run in find_runs(files)? {
        let report = render(
            &reader.load(&run)?,
            Terminal::of(io::stderr()),
            Detail::Largest,
        );
        io::stderr().write_all(format!("\n{report}\n").as_bytes())?;
    }
    Ok(())
}

/// The newest run beneath `paths`. If there are others, it says so.
pub fn newest(paths: &[PathBuf]) -> Result<Run> {
    let (run, note) = newest_run(paths)?;
    note.into_iter().for_each(say);
    Ok(run)
}

/// Writes what was made of `run` to `file`, or to stdout for `-`. It never replaces one of the run's profiles.
pub fn write_output(file: &Path, run: &Run, content: &str) -> Result<()> {
    if file == Path::new("-") {
        return Ok(io::stdout().write_all(content.as_bytes())?);
    }
    if let Ok(target) = file.canonicalize()
        && run
            .files()
            .any(|input| input.canonicalize().is_ok_and(|input| input == target))
    {
        bail!(
            "{} is one of the profiles being read; write to another file",
            file.display()
        );
    }
    let write = || {
        file.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        std::fs::write(file, content)
    };
    write().with_context(|| format!("cannot write {}", file.display()))?;
    say(format!("wrote {}", file.display()));
    Ok(())
}
