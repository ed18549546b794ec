//! Where the profile goes, and where else if it cannot go there.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use kroof_core::component::Context;
use kroof_core::files::Draft;
use kroof_core::job::{DEFAULT_OUTPUT, Job, file_name_part};
use kroof_core::lock;
use kroof_core::profile::Profile;
use kroof_core::settings::Settings;
use kroof_core::warnings::Warnings;

use crate::messages;
use crate::sys::process;

pub struct Output {
    /// The wanted folder, then the fallbacks; absolute, since the program may change directory.
    folders: Vec<PathBuf>,
    /// The folders that the trial at the start made, innermost first.
    made: Vec<PathBuf>,
    /// The file of the last save.
    saved: Mutex<Option<PathBuf>>,
}

impl Output {
    /// Tries the folder at once, so that the user hears of trouble while it can be mended.
    pub fn prepare(settings: &Settings, job: &Job, warnings: &Warnings) -> Self {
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
            messages::warn_unless_informing(&message, job);
            warnings.add("output_unwritable", message);
        }
        Self {
            folders,
            made,
            saved: Mutex::default(),
        }
    }

    /// Writes `profile` to the first folder that takes it, and returns the file.
    pub fn save(&self, context: &Context, profile: &Profile) -> Option<PathBuf> {
        let mut saved = lock(&self.saved);
        let mut refusal = None;
        for folder in &self.folders {
            let own_file = saved
                .as_deref()
                .filter(|path| path.parent() == Some(folder));
            match write(folder, own_file, context, profile) {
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
        // Only an empty folder goes, and other ranks make it again if they need it.
        self.made
            .iter()
            .for_each(|folder| drop(std::fs::remove_dir(folder)));
    }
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
