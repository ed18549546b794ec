//! Readers for `/proc/self`.

use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::str::FromStr;

/// The numbers that name entries of `folder`. Unlike the rest of this module, it calls the program's `malloc`.
pub fn numbered_entries<T: FromStr>(folder: &str) -> Vec<T> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect()
}

/// `/proc/self/status` at one moment.
pub struct Status(String);

impl Status {
    /// None without `/proc`.
    pub fn read() -> Option<Self> {
        // The process's name, in the same file, may be any bytes.
        let bytes = std::fs::read("/proc/self/status").ok()?;
        Some(Self(String::from_utf8_lossy(&bytes).into()))
    }

    /// The number on the line that begins with `key`, such as `VmRSS:`.
    pub fn number(&self, key: &str) -> Option<u64> {
        let rest = self.0.lines().find_map(|line| line.strip_prefix(key))?;
        rest.split_whitespace().next()?.parse().ok()
    }
}

/// A line of `/proc/self/maps`.
pub struct Mapping {
    /// Its addresses.
    pub range: Range<u64>,
    /// Such as `r-xp`.
    pub access: String,
    /// Where in the file it begins.
    pub offset: u64,
    /// The file, a name such as `[vdso]`, or nothing.
    pub path: PathBuf,
}

/// All mappings, by address. Unlike [`crate::modules`], it does not take the dynamic loader's lock.
pub fn mappings() -> std::io::Result<Vec<Mapping>> {
    let parse = |line: &[u8]| {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let mut text = || str::from_utf8(fields.next()?).ok();
        let hex = |digits| u64::from_str_radix(digits, 16).ok();
        let (start, end) = text()?.split_once('-')?;
        Some(Mapping {
            range: hex(start)?..hex(end)?,
            access: text()?.into(),
            offset: hex(text()?)?,
            path: OsStr::from_bytes(fields.nth(2)?.trim_ascii_start()).into(),
        })
    };
    let maps = std::fs::read("/proc/self/maps")?;
    let lines = maps.split(|&byte| byte == b'\n');
    Ok(lines.filter_map(parse).collect())
}
