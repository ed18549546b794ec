//! The program and its shared libraries, as the dynamic loader lists them.
//!
//! Asking takes the loader's lock, so code that may have interrupted the program must not ask.

use std::ffi::{CStr, CString, c_int, c_void};

/// One loaded ELF object.
pub struct Module<'a>(&'a libc::dl_phdr_info);

impl Module<'_> {
    /// The path that it was loaded by; empty for the program.
    pub fn path(&self) -> &CStr {
        // SAFETY: the loader's string lives as long as the module is loaded.
        unsafe { CStr::from_ptr(self.0.dlpi_name) }
    }

    /// The load bias: an address in memory, less the same one in the file's headers.
    pub fn bias(&self) -> u64 {
        self.0.dlpi_addr
    }

    /// Its program headers of one `kind`, such as `PT_LOAD`.
    pub fn segments(&self, kind: u32) -> impl Iterator<Item = &libc::Elf64_Phdr> {
        // SAFETY: the loader gives the headers and their number.
        let all = unsafe { std::slice::from_raw_parts(self.0.dlpi_phdr, self.0.dlpi_phnum.into()) };
        all.iter().filter(move |segment| segment.p_type == kind)
    }

    /// Whether `address` lies in one of its loaded segments.
    pub fn holds(&self, address: u64) -> bool {
        self.has_in(libc::PT_LOAD, address)
    }

    /// Whether `address` lies in one of its segments of one `kind`.
    pub fn has_in(&self, kind: u32, address: u64) -> bool {
        let in_file = address.wrapping_sub(self.bias());
        self.segments(kind)
            .any(|segment| in_file.wrapping_sub(segment.p_vaddr) < segment.p_memsz)
    }
}

/// The first answer that `look`, which must not panic, gives for a module. The program comes first.
pub fn find_map<T>(mut look: impl FnMut(&Module) -> Option<T>) -> Option<T> {
    type Visitor<'a> = &'a mut dyn FnMut(&Module) -> bool;
    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, to: *mut c_void) -> c_int {
        // SAFETY: the loader keeps the module loaded during the call, and `to` is `visitor` below.
        unsafe { (*to.cast::<Visitor>())(&Module(&*info)).into() }
    }
    let mut found = None;
    let mut visitor: Visitor = &mut |module| {
        found = look(module);
        found.is_some()
    };
    // SAFETY: `visit` has the callback's signature, and `visitor` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut visitor).cast()) };
    found
}

/// What `look` says of the module that holds this code, without asking the loader.
pub fn with_own<T>(look: impl FnOnce(&Module) -> T) -> T {
    unsafe extern "C" {
        /// The linker's name for the module's header, which a position-independent one has at address 0.
        static __ehdr_start: libc::Elf64_Ehdr;
    }
    // SAFETY: the header is loaded with the program headers, and the rest of the record is plain data.
    let record = unsafe {
        let start = &raw const __ehdr_start as u64;
        libc::dl_phdr_info {
            dlpi_addr: start,
            dlpi_name: c"".as_ptr(),
            dlpi_phdr: (start + __ehdr_start.e_phoff) as *const _,
            dlpi_phnum: __ehdr_start.e_phnum,
            ..std::mem::zeroed()
        }
    };
    look(&Module(&record))
}

/// The path of the module that holds `address`; empty for the program.
pub fn path_of(address: usize) -> Option<CString> {
    find_map(|module| module.holds(address as u64).then(|| module.path().into()))
}

/// Whether the program is linked statically. It then has its own C library and loader, and ours
/// know nothing of its modules or threads.
pub fn program_is_static() -> bool {
    find_map(|_| Some(())).is_none()
}

/// A number that rises whenever a library is loaded or unloaded.
pub fn generation() -> u64 {
    find_map(|module| Some(module.0.dlpi_adds + module.0.dlpi_subs)).unwrap_or(0)
}
