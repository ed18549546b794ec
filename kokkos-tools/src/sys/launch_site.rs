//! The place in the program that launches a kernel.
//!
//! Kokkos passes a hook the address of the kernel's id. That lies in the frame which runs the
//! functor, so that frame's code is different for each functor, whatever was inlined or merged.

use std::ffi::{CStr, c_int, c_void};

use kroof_core::recorder::{Label, Site};
use kroof_process::modules::{self, Module};
use kroof_process::unwind::unsigned;

use crate::abi::Text;

/// The frames between a hook and its launch are never larger.
const MOST_BYTES: usize = 1 << 16;

/// A label, in a frame of its hook, with the address of the kernel's id.
pub struct Launched {
    pub text: Text,
    pub id: usize,
}

unsafe extern "C" {
    fn _Unwind_Backtrace(
        visit: extern "C" fn(*mut c_void, *mut c_void) -> c_int,
        data: *mut c_void,
    ) -> c_int;
    fn _Unwind_GetCFA(frame: *mut c_void) -> usize;
    fn _Unwind_GetIP(frame: *mut c_void) -> usize;
}

/// A search for the frame that holds `id`.
struct Search {
    id: usize,
    /// The stack pointer and the return address of the last frame that begins below it.
    frame: (usize, usize),
    is_done: bool,
}

extern "C" fn visit(frame: *mut c_void, search: *mut c_void) -> c_int {
    const GO_ON: c_int = 0;
    const STOP: c_int = 5;
    // SAFETY: the unwinder passes its frame, and the search that it was given.
    let (search, stack, address) = unsafe {
        (
            &mut *search.cast::<Search>(),
            _Unwind_GetCFA(frame),
            _Unwind_GetIP(frame),
        )
    };
    search.is_done = stack > search.id;
    if search.is_done {
        return STOP;
    }
    search.frame = (stack, address);
    GO_ON
}

impl Launched {
    /// How far the id lies above us, if it is on the same stack.
    fn distance(&self) -> Option<usize> {
        let distance = self.id.checked_sub(std::ptr::from_ref(self) as usize);
        distance.filter(|&it| it < MOST_BYTES)
    }

    /// The word of the stack at `offset` above us, which must be less than the distance, as a return address.
    fn word(&self, offset: usize) -> usize {
        let address = std::ptr::from_ref(self).expose_provenance() + offset;
        // SAFETY: it lies between two live frames of this thread's stack.
        let word = unsafe { std::ptr::with_exposed_provenance::<u64>(address).read_volatile() };
        unsigned(word) as usize
    }
}

impl Label for Launched {
    #[inline(always)]
    fn is(&self, known: &CStr) -> bool {
        self.text.is(known)
    }

    #[inline]
    fn bytes(&self) -> &[u8] {
        self.text.bytes()
    }

    fn site(&self) -> Option<Site> {
        let distance = self.distance()?;
        let mut search = Search {
            id: self.id,
            frame: (0, 0),
            is_done: false,
        };
        // SAFETY: `visit` takes the search, which outlives the call.
        unsafe { _Unwind_Backtrace(visit, (&raw mut search).cast()) };
        let (stack, address) = search.is_done.then_some(search.frame)?;
        let below = stack.checked_sub(std::ptr::from_ref(self) as usize)?;
        let mut offsets = (0..below).step_by(size_of::<usize>()).rev();
        let offset = offsets.find(|&offset| self.word(offset) == address)?;
        let bias = |module: &Module| module.holds(address as u64).then(|| module.bias());
        Some(Site {
            offset: address as u64 - modules::find_map(bias).unwrap_or(0),
            hint: [distance, offset, address],
        })
    }

    fn is_from(&self, site: &Site) -> bool {
        let [distance, offset, address] = site.hint;
        self.distance() == Some(distance) && self.word(offset) == address
    }
}
