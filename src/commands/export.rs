//! `kroof export`.

use std::path::PathBuf;
use std::process::ExitCode;

use kroof_analysis::{export, units};

use super::report::{newest, write_output};
use crate::resolve::{Reader, SourceArgs};
use crate::stderr::say;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Profiles, or folders of them; of several runs, the newest is taken
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// The format to write
    #[arg(long, ignore_case = true)]
    format: Format,
    /// The file to write; - is standard output
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    /// Name the nodes as in this run of another build, so that the two exports line up where labels changed
    #[arg(long, value_name = "PATH")]
    like: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Format {
    /// JSON for Hatchet's and Thicket's from_literal
    #[value(alias = "thicket")]
    Hatchet,
    /// One row for each node of the call tree
    Csv,
    /// Folded stacks, for flame graphs
    Folded,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let run = newest(&args.paths)?;
    // No format has a place for source text.
    let mut reader = Reader::new(SourceArgs { no_source: true });
    // The lines that a report adds to unnamed kernels' names would differ between builds.
    let (mut profile, _) = reader.load_as_saved(&run)?;
    if let Some(model) = args.like {
        export::name_like(&mut profile, &newest(&[model])?.load()?);
    }
    // None of the formats has a place for these.
    if !profile.complete {
        say(format!(
            "the run is incomplete: it ended by {}",
            profile.ended_by
        ));
    }
    if let Some(ranks) = profile
        .ranks
        .as_ref()
        .filter(|ranks| !ranks.missing.is_empty())
    {
        say(format!("missing {}", units::ranks(&ranks.missing)));
    }
    let content = match args.format {
        Format::Hatchet => export::hatchet(&profile),
        Format::Csv => export::csv(&profile),
        Format::Folded => export::folded(&profile),
    };
    write_output(&args.output, &run, &content)?;
    Ok(ExitCode::SUCCESS)
}
