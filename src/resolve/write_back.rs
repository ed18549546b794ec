//! Adds to a saved profile, where that can harm nothing.
//!
//! A write-protected profile and a checkpoint are left as they are.

use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use kroof_analysis::read::parse_profile;
use kroof_core::files::Draft;
use kroof_core::profile::Profile;
use serde_json::Value;

/// Replaces the profile in `file` with what `change` makes of it, if that returns true.
///
/// It leaves alone a pipe, a file that is write-protected or someone else's, a checkpoint, which its
/// program may be about to replace, and a file with fields that this release would drop.
pub fn update_if_safe(file: &Path, change: impl FnOnce(&mut Profile) -> bool) {
    // The command has what it needs either way, and the next one finds it again.
    let _ = update(file, change);
}

fn update(file: &Path, change: impl FnOnce(&mut Profile) -> bool) -> anyhow::Result<()> {
    let file = file.canonicalize()?;
    let before = file.metadata()?;
    if !before.is_file() || before.permissions().readonly() {
        return Ok(());
    }
    let bytes = fs::read(&file)?;
    let mut profile = parse_profile(&file, &bytes)?;
    if profile.ended_by == "checkpoint" || !is_whole(&profile, &bytes)? || !change(&mut profile) {
        return Ok(());
    }
    let draft = Draft::write(file.parent().unwrap_or(&file), |out| {
        take_attributes(out.get_ref(), &before)?;
        serde_json::to_writer(&mut *out, &profile)?;
        out.write_all(b"\n")?;
        out.flush()?;
        // Of two copies of a profile, the date says which is the later save.
        out.get_ref().set_modified(before.modified()?)
    })?;
    draft.sync()?;
    let identity = |file: &Metadata| (file.ino(), file.len(), file.modified().ok());
    if identity(&file.metadata()?) == identity(&before) {
        draft.replace(&file)?;
    }
    Ok(())
}

/// Gives `draft` the readers of the file that it is to replace.
fn take_attributes(draft: &File, old: &Metadata) -> io::Result<()> {
    let new = draft.metadata()?;
    if new.uid() != old.uid() {
        return Err(io::ErrorKind::PermissionDenied.into());
    } else if new.gid() != old.gid() {
        std::os::unix::fs::fchown(draft, None, Some(old.gid()))?;
    }
    draft.set_permissions(old.permissions())
}

/// Whether `profile` holds all that is in the `bytes` that it was read from.
fn is_whole(profile: &Profile, bytes: &[u8]) -> serde_json::Result<bool> {
    let again = serde_json::to_vec(profile)?;
    Ok(again == bytes.trim_ascii_end()
        || holds(
            &serde_json::from_slice(&again)?,
            &serde_json::from_slice(bytes)?,
        ))
}

fn holds(ours: &Value, theirs: &Value) -> bool {
    match (ours, theirs) {
        (Value::Object(_), Value::Object(theirs)) => {
            (theirs.iter()).all(|(key, value)| holds(&ours[key], value))
        }
        (Value::Array(ours), Value::Array(theirs)) => {
            ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(a, b)| holds(a, b))
        }
        (Value::Number(ours), Value::Number(theirs)) => ours.as_f64() == theirs.as_f64(),
        _ => ours == theirs,
    }
}
