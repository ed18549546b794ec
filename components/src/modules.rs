//! Turns addresses in this process into a module and an offset, which outlive it.
//!
//! Nothing here takes the dynamic loader's lock, so a report may use it. Translate an address while
//! its library is still loaded: after a `dlclose`, another may take its place.

use std::collections::BTreeMap;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::time::UNIX_EPOCH;

use kroof_core::component::Report;
use kroof_core::profile::{Address, Module, ModuleId};
use kroof_process::images::Image;
use kroof_process::procfs::{self, Mapping};

const VDSO: &str = "[vdso]";

/// The modules that this process has, and has had.
#[derive(Debug, Clone, Default)]
pub struct Modules {
    /// In the order of their addresses.
    loaded: Vec<Loaded>,
    /// All that is executable, generated code included, likewise.
    executable: Vec<Range<u64>>,
    known: BTreeMap<ModuleId, Module>,
}

#[derive(Debug, Clone)]
struct Loaded {
    id: ModuleId,
    image: Image,
    /// The start of its code and its file, which tell whether it is still the same.
    identity: (u64, (u64, u64)),
}

impl Modules {
    /// Those that are loaded now.
    pub fn read() -> Self {
        let mut modules = Self::default();
        modules.refresh();
        modules
    }

    /// Catches up with `dlopen` and `dlclose`. It reads `/proc/self/maps`, so call it seldom.
    pub fn refresh(&mut self) {
        // The list is empty once the main thread has ended.
        let Some(mappings) = procfs::mappings().ok().filter(|all| !all.is_empty()) else {
            return;
        };
        let before = std::mem::take(&mut self.loaded);
        self.executable.clear();
        for (index, code) in mappings.iter().enumerate() {
            if !code.access.contains('x') {
                continue;
            }
            self.executable.push(code.range.clone());
            let identity = (code.range.start, code.file);
            if self.address(code.range.start).is_none() {
                let same = before.iter().find(|it| it.identity == identity).cloned();
                let loaded = same.or_else(|| self.load(code, &mappings[..=index]));
                self.loaded.extend(loaded);
            }
        }
    }

    fn load(&mut self, code: &Mapping, up_to_code: &[Mapping]) -> Option<Loaded> {
        if !code.path.is_absolute() && code.path.as_os_str() != VDSO {
            return None;
        }
        let is_header = |it: &&Mapping| it.offset == 0 && it.path == code.path;
        let image = Image::read(up_to_code.iter().rfind(is_header)?.range.start, code)?;
        let module = describe(code, &image);
        let id = module.id();
        self.known.entry(id).or_insert(module);
        Some(Loaded {
            id,
            image,
            identity: (code.range.start, code.file),
        })
    }

    /// The place of an address of code or data, as of the last refresh; none outside all modules.
    pub fn address(&self, in_memory: u64) -> Option<Address> {
        self.holder(in_memory).map(|it| Address {
            module: it.id,
            offset: in_memory.wrapping_sub(it.image.bias),
        })
    }

    /// The module that has code at an address, likewise.
    pub fn image(&self, in_memory: u64) -> Option<&Image> {
        Some(
            &self
                .holder(in_memory)
                .filter(|_| self.is_executable(in_memory))?
                .image,
        )
    }

    fn holder(&self, in_memory: u64) -> Option<&Loaded> {
        let after = (self.loaded).partition_point(|it| it.image.range.start <= in_memory);
        self.loaded[..after]
            .last()
            .filter(|it| it.image.range.contains(&in_memory))
    }

    /// Whether there was code at an address at the last refresh. If it has run and there was none,
    /// a refresh is due.
    pub fn is_executable(&self, in_memory: u64) -> bool {
        let after = self.executable.partition_point(|it| it.start <= in_memory);
        (self.executable[..after].last()).is_some_and(|range| range.contains(&in_memory))
    }

    /// A module that an address has named, even if it is no longer loaded.
    pub fn get(&self, id: ModuleId) -> Option<&Module> {
        self.known.get(&id)
    }

    /// Lists the modules `ids` in the profile.
    pub fn report(&self, report: &mut Report, ids: impl IntoIterator<Item = ModuleId>) {
        for module in ids.into_iter().filter_map(|id| self.get(id)) {
            report.add_module(module);
        }
    }
}

fn describe(code: &Mapping, image: &Image) -> Module {
    let listed = code.path.to_string_lossy().replace("\\012", "\n");
    let deleted = listed.strip_suffix(" (deleted)");
    let path = deleted.unwrap_or(&listed);
    // Another file may have taken the path. Layered file systems list a device of their own, and
    // then the inodes cannot be compared.
    let (device, inode) = code.file;
    let file = (std::fs::metadata(path).ok())
        .filter(|file| deleted.is_none() && (file.dev() != device || file.ino() == inode));
    let modified =
        (file.as_ref()).and_then(|it| it.modified().ok()?.duration_since(UNIX_EPOCH).ok());
    let hexadecimal = |id: &Vec<u8>| id.iter().map(|byte| format!("{byte:02x}")).collect();
    Module {
        path: path.into(),
        build_id: image.build_id.as_ref().map(hexadecimal),
        bytes: file.map(|file| file.len()),
        modified: modified.map(|since| since.as_nanos() as u64),
        ..Module::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_agree_with_the_dynamic_loader() {
        static DATA: u8 = 1;
        let modules = Modules::read();
        // SAFETY: the call has no precondition.
        let vdso = unsafe { libc::getauxval(libc::AT_SYSINFO_EHDR) };
        let (own, of_libc) = (
            describe as *const () as u64,
            libc::getpid as *const () as u64,
        );
        for in_memory in [own, &raw const DATA as u64, of_libc, vdso] {
            let bias =
                kroof_process::modules::find_map(|it| it.holds(in_memory).then(|| it.bias()));
            let address = modules.address(in_memory).unwrap();
            assert_eq!(address.offset, in_memory - bias.unwrap());
        }
        let module = |at| modules.get(modules.address(at).unwrap().module).unwrap();
        let program = std::env::current_exe().unwrap();
        assert_eq!(module(own).path, program.to_str().unwrap());
        assert_eq!(module(own).bytes, Some(program.metadata().unwrap().len()));
        assert!(module(of_libc).build_id.is_some());
        assert_eq!(module(vdso).path, VDSO);
        assert_eq!(modules.address(&raw const modules as u64), None);
    }
}
