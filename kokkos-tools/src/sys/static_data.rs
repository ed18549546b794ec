//! Finds a word in the static data of a module that is never unloaded.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use kroof_process::perf_ring::page_bytes;

/// No more than this is read: a program's static arrays may be huge.
const MOST_BYTES: usize = 16 << 20;

/// A word of the program's.
#[derive(Clone, Copy)]
pub struct Word(&'static AtomicUsize);

impl Word {
    /// The only word that is `value` in the module that holds the address `code`.
    pub fn holding(value: usize, code: usize) -> Option<Self> {
        let data: Vec<Range<usize>> = kroof_process::modules::find_map(|module| {
            let writable = module
                .segments(libc::PT_LOAD)
                .filter(|it| it.p_flags & libc::PF_W != 0);
            // Only what the file leaves zero can hold the table.
            let range = |it: &libc::Elf64_Phdr| {
                let start = module.bias() + it.p_vaddr;
                (start + it.p_filesz) as usize..(start + it.p_memsz) as usize
            };
            module
                .holds(code as u64)
                .then(|| writable.map(range).collect())
        })?;
        let words = data
            .into_iter()
            .flat_map(resident_parts)
            .flat_map(|part| part.step_by(size_of::<usize>()));
        let mut found = (words
            .take(MOST_BYTES / size_of::<usize>())
            .filter_map(Self::at))
        .filter(|it| it.read() == value);
        found.next().filter(|_| found.next().is_none())
    }

    /// The one at an address that [`Word::address`] gave; none for 0.
    pub fn at(address: usize) -> Option<Self> {
        // SAFETY: it is an aligned word of a loaded module, which Kokkos writes whole.
        unsafe { (address as *const AtomicUsize).as_ref() }.map(Self)
    }

    pub fn address(self) -> usize {
        self.0.as_ptr() as usize
    }

    pub fn read(self) -> usize {
        self.0.load(Relaxed)
    }
}

/// The whole words of `range` that are in memory, page by page and last first: libraries are linked last.
fn resident_parts(range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let (page, word) = (page_bytes(), size_of::<usize>());
    let first = range.start / page * page;
    let mut pages = vec![0_u8; (range.end - first).div_ceil(page)];
    // SAFETY: there is a byte for each page, and the call only reads the page tables.
    unsafe { libc::mincore(first as *mut _, range.end - first, pages.as_mut_ptr()) };
    let resident = pages
        .into_iter()
        .enumerate()
        .rev()
        .filter(|it| it.1 & 1 != 0);
    resident.map(move |(number, _)| {
        let start = first + number * page;
        start.max(range.start.next_multiple_of(word))..(start + page).min(range.end / word * word)
    })
}
