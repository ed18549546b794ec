//! Where things are: the repository, the development cache, and kroof's own binaries.

use std::env;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use serde_json::Value;

/// `relative`, under the root of the repository. An absolute path stays as it is.
pub fn repository(relative: impl AsRef<Path>) -> PathBuf {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR"));
    tests.parent().expect("the workspace").join(relative)
}

/// `relative`, under the folder that `scripts/get.sh` fills and all checkouts share.
pub fn dev_cache(relative: impl AsRef<Path>) -> PathBuf {
    // SAFETY: `geteuid` has no preconditions.
    let user = unsafe { libc::geteuid() };
    let folder = env::var_os("KROOF_DEV_CACHE")
        .filter(|folder| !folder.is_empty())
        .map_or_else(
            || format!("/var/tmp/kroof-dev-{user}").into(),
            PathBuf::from,
        );
    fs::create_dir_all(&folder).expect("the development cache can be made");
    let owner = fs::symlink_metadata(&folder)
        .expect("it was just made")
        .uid();
    assert_eq!(
        owner,
        user,
        "{} is not your own folder; name another in KROOF_DEV_CACHE",
        folder.display()
    );
    folder.join(relative)
}

/// Returns `path`, which `scripts/get.sh` provides as `part`.
pub(crate) fn provided(path: impl Into<PathBuf>, part: &str) -> PathBuf {
    let path = path.into();
    assert!(
        path.exists(),
        "{} is missing; run scripts/get.sh {part}",
        path.display()
    );
    path
}

/// NVIDIA's library of every chip's metrics.
pub fn nvperf_library() -> PathBuf {
    provided(
        dev_cache("cupti/nvidia/cu13/lib/libnvperf_host.so"),
        "cupti",
    )
}

/// The Python that has the packages of `scripts/requirements.txt`.
pub fn python() -> PathBuf {
    provided(dev_cache("python/requirements.txt"), "python");
    dev_cache("python/bin/python")
}

/// The `kroof` command: the one in `KROOF_TEST_COMMAND`, or else freshly built.
pub fn kroof() -> &'static Path {
    static BUILT: OnceLock<PathBuf> = OnceLock::new();
    BUILT
        .get_or_init(|| env::var_os("KROOF_TEST_COMMAND").map_or_else(build_command, PathBuf::from))
}

/// The tool library: the one in `KROOF_TEST_LIBRARY`, or else the one that the command carries.
pub fn tool_library() -> &'static Path {
    static INSTALLED: OnceLock<PathBuf> = OnceLock::new();
    INSTALLED.get_or_init(|| {
        env::var_os("KROOF_TEST_LIBRARY").map_or_else(
            || {
                let mut command = Command::new(kroof());
                command
                    .arg("lib-path")
                    .env("KROOF_CACHE_DIR", dev_cache("kroof"));
                stdout_of(command).trim_end().into()
            },
            PathBuf::from,
        )
    })
}

fn stdout_of(mut command: Command) -> String {
    let output = command.output().expect("the command starts");
    assert!(
        output.status.success(),
        "{command:?} failed:\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8_lossy(&output.stdout).into()
}

/// Builds in the profile of the caller, so that a release benchmark measures release code.
fn build_command() -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args([
        "build",
        "--message-format=json-render-diagnostics",
        "--manifest-path",
    ]);
    cargo.arg(repository("Cargo.toml"));
    if !cfg!(debug_assertions) {
        cargo.arg("--release");
    }
    stdout_of(cargo)
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok())
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .expect("the root package builds the command")
}
