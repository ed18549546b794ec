//! The memory of one code cache: data, a private stack, and code that can reach the data.
//!
//! ```text
//! | guard | private stack | Data | routines | hot code | cold code |
//! ```
//!
//! The code is mapped twice, to run and to write, so that no page is both. Pages cost memory only
//! once they are touched.

use std::ffi::c_void;
use std::mem::offset_of;
use std::ops::Range;
use std::ptr::null_mut;

use libc::{MAP_ANONYMOUS, MAP_FAILED, MAP_FIXED, MAP_NORESERVE, MAP_PRIVATE, MAP_SHARED};
use libc::{MREMAP_FIXED, MREMAP_MAYMOVE, PROT_EXEC, PROT_NONE, PROT_READ, PROT_WRITE};

use super::trace;
use crate::isa::primitives::Cpu;

pub const COUNTERS: usize = 1 << 17;
const PAGE: usize = 4096;
const STACK_BYTES: usize = 512 << 10;
const CODE_BYTES: usize = 16 << 20;
const ROUTINE_BYTES: u64 = 256;

/// The words that translated code and the dispatcher pass to each other.
#[repr(C, align(64))]
pub struct Context {
    /// The program's address at which an indirect branch, or an entry to the cache, is aimed.
    pub target: u64,
    /// The number of the exit by which control left.
    pub exit: u64,
    /// Where the dispatcher sends control.
    pub next: u64,
    /// The dispatcher, and the one argument that it is called with.
    pub dispatch: u64,
    pub owner: u64,
    /// The start and end of this thread's stack, and of the frames that launched what it runs.
    pub stacks: [[u64; 2]; 2],
    /// Where the next record of the trace goes, and from where on that makes a whole batch.
    pub trace_cursor: u64,
    pub trace_limit: u64,
    /// What is left until the dispatcher is called; see `bursts`.
    pub fuel: u64,
}

/// All that translated code reads and writes. The private stack ends where this starts.
#[repr(C, align(4096))]
pub struct Data {
    pub cpu: Cpu,
    pub context: Context,
    pub counters: [u64; COUNTERS],
    /// By a hash of a program's address, the offset in the code of a chain of comparisons.
    pub lookup: [u32; 1 << 16],
    pub trace: [u64; trace::BUFFER_WORDS],
}

const DATA_OFFSET: usize = PAGE + STACK_BYTES;
const CODE_OFFSET: usize = DATA_OFFSET + size_of::<Data>();
const WRITABLE_OFFSET: usize = CODE_OFFSET + CODE_BYTES;
const TOTAL_BYTES: usize = WRITABLE_OFFSET + CODE_BYTES;

/// The addresses of the parts of an arena.
#[derive(Clone, Copy)]
pub struct Addresses(u64);

impl Addresses {
    /// The address of the field of [`Data`] at `offset`.
    pub fn data(self, offset: usize) -> u64 {
        self.0 + (DATA_OFFSET + offset) as u64
    }

    pub fn counter(self, index: usize) -> u64 {
        self.data(offset_of!(Data, counters) + index * 8)
    }

    pub fn trace(self) -> u64 {
        self.data(offset_of!(Data, trace))
    }

    /// The room for the code that all blocks share.
    pub fn routines(self) -> Range<u64> {
        let start = self.0 + CODE_OFFSET as u64;
        start..start + ROUTINE_BYTES
    }

    /// The room for translated blocks.
    pub fn hot(self) -> Range<u64> {
        self.routines().end..self.routines().start + CODE_BYTES as u64 / 2
    }

    /// The room for their rarely taken paths.
    pub fn cold(self) -> Range<u64> {
        self.hot().end..self.0 + WRITABLE_OFFSET as u64
    }
}

/// Owns the mappings.
pub struct Arena {
    base: *mut u8,
    /// What to add to an address in the code to write there.
    writable_shift: u64,
}

impl Arena {
    pub fn new() -> Option<Self> {
        const ANONYMOUS: i32 = MAP_ANONYMOUS | MAP_NORESERVE;
        const READ_WRITE: i32 = PROT_READ | PROT_WRITE;
        // SAFETY: the first call reserves fresh addresses, and the others change only those.
        unsafe {
            let private = MAP_PRIVATE | ANONYMOUS;
            let base = libc::mmap(null_mut(), TOTAL_BYTES, PROT_NONE, private, -1, 0);
            if base == MAP_FAILED {
                return None;
            }
            let mut arena = Self {
                base: base.cast(),
                writable_shift: CODE_BYTES as u64,
            };
            let at = |offset| -> *mut c_void { base.byte_add(offset) };
            let (code, writable) = (at(CODE_OFFSET), at(WRITABLE_OFFSET));
            let map = |address, access, sharing| {
                let flags = sharing | ANONYMOUS | MAP_FIXED;
                libc::mmap(address, CODE_BYTES, access, flags, -1, 0) == address
            };
            let mapped_twice = map(writable, READ_WRITE, MAP_SHARED)
                && libc::mremap(writable, 0, CODE_BYTES, MREMAP_MAYMOVE | MREMAP_FIXED, code)
                    == code
                && libc::mprotect(code, CODE_BYTES, PROT_READ | PROT_EXEC) == 0;
            if !mapped_twice {
                // Some sandboxes cannot map memory twice.
                arena.writable_shift = 0;
                map(code, READ_WRITE | PROT_EXEC, MAP_PRIVATE).then_some(())?;
            }
            (libc::mprotect(at(PAGE), CODE_OFFSET - PAGE, READ_WRITE) == 0).then_some(())?;
            let (trace, context) = (arena.addresses().trace(), &mut arena.data().context);
            context.trace_cursor = trace;
            context.trace_limit = trace + 8 * trace::BATCH_WORDS as u64;
            Some(arena)
        }
    }

    pub fn addresses(&self) -> Addresses {
        Addresses(self.base as u64)
    }

    pub fn data(&mut self) -> &mut Data {
        // SAFETY: the mapping is aligned and writable, any bytes are a valid `Data`, and
        // translated code does not run while its thread holds this borrow.
        unsafe { &mut *self.base.add(DATA_OFFSET).cast() }
    }

    /// Puts `bytes` at `address` in the code.
    pub fn write_code(&mut self, address: u64, bytes: &[u8]) {
        let addresses = self.addresses();
        let end = address + bytes.len() as u64;
        assert!(addresses.routines().start <= address && end <= addresses.cold().end);
        let destination = (address + self.writable_shift) as *mut u8;
        // SAFETY: the range lies in the writable view of this arena's code, as just checked.
        unsafe { destination.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) }
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        // SAFETY: these are the addresses that `new` reserved.
        unsafe { libc::munmap(self.base.cast(), TOTAL_BYTES) };
    }
}
