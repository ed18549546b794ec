//! `kroof lib-path`: the path to put in `KOKKOS_TOOLS_LIBS`.

use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

use anyhow::Result;
use kroof_components::REGISTRY;
use kroof_core::settings::Settings;

use crate::tool_library;

#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> Result<ExitCode> {
    let library = tool_library::install(&Settings::from_environment(REGISTRY), true)?;
    io::stdout().write_all(&[library.as_os_str().as_bytes(), b"\n"].concat())?;
    Ok(ExitCode::SUCCESS)
}
