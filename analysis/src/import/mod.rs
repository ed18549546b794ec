//! Turns other tools' results into profiles.
//!
//! `files` finds the files and tells their formats by their content. One module for each tool reads them,
//! and gives only what they hold: the rest is named in [`Origin::lacks`](kroof_core::profile::Origin).

mod common_ground;
mod draft;
mod files;
mod input;
mod json;
mod kernel_timer;
mod rocprof;
mod space_time_stack;
mod timemory;

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use kroof_core::names;
use kroof_core::profile::Profile;

pub use self::common_ground::CommonGround;
use self::draft::Draft;
pub use self::input::Processes;
use self::input::{Format, Input};
use crate::{Error, read};

/// One run of a program.
#[derive(Debug)]
pub struct Imported {
    /// The tool that measured it.
    pub tool: String,
    /// The files that it was read from.
    pub files: Vec<PathBuf>,
    /// One for each rank, or one for all; never empty.
    pub profiles: Vec<Profile>,
}

/// Every run in the files and folders of `paths`. There is at least one.
pub fn import(paths: &[PathBuf], processes: Processes) -> Result<Vec<Imported>, Error> {
    let mut groups: BTreeMap<_, Vec<Input>> = BTreeMap::new();
    for input in files::find(paths)? {
        // rocprofv3 spreads one run over a folder for each host and each pass.
        let folder = (input.format != Format::Rocprof).then(|| input.folder());
        let group = groups.entry((input.format, folder));
        group.or_default().push(input);
    }
    let mut runs = Vec::new();
    for ((format, _), inputs) in &groups {
        let drafts = match format {
            Format::TimerBinary | Format::TimerJson => kernel_timer::read(inputs, processes),
            Format::TimerSummary => kernel_timer::read(inputs, Processes::Repeats),
            Format::StackText | Format::StackJson => space_time_stack::read(inputs),
            Format::Timemory => timemory::read(inputs),
            Format::Rocprof => rocprof::read(inputs, processes),
        };
        for draft in drafts? {
            runs.push(finish(draft)?);
        }
    }
    Ok(runs)
}

/// Names the run and its ranks, and holds its profiles to the limits of any other.
fn finish(draft: Draft) -> Result<Imported, Error> {
    let Draft {
        origin,
        files,
        mut profiles,
    } = draft;
    // The same results get the same id, so importing them again makes no further run.
    let mut hasher = DefaultHasher::new();
    for profile in &mut profiles {
        profile.tree.join_twins();
        read::check(profile).map_err(|cause| Error::new(&files[0], cause))?;
        serde_json::to_vec(profile).ok().hash(&mut hasher);
    }
    let (run, program) = (
        format!("{}-{:016x}", origin.tool, hasher.finish()),
        stand_in_name(&files),
    );
    let count = u32::try_from(profiles.len()).ok().filter(|&it| it > 1);
    for (place, profile) in (0..).zip(&mut profiles) {
        let metadata = &mut profile.metadata;
        metadata.run.clone_from(&run);
        metadata.ranks = metadata.ranks.or(count);
        metadata.rank = (profile.ranks.is_none()).then(|| metadata.rank.unwrap_or(place));
        metadata.kroof_version = env!("CARGO_PKG_VERSION").into();
        metadata.imported = Some(origin.clone());
        let named = metadata.command.first().map(|it| file_name(Path::new(it)));
        profile.tree.label = named.unwrap_or_else(|| program.clone());
        names::assign(&mut profile.tree);
    }
    Ok(Imported {
        tool: origin.tool,
        files,
        profiles,
    })
}

/// Few formats name the program, so a run is called after its one file, or the folder of its files.
fn stand_in_name(files: &[PathBuf]) -> String {
    let whole = |file: &PathBuf| file.canonicalize().unwrap_or_else(|_| file.clone());
    let (first, others) = (whole(&files[0]), Vec::from_iter(files.iter().map(whole)));
    let mut around = first.ancestors();
    let common = around.find(|place| others.iter().all(|file| file.starts_with(place)));
    file_name(common.unwrap_or(&first))
}

fn file_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or(path.as_os_str());
    name.to_string_lossy().into()
}
