//! Writes the roofline's files, and updates saved profiles.

use std::path::Path;

use anyhow::{Context, Result};
use kroof_analysis::read::read_profile;
use kroof_analysis::roofline::Roofline;
use kroof_core::files::{Draft, write_atomically};
use kroof_core::profile::Profile;
use kroof_plot::RooflinePlot;

use super::roofs::Supplier;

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
    write("svg", plot.svg().as_bytes())?;
    write("png", &plot.png()?)
}

/// Puts the roofs and latencies that were found after the run into its profiles, to travel with them.
pub fn add_roofs<'a>(files: impl Iterator<Item = &'a Path>, supplier: &Supplier) -> Result<()> {
    for file in files.filter(|_| supplier.has_supplied()) {
        let mut profile = read_profile(file)?;
        if supplier.add_to(&mut profile) {
            rewrite_profile(file, &profile)?;
        }
    }
    Ok(())
}

pub fn rewrite_profile(file: &Path, profile: &Profile) -> Result<()> {
    Draft::of_profile(file.parent().unwrap_or(file), profile)
        .and_then(|draft| draft.replace(file))
        .with_context(|| format!("cannot update {}", file.display()))
}

fn replace(file: &Path, bytes: &[u8]) -> Result<()> {
    write_atomically(file, |out| out.write_all(bytes)).with_context(|| {
        format!(
            "cannot write {} (name another folder with -o)",
            file.display()
        )
    })
}
