//! `kroof run`: profile a program and print its report.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::ValueHint;

use super::report::print_to_stderr;
use crate::launch::{Launch, PartArgs};
use crate::resolve::{Reader, SourceArgs};
use crate::stderr::{say, shown};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// What to measure, such as `cpu_clock,memory`; see `kroof list`. Replaces KROOF_COMPONENTS
    #[arg(short, long, value_name = "COMPONENTS")]
    components: Vec<String>,

    /// The folder for the profiles [default: one for each run under kroof-output/]
    #[arg(short, long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    output: Option<PathBuf>,

    #[command(flatten)]
    part: PartArgs,
    #[command(flatten)]
    source: SourceArgs,

    /// The program and its arguments, which reach it untouched
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD", value_hint = ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let components = (!args.components.is_empty()).then(|| args.components.join(","));
    let variables = Vec::from_iter(args.part.variables().chain(args.source.variable()));
    let launch = Launch {
        command: &args.command,
        output: args.output.as_deref(),
        components: components.as_deref(),
        variables: &variables,
        ..Launch::default()
    };
    let finished = launch.run()?;
    if !finished.profiles.is_empty() {
        // A report that fails must not hide the program's own status.
        if let Err(error) = print_to_stderr(&finished.profiles, &mut Reader::new(args.source)) {
            say(format!("cannot report: {error:#}"));
        }
        say(format!("saved in {}", shown(&finished.folder)));
    }
    Ok(finished.exit_code())
}
