//! Whether the program that we are loaded into uses PAPI itself.

use std::ffi::{CStr, c_int, c_void};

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
    // SAFETY: the callback has the required type and ignores the data pointer.
    unsafe { libc::dl_iterate_phdr(Some(visit), std::ptr::null_mut()) != 0 }
}

unsafe extern "C" fn visit(object: *mut libc::dl_phdr_info, _: usize, _: *mut c_void) -> c_int {
    // SAFETY: the dynamic linker passes a valid record, and keeps the object loaded during the call.
    let (base, segments) = unsafe {
        (
            (*object).dlpi_addr,
            std::slice::from_raw_parts((*object).dlpi_phdr, (*object).dlpi_phnum.into()),
        )
    };
    let holds = |address: u64| {
        let mut loaded = segments
            .iter()
            .filter(|segment| segment.p_type == libc::PT_LOAD);
        loaded.any(|segment| {
            address.wrapping_sub(base.wrapping_add(segment.p_vaddr)) < segment.p_memsz
        })
    };
    let Some(dynamic) = segments
        .iter()
        .find(|segment| segment.p_type == libc::PT_DYNAMIC)
    else {
        return 0;
    };
    if holds(links_papi as *const () as u64) {
        return 0;
    }
    let first = base.wrapping_add(dynamic.p_vaddr) as *const DynamicEntry;
    // SAFETY: the dynamic section is mapped, and ends with a null entry.
    let entries = (0..)
        .map(|index| unsafe { *first.add(index) })
        .take_while(|entry| entry.tag != DT_NULL);
    // Whether the string table's address has been relocated depends on the C library and the object.
    let table = entries.clone().find(|entry| entry.tag == DT_STRTAB);
    let addresses = table
        .into_iter()
        .flat_map(|entry| [entry.value, base.wrapping_add(entry.value)]);
    let Some(strings) = addresses.into_iter().find(|&address| holds(address)) else {
        return 0;
    };
    let mut needed = entries.filter(|entry| entry.tag == DT_NEEDED);
    c_int::from(needed.any(|entry| {
        // SAFETY: the value is the offset of a terminated name in the mapped string table.
        unsafe { CStr::from_ptr((strings + entry.value) as *const _) }
            .to_string_lossy()
            .contains("libpapi.so")
    }))
}
