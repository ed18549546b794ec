//! Has the loaded modules call a function of ours in place of one of the C library's.
//!
//! A library that is loaded with `dlopen` cannot interpose by name, so this rewrites the entries of
//! the modules' global offset tables, and the C library's symbols in memory. Our own module keeps the real functions.

use std::ffi::{CStr, c_char};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::modules::{self, Module};
use crate::procfs;

/// The relocations that fill in a function's address: `GLOB_DAT` and `JUMP_SLOT`.
#[cfg(target_arch = "x86_64")]
const ADDRESS_RELOCATIONS: [u32; 2] = [6, 7];
#[cfg(target_arch = "aarch64")]
const ADDRESS_RELOCATIONS: [u32; 2] = [1025, 1026];

const DT_PLTRELSZ: u64 = 2;
const DT_STRTAB: u64 = 5;
const DT_SYMTAB: u64 = 6;
const DT_RELA: u64 = 7;
const DT_RELASZ: u64 = 8;
const DT_JMPREL: u64 = 23;
/// How many relocations, at the start of `DT_RELA`, name no symbol.
const DT_RELACOUNT: u64 = 0x6fff_fff9;

/// A function, and what is to be called in its place.
pub struct Replacement {
    /// Its symbol.
    pub name: &'static CStr,
    /// Its address.
    pub original: usize,
    /// That of a function with the same signature.
    pub ours: usize,
}

/// Makes the replacements, but for entries that another tool has already replaced.
///
/// # Safety
/// Each of ours must serve every caller of its original, and must stay loaded.
pub unsafe fn replace(replacements: &[Replacement]) {
    // SAFETY: the caller's promise.
    unsafe { replace_after(0, replacements) }
}

/// The same, but for the `skipped` modules that were loaded first.
///
/// # Safety
/// The same.
pub unsafe fn replace_after(skipped: usize, replacements: &[Replacement]) {
    let (memory, mut seen) = (own_memory(), 0);
    modules::find_map(|module| {
        seen += 1;
        if seen > skipped && !module.holds(replace as *const () as u64) {
            replace_in(module, replacements, memory.as_ref());
            memory
                .iter()
                .for_each(|memory| _ = export(module, replacements, memory));
        }
        None::<()>
    });
}

/// Makes a replacement in our own module, and returns whether that worked.
///
/// # Safety
/// The same.
pub unsafe fn replace_own(replacement: Replacement) -> bool {
    modules::with_own(|own| replace_in(own, &[replacement], own_memory().as_ref()))
}

/// Through this file, a page that the loader has made read-only keeps its protection.
fn own_memory() -> Option<File> {
    File::options().write(true).open(procfs::own("mem")).ok()
}

/// Returns false if an entry could not be written.
fn replace_in(module: &Module, replacements: &[Replacement], memory: Option<&File>) -> bool {
    let mut is_done = true;
    for (entry, name) in imports(module).into_iter().flatten() {
        let Some(Replacement { original, ours, .. }) =
            replacements.iter().find(|it| it.name == name)
        else {
            continue;
        };
        let (address, target) = (entry.as_ptr() as u64, entry.load(Relaxed));
        if module.has_in(libc::PT_GNU_RELRO, address) {
            let write = |memory: &File| memory.write_all_at(&ours.to_ne_bytes(), address).is_ok();
            is_done &= target != *original || memory.is_some_and(write);
        // Until its first call, a lazy entry leads into its own module.
        } else if target == *original || module.holds(target as u64) {
            entry.store(*ours, Relaxed);
        }
    }
    is_done
}

