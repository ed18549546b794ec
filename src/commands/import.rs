//! `kroof import`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use kroof_analysis::import::{Imported, Processes, import};
use kroof_analysis::units::counted;
use kroof_core::files::Draft;

use crate::stderr::say;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Files of timemory, kokkos-tools or rocprofv3, or folders of them
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// The folder for the profiles
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Take each process for a run of its own, and not for a rank of one run
    #[arg(long)]
    repeats: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let processes = match args.repeats {
        true => Processes::Repeats,
        false => Processes::Ranks,
    };
    let folder = args.output.display();
    for run in import(&args.paths, processes)? {
        write(&run, &args.output).with_context(|| format!("cannot write to {folder}"))?;
        say(describe(&run));
    }
    say(format!("to read it: kroof report {folder}"));
    Ok(ExitCode::SUCCESS)
}

fn write(run: &Imported, folder: &Path) -> std::io::Result<()> {
    std::fs::create_dir_all(folder)?;
    for profile in &run.profiles {
        let (id, rank) = (&profile.metadata.run, profile.metadata.rank);
        let rank = rank.map(|it| format!(".rank{it}")).unwrap_or_default();
        let file = folder.join(format!("profile-{id}{rank}.json"));
        Draft::of_profile(folder, profile)?.replace(&file)?;
    }
    Ok(())
}

fn describe(run: &Imported) -> String {
    let others = match run.files.len() - 1 {
        0 => String::new(),
        more => format!(" and {}", counted(more as u64, "more file")),
    };
    let ranks = match run.profiles.len() {
        1 => String::new(),
        ranks => format!(" with {ranks} ranks"),
    };
    let (tool, first) = (&run.tool, run.files[0].display());
    format!("imported a run of {tool}{ranks} from {first}{others}")
}
