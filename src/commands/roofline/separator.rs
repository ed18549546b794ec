//! Notices a program that stands where profiles do, for want of a `--` before it.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, io};

use anyhow::{Result, bail};

/// Fails, with the fix, if the command line is `kroof roofline [OPTIONS] PROGRAM …`, or the same
/// with `explain`.
///
/// It reads the words itself, since the program's own flags make them a usage error.
pub fn refuse_a_program(kroof: &clap::Command) -> Result<()> {
    let words: Vec<_> = env::args_os().skip(1).collect();
    let name = words.first().and_then(|word| word.to_str());
    let name = name.filter(|name| ["roofline", "explain"].contains(name));
    let Some(command) = name.and_then(|name| kroof.find_subcommand(name)) else {
        return Ok(());
    };
    let lenient = command.clone().ignore_errors(true);
    let matches = lenient.try_get_matches_from(&words).unwrap_or_default();
    let first = matches.try_get_one::<PathBuf>("paths").ok().flatten();
    if let Some(program) = first.filter(|path| names_a_program(path)) {
        let is_last = words.last().is_some_and(|word| word == program.as_os_str());
        let more = if is_last { "" } else { " …" };
        bail!(
            "{0} is a program, not a profile; to run it, put `--` before it: `kroof {1} -- {0}{more}`",
            program.display(),
            command.get_name()
        );
    }
    Ok(())
}

/// Whether `path` is a program, or is no file but a command that a shell would find.
fn names_a_program(path: &Path) -> bool {
    let search = env::var_os("PATH").unwrap_or_default();
    is_program(path)
        || !path.exists() && env::split_paths(&search).any(|folder| is_program(&folder.join(path)))
}

fn is_program(path: &Path) -> bool {
    let is_executable = path
        .metadata()
        .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0);
    let mut start = [0; 2];
    is_executable
        && std::fs::File::open(path)
            .and_then(|mut file| io::Read::read_exact(&mut file, &mut start))
            .is_ok()
        && [b"#!", b"\x7fE"].contains(&&start)
}
