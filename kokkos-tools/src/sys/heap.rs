//! The library's own heap. The program's may be locked by an interrupted thread, or corrupt.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::{Cell, UnsafeCell};
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use dlmalloc::{Allocator, Dlmalloc};
use kroof_process::{Errno, threads};

use super::process::map_pages;

/// The reserve has so many bytes, and so many more for each byte of the heap: a save builds the
/// profile beside the records that it is made from.
const RESERVE_BYTES: (usize, usize) = (8 << 20, 3);

#[global_allocator]
static HEAP: Heap = Heap {
    holder: AtomicUsize::new(0),
    blocks: UnsafeCell::new(Dlmalloc::new_with_allocator(Pages::new())),
};

static IS_EXHAUSTED: AtomicBool = AtomicBool::new(false);

struct Heap {
    /// The thread that is inside, or 0.
    holder: AtomicUsize,
    blocks: UnsafeCell<Dlmalloc<Pages>>,
}

// SAFETY: `blocks` is reached only by the holder.
unsafe impl Sync for Heap {}

/// Whether the system has refused memory, so that nothing more should be kept.
pub fn is_exhausted() -> bool {
    IS_EXHAUSTED.load(Relaxed)
}

/// Whether the calling thread was interrupted while it allocated.
pub fn is_held_by_this_thread() -> bool {
    HEAP.holder.load(Relaxed) == threads::pointer()
}

/// Keeps all other threads out until [`release`].
pub fn hold() {
    let mut tries = 0_u32;
    while HEAP
        .holder
        .compare_exchange_weak(0, threads::pointer(), Acquire, Relaxed)
        .is_err()
    {
        tries = tries.saturating_add(1);
        if tries < 200 {
            std::hint::spin_loop();
        } else {
            let _errno = Errno::save();
            super::sync::nap(Duration::from_micros(20));
        }
    }
}

/// Ends [`hold`].
pub fn release() {
    HEAP.holder.store(0, Release);
}

impl Heap {
    fn with(&self, action: impl FnOnce(&mut Dlmalloc<Pages>) -> *mut u8) -> *mut u8 {
        hold();
        // SAFETY: this thread is the holder.
        let block = action(unsafe { &mut *self.blocks.get() });
        release();
        crate::deferred::deliver();
        block
    }
}

// SAFETY: each method passes its caller's guarantees on to dlmalloc, which has the same contract.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: see the impl.
        self.with(|blocks| unsafe { blocks.malloc(layout.size(), layout.align()) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        self.with(|blocks| {
            // SAFETY: see the impl.
            unsafe { blocks.free(block, layout.size(), layout.align()) };
            null_mut()
        });
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: see the impl.
        self.with(|blocks| unsafe { blocks.realloc(block, layout.size(), layout.align(), size) })
    }
}

/// Where the heap gets its memory. Nothing goes back: each save reuses what the last one freed.
struct Pages {
    mapped: Cell<usize>,
    /// The address and size of what is set aside for when the system refuses more. Untouched, it costs no memory.
    reserve: Cell<(usize, usize)>,
}

impl Pages {
    const fn new() -> Self {
        Self {
            mapped: Cell::new(0),
            reserve: Cell::new((0, 0)),
        }
    }

    fn grow_reserve(&self) -> Option<()> {
        let (start, size) = self.reserve.get();
        let wanted = RESERVE_BYTES.0 + RESERVE_BYTES.1 * self.mapped.get();
        let _errno = Errno::save();
        let moved = match size {
            0 => map_pages(wanted)?.cast(),
            // SAFETY: the mapping is ours, and nothing points into it.
            _ => unsafe { libc::mremap(start as *mut _, size, wanted, libc::MREMAP_MAYMOVE) },
        };
        (moved != libc::MAP_FAILED).then(|| self.reserve.set((moved as usize, wanted)))
    }
}

// SAFETY: `alloc` returns memory that nothing else uses, and no method frees or moves any.
unsafe impl Allocator for Pages {
    fn alloc(&self, size: usize) -> (*mut u8, usize, u32) {
        let size = size.max(1 << 20);
        let Some(pages) = map_pages(size) else {
            IS_EXHAUSTED.store(true, Relaxed);
            let fits = size <= self.reserve.get().1;
            let (start, size) = if fits { self.reserve.take() } else { (0, 0) };
            return (start as *mut u8, size, 0);
        };
        self.mapped.set(self.mapped.get() + size);
        if !is_exhausted() && self.grow_reserve().is_none() {
            IS_EXHAUSTED.store(true, Relaxed);
        }
        (pages, size, 0)
    }

    fn remap(&self, _: *mut u8, _: usize, _: usize, _: bool) -> *mut u8 {
        null_mut()
    }

    fn free_part(&self, _: *mut u8, _: usize, _: usize) -> bool {
        false
    }

    fn free(&self, _: *mut u8, _: usize) -> bool {
        false
    }

    fn can_release_part(&self, _: u32) -> bool {
        false
    }

    fn allocates_zeros(&self) -> bool {
        true
    }

    fn page_size(&self) -> usize {
        4096
    }
}
