//! What is sampled apart: a kernel, or one stretch of a scope's own code.

use kroof_core::component::PathId;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Unit {
    pub path: PathId,
    /// For a stretch, which lasts until the next call begins or ends: the child that has just ended,
    /// or `path` itself at its beginning.
    pub after: Option<PathId>,
}

impl Unit {
    pub fn kernel(path: PathId) -> Self {
        Self { path, after: None }
    }
}
