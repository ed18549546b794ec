//! One executable or shared library: whether it is the one that ran, and what it says of an address.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::path::Path;
use std::time::UNIX_EPOCH;

use addr2line::Loader;
use kroof_core::profile::{Module, Owner, Place, SourceLine, Symbols};
use object::{Object, ObjectSection, ReadCache};

use crate::debug_file::{self, Elf};
use crate::gpu::{self, FatBinary};
use crate::{call_site, frames, function_name, symbol_table};

pub struct Binary {
    /// The file itself, and then the file that has its debug information, if that is another.
    files: Vec<ReadCache<File>>,
    /// The runtimes' lines are never the user's, whatever debug files are installed.
    lines: Option<Loader>,
    /// By the GPU's architecture.
    fat_binaries: RefCell<HashMap<u32, FatBinary>>,
}

impl Binary {
    /// Opens `module`'s file, or says why it cannot be trusted.
    pub fn open(module: &Module, debug_folder: Option<&Path>) -> Result<Self, Symbols> {
        let path = Path::new(&module.path);
        let file = path.is_absolute().then(|| debug_file::open(path));
        let file = file.flatten().ok_or(Symbols::Missing)?;
        let is_unchanged = is_unchanged(&file, module);
        let cache = ReadCache::new(file);
        let elf = Elf::parse(&cache).map_err(|_| Symbols::Rebuilt)?;
        let is_same = match &module.build_id {
            Some(id) => debug_file::build_id(&elf).as_ref() == Some(id),
            None => is_unchanged,
        };
        if !is_same {
            return Err(Symbols::Rebuilt);
        }
        let debug = (module.owner() == Owner::Program)
            .then(|| debug_file::find(path, &elf, debug_folder))
            .flatten();
        let lines = (debug.as_ref())
            .and_then(|debug| Loader::new_with_sup(&debug.path, debug.supplement.as_ref()).ok());
        let apart = (debug.filter(|debug| debug.path != path))
            .and_then(|debug| debug_file::open(&debug.path).map(ReadCache::new));
        let files = [cache].into_iter().chain(apart).collect();
        Ok(Self {
            files,
            lines,
            fat_binaries: RefCell::default(),
        })
    }

    pub fn symbols(&self) -> Symbols {
        match self.lines {
            Some(_) => Symbols::Lines,
            None => Symbols::Functions,
        }
    }

    /// Where each of `instructions` comes from. Each is an offset and, if it was counted, the slot
    /// through which it jumps, if it does. Any other may be the end of a call on a stack.
    pub fn places(&self, instructions: &BTreeMap<u64, Option<Option<u64>>>) -> Vec<Place> {
        let files: Vec<_> = self.files.iter().flat_map(Elf::parse).collect();
        let slot = |offset, counted: Option<_>| {
            counted.unwrap_or_else(|| call_site::slot(files.first()?, offset))
        };
        let instructions: &BTreeMap<_, _> = &instructions
            .iter()
            .map(|(&offset, &counted)| (offset, slot(offset, counted)))
            .collect();
        let functions = symbol_table::functions(&files, instructions);
        let slots = instructions.values().flatten().copied().collect();
        let imports = (files.first()).and_then(|own| symbol_table::imports(own, &slots));
        let mut names = HashMap::new();
        let mut name = |symbol| {
            let known = names.entry(symbol);
            known.or_insert_with(|| function_name::of(symbol)).clone()
        };
        let place = |(offset, slot): (&u64, &Option<u64>)| {
            let (line, inlined) = self.frames(*offset);
            let import = slot.and_then(|slot| imports.as_ref()?.get(&slot).copied());
            Place {
                symbol: functions.get(offset).copied().map(&mut name),
                line,
                inlined,
                import: import.map(&mut name),
                gpu: None,
            }
        };
        instructions.iter().map(place).collect()
    }

    /// What it knows of the GPU function that `module` stands for, and the places of `offsets` in that.
    pub fn gpu_places(
        &self,
        module: &Module,
        offsets: impl Iterator<Item = u64>,
    ) -> Option<(Symbols, BTreeMap<u64, Place>)> {
        let function = module.gpu_function.as_ref()?;
        // NVIDIA's own libraries are huge, and have no lines.
        let elf = Elf::parse(self.files.first()?)
            .ok()
            .filter(|_| !module.is_gpu_library());
        let section = elf
            .and_then(|elf| elf.section_by_name(".nv_fatbin")?.data().ok())
            .unwrap_or_default();
        let mut known = self.fat_binaries.borrow_mut();
        let index = known
            .entry(function.architecture)
            .or_insert_with(|| FatBinary::index(section, function.architecture));
        Some(gpu::places(
            index.cubin(section, function).as_deref(),
            function,
            offsets,
        ))
    }

    /// The user's line at `offset` of `module`.
    pub fn line(&self, module: &Module, offset: u64) -> Option<SourceLine> {
        match self.gpu_places(module, [offset].into_iter()) {
            Some((_, mut places)) => places.remove(&offset)?.line,
            None => self.frames(offset).0,
        }
    }

    /// That line, and the library functions that are inlined there.
    fn frames(&self, offset: u64) -> (Option<SourceLine>, Vec<String>) {
        let frames = self.lines.as_ref().map(|lines| frames::at(lines, offset));
        frames.unwrap_or_default()
    }
}

/// For a file without a build id, its size and date must do.
fn is_unchanged(file: &File, module: &Module) -> bool {
    file.metadata().is_ok_and(|now| {
        let modified = (now.modified().ok()).and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        // A program that rewrote the profile may have passed the date through a double.
        module.bytes == Some(now.len())
            && module.modified.map(|it| it as f64) == modified.map(|since| since.as_nanos() as f64)
    })
}
