//! The text of source lines.

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use crate::debug_file;

/// How many lines go with a hot line, on each side.
const NEIGHBOURS: u32 = 2;
const LARGEST_FILE: u64 = 32 << 20;
const LONGEST_LINE: usize = 200;

/// The files that line tables have named.
#[derive(Default)]
pub struct Sources(HashMap<String, Source>);

struct Source {
    /// When its binary was written, in nanoseconds since 1970.
    built: Option<u64>,
    /// Its text once that has been asked for, which is empty if it cannot be trusted.
    text: Option<String>,
}

impl Sources {
    pub fn allow(&mut self, file: &str, built: Option<u64>) {
        let source = Source { built, text: None };
        self.0.entry(file.into()).or_insert(source);
    }

    /// `line` of `file` and its neighbours, with their numbers.
    pub fn around(&mut self, file: &str, line: u32) -> Vec<(u32, String)> {
        let Some(Source { built, text }) = self.0.get_mut(file) else {
            return Vec::new();
        };
        let text = text.get_or_insert_with(|| read(file, *built).unwrap_or_default());
        let shortened = |text: &str| text.trim_end().chars().take(LONGEST_LINE).collect();
        ((1_u32..).zip(text.lines()))
            .filter(|(number, _)| number.abs_diff(line) <= NEIGHBOURS)
            .map(|(number, text)| (number, shortened(text)))
            .collect()
    }
}

/// A file that was edited after the build has other text on those lines.
fn read(file: &str, built: Option<u64>) -> Option<String> {
    let file = debug_file::open(Path::new(file))?;
    let edited = file.metadata().ok()?.modified().ok()?;
    if edited > UNIX_EPOCH + Duration::from_nanos(built?) {
        return None;
    }
    let mut bytes = Vec::new();
    file.take(LARGEST_FILE).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
