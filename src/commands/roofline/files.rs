//! Writes the roofline's files, and updates saved profiles.

use std::collections::HashMap;
use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use kroof_analysis::read::read_profile;
use kroof_analysis::roofline::Roofline;
use kroof_core::profile::{Profile, Roof};
use kroof_plot::RooflinePlot;

/// Writes `roofline.{json,csv,svg,png}` in `folder`.
pub fn write_roofline(roofline: &Roofline, folder: &Path) -> Result<()> {
    let write = |extension, bytes: &[u8]| {
        replace(&folder.join("roofline").with_extension(extension), bytes)
    };
    write(
        "json",
        (serde_json::to_string_pretty(roofline)? + "\n").as_bytes(),
    )?;
    write("csv", roofline.csv().as_bytes())?;
    let plot = RooflinePlot::of(roofline);
    write("svg", plot.svg()?.as_bytes())?;
    write("png", &plot.png()?)
}

/// Puts roofs that were found after the run into its profiles, so that they travel with them.
pub fn add_roofs<'a>(
    files: impl Iterator<Item = &'a Path>,
    by_host: &HashMap<String, Vec<Roof>>,
) -> Result<()> {
    for file in files.filter(|_| !by_host.is_empty()) {
        let mut profile = read_profile(file)?;
        if let Some(roofs) = by_host.get(&profile.metadata.host) {
            profile
                .roofs
                .retain(|old| roofs.iter().all(|new| new.device != old.device));
            profile.roofs.extend_from_slice(roofs);
            rewrite_profile(file, &profile)?;
        }
    }
    Ok(())
}

pub fn rewrite_profile(file: &Path, profile: &Profile) -> Result<()> {
    replace(file, &serde_json::to_vec(profile)?)
}

/// Replaces `file` all at once, so that a full disk or a signal leaves the old one whole.
fn replace(file: &Path, bytes: &[u8]) -> Result<()> {
    let write = || -> std::io::Result<()> {
        let mut draft = tempfile::Builder::new()
            .permissions(fs::Permissions::from_mode(0o666))
            .tempfile_in(file.parent().unwrap_or(file))?;
        draft.write_all(bytes)?;
        draft.as_file().sync_data()?;
        draft.persist(file)?;
        Ok(())
    };
    write().with_context(|| {
        format!(
            "cannot write {} (name another folder with -o)",
            file.display()
        )
    })
}
