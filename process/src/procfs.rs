//! Readers for `/proc/self`.

use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::str::FromStr;

/// The numbers that name entries of `folder`. Unlike `read_dir`, it does not call the program's `malloc`.
pub fn numbered_entries<T: FromStr>(folder: &str) -> Vec<T> {
    let mut numbers = Vec::new();
    if let Ok(folder) = std::fs::File::open(folder) {
        let mut buffer = Vec::with_capacity(8 << 10);
        let mut entries = rustix::fs::RawDir::new(folder, buffer.spare_capacity_mut());
        while let Some(Ok(entry)) = entries.next() {
            let name = entry.file_name().to_str().ok();
            numbers.extend(name.and_then(|name| name.parse().ok()));
        }
    }
    numbers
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
    let maps = std::fs::read("/proc/self/maps")?;
    let lines = maps.split(|&byte| byte == b'\n');
    Ok(lines.filter_map(parse).collect())
}
