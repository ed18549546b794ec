//! Why profiles could not be read.

use std::path::{Path, PathBuf};

use kroof_core::text::printable;

/// A file or folder that could not be used, and why.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", printable(&path.to_string_lossy()))]
pub struct Error {
    path: PathBuf,
    cause: String,
}

impl Error {
    /// Causes quote the file's content, which can be of any length.
    const LONGEST_CAUSE: usize = 400;

    pub(crate) fn new(path: &Path, cause: impl ToString) -> Self {
        let cause = crate::terminal::shorten(&printable(&cause.to_string()), Self::LONGEST_CAUSE);
        Self {
            path: path.to_owned(),
            cause,
        }
    }
}
