//! `kroof schema`.

use std::io::Write;
use std::process::ExitCode;

use kroof_core::profile::Profile;

pub fn run() -> anyhow::Result<ExitCode> {
    writeln!(std::io::stdout(), "{:#}", Profile::schema())?;
    Ok(ExitCode::SUCCESS)
}
