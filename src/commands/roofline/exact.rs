//! `--exact`: one run for the times, and another that counts every launch.
//!
//! If the first run fails there is no second. Otherwise the status is that of the second.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use kroof_analysis::read::read_profile;
use kroof_analysis::roofline::add_counts;
use kroof_core::profile::Profile;
use kroof_core::settings::{ROOFLINE_EXACT, SIMULATE_CACHE};

use super::files::rewrite_profile;
use crate::launch::{Finished, Input, Launch, beneath_mpi_launcher};
use crate::stderr::say;

/// Runs the program twice, and leaves the first run's profiles with the second one's counts.
///
/// The launch that is returned last is the one whose status to end with.
pub fn run_twice(counting: Launch) -> Result<(Finished, Option<Finished>)> {
    if beneath_mpi_launcher() {
        bail!(
            "--exact runs the program twice, which a rank beneath an MPI launcher cannot do. Set \
             {}=1 to count every launch of one run, or write `kroof roofline --exact -- mpirun …`",
            ROOFLINE_EXACT.name
        );
    }
    say("--exact runs the program twice: once to time it, and once to count every launch".into());
    let input = Input::mark();

    let off = [(ROOFLINE_EXACT.name, "off"), (SIMULATE_CACHE.name, "off")];
    let undisturbed = [counting.variables, &off].concat();
    let timed = Launch {
        also: &[kroof_core::component::DEFAULT_GROUP, "samples"],
        variables: &undisturbed,
        ..counting
    }
    .run()?;
    if timed.profiles.is_empty() {
        return Ok((timed, None));
    } else if !timed.succeeded() || timed.was_told_to_stop() {
        say(
            "the program failed or was stopped, so it is not run again, and nothing is counted"
                .into(),
        );
        return Ok((timed, None));
    }

    say("second run: counting every launch, which is slower".into());
    input.rewind();
    // Beside the first run's results, which every node of the job can reach.
    let folder = tempfile::Builder::new()
        .prefix(".counted-")
        .tempdir_in(&timed.folder)
        .with_context(|| format!("cannot write in {}", timed.folder.display()))?;
    let variables = [counting.variables, &[(ROOFLINE_EXACT.name, "on")]].concat();
    let counted = Launch {
        output: Some(folder.path()),
        variables: &variables,
        ..counting
    }
    .run()?;
    if !counted.succeeded() {
        say("the two runs differ: the first succeeded, and the second failed".into());
    }
    if let Err(error) = join(&timed.profiles, &counted.profiles) {
        say(format!("cannot join the two runs: {error:#}"));
    }
    Ok((timed, Some(counted)))
}

fn join(timed: &[PathBuf], counted: &[PathBuf]) -> Result<()> {
    let (timed, counted) = (by_process(timed)?, by_process(counted)?);
    if timed.len() != counted.len() || timed.keys().any(|process| !counted.contains_key(process)) {
        say(format!(
            "the two runs differ: the first left {} profiles, and the second {}",
            timed.len(),
            counted.len()
        ));
    }
    for (process, file) in timed {
        if let Some(counts) = counted.get(&process) {
            let mut profile = read_profile(file)?;
            add_counts(&mut profile, &read_profile(counts)?);
            rewrite_profile(file, &profile)?;
        }
    }
    Ok(())
}

/// A rank, its program, and which of that rank's profiles of that program it is.
type Process = (Option<u32>, String, usize);

fn by_process(files: &[PathBuf]) -> Result<HashMap<Process, &Path>> {
    let mut starts = Vec::new();
    for file in files {
        let Profile { metadata, tree, .. } = read_profile(file)?;
        starts.push((metadata.started, metadata.rank, tree.label, file.as_path()));
    }
    starts.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut earlier: HashMap<_, usize> = HashMap::new();
    let process = |(_, rank, program, file): (f64, _, String, _)| {
        let nth = earlier
            .entry((rank, program.clone()))
            .and_modify(|nth| *nth += 1)
            .or_default();
        ((rank, program, *nth), file)
    };
    Ok(starts.into_iter().map(process).collect())
}
