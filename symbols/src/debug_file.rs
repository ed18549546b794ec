//! Finds the file that holds a binary's line tables, in the places where GDB looks.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use object::{Object, ReadCache};

pub type Elf<'a> = object::File<'a, &'a ReadCache<File>>;

const SYSTEM_FOLDER: &str = "/usr/lib/debug";

pub struct DebugFile {
    pub path: PathBuf,
    /// What `dwz` moved out of it, to share with other files.
    pub supplement: Option<PathBuf>,
}

/// Opens a regular file. A profile may name anything, and opening a pipe would wait for ever.
pub fn open(path: &Path) -> Option<File> {
    path.is_file().then(|| File::open(path).ok())?
}

pub fn build_id(elf: &Elf) -> Option<String> {
    let bytes = elf.build_id().ok()??;
    Some(bytes.iter().map(|byte| format!("{byte:02x}")).collect())
}

/// The file with the line tables of `elf`, which lies at `path`: itself, or a separate one of the
/// same build. `users_folder` is searched as the system's is.
pub fn find(path: &Path, elf: &Elf, users_folder: Option<&Path>) -> Option<DebugFile> {
    if has_line_tables(elf) {
        return Some(with_supplement(path, elf));
    }
    let (id, link) = (build_id(elf), elf.gnu_debuglink().ok().flatten());
    let folder = path.parent()?;
    let roots = || users_folder.into_iter().chain([Path::new(SYSTEM_FOLDER)]);
    let by_id = roots().filter_map(|root| {
        let (first, rest) = id.as_ref()?.split_at_checked(2)?;
        Some(root.join(format!(".build-id/{first}/{rest}.debug")))
    });
    let mirrored = roots().map(|root| root.join(folder.strip_prefix("/").unwrap_or(folder)));
    let by_link = ([folder.to_owned(), folder.join(".debug")].into_iter())
        .chain(mirrored)
        .chain(users_folder.map(Path::to_owned))
        .filter_map(|folder| Some(folder.join(OsStr::from_bytes(link?.0))));
    by_id.chain(by_link).find_map(|candidate| {
        let cache = ReadCache::new(open(&candidate)?);
        let debug = Elf::parse(&cache).ok()?;
        let is_same_build = match id {
            Some(_) => build_id(&debug) == id,
            None => checksum(&candidate) == link.map(|(_, checksum)| checksum),
        };
        (is_same_build && has_line_tables(&debug)).then(|| with_supplement(&candidate, &debug))
    })
}

fn has_line_tables(elf: &Elf) -> bool {
    elf.section_by_name(".debug_line").is_some()
}

fn with_supplement(path: &Path, elf: &Elf) -> DebugFile {
    let link = elf.gnu_debugaltlink().ok().flatten();
    let supplement = link.map(|(name, _)| path.with_file_name(OsStr::from_bytes(name)));
    DebugFile {
        path: path.to_owned(),
        supplement: supplement.filter(|path| path.is_file()),
    }
}

fn checksum(path: &Path) -> Option<u32> {
    let (mut file, mut hasher) = (open(path)?, crc32fast::Hasher::new());
    let mut buffer = vec![0; 1 << 16];
    loop {
        match file.read(&mut buffer).ok()? {
            0 => return Some(hasher.finalize()),
            bytes => hasher.update(&buffer[..bytes]),
        }
    }
}