/// Has the symbols with which `module` defines the originals lead to ours, for modules that are loaded later.
fn export(module: &Module, replacements: &[Replacement], memory: &File) -> Option<()> {
    replacements
        .iter()
        .find(|it| module.holds(it.original as u64))?;
    let (start, names) = (
        table_address(module, DT_SYMTAB)?,
        table_address(module, DT_STRTAB)?,
    );
    // Only the hash tables give their number, but the C library has its names right behind them.
    let bytes = names
        .checked_sub(start)
        .filter(|_| module.path().to_bytes().ends_with(b"/libc.so.6"))?;
    // SAFETY: both tables are in one loaded segment.
    let symbols: &[libc::Elf64_Sym] = unsafe {
        std::slice::from_raw_parts(
            start as *const _,
            bytes as usize / size_of::<libc::Elf64_Sym>(),
        )
    };
    for symbol in symbols {
        let address = module.bias().wrapping_add(symbol.st_value);
        // SAFETY: a symbol's name is in the table.
        let name =
            || unsafe { CStr::from_ptr((names + u64::from(symbol.st_name)) as *const c_char) };
        // Under another name, our own module may be reaching the function through this very symbol.
        let is_it = |it: &&Replacement| it.original as u64 == address && it.name == name();
        if let Some(replacement) = replacements.iter().find(is_it) {
            let value = (replacement.ours as u64).wrapping_sub(module.bias());
            memory
                .write_all_at(&value.to_ne_bytes(), &raw const symbol.st_value as u64)
                .ok()?;
        }
    }
    Some(())
}

/// The value of `tag` in the module's dynamic section.
fn tag_value(module: &Module, tag: u64) -> Option<u64> {
    let dynamic = module.segments(libc::PT_DYNAMIC).next()?;
    let (start, count) = (
        (module.bias() + dynamic.p_vaddr) as *const _,
        dynamic.p_memsz / 16,
    );
    // SAFETY: the segment is loaded, and holds pairs of a tag and a value.
    let tags: &[[u64; 2]] = unsafe { std::slice::from_raw_parts(start, count as usize) };
    Some(
        tags.iter()
            .take_while(|it| it[0] != 0)
            .find(|it| it[0] == tag)?[1],
    )
}

fn table_address(module: &Module, tag: u64) -> Option<u64> {
    // The loader adds the bias in place, unless the section is read-only.
    tag_value(module, tag).map(|it| {
        if module.holds(it) {
            it
        } else {
            it + module.bias()
        }
    })
}

/// The entries through which `module` reaches other modules' symbols, with their names.
fn imports<'a>(module: &'a Module) -> Option<impl Iterator<Item = (&'a AtomicUsize, &'a CStr)>> {
    let bias = module.bias();
    let (value, address) = (
        |tag| tag_value(module, tag),
        |tag| table_address(module, tag),
    );
    let table = |tag, size_tag, skipped: u64| {
        let count = (value(size_tag)? / size_of::<libc::Elf64_Rela>() as u64) as usize;
        // SAFETY: the loader has used this table, of this size.
        let all: &[libc::Elf64_Rela] =
            unsafe { std::slice::from_raw_parts(address(tag)? as *const _, count) };
        all.get(skipped as usize..)
    };
    let tables = [
        table(DT_JMPREL, DT_PLTRELSZ, 0),
        table(DT_RELA, DT_RELASZ, value(DT_RELACOUNT).unwrap_or(0)),
    ];
    let symbols = address(DT_SYMTAB)? as *const libc::Elf64_Sym;
    let names = address(DT_STRTAB)? as *const c_char;
    let relocations = tables.into_iter().flatten().flatten();
    let of_addresses = relocations.filter(|it| ADDRESS_RELOCATIONS.contains(&(it.r_info as u32)));
    Some(of_addresses.filter_map(move |relocation| {
        // SAFETY: a relocation names a symbol of the table, and an aligned word of the module.
        unsafe {
            let symbol = &*symbols.add((relocation.r_info >> 32) as usize);
            // With a value, the entry stands for the function in all modules, ours included.
            (symbol.st_value == 0).then(|| {
                let entry = AtomicUsize::from_ptr((bias + relocation.r_offset) as *mut usize);
                (entry, CStr::from_ptr(names.add(symbol.st_name as usize)))
            })
        }
    }))
}
