//! Chooses the variable through which the program's Kokkos will load the tool library.
//!
//! Kokkos before 3.7 reads only `KOKKOS_PROFILE_LIBRARY`. Later versions warn when that is set, and
//! abort when it differs from `KOKKOS_TOOLS_LIBS`. So kroof looks into the executables on the
//! command line, and where they do not tell, as with Python, sets both to one value.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use elf::ElfStream;
use elf::endian::AnyEndian;

use crate::tool_library;

pub const CURRENT: &str = "KOKKOS_TOOLS_LIBS";
pub const OLD: &str = "KOKKOS_PROFILE_LIBRARY";

/// How much of a script is searched.
const SCRIPT_BYTES: u64 = 1 << 20;

/// The variables to set for `command`; the other, if any, must be unset.
pub fn to_set(command: &[OsString]) -> &'static [&'static str] {
    let executables = command.iter().filter_map(|word| find_executable(word));
    let read: Vec<_> = executables
        .filter_map(|file| variable_read_by(&file))
        .collect();
    if read.contains(&OLD) {
        &[OLD]
    } else if read.contains(&CURRENT) {
        &[CURRENT]
    } else {
        &[CURRENT, OLD]
    }
}

/// `library`, then the other tools that the user has listed, to which it forwards the hooks. It stays
/// behind one that the user has put before it and that loads its successor, as a sampler does.
pub fn tool_list(library: &Path) -> OsString {
    let listed = [CURRENT, OLD].map(|name| env::var_os(name).unwrap_or_default());
    let reads_list = |tool: &&OsStr| variable_read_by(Path::new(tool)).is_some();
    let (mut tools, mut own_place) = (Vec::new(), None);
    for tool in listed
        .iter()
        .flat_map(|list| list.as_bytes().split(|&byte| byte == b';'))
    {
        let tool = OsStr::from_bytes(tool.trim_ascii());
        if tool_library::is_ours(tool) {
            own_place.get_or_insert(if tools.iter().all(reads_list) {
                tools.len()
            } else {
                0
            });
        } else if !tool.is_empty() && !tools.contains(&tool) {
            tools.push(tool);
        }
    }
    tools.insert(own_place.unwrap_or(0), library.as_os_str());
    tools.join(OsStr::new(";"))
}

/// The file that a shell would run for `word`.
pub fn find_executable(word: &OsStr) -> Option<PathBuf> {
    let runs = |file: &PathBuf| {
        file.metadata()
            .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    if word.as_bytes().contains(&b'/') {
        return Some(word.into()).filter(runs);
    }
    env::split_paths(&env::var_os("PATH")?)
        .map(|folder| folder.join(word))
        .find(runs)
}

fn variable_read_by(executable: &Path) -> Option<&'static str> {
    let Ok(mut elf) = ElfStream::<AnyEndian, _>::open_stream(File::open(executable).ok()?) else {
        // A script that sets one variable would abort Kokkos if kroof set the other.
        let mut script = Vec::new();
        File::open(executable)
            .ok()?
            .take(SCRIPT_BYTES)
            .read_to_end(&mut script)
            .ok()?;
        return variable_named_in(&script);
    };
    let mut search = |section, find: fn(&[u8]) -> Option<&'static str>| {
        let header = *elf.section_header_by_name(section).ok()??;
        find(elf.section_data(&header).ok()?.0)
    };
    search(".dynstr", |names| {
        names.split(|&byte| byte == 0).find_map(variable_of_library)
    })
    .or_else(|| search(".rodata", variable_named_in))
}

fn variable_named_in(bytes: &[u8]) -> Option<&'static str> {
    [CURRENT, OLD]
        .into_iter()
        .find(|name| super::sys::contains(bytes, name.as_bytes()))
}

/// A shared Kokkos has its version in its name, or that of the Trilinos that it came with.
fn variable_of_library(name: &[u8]) -> Option<&'static str> {
    let (_, version) = str::from_utf8(name).ok()?.split_once("kokkoscore.so.")?;
    let mut numbers = version.split('.').map(str::parse::<u32>);
    match (numbers.next()?.ok()?, numbers.next()) {
        (3, Some(Ok(7..))) => Some(CURRENT),
        (..=3 | 12 | 13, _) => Some(OLD),
        _ => Some(CURRENT),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shared_kokkos_is_dated_by_its_name() {
        for (name, variable) in [
            ("libkokkoscore.so.3.6", Some(OLD)),
            ("libkokkoscore.so.3.7", Some(CURRENT)),
            ("libkokkoscore.so.5.2", Some(CURRENT)),
            ("libtrilinos_kokkoscore.so.13.2", Some(OLD)),
            ("libkokkoscore.so.16", Some(CURRENT)),
            ("libkokkoscore.so", None),
            ("libc.so.6", None),
        ] {
            assert_eq!(variable_of_library(name.as_bytes()), variable, "{name}");
        }
    }
}
