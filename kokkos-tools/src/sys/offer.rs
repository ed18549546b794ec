//! Has each Kokkos in this process take the library for its tool, with no variable for children to inherit.
//!
//! The loaded modules call a `getenv` of ours, which answers for Kokkos's variables where they are unset.

use std::ffi::{CStr, CString, c_char};
use std::ptr::null_mut;
use std::sync::{Mutex, OnceLock};

use kroof_core::lock;
use kroof_process::imports::{self, Replacement};
use kroof_process::modules;

use super::stack;

const CURRENT: &CStr = c"KOKKOS_TOOLS_LIBS";
/// The only one that Kokkos before 3.7 reads. Later versions warn when it is set.
const OLD: &CStr = c"KOKKOS_PROFILE_LIBRARY";

static OWN_PATH: OnceLock<Option<CString>> = OnceLock::new();
/// The loader's generation, and its number of modules, at the last offer.
static OFFERED: Mutex<(u64, u64)> = Mutex::new((0, 0));

/// Makes the offer to the modules that have been loaded since the last one.
pub fn to_new_modules() {
    OWN_PATH.get_or_init(|| modules::path_of(get_variable as *const () as usize));
    let (generation, mut count) = (modules::generation(), 0);
    modules::find_map(|_| {
        count += 1;
        None::<()>
    });
    let (generation_before, count_before) =
        std::mem::replace(&mut *lock(&OFFERED), (generation, count));
    let none_was_unloaded = generation + count_before == generation_before + count;
    let replacement = Replacement {
        name: c"getenv",
        original: libc::getenv as *const () as usize,
        ours: get_variable as *const () as usize,
    };
    let skipped = if none_was_unloaded { count_before } else { 0 };
    // SAFETY: it passes every call on, and the library is never unloaded.
    unsafe { imports::replace_after(skipped as usize, &[replacement]) };
}

unsafe extern "C" fn get_variable(name: *const c_char) -> *mut c_char {
    // SAFETY: the program's own call, with a terminated name.
    let (value, name) = unsafe { (libc::getenv(name), CStr::from_ptr(name)) };
    // SAFETY: a value is a terminated string.
    let is_unset =
        |name: &CStr| unsafe { libc::getenv(name.as_ptr()).as_ref() }.is_none_or(|it| *it == 0);
    let is_wanted = (name == CURRENT || name == OLD)
        && is_unset(CURRENT)
        && is_unset(OLD)
        && (name == CURRENT || !caller_names(CURRENT));
    let path = OWN_PATH.get().and_then(Option::as_ref);
    path.filter(|_| is_wanted)
        .map_or(value, |path| path.as_ptr().cast_mut())
}

/// Whether the constants of the module that has called us include `text`.
fn caller_names(text: &CStr) -> bool {
    let mut frames = [null_mut(); 16];
    stack::backtrace(&mut frames);
    let is_ours = |frame: &u64| modules::with_own(|own| own.holds(*frame));
    let from_ours = frames
        .iter()
        .map(|it| *it as u64)
        .skip_while(|it| !is_ours(it));
    let caller = { from_ours }.find(|it| !is_ours(it)).unwrap_or(0);
    let found = modules::find_map(|module| {
        let has_text = |segment: &libc::Elf64_Phdr| {
            let start = (module.bias() + segment.p_vaddr) as *const _;
            let (bytes, length) = (segment.p_filesz as usize, text.count_bytes());
            segment.p_flags & (libc::PF_R | libc::PF_W) == libc::PF_R
                // SAFETY: the segment is loaded and readable.
                && !unsafe { libc::memmem(start, bytes, text.as_ptr().cast(), length) }.is_null()
        };
        (module.holds(caller)).then(|| module.segments(libc::PT_LOAD).any(has_text))
    });
    found == Some(true)
}
