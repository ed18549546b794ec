//! One executable or shared library: whether it is the one that ran, and what it says of an address.

use std::collections::HashMap;
use std::fs::File;
use std::path::Path;
use std::time::UNIX_EPOCH;

use addr2line::Loader;
use kroof_core::profile::{Module, Owner, Place, Symbols};
use object::{Object, ObjectSymbol, ObjectSymbolTable, ReadCache, RelocationTarget};

use crate::debug_file::{self, Elf};
use crate::{frames, function_name};

pub struct Binary {
    /// The file itself, and before it the file that has its debug information, if that is another.
    loaders: Vec<Loader>,
    /// The symbol that the dynamic linker puts in each slot of its table.
    imports: HashMap<u64, String>,
    /// The runtimes' lines are never the user's, whatever debug files are installed.
    has_lines: bool,
}

impl Binary {
    /// Opens `module`'s file, or says why it cannot be trusted.
    pub fn open(module: &Module) -> Result<Self, Symbols> {
        let path = Path::new(&module.path);
        let file = debug_file::open(path).ok_or(Symbols::Missing)?;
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
            .then(|| debug_file::find(path, &elf))
            .flatten();
        let with_lines = (debug.as_ref())
            .and_then(|debug| Loader::new_with_sup(&debug.path, debug.supplement.as_ref()).ok());
        let has_lines = with_lines.is_some();
        let is_apart = !has_lines || debug.is_some_and(|debug| debug.path != path);
        let own = is_apart.then(|| Loader::new(path).ok()).flatten();
        Ok(Self {
            loaders: with_lines.into_iter().chain(own).collect(),
            imports: imports(&elf).unwrap_or_default(),
            has_lines,
        })
    }

    pub fn has_lines(&self) -> bool {
        self.has_lines
    }

    /// Where the instruction at `offset` comes from. It may jump through the pointer at `slot`.
    pub fn place(&self, offset: u64, slot: Option<u64>) -> Place {
        let symbol = (self.loaders.iter()).find_map(|loader| loader.find_symbol(offset));
        let import = slot.and_then(|slot| self.imports.get(&slot));
        let (line, inlined) = match self.has_lines {
            true => frames::at(&self.loaders[0], offset),
            false => Default::default(),
        };
        Place {
            symbol: symbol.map(function_name::of),
            line,
            inlined,
            import: import.map(|symbol| function_name::of(symbol)),
        }
    }
}

/// For a file without a build id, its size and date must do.
fn is_unchanged(file: &File, module: &Module) -> bool {
    file.metadata().is_ok_and(|now| {
        let modified = (now.modified().ok()).and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        module.bytes == Some(now.len())
            && module.modified.map(u128::from) == modified.map(|since| since.as_nanos())
    })
}

fn imports(elf: &Elf) -> Option<HashMap<u64, String>> {
    let symbols = elf.dynamic_symbol_table()?;
    let named = elf.dynamic_relocations()?.filter_map(|(slot, relocation)| {
        let RelocationTarget::Symbol(index) = relocation.target() else {
            return None;
        };
        let name = symbols.symbol_by_index(index).ok()?.name().ok()?;
        Some((slot, name.to_owned()))
    });
    Some(named.collect())
}
