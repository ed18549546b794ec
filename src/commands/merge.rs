//! `kroof merge`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use kroof_analysis::report::ranks;
use kroof_analysis::section::Detail;
use kroof_analysis::terminal::Terminal;
use kroof_analysis::view::View;

use super::report::{newest, write_output};
use crate::resolve::{Reader, SourceArgs};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Profiles, or folders of them; of several runs, the newest is taken
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// The merged profile; - is standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    source: SourceArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let run = newest(&args.paths)?;
    let (mut profile, unnamed) = Reader::new(args.source).load_as_saved(&run)?;
    // This marks it as merged, so that beside its ranks it is not taken for one of them.
    profile.metadata.rank = None;
    write_output(
        &args.output,
        &run,
        &(serde_json::to_string(&profile)? + "\n"),
    )?;
    unnamed.show_in_tree(&mut profile.tree);
    let ranks = ranks::section(&View::of(&profile), Detail::Largest);
    if [Path::new("-"), Path::new("/dev/stdout")].contains(&args.output.as_path()) {
        io::stderr().write_all(ranks.render(&Terminal::of(io::stderr())).as_bytes())?;
    } else {
        io::stdout().write_all(ranks.render(&Terminal::of(io::stdout())).as_bytes())?;
    }
    Ok(ExitCode::SUCCESS)
}
