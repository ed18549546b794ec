//! The `kroof` command.

mod commands;
mod launch;
mod resolve;
mod stderr;
mod tool_library;

use std::io::ErrorKind;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

/// The status for an error of kroof's own, as for a usage error.
const FAILED: u8 = 2;

/// Which Kokkos kernel is slow, why, and did my change help?
#[derive(Debug, Parser)]
#[command(
    name = "kroof",
    version,
    after_help = "Start with: kroof explain -- ./app"
)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    match run() {
        Ok(status) => status,
        Err(error) if is_broken_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            stderr::say(format!("{error:#}"));
            ExitCode::from(FAILED)
        }
    }
}

fn run() -> anyhow::Result<ExitCode> {
    // Before the parser, which would stumble over the program's own flags.
    commands::roofline::separator::refuse_a_program(&Cli::command())?;
    Cli::parse().command.run()
}

/// Whether the reader of our output has had enough, as `head` does.
fn is_broken_pipe(error: &anyhow::Error) -> bool {
    let mut causes = error
        .chain()
        .filter_map(|cause| cause.downcast_ref::<std::io::Error>());
    causes.any(|cause| cause.kind() == ErrorKind::BrokenPipe)
}
