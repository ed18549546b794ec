//! What the command says when a program does not start, or leaves no profile.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;

use super::kokkos_variables::{self, CURRENT, OLD};
use crate::stderr::{say, shown};

/// Returns the status that a shell would give.
pub fn failed_start(program: &OsStr, error: &io::Error) -> ExitStatus {
    let name = shown(program);
    let not_found = error.kind() == io::ErrorKind::NotFound;
    let advice = if not_found && kokkos_variables::find_executable(program).is_some() {
        "; the file is there, but its interpreter or dynamic linker is not".into()
    } else if not_found && Path::new(program).is_file() {
        format!("; to run the one in this folder, write ./{name}")
    } else if error.kind() == io::ErrorKind::PermissionDenied && Path::new(program).is_dir() {
        "; it is a folder: name the program in it".into()
    } else if error.kind() == io::ErrorKind::PermissionDenied && Path::new(program).is_file() {
        "; put its interpreter before it, or let it be executed (chmod +x)".into()
    } else if not_found && (name.contains(' ') || name.contains('=')) {
        "; give the program and each argument as separate words, and variables before `kroof`"
            .into()
    } else {
        String::new()
    };
    say(format!("cannot run {name}: {error}{advice}"));
    ExitStatus::from_raw(if not_found { 127 } else { 126 } << 8)
}

pub fn no_profile(command: &[OsString], status: ExitStatus, folder: &Path) {
    let overriding = command
        .iter()
        .map(shown)
        .find(|word| word.starts_with("--kokkos-tools-lib"));
    let asked_for_help = command
        .iter()
        .any(|word| word == "--kokkos-tools-help" || word == "--kokkos-help");
    let mut causes = Vec::new();
    if asked_for_help {
        return;
    } else if let Some(flag) = overriding {
        causes.push(format!(
            "{flag} replaces kroof's library: list that tool in {CURRENT} instead"
        ));
    } else {
        if status.signal() == Some(libc::SIGKILL) {
            causes
                .push("SIGKILL came before the first periodic save: lower KROOF_CHECKPOINT".into());
        }
        if !status.success() {
            causes.push("the program failed before it called Kokkos::initialize".into());
        }
        causes.extend([
            "the program does not use Kokkos, or never calls Kokkos::initialize".into(),
            "its Kokkos was built with Kokkos_ENABLE_LIBDL=OFF, or it is linked statically and did not finalize Kokkos".into(),
            format!("a script, container or MPI launcher dropped or changed {CURRENT} (before Kokkos 3.7: {OLD})"),
            format!("it ran on a node that does not share {} or the folder of `kroof lib-path`", shown(folder)),
            "the library was loaded, but could not write there; then a message above says where the profile went".into(),
        ]);
    }
    say(format!(
        "no profile was saved, so it seems that the tool library was never loaded. It may be that:\n  - {}",
        causes.join("\n  - ")
    ));
}
