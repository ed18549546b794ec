//! Finds other tools' files, and tells their formats by their content.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::input::{Format, Input, text};
use super::{json, kernel_timer, rocprof, space_time_stack};
use crate::read::read_bytes;
use crate::{Error, runs};

const KNOWN: &str = "kroof imports timemory's JSON, the files of kokkos-tools' kernel timer and space-time stack, and rocprofv3's kernel traces and counters as CSV or JSON";
/// What is looked at in a folder. A job's log may hold the space-time stack's report.
const EXTENSIONS: [&str; 6] = ["csv", "dat", "json", "log", "out", "txt"];

/// The files that `paths` name, and those of a known format in their folders, each once.
pub(super) fn find(paths: &[PathBuf]) -> Result<Vec<Input>, Error> {
    let mut inputs = Vec::new();
    for path in paths {
        if !path.is_dir() {
            let bytes = read_bytes(path)?;
            let format = recognise(path, &bytes).map_err(|cause| Error::new(path, cause))?;
            let (piped, path) = ((!path.is_file()).then_some(bytes), path.clone());
            inputs.push(Input {
                path,
                format,
                piped,
            });
            continue;
        }
        let found = in_folder(path)?;
        if found.is_empty() {
            return Err(Error::new(path, format!("nothing to import here: {KNOWN}")));
        }
        inputs.extend(found);
    }
    let mut seen = HashSet::new();
    inputs.retain(|it| seen.insert(it.path.canonicalize().unwrap_or_else(|_| it.path.clone())));
    Ok(inputs)
}

fn is_candidate(name: &str) -> bool {
    match name.rsplit_once('.') {
        Some((_, "dat")) => kernel_timer::process_of(Path::new(name)).is_some(),
        Some((_, extension)) => EXTENSIONS.contains(&extension),
        None => false,
    }
}

/// A folder holds much else, so a file there is an error only if its name says that it is a result.
fn in_folder(folder: &Path) -> Result<Vec<Input>, Error> {
    let (mut inputs, mut others) = (Vec::new(), Vec::new());
    for path in runs::files_in(folder, is_candidate)? {
        match read_bytes(&path)
            .and_then(|bytes| recognise(&path, &bytes).map_err(|cause| Error::new(&path, cause)))
        {
            Ok(format) => inputs.push(Input {
                path,
                format,
                piped: None,
            }),
            Err(error) => others.push((path, error)),
        }
    }
    // A rank that was killed as it wrote leaves a file that only its name and its neighbours tell.
    let is_of_timer = |path: &Path| {
        let is_alike = |input: &Input| {
            matches!(input.format, Format::TimerBinary | Format::TimerJson)
                && (input.path.parent(), input.path.extension())
                    == (path.parent(), path.extension())
        };
        kernel_timer::process_of(path).is_some() && inputs.iter().any(is_alike)
    };
    let mut damaged = others
        .into_iter()
        .filter(|(path, _)| rocprof::is_named_as_result(path) || is_of_timer(path));
    match damaged.next() {
        Some((_, error)) => Err(error),
        None => Ok(inputs),
    }
}

fn recognise(path: &Path, bytes: &[u8]) -> Result<Format, String> {
    if kernel_timer::is_binary(path, bytes) {
        return Ok(Format::TimerBinary);
    } else if bytes.starts_with(b"SQLite format 3") {
        return Err("it is a database: if it is rocprofv3's, profile with `--output-format csv`, or convert it with `rocpd convert --output-format csv`".into());
    }
    let text = text(bytes).map_err(|cause| format!("{cause}; {KNOWN}"))?;
    let is_json = text.trim_start().starts_with('{');
    let has = |key| is_json && json::has_key(&text, key);
    Ok(match () {
        () if text.trim().is_empty() => return Err("the file is empty".into()),
        () if has("kroof_version") => {
            return Err("it is a kroof profile already, which every command reads as it is".into());
        }
        () if has("kokkos-kernel-data") => Format::TimerJson,
        () if has("total-app-time") => Format::TimerSummary,
        () if has(space_time_stack::JSON_KEY) => Format::StackJson,
        () if has(rocprof::JSON_KEY) => Format::Rocprof,
        () if has("timemory") && (has("metadata") || has("functions")) && !has("unit_repr") => {
            return Err(
                "it is timemory's, but holds no measurement: give wall.json, or the folder".into(),
            );
        }
        () if has("timemory") => Format::Timemory,
        () if text.contains(space_time_stack::TREE) => Format::StackText,
        () if rocprof::is_table(&text) => Format::Rocprof,
        () => {
            return Err(format!(
                "its format is not known, or its start is damaged: {KNOWN}"
            ));
        }
    })
}
