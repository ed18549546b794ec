//! The text of source lines.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use kroof_core::profile::NEIGHBOURING_LINES;

use crate::debug_file;

const LARGEST_FILE: u64 = 32 << 20;
const LONGEST_LINE: usize = 200;
/// Line tables can name any file, and a profile may come with someone else's program.
const EXTENSIONS: &str = "c cc cp cpp cppm cxx c++ cu cuh hip h hh hp hpp hxx h++ icc inc inl ipp ixx tcc tpp txx f f03 f08 f77 f90 f95 for";

/// Opens a source `file` unless it was edited after `built`, in nanoseconds since 1970: its lines have moved.
pub fn open_if_older(file: &str, built: u64) -> Option<File> {
    // From another working folder, a relative path leads to another file.
    let path = Some(Path::new(file)).filter(|path| path.is_absolute())?;
    let real = path.canonicalize().ok()?;
    let extension = real.extension()?;
    EXTENSIONS
        .split(' ')
        .find(|known| extension.eq_ignore_ascii_case(known))?;
    let file = debug_file::open(&real)?;
    let edited = file.metadata().ok()?.modified().ok()?;
    (edited <= UNIX_EPOCH + Duration::from_nanos(built)).then_some(file)
}

pub fn read(file: File) -> Option<String> {
    let mut bytes = Vec::new();
    file.take(LARGEST_FILE).read_to_end(&mut bytes).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    Some(text.trim_start_matches('\u{feff}').to_owned())
}

/// `lines` of `text` and their neighbours, with their numbers.
pub fn around(text: &str, lines: &BTreeSet<u32>) -> impl Iterator<Item = (u32, String)> {
    let is_near = |number: u32| {
        let mut from = lines.range(number.saturating_sub(NEIGHBOURING_LINES)..);
        (from.next()).is_some_and(|line| line.abs_diff(number) <= NEIGHBOURING_LINES)
    };
    ((1_u32..).zip(text.lines()))
        .filter(move |(number, _)| is_near(*number))
        .map(|(number, text)| (number, shortened(text.trim_end())))
}

fn shortened(line: &str) -> String {
    match line.char_indices().nth(LONGEST_LINE) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line.into(),
    }
}
