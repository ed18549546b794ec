//! `kroof run`: profile a program and print its report.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::ValueHint;

use crate::launch::Launch;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// What to measure, such as `cpu_clock,memory`; see `kroof list`. Replaces KROOF_COMPONENTS
    #[arg(short, long, value_name = "COMPONENTS")]
    components: Vec<String>,

    /// The folder for the profiles [default: one for each run under kroof-output/]
    #[arg(short, long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    output: Option<PathBuf>,

    /// The program and its arguments, which reach it untouched
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD", value_hint = ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let components = (!args.components.is_empty()).then(|| args.components.join(","));
    let launch = Launch {
        command: &args.command,
        output: args.output.as_deref(),
        components: components.as_deref(),
        print_report: true,
        ..Launch::default()
    };
    Ok(launch.run()?.exit_code())
}
