//! What an importer is given.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use crate::Error;
use crate::read::{decode, read_bytes};

/// What the processes are to each other whose files lie together.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Processes {
    /// The ranks of one run.
    Ranks,
    /// Each is a run of its own.
    Repeats,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Format {
    TimerBinary,
    TimerJson,
    /// What `kp_json_writer` makes of a run's binary files.
    TimerSummary,
    StackText,
    StackJson,
    Timemory,
    Rocprof,
}

/// A file in a known format.
pub(super) struct Input {
    pub path: PathBuf,
    pub format: Format,
    /// The content of a pipe, which can be read only once.
    pub piped: Option<Vec<u8>>,
}

impl Input {
    pub fn folder(&self) -> PathBuf {
        let whole = self.path.canonicalize();
        let folder = whole.as_deref().unwrap_or(&self.path).parent();
        folder.unwrap_or(Path::new("")).into()
    }

    pub fn error(&self, cause: impl ToString) -> Error {
        Error::new(&self.path, cause)
    }

    /// What `parse` makes of its bytes; an error names the file.
    pub fn parse_bytes<T>(
        &self,
        parse: impl FnOnce(&[u8]) -> Result<T, String>,
    ) -> Result<T, Error> {
        let parsed = match &self.piped {
            Some(bytes) => parse(bytes),
            None => parse(&read_bytes(&self.path)?),
        };
        parsed.map_err(|cause| self.error(cause))
    }

    /// The same of its text.
    pub fn parse<T>(&self, parse: impl FnOnce(&str) -> Result<T, String>) -> Result<T, Error> {
        self.parse_bytes(|bytes| parse(text(bytes)?.trim_end_matches('\x1a')))
    }
}

/// The tools write labels as the bytes that they were given, and a job's log may hold anything.
pub(super) fn text(bytes: &[u8]) -> Result<Cow<'_, str>, String> {
    let text = decode(bytes).or_else(|cause| match bytes.contains(&0) {
        true => Err(cause),
        false => Ok(kroof_core::text::of_bytes(bytes).into()),
    })?;
    // Excel for the Mac can end lines with a carriage return alone.
    Ok(match text.contains('\n') {
        true => text,
        false => text.replace('\r', "\n").into(),
    })
}
