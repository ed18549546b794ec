//! Loads a tool library and calls its hooks in the way that Kokkos does.

use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::ptr;

use anyhow::{Context, Result};
use libloading::Library;

const INTERFACE_VERSION: u64 = 20_211_015;
const SERIAL_DEVICE: u32 = 0;

type Initialize = unsafe extern "C" fn(c_int, u64, u32, *mut c_void);
type Begin = unsafe extern "C" fn(*const c_char, u32, *mut u64);
type End = unsafe extern "C" fn(u64);
type Push = unsafe extern "C" fn(*const c_char);
type Plain = unsafe extern "C" fn();

/// An initialised tool, which is finalized on drop.
pub struct Tool {
    begin: Begin,
    end: End,
    push: Push,
    pop: Plain,
    finalize: Plain,
}

impl Tool {
    /// Loads the Kokkos tool at `path`, for the rest of the process's life.
    pub fn start(path: &OsStr) -> Result<Self> {
        // SAFETY: the user names a Kokkos tool, whose hooks have these signatures. The library is
        // leaked, so the pointers stay valid.
        let load = || unsafe {
            let library = Box::leak(Box::new(Library::new(path)?));
            let initialize = *library.get::<Initialize>("kokkosp_init_library")?;
            let (begin, end) = (
                *library.get("kokkosp_begin_parallel_for")?,
                *library.get("kokkosp_end_parallel_for")?,
            );
            let (push, pop) = (
                *library.get("kokkosp_push_profile_region")?,
                *library.get("kokkosp_pop_profile_region")?,
            );
            let finalize = *library.get("kokkosp_finalize_library")?;
            initialize(0, INTERFACE_VERSION, 0, ptr::null_mut());
            Ok::<_, libloading::Error>(Self {
                begin,
                end,
                push,
                pop,
                finalize,
            })
        };
        load().with_context(|| format!("cannot use {} as a Kokkos tool", path.display()))
    }

    /// Runs `body` as a `parallel_for` of the Serial back end.
    pub fn kernel(&self, label: &CStr, body: impl FnOnce()) {
        let mut id = 0;
        // SAFETY: the tool is initialised, and both pointers outlive the call.
        unsafe { (self.begin)(label.as_ptr(), SERIAL_DEVICE, &mut id) };
        body();
        // SAFETY: `id` is that of the open kernel.
        unsafe { (self.end)(id) };
    }

    /// Runs `body` as a region.
    pub fn region(&self, label: &CStr, body: impl FnOnce()) {
        // SAFETY: the tool is initialised, and the label outlives the call.
        unsafe { (self.push)(label.as_ptr()) };
        body();
        // SAFETY: a region is open.
        unsafe { (self.pop)() };
    }
}

impl Drop for Tool {
    fn drop(&mut self) {
        // SAFETY: the tool is initialised, and no hook follows.
        unsafe { (self.finalize)() };
    }
}
