//! The system calls: affinity, a thread's CPU time, and fresh pages.

use std::io;
use std::ptr::{self, NonNull};

use kroof_core::profile::CpuList;

type Mask = [u64; CpuList::LIMIT as usize / 64];
const NO_CPUS: Mask = [0; _];

/// The union of the threads' affinities.
pub(crate) fn affinity_of_all_threads() -> CpuList {
    let mut union = NO_CPUS;
    for thread in kroof_process::threads::all().into_iter().chain([0]) {
        let mut mask = NO_CPUS;
        // SAFETY: the size is the mask's. A thread that has ended leaves the mask empty.
        unsafe { libc::sched_getaffinity(thread, size_of::<Mask>(), mask.as_mut_ptr().cast()) };
        union
            .iter_mut()
            .zip(mask)
            .for_each(|(all, one)| *all |= one);
    }
    let words = (0..).zip(union).filter(|&(_, word)| word != 0);
    words
        .flat_map(|(index, word)| {
            (0..64)
                .filter(move |bit| word >> bit & 1 == 1)
                .map(move |bit| index * 64 + bit)
        })
        .collect()
}

/// Keeps the calling thread on `cpu`.
pub(crate) fn pin(cpu: u32) -> io::Result<()> {
    let mut mask = NO_CPUS;
    mask[cpu as usize / 64] = 1 << (cpu % 64);
    // SAFETY: the size is the mask's.
    match unsafe { libc::sched_setaffinity(0, size_of::<Mask>(), mask.as_ptr().cast()) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// The seconds for which the calling thread has had a CPU.
pub(crate) fn thread_cpu_seconds() -> f64 {
    kroof_process::clocks::own_cpu() as f64 * 1e-9
}

/// Memory that the creating thread touched first, so that it lies on that thread's NUMA node.
pub(crate) struct Pages {
    mapping: NonNull<u8>,
    bytes: usize,
}

impl Pages {
    const HUGE_PAGE: usize = 2 << 20;

    /// Filled, and on huge pages where the system has them.
    pub fn touched(bytes: usize) -> io::Result<Self> {
        let mut pages = Self::map(bytes, libc::MADV_HUGEPAGE)?;
        // Not zero: some processors skip writing zeros back.
        pages.as_mut_slice().fill(0x3f);
        Ok(pages)
    }

    /// Zeros on pages of the ordinary size, of which none exists yet.
    #[cfg(target_arch = "x86_64")]
    pub fn untouched(bytes: usize) -> io::Result<Self> {
        Self::map(bytes, libc::MADV_NOHUGEPAGE)
    }

    fn map(bytes: usize, advice: libc::c_int) -> io::Result<Self> {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        let mapped = bytes + Self::HUGE_PAGE;
        // SAFETY: a new anonymous mapping disturbs no other.
        let address = unsafe { libc::mmap(ptr::null_mut(), mapped, access, flags, -1, 0) };
        let mapping = NonNull::new(address.cast())
            .filter(|_| address != libc::MAP_FAILED)
            .ok_or_else(io::Error::last_os_error)?;
        // SAFETY: the range is the mapping. If the advice is refused the memory still serves.
        unsafe { libc::madvise(address, mapped, advice) };
        Ok(Self { mapping, bytes })
    }

    /// The memory, which starts on a huge page.
    pub fn as_mut_slice(&mut self) -> &mut [u8] {
        let skipped = self.mapping.align_offset(Self::HUGE_PAGE);
        // SAFETY: the mapping is a huge page longer than `bytes`, and is borrowed with `self`.
        unsafe { std::slice::from_raw_parts_mut(self.mapping.as_ptr().add(skipped), self.bytes) }
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: this is the whole mapping, and nothing borrows it any more.
        unsafe { libc::munmap(self.mapping.as_ptr().cast(), self.bytes + Self::HUGE_PAGE) };
    }
}
