//! Thread-local variables inside a program that is linked statically.
//!
//! On x86-64 a library asks the dynamic loader for them. Ours is then a second loader, which never
//! ran, and would crash. Arm's loader fills in a function of its own.

#[cfg(not(target_arch = "x86_64"))]
pub fn prepare() -> bool {
    true
}

/// Returns whether thread-local variables work. It must come before the first use of one.
#[cfg(target_arch = "x86_64")]
pub fn prepare() -> bool {
    use std::collections::BTreeMap;
    use std::sync::Mutex;

    use kroof_process::imports::{Replacement, replace_own};
    use kroof_process::{modules, threads};

    unsafe extern "C" {
        fn __tls_get_addr();
    }

    /// By the thread, the address of its variables.
    static BLOCKS: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());

    fn new_block(own: &modules::Module) -> Option<usize> {
        let segment = own.segments(libc::PT_TLS).next()?;
        let block = super::process::map_pages(segment.p_memsz as usize)?;
        let first_values = (own.bias() + segment.p_vaddr) as *const u8;
        // SAFETY: the segment is loaded, and the fresh pages are at least as large.
        unsafe { block.copy_from(first_values, segment.p_filesz as usize) };
        Some(block as usize)
    }

    extern "C" fn variable(&[_module, offset]: &[usize; 2]) -> usize {
        let mut blocks = kroof_core::lock(&BLOCKS);
        let new = || modules::with_own(new_block).unwrap_or_else(|| std::process::abort());
        *blocks.entry(threads::pointer()).or_insert_with(new) + offset
    }

    let replacement = Replacement {
        name: c"__tls_get_addr",
        original: __tls_get_addr as *const () as usize,
        ours: variable as *const () as usize,
    };
    // SAFETY: our module asks only for variables of its own.
    !modules::program_is_static() || unsafe { replace_own(replacement) }
}
