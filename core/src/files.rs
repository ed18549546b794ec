//! Writes files so that a reader finds the old content or the new, and never a part.

use std::fs::{self, File};
use std::io::{self, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use crate::profile::Profile;

/// Replaces the file at `path` with what `content` writes.
pub fn write_atomically(
    path: &Path,
    content: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    Draft::write(path.parent().unwrap_or(Path::new("")), |file| content(file))?.replace(path)
}

/// A finished file under a hidden name, which is removed unless it gets a real one.
#[derive(Debug)]
pub struct Draft(PathBuf);

impl Draft {
    /// Writes one in `folder`.
    pub fn write(
        folder: &Path,
        content: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
    ) -> io::Result<Self> {
        // Nodes that share a folder may share process ids.
        let moment = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default()
            .as_nanos();
        let path = folder.join(format!(".kroof-{}-{moment:x}.tmp", std::process::id()));
        let mut file = BufWriter::with_capacity(1 << 16, File::create_new(&path)?);
        let draft = Self(path);
        content(&mut file)?;
        let written = file.stream_position()?;
        drop(file);
        // A network file system may find itself full only on closing, which reports no error here.
        if fs::metadata(&draft.0)?.len() != written {
            return Err(io::ErrorKind::StorageFull.into());
        }
        Ok(draft)
    }

    /// Writes `profile` as one in `folder`.
    pub fn of_profile(folder: &Path, profile: &Profile) -> io::Result<Self> {
        Self::write(folder, |file| {
            serde_json::to_writer(&mut *file, profile)?;
            file.write_all(b"\n")
        })
    }

    /// Waits until it is on the disk.
    pub fn sync(&self) -> io::Result<()> {
        File::options().write(true).open(&self.0)?.sync_data()
    }

    /// Names it `path`, in place of any file of that name.
    pub fn replace(self, path: &Path) -> io::Result<()> {
        fs::rename(&self.0, path)
    }

    /// Names it `path`, or returns false if that name is taken.
    pub fn claim(&self, path: &Path) -> io::Result<bool> {
        match fs::hard_link(&self.0, path) {
            Ok(()) => Ok(true),
            // Some file systems have no hard links.
            Err(_) if path.symlink_metadata().is_err() => fs::rename(&self.0, path).map(|()| true),
            Err(_) => Ok(false),
        }
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        // After a rename there is nothing to remove.
        let _ = fs::remove_file(&self.0);
    }
}
