//! Readers for `/proc/self`.

use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

/// Whether `main` has called `pthread_exit`. Asking takes no descriptor.
pub fn main_thread_has_ended() -> bool {
    let is_gone = |error: std::io::Error| error.kind() == std::io::ErrorKind::NotFound;
    std::fs::read_link("/proc/self/cwd").is_err_and(is_gone)
}

/// The path of one of this process's files. Those in `/proc/self` are empty once the main thread has ended.
pub fn own(file: &str) -> String {
    let folder = if main_thread_has_ended() {
        "thread-self"
    } else {
        "self"
    };
    format!("/proc/{folder}/{file}")
}

/// Whether `is_it` holds for a name in `folder`. Unlike `read_dir`, it does not call the program's `malloc`.
pub fn any_entry(folder: &Path, mut is_it: impl FnMut(&str) -> bool) -> bool {
    let Ok(folder) = std::fs::File::open(folder) else {
        return false;
    };
    let mut buffer = Vec::with_capacity(8 << 10);
    let mut entries = rustix::fs::RawDir::new(folder, buffer.spare_capacity_mut());
    while let Some(Ok(entry)) = entries.next() {
        if entry.file_name().to_str().is_ok_and(&mut is_it) {
            return true;
        }
    }
    false
}

/// The numbers that name entries of `folder`.
pub fn numbered_entries<T: FromStr>(folder: &str) -> Vec<T> {
    let mut numbers = Vec::new();
    any_entry(folder.as_ref(), |name| {
        numbers.extend(name.parse().ok());
        false
    });
    numbers
}

/// `/proc/self/status` at one moment.
pub struct Status(String);

impl Status {
    /// None without `/proc`.
    pub fn read() -> Option<Self> {
        // The process's name, in the same file, may be any bytes.
        let bytes = std::fs::read(own("status")).ok()?;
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
    /// The file's device and inode, as `stat` gives them; zeros for no file.
    pub file: (u64, u64),
    /// The file, a name such as `[vdso]`, or nothing.
    pub path: PathBuf,
}

/// All mappings, by address. Unlike [`crate::modules`], it does not take the dynamic loader's lock.
pub fn mappings() -> std::io::Result<Vec<Mapping>> {
    let parse = |line: &[u8]| {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let mut text = || str::from_utf8(fields.next()?).ok();
        let hex = |digits| u64::from_str_radix(digits, 16).ok();
        let device = |name| {
            let (major, minor) = str::split_once(name, ':')?;
            Some(libc::makedev(hex(major)? as u32, hex(minor)? as u32))
        };
        let (start, end) = text()?.split_once('-')?;
        Some(Mapping {
            range: hex(start)?..hex(end)?,
            access: text()?.into(),
            offset: hex(text()?)?,
            file: (device(text()?)?, text()?.parse().ok()?),
            path: OsStr::from_bytes(fields.next()?.trim_ascii_start()).into(),
        })
    };
    let maps = std::fs::read(own("maps"))?;
    let lines = maps.split(|&byte| byte == b'\n');
    Ok(lines.filter_map(parse).collect())
}
