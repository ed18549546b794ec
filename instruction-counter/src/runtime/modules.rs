//! Which addresses hold code that can be translated, and which of it is special.
//!
//! The translator may have stopped the program inside `malloc` or the dynamic loader, so it asks
//! neither: it reads `/proc/self/maps` and the symbol tables of the mapped files. That also finds
//! an OpenMP runtime that is renamed, privately loaded or statically linked.

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use elf::{ElfStream, abi, endian::LittleEndian};
use kroof_core::profile::Storage;
use kroof_process::procfs::{self, Mapping};

use super::calls::{Intercept, Replacement};
use crate::counted::{Block, Expense};
use crate::counts::{Gap, Quantity};

static CLIENT: OnceLock<&Client> = OnceLock::new();
static HOOKS: OnceLock<Vec<usize>> = OnceLock::new();
static STAND_INS: OnceLock<Vec<(&str, usize)>> = OnceLock::new();
/// Rises whenever code may have been replaced. Translations from an earlier epoch are void.
static EPOCH: AtomicU64 = AtomicU64::new(0);
/// Locked only with signals blocked, as they are in the dispatcher.
static MODULES: Mutex<Vec<Arc<Module>>> = Mutex::new(Vec::new());

/// Code that the counter's client deals with, by its names.
pub struct Client {
    pub library: fn(&str) -> Treatment,
    /// Whether a function's own instructions go uncounted.
    pub is_free: fn(&str) -> bool,
    /// What becomes of calls to a function.
    pub intercept: fn(&str) -> Option<Intercept>,
    /// Is told of each function that a module imports, and of each that a counted one defines.
    pub notice: fn(&str),
    /// Passes a call on, outside the count.
    pub natively: &'static Replacement,
}

/// What becomes of all of a library's code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Treatment {
    Counted,
    /// It is translated, and costs nothing.
    Free,
    /// It runs natively, and so does what follows.
    Unfollowed(Gap),
}

pub fn set_client(client: &'static Client) {
    CLIENT.get_or_init(|| client);
}

/// Names the hooks: functions that always run natively, and end in `resume_after_hook`.
/// Only the first call has an effect.
pub fn set_hooks(addresses: &[usize]) {
    let _ = HOOKS.set(addresses.to_vec());
}

/// Names the tool library's functions that the program calls in place of the C library's. They take
/// and return only integers. Only the first call has an effect.
pub fn set_stand_ins(names_and_addresses: Vec<(&'static str, usize)>) {
    let _ = STAND_INS.set(names_and_addresses);
}

/// What becomes of a call to `address` in the tool library. A stand-in runs natively.
pub fn intercept_in_tool_library(address: u64) -> Intercept {
    let mut stand_ins = STAND_INS.get().into_iter().flatten();
    match stand_ins
        .find(|it| it.1 as u64 == address)
        .zip(CLIENT.get())
    {
        Some(((name, _), client)) => {
            (client.intercept)(name).unwrap_or(Intercept::Replace(client.natively))
        }
        None => Intercept::Unfollowed(Gap::Escaped),
    }
}

pub fn is_hook(address: u64) -> bool {
    HOOKS
        .get()
        .is_some_and(|hooks| hooks.contains(&(address as usize)))
}

pub fn epoch() -> u64 {
    EPOCH.load(Ordering::Acquire)
}

pub fn void_translations() {
    EPOCH.fetch_add(1, Ordering::AcqRel);
}

/// Voids all translations if a library has come or gone. It takes the loader's lock, so the
/// dispatcher must not call it.
pub fn notice_loader_changes() {
    static SEEN: AtomicU64 = AtomicU64::new(0);
    let changes = kroof_process::modules::generation();
    if SEEN.load(Ordering::Acquire) != changes {
        // In this order, a thread that finds the change recorded also finds the new epoch.
        void_translations();
        SEEN.store(changes, Ordering::Release);
    }
}

/// Whether any of `range` may have been translated.
pub fn holds_known_code(range: Range<u64>) -> bool {
    let overlaps = |code: &Range<u64>| code.start < range.end && range.start < code.end;
    modules().iter().any(|module| overlaps(&module.code))
}

/// The module with the code at `address`.
pub fn module_at(address: u64) -> Result<Arc<Module>, Gap> {
    let mut modules = modules();
    if let Some(known) = modules.iter().find(|module| module.contains(address)) {
        return Ok(known.clone());
    }
    let module = Arc::new(Module::find(address)?);
    modules.push(module.clone());
    Ok(module)
}

fn modules() -> MutexGuard<'static, Vec<Arc<Module>>> {
    let mut modules = MODULES.lock().unwrap_or_else(PoisonError::into_inner);
    modules.retain(|module| module.epoch == epoch());
    modules
}

