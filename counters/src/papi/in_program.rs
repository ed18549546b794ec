//! Whether the program that we are loaded into uses PAPI itself.

use kroof_process::modules::{self, Module};
use std::ffi::CStr;

const DT_NULL: i64 = 0;
const DT_NEEDED: i64 = 1;
const DT_STRTAB: i64 = 5;

/// `Elf64_Dyn`.
#[repr(C)]
#[derive(Clone, Copy)]
struct DynamicEntry {
    tag: i64,
    value: u64,
}

/// Whether any loaded object, other than the one that holds this code, is linked against PAPI.
pub(super) fn links_papi() -> bool {
    let others = |module: &Module| !module.holds(links_papi as *const () as u64);
    modules::find_map(|module| needs_papi(module).filter(|&needs| needs && others(module)))
        .is_some()
}

fn needs_papi(module: &Module) -> Option<bool> {
    let base = module.bias();
    let dynamic = module.segments(libc::PT_DYNAMIC).next()?;
    let first = base.wrapping_add(dynamic.p_vaddr) as *const DynamicEntry;
    // SAFETY: the dynamic section is mapped, and ends with a null entry.
    let entries = (0..)
        .map(|index| unsafe { *first.add(index) })
        .take_while(|entry| entry.tag != DT_NULL);
    // Whether the string table's address has been relocated depends on the C library and the object.
    let table = entries.clone().find(|entry| entry.tag == DT_STRTAB)?.value;
    let addresses = [table, base.wrapping_add(table)];
    let strings = addresses
        .into_iter()
        .find(|&address| module.holds(address))?;
    let mut needed = entries.filter(|entry| entry.tag == DT_NEEDED);
    Some(needed.any(|entry| {
        // SAFETY: the value is the offset of a terminated name in the mapped string table.
        unsafe { CStr::from_ptr((strings + entry.value) as *const _) }
            .to_string_lossy()
            .contains("libpapi.so")
    }))
}
