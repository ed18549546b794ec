//! Gets the tool library and the settings to the program, on whichever node it runs.

use std::collections::BTreeSet;
use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use super::kokkos_variables::{self, CURRENT, OLD};

const OPEN_MPI_EXPORTS: &str = "OMPI_MCA_mca_base_env_list";
const OPEN_MPI_DELIMITER: &str = "OMPI_MCA_mca_base_env_list_delimiter";

/// Completes the environment of `command`, whose words are `words`.
pub fn prepare(command: &mut Command, words: &[OsString], library: &Path) {
    let tools = kokkos_variables::tool_list(library);
    command.env_remove(CURRENT).env_remove(OLD);
    for name in kokkos_variables::to_set(words) {
        command.env(name, &tools);
    }
    if takes_open_mpi_exports(words) {
        export_through_open_mpi(command);
    }
}

/// Open MPI aborts when exports are both listed in the variable and given with `-x`. So the
/// variable is set only for an `mpirun` whose every option is in sight.
fn takes_open_mpi_exports(words: &[OsString]) -> bool {
    let program = Path::new(&words[0]).file_stem().unwrap_or_default();
    let conflicts = |word: &OsString| {
        let word = word.to_string_lossy();
        let option = word.strip_prefix("--").or(word.strip_prefix('-'));
        matches!(option, Some("x" | "app" | "tune" | "am")) || word == "mca_base_env_list"
    };
    ["mpirun", "mpiexec", "orterun"]
        .iter()
        .any(|name| program == *name)
        && !words.iter().any(conflicts)
}

/// Unlike MPICH and Slurm, Open MPI gives ranks on other nodes only the variables that it is told to.
fn export_through_open_mpi(command: &mut Command) {
    let inherited = env::vars_os()
        .map(|(name, _)| name)
        .filter(|name| name != CURRENT && name != OLD);
    let given = command
        .get_envs()
        .filter(|(_, value)| value.is_some())
        .map(|(name, _)| name.to_owned());
    let is_ours = |name: &String| {
        let plain = name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        plain
            && (name.starts_with("KROOF_")
                || name.starts_with("TIMEMORY_")
                || name == CURRENT
                || name == OLD)
    };
    let ours: BTreeSet<_> = inherited
        .chain(given)
        .filter_map(|name| name.into_string().ok())
        .filter(is_ours)
        .collect();

    let delimiter = env::var_os(OPEN_MPI_DELIMITER).unwrap_or_else(|| ";".into());
    let listed = env::var_os(OPEN_MPI_EXPORTS).filter(|list| !list.is_empty());
    let exports: Vec<_> = listed
        .into_iter()
        .chain(ours.into_iter().map(OsString::from))
        .collect();
    command.env(OPEN_MPI_EXPORTS, exports.join(delimiter.as_os_str()));
}