/// One read-only, executable mapping of a file.
pub struct Module {
    code: Range<u64>,
    epoch: u64,
    /// The ELF file, and what the loader has added to its addresses.
    file: Option<(Arc<Path>, u64)>,
    treatment: Treatment,
    intercepts: BTreeMap<u64, Intercept>,
    /// The free functions, for the client to call.
    free_by_name: BTreeMap<String, u64>,
    /// Code that costs nothing.
    free: Vec<Range<u64>>,
    /// The read-only mappings of the same file.
    read_only: Vec<Range<u64>>,
}

impl Module {
    fn find(address: u64) -> Result<Self, Gap> {
        let epoch = epoch();
        let mappings = procfs::mappings().map_err(|_| Gap::System)?;
        let holds_code = |it: &&Mapping| it.range.contains(&address) && is_fixed_code(it);
        let mapping = mappings.iter().find(holds_code).ok_or(Gap::GeneratedCode)?;
        let client = CLIENT.get().ok_or(Gap::System)?;
        let file_name = mapping
            .path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        let mut module = Self {
            treatment: match is_loader(&file_name) {
                true => Treatment::Free,
                false => (client.library)(&file_name),
            },
            free_by_name: BTreeMap::new(),
            code: mapping.range.clone(),
            epoch,
            file: None,
            intercepts: BTreeMap::new(),
            free: Vec::new(),
            read_only: (mappings.iter())
                .filter(|other| other.path == mapping.path && !other.access.contains('w'))
                .map(|other| other.range.clone())
                .collect(),
        };
        // Without symbols an OpenMP runtime goes unrecognised, and shows as unfollowed threads.
        let _ = module.read_symbols(mapping, client);
        Ok(module)
    }

    fn read_symbols(&mut self, mapping: &Mapping, client: &Client) -> Option<()> {
        // The program's file stays readable this way even after a rebuild has replaced it.
        let path = match self.is_main_program() {
            true if !mapping.path.exists() => Path::new("/proc/thread-self/exe"),
            _ => &mapping.path,
        };
        let file = File::open(Some(path).filter(|path| path.is_absolute())?).ok()?;
        let mut file = ElfStream::<LittleEndian, _>::open_stream(file).ok()?;
        let segment = file.segments().iter().find(|segment| {
            let in_file = segment.p_offset & !0xfff..segment.p_offset + segment.p_filesz;
            let is_code = segment.p_type == abi::PT_LOAD && segment.p_flags & abi::PF_X != 0;
            is_code && in_file.contains(&mapping.offset)
        })?;
        let file_start = self.code.start.wrapping_sub(mapping.offset);
        let bias = file_start.wrapping_add(segment.p_offset.wrapping_sub(segment.p_vaddr));
        self.file = Some((mapping.path.as_path().into(), bias));

        let mut sections = file.section_headers().iter();
        let table = match sections.any(|section| section.sh_type == abi::SHT_SYMTAB) {
            true => file.symbol_table(),
            false => file.dynamic_symbol_table(),
        };
        let (symbols, names) = table.ok()??;
        for symbol in symbols {
            if symbol.st_symtype() != abi::STT_FUNC {
                continue;
            }
            let name = names.get(symbol.st_name as usize).unwrap_or_default();
            // A full symbol table may append the version.
            let name = name.split('@').next().unwrap_or(name);
            if self.treatment == Treatment::Counted {
                (client.notice)(name);
            }
            if symbol.is_undefined() {
                continue;
            }
            let start = bias.wrapping_add(symbol.st_value);
            if (client.is_free)(name) {
                self.free.push(start..start + symbol.st_size);
                self.free_by_name.insert(name.into(), start);
            }
            let intercept = match name {
                "_Unwind_RaiseException" => Some(Intercept::Tally(Quantity::Throws)),
                "__libc_fork" => Some(Intercept::Unfollowed(Gap::NewProcess)),
                name => (client.intercept)(name),
            };
            self.intercepts.extend(intercept.map(|it| (start, it)));
        }
        Some(())
    }

