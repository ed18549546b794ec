//! Which addresses hold code that can be translated, and which of it is special.
//!
//! The translator may have stopped the program inside `malloc` or the dynamic loader, so it asks
//! neither: it reads `/proc/self/maps` and the symbol tables of the mapped files. That also finds
//! an OpenMP runtime that is renamed, privately loaded or statically linked.

use std::ffi::{OsStr, c_int, c_void};
use std::fs::File;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use elf::{ElfStream, abi, endian::LittleEndian};
use iced_x86::Register;

use super::cost::Access;
use super::openmp::{self, Convention};
use crate::Gap;

static HOOKS: OnceLock<Vec<usize>> = OnceLock::new();
/// Rises whenever code may have been replaced. Translations from an earlier epoch are void.
static EPOCH: AtomicU64 = AtomicU64::new(0);
/// Locked only by the dispatcher, so with signals blocked.
static MODULES: Mutex<Vec<Arc<Module>>> = Mutex::new(Vec::new());

pub fn set_hooks(addresses: &[usize]) {
    let _ = HOOKS.set(addresses.to_vec());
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

    unsafe extern "C" fn first(info: *mut libc::dl_phdr_info, _: usize, sum: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid record, and `sum` is the `u64` below.
        unsafe { *sum.cast::<u64>() = (*info).dlpi_adds + (*info).dlpi_subs };
        1
    }

    let mut changes = 0u64;
    // SAFETY: `first` has the callback's signature, and `changes` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(first), (&raw mut changes).cast()) };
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

/// A function that is not simply translated.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Landmark {
    /// It starts an OpenMP team.
    Parallel(Convention),
    /// It runs natively, for this reason.
    Unfollowed(Gap),
    /// Every exception is thrown through it.
    Throw,
}

/// One read-only, executable mapping of a file.
pub struct Module {
    code: Range<u64>,
    epoch: u64,
    landmarks: Vec<(u64, Landmark)>,
    /// Code that costs nothing.
    free: Vec<Range<u64>>,
    /// The read-only mappings of the same file.
    read_only: Vec<Range<u64>>,
}

impl Module {
    fn find(address: u64) -> Result<Self, Gap> {
        let epoch = epoch();
        let maps = std::fs::read("/proc/self/maps").map_err(|_| Gap::System)?;
        let mappings = maps.split(|&byte| byte == b'\n').filter_map(Mapping::parse);
        let mapping = mappings
            .clone()
            .find(|mapping| mapping.range.contains(&address));
        let mapping = mapping
            .filter(Mapping::is_fixed_code)
            .ok_or(Gap::GeneratedCode)?;
        let mut module = Self {
            code: mapping.range.clone(),
            epoch,
            landmarks: Vec::new(),
            free: Vec::new(),
            read_only: mappings
                .filter(|other| other.path == mapping.path && !other.access.contains('w'))
                .map(|other| other.range)
                .collect(),
        };
        // Without symbols an OpenMP runtime goes unrecognised, and its workers show as strangers.
        let _ = module.read_symbols(&mapping);
        let file_name = mapping.path.file_name().unwrap_or_default().as_bytes();
        if openmp::is_runtime_library(file_name) || is_loader(file_name) {
            module.free = vec![module.code.clone()];
        }
        Ok(module)
    }

    fn read_symbols(&mut self, mapping: &Mapping) -> Option<()> {
        // The program's file stays readable this way even after a rebuild has replaced it.
        let path = match self.is_main_program() {
            true if !mapping.path.exists() => Path::new("/proc/self/exe"),
            _ => mapping.path,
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

        let has_full_table = file
            .section_headers()
            .iter()
            .any(|s| s.sh_type == abi::SHT_SYMTAB);
        let (symbols, names) = match has_full_table {
            true => file.symbol_table(),
            false => file.dynamic_symbol_table(),
        }
        .ok()??;
        for symbol in symbols {
            if symbol.st_symtype() != abi::STT_FUNC || symbol.is_undefined() {
                continue;
            }
            let name = names.get_raw(symbol.st_name as usize).unwrap_or_default();
            let start = bias.wrapping_add(symbol.st_value);
            let is_runtime = openmp::is_runtime_function(name);
            if is_runtime {
                self.free.push(start..start + symbol.st_size);
            }
            // A full symbol table may append the version.
            let landmark = match name.split(|&byte| byte == b'@').next() {
                Some(b"_Unwind_RaiseException") => Some(Landmark::Throw),
                Some(b"__libc_fork") => Some(Landmark::Unfollowed(Gap::NewThread)),
                Some(name) if is_runtime => str::from_utf8(name).ok().and_then(openmp::landmark),
                _ => None,
            };
            self.landmarks
                .extend(landmark.map(|landmark| (start, landmark)));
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

    pub fn landmark(&self, address: u64) -> Option<Landmark> {
        let found = self.landmarks.iter().find(|(start, _)| *start == address);
        found.map(|&(_, landmark)| landmark)
    }

    /// The OpenMP runtime and the dynamic loader cost nothing: scheduling, spinning and looking up
    /// symbols are not the kernel's work.
    pub fn is_free(&self, address: u64) -> bool {
        self.free.iter().any(|code| code.contains(&address))
    }

    /// Whether `access` reads one of the compiler's constants. Like a reload from the stack, that
    /// depends on how registers were allocated, and is not the kernel's data.
    pub fn holds_constant(&self, access: &Access) -> bool {
        let operand = &access.operand;
        let is_fixed = operand.base() == Register::None && operand.index() == Register::None;
        is_fixed
            && self
                .read_only
                .iter()
                .any(|range| range.contains(&operand.displacement()))
    }

    /// Whether this is the shared library that holds the engine. Translating it could stop a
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
fn is_loader(name: &[u8]) -> bool {
    let prefixes: [&[u8]; 3] = [b"ld-linux-x86-64.so", b"ld-2.", b"ld-musl-"];
    prefixes.iter().any(|prefix| name.starts_with(prefix))
}

/// A line of `/proc/self/maps`.
struct Mapping<'a> {
    range: Range<u64>,
    access: &'a str,
    offset: u64,
    path: &'a Path,
}

impl<'a> Mapping<'a> {
    fn parse(line: &'a [u8]) -> Option<Self> {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let mut text = || str::from_utf8(fields.next()?).ok();
        let hex = |digits| u64::from_str_radix(digits, 16).ok();
        let (start, end) = text()?.split_once('-')?;
        Some(Self {
            range: hex(start)?..hex(end)?,
            access: text()?,
            offset: hex(text()?)?,
            path: Path::new(OsStr::from_bytes(fields.nth(2)?.trim_ascii_start())),
        })
    }

    /// Other code can change at any time, and its translation would then do the wrong thing.
    fn is_fixed_code(&self) -> bool {
        self.access == "r-xp" && (self.path.is_absolute() || self.path == Path::new("[vdso]"))
    }
}
