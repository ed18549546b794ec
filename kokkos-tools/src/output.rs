//! Where the profile goes, and where else if it cannot go there.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use kroof_core::component::Context;
use kroof_core::files::Draft;
use kroof_core::job::{DEFAULT_OUTPUT, Job, file_name_part, is_profile_of_run, link_prefix};
use kroof_core::lock;
use kroof_core::profile::Profile;
use kroof_core::settings::{LAUNCHER, Settings};
use kroof_core::warnings::Warnings;
use kroof_process::apart::Apart;

use crate::messages;
use crate::sys::process;

pub struct Output {
    /// Where files are read and written, whatever the program does with its descriptors.
    pub files: Apart,
    /// Whether the process was forked from one with a session, which speaks for it.
    has_parent: bool,
    /// For the first rank, the mark that says that some process speaks for the run. Its profile takes the mark's place.
    voice: Mutex<Option<PathBuf>>,
    /// The wanted folder, then the fallbacks; absolute, since the program may change directory.
    folders: Vec<PathBuf>,
    /// The folders that the trial at the start made, innermost first.
    made: Vec<PathBuf>,
    /// The file of the last save.
    saved: Mutex<Option<PathBuf>>,
}

impl Output {
    /// Tries the folder at once, so that the user hears of trouble while it can be mended.
    pub fn prepare(
        settings: &Settings,
        job: &Job,
        warnings: &Warnings,
        parent: Option<&Self>,
    ) -> Self {
        let of_run = Path::new(DEFAULT_OUTPUT).join(file_name_part(&job.run));
        let private = format!("kroof-{}", process::user_id());
        let mut folders = vec![job.output_folder(settings), of_run.clone()];
        folders.extend(settings.cache_dir().map(|cache| cache.join(&of_run)));
        folders.extend(
            [std::env::temp_dir(), "/var/tmp".into(), "/dev/shm".into()]
                .map(|place| place.join(&private).join(&of_run)),
        );
        let mut folders: Vec<_> = folders
            .into_iter()
            .map(|folder| std::path::absolute(&folder).unwrap_or(folder))
            .collect();
        folders.dedup();
        let folders = parent.map_or(folders, |parent| parent.folders.clone());

        let made = folders[0]
            .ancestors()
            .take_while(|folder| !folder.exists())
            .map(PathBuf::from)
            .collect();
        let try_out = |folder: &Path| {
            std::fs::create_dir_all(folder).and_then(|()| Draft::write(folder, |_| Ok(())))
        };
        if let Err(error) = try_out(&folders[0]) {
            let instead = folders[1..].iter().find(|folder| try_out(folder).is_ok());
            let instead = instead.map_or("nor anywhere else".into(), |folder| {
                format!("so the profile will go to {}", folder.display())
            });
            let message = format!(
                "cannot write to {} ({error}), {instead}; KROOF_OUTPUT chooses the folder",
                folders[0].display()
            );
            messages::warn_unless_informing(&message);
            warnings.add("output_unwritable", message);
        }
        Self {
            files: Apart::start(c"kroof-files"),
            has_parent: parent.is_some(),
            voice: Mutex::default(),
            folders,
            made,
            saved: Mutex::default(),
        }
    }

    /// Whether this is the first process of a run of several to offer to speak for it.
    pub fn claim_voice(&self, job: &Job) -> bool {
        let is_alone = job.forked_from.is_none() && (job.rank.is_none() || job.ranks == Some(1));
        let mark = self.folders[0].join(format!(".spoken-{}", file_name_part(&job.run)));
        if is_alone || self.has_parent {
            return false;
        }
        let is_first = std::fs::create_dir(&mark).is_ok();
        if job.rank == Some(0) {
            *lock(&self.voice) = Some(mark);
            return is_first;
        }
        // The mark keeps the other ranks from listing the folder all at once.
        let of_first_rank =
            |name: &str| name.contains(".rank0.") && is_profile_of_run(name, &job.run);
        let has_spoken = || kroof_process::procfs::any_entry(&self.folders[0], of_first_rank);
        let withdraws = || self.files.run(has_spoken) && std::fs::remove_dir(mark).is_ok();
        is_first && (job.rank.is_none() || !withdraws())
    }

    /// Writes `profile` to the first folder that takes it, and returns the file.
    pub fn save(&self, context: &Context, profile: &Profile) -> Option<PathBuf> {
        let mut saved = lock(&self.saved);
        let mut refusal = None;
        for folder in &self.folders {
            let own_file = saved
                .as_deref()
                .filter(|path| path.parent() == Some(folder));
            match self.files.run(|| write(folder, own_file, context, profile)) {
                Ok(path) => {
                    let earlier = saved.replace(path.clone());
                    if earlier.as_ref() != Some(&path) {
                        if let Some(error) = refusal {
                            messages::warn(&format!(
                                "cannot write to {} ({error}); the profile is in {}",
                                self.folders[0].display(),
                                path.display()
                            ));
                        }
                        link_for_command(&path, context);
                        lock(&self.voice).take().map(std::fs::remove_dir);
                        // An older checkpoint in another place would pass for a second process.
                        earlier.map(std::fs::remove_file);
                    }
                    return Some(path);
                }
                Err(error) => drop(refusal.get_or_insert(error)),
            }
        }
        let reason = refusal.map(|error| error.to_string()).unwrap_or_default();
        messages::warn(&format!(
            "cannot write the profile to {} ({reason}), nor anywhere else",
            self.folders[0].display()
        ));
        None
    }

    /// Leaves no trace.
    pub fn discard(&self) {
        lock(&self.saved).take().map(std::fs::remove_file);
        lock(&self.voice).take().map(std::fs::remove_dir);
        // Only an empty folder goes, and other ranks make it again if they need it.
        self.made
            .iter()
            .for_each(|folder| drop(std::fs::remove_dir(folder)));
    }
}

/// Leads `kroof run` to a `profile` that the program's own settings have sent elsewhere.
fn link_for_command(profile: &Path, context: &Context) -> Option<()> {
    let command = context
        .settings
        .path(&LAUNCHER)
        .filter(|it| it.is_absolute())?;
    let (folder, run) = (command.parent()?, command.file_name()?.to_str()?);
    let name = profile.file_name()?.to_str()?;
    (profile.parent() != Some(folder) || !is_profile_of_run(name, run)).then_some(())?;
    std::os::unix::fs::symlink(profile, folder.join(link_prefix(run) + name)).ok()
}

fn write(
    folder: &Path,
    own_file: Option<&Path>,
    context: &Context,
    profile: &Profile,
) -> io::Result<PathBuf> {
    std::fs::create_dir_all(folder)?;
    let draft = Draft::of_profile(folder, profile)?;
    // A checkpoint is what remains if the node fails, and nobody waits for it.
    if profile.ended_by == "checkpoint" {
        draft.sync()?;
    }
    if let Some(path) = own_file {
        return draft.replace(path).map(|()| path.into());
    }
    for attempt in profile.metadata.initialisation..u32::MAX {
        let path = folder.join(context.job.profile_name(&context.settings, attempt));
        if draft.claim(&path)? {
            return Ok(path);
        }
    }
    Err(io::ErrorKind::AlreadyExists.into())
}