    pub fn contains(&self, address: u64) -> bool {
        self.code.contains(&address)
    }

    /// The bytes from `address` to the end of the module; none if it lies outside.
    pub fn code_from(&self, address: u64) -> &[u8] {
        if !self.contains(address) {
            return &[];
        }
        // SAFETY: the range is mapped and read-only. It stays so while the program runs code in it.
        unsafe {
            std::slice::from_raw_parts(address as *const u8, (self.code.end - address) as usize)
        }
    }

    /// Describes the block that fills `code`, whose instructions have these `starts` and access this `storage`.
    pub fn block(
        &self,
        code: Range<u64>,
        starts: Box<[u16]>,
        storage: Vec<Storage>,
        expense: Expense,
    ) -> Block {
        let bytes = (code.end - code.start) as usize;
        let (module, bias) = self.file.clone().unzip();
        Block {
            offset: code.start.wrapping_sub(bias.unwrap_or(0)),
            module,
            address: code.start,
            bytes: bytes as u32,
            instructions: storage.len() as u32,
            expense,
            code: self.code_from(code.start)[..bytes].into(),
            starts,
            storage: storage.into(),
        }
    }

    pub fn intercept(&self, address: u64) -> Option<Intercept> {
        match self.treatment {
            Treatment::Unfollowed(gap) => Some(Intercept::Unfollowed(gap)),
            _ => self.intercepts.get(&address).copied(),
        }
    }

    /// The address of a function that the client has called free.
    pub fn free_function(&self, name: &str) -> Option<u64> {
        self.free_by_name.get(name).copied()
    }

    /// The client's code costs nothing, nor does the loader's: looking up symbols is no kernel's work.
    pub fn is_free(&self, address: u64) -> bool {
        self.treatment == Treatment::Free || self.free.iter().any(|code| code.contains(&address))
    }

    pub fn is_read_only(&self, address: u64) -> bool {
        self.read_only.iter().any(|range| range.contains(&address))
    }

    /// Whether this is the shared library that holds the counter. Translating it could stop a
    /// thread inside the allocator that the translator needs.
    pub fn is_tool_library(&self) -> bool {
        self.contains(module_at as *const () as u64) && !self.is_main_program()
    }

    fn is_main_program(&self) -> bool {
        // SAFETY: `getauxval` only reads what the kernel gave the process.
        self.contains(unsafe { libc::getauxval(libc::AT_ENTRY) })
    }
}

/// Whether the file called `name` is the dynamic loader: glibc's, old or new, or musl's.
fn is_loader(name: &str) -> bool {
    let prefixes = ["ld-linux-", "ld-2.", "ld-musl-"];
    prefixes.iter().any(|prefix| name.starts_with(prefix))
}

/// Other code can change at any time, and its translation would then do the wrong thing.
fn is_fixed_code(Mapping { access, path, .. }: &Mapping) -> bool {
    access == "r-xp" && (path.is_absolute() || path == Path::new("[vdso]"))
}
