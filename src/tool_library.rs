//! The tool library travels inside the command, since `cargo install` and wheels carry executables
//! alone. It is written out on demand, under a name that changes with its content, so that an
//! upgrade never replaces a file that a running job has mapped.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use kroof_core::job::DEFAULT_OUTPUT;
use kroof_core::settings::{CACHE_DIR, Settings};

use crate::stderr::say;

static CONTENT: &[u8] = include_bytes!(env!("KROOF_TOOL_LIBRARY"));
const VERSION: &str = concat!(
    env!("CARGO_PKG_VERSION"),
    "-",
    env!("KROOF_TOOL_LIBRARY_HASH")
);
const FILE_NAME: &str = "libkroof_tool.so";

/// Folders that each node of a cluster has for itself.
const NODE_LOCAL: [&str; 4] = ["/tmp", "/var/tmp", "/dev/shm", "/run"];

/// The library's absolute path. With `warn`, says on stderr if the user may not expect that place.
pub fn install(settings: &Settings, warn: bool) -> Result<PathBuf> {
    let remedy = format!(
        "set {} to a writable folder that all nodes share",
        CACHE_DIR.name
    );
    let cannot_write = |cache: &Path| {
        format!(
            "cannot put the tool library in {} ({remedy})",
            cache.display()
        )
    };
    let cache = settings.cache_dir();
    let (library, surprise) = match &cache {
        Some(cache) if settings.is_set(&CACHE_DIR) => (
            write_under(cache).with_context(|| cannot_write(cache))?,
            None,
        ),
        _ => match cache.and_then(|cache| write_under(&cache).ok()) {
            Some(library) if is_node_local(&library) => {
                (library, Some("which other nodes cannot see"))
            }
            Some(library) => (library, None),
            None => {
                let beside_results = Path::new(DEFAULT_OUTPUT).join(".cache");
                let library =
                    write_under(&beside_results).with_context(|| cannot_write(&beside_results))?;
                (library, Some("as you have no writable cache folder"))
            }
        },
    };
    ensure!(
        !library.as_os_str().as_encoded_bytes().contains(&b';'),
        "Kokkos would cut the path {} at its semicolon; {remedy}",
        library.display()
    );
    if let Some(surprise) = surprise.filter(|_| warn) {
        say(format!(
            "the tool library is at {}, {surprise}; on a cluster, {remedy}",
            library.display()
        ));
    }
    Ok(library)
}

/// Whether `path` names the tool library, of whichever version.
pub fn is_ours(path: impl AsRef<Path>) -> bool {
    path.as_ref().ends_with(FILE_NAME)
}

/// Whether the other nodes of a cluster are unlikely to see `path`.
pub fn is_node_local(path: &Path) -> bool {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    NODE_LOCAL.iter().any(|folder| path.starts_with(folder))
}

/// Many ranks may do this at once. A damaged file is replaced.
fn write_under(cache: &Path) -> io::Result<PathBuf> {
    let folder = path::absolute(cache)?.join("lib").join(VERSION);
    let library = folder.join(FILE_NAME);
    let is_whole = || fs::read(&library).is_ok_and(|found| found == CONTENT);
    if is_whole() {
        return Ok(library);
    }
    fs::create_dir_all(&folder)?;
    let mut partial = tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o755))
        .tempfile_in(&folder)?;
    partial.write_all(CONTENT)?;
    partial.as_file().sync_all()?;
    // On NFS, replacing a file breaks the other nodes' mappings of it, so the first writer's stays.
    if let Err(refused) = partial.persist_noclobber(&library)
        && !is_whole()
    {
        refused.file.persist(&library)?;
    }
    Ok(library)
}
