//! `kroof completions`: a completion script for a shell.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The shell, as in `source <(kroof completions bash)`
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn run(args: Args) -> Result<ExitCode> {
    // The generator panics when it cannot write, so it never gets the pipe itself.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut crate::Cli::command(), "kroof", &mut script);
    io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
