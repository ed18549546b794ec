//! Where CUPTI may be.

use std::ffi::{OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use kroof_process::{modules, procfs};

/// Beneath a toolkit, as NVIDIA's installers, its HPC SDK and conda lay it out.
const TOOLKIT_FOLDERS: [&str; 3] = ["lib64", "extras/CUPTI/lib64", "lib"];
/// From the folder of the runtime: in a toolkit, in its `targets/<machine>/lib`, in Python wheels.
const RUNTIME_FOLDERS: [&str; 4] = [
    ".",
    "../extras/CUPTI/lib64",
    "../../../extras/CUPTI/lib64",
    "../../cuda_cupti/lib",
];
const TOOLKIT_VARIABLES: [&str; 5] = [
    "CUDA_HOME",
    "CUDA_PATH",
    "CUDA_ROOT",
    "CUDATOOLKIT_HOME",
    "CONDA_PREFIX",
];

/// The loaded library whose file name begins with `stem`.
pub fn mapped(stem: &str) -> Option<PathBuf> {
    procfs::mappings().ok()?.into_iter().find_map(|mapping| {
        let path = mapping.path;
        let rest = path.file_name()?.as_bytes().strip_prefix(stem.as_bytes())?;
        matches!(rest.first(), Some(b'.' | b'-')).then_some(path)
    })
}

/// The file that holds the function at `address`.
pub fn library_of(address: *const c_void) -> Option<PathBuf> {
    Some(OsStr::from_bytes(modules::path_of(address as usize)?.as_bytes()).into())
}

/// The unversioned name comes last: a library of the wrong version is then found, and explained.
fn file_names(majors: &[u32]) -> impl Iterator<Item = String> {
    let versioned = majors.iter().map(|major| match major {
        11 => "libcupti.so.11.8".into(),
        _ => format!("libcupti.so.{major}"),
    });
    versioned.chain(["libcupti.so".into()])
}

fn existing(folders: &[PathBuf], name: &str) -> Vec<PathBuf> {
    folders
        .iter()
        .map(|folder| folder.join(name))
        .filter(|path| path.is_file())
        .collect()
}

/// The library that a user means by `chosen`: a file, its folder or its toolkit.
pub fn within(chosen: &Path, majors: &[u32]) -> PathBuf {
    let folders: Vec<_> = ["."]
        .iter()
        .chain(&TOOLKIT_FOLDERS)
        .map(|folder| chosen.join(folder))
        .collect();
    // The loader would search its own path for a bare file name.
    let file = || chosen.canonicalize().unwrap_or_else(|_| chosen.into());
    file_names(majors)
        .find_map(|name| existing(&folders, &name).into_iter().next())
        .unwrap_or_else(file)
}

/// What to try, best first. Each version beside the program's runtime, on the loader's path, in known toolkits.
pub fn candidates(runtime: Option<&Path>, majors: &[u32]) -> Vec<PathBuf> {
    let beside: Vec<_> = (runtime.and_then(Path::parent).into_iter())
        .flat_map(|folder| RUNTIME_FOLDERS.map(|relative| folder.join(relative)))
        .collect();
    let of_nvcc = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
        .filter(|folder| folder.is_absolute())
        .find_map(|folder| {
            Some(
                folder
                    .join("nvcc")
                    .canonicalize()
                    .ok()?
                    .parent()?
                    .parent()?
                    .to_owned(),
            )
        });
    let named = TOOLKIT_VARIABLES
        .into_iter()
        .filter_map(std::env::var_os)
        .map(PathBuf::from);
    let toolkits: Vec<_> = (named.filter(|toolkit| toolkit.is_absolute()))
        .chain(of_nvcc)
        .chain(
            majors
                .iter()
                .map(|major| format!("/usr/local/cuda-{major}").into()),
        )
        .chain(["/usr/local/cuda".into(), "/opt/cuda".into()])
        .flat_map(|toolkit| TOOLKIT_FOLDERS.map(|folder| toolkit.join(folder)))
        .collect();
    let places = |name: String| {
        [
            existing(&beside, &name),
            vec![name.clone().into()],
            existing(&toolkits, &name),
        ]
        .concat()
    };
    file_names(majors).flat_map(places).collect()
}
