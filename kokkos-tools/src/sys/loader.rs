//! Shared libraries, none of which is ever unloaded.

use std::ffi::{CStr, CString, c_int, c_void};
use std::ptr::NonNull;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Library(usize);

impl Library {
    /// Loads a tool as Kokkos would.
    pub fn load(path: &str) -> Result<Self, String> {
        let path = CString::new(path).map_err(|error| error.to_string())?;
        // SAFETY: the user named this library for loading; the error's text is copied at once.
        unsafe {
            Self::open(&path, libc::RTLD_NOW | libc::RTLD_GLOBAL).ok_or_else(|| {
                NonNull::new(libc::dlerror()).map_or(String::new(), |text| {
                    CStr::from_ptr(text.as_ptr()).to_string_lossy().into()
                })
            })
        }
    }

    /// The loaded library that holds `address`, which from now on stays loaded.
    pub fn holding(address: usize) -> Option<Self> {
        let path = kroof_process::modules::path_of(address).filter(|path| !path.is_empty())?;
        let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
        // SAFETY: NOLOAD runs no code.
        unsafe { Self::open(&path, flags) }
    }

    /// The library that `path` names, if it is loaded already.
    pub fn loaded(path: &str) -> Option<Self> {
        // SAFETY: NOLOAD runs no code. Reading the error keeps it from the program.
        unsafe {
            let library = Self::open(
                &CString::new(path).ok()?,
                libc::RTLD_LAZY | libc::RTLD_NOLOAD,
            );
            libc::dlerror();
            library
        }
    }

    /// The program, and the libraries that it loaded for all to see.
    pub fn program() -> Self {
        Self(libc::RTLD_DEFAULT as usize)
    }

    unsafe fn open(path: &CStr, flags: c_int) -> Option<Self> {
        // SAFETY: the caller answers for the code that loading runs.
        NonNull::new(unsafe { libc::dlopen(path.as_ptr(), flags) })
            .map(|handle| Self(handle.as_ptr() as usize))
    }

    /// The address of a symbol of the library or its dependencies.
    pub fn symbol(self, name: &CStr) -> Option<NonNull<c_void>> {
        // SAFETY: the handle is open for good. Reading the error keeps it from the program.
        unsafe {
            let address = libc::dlsym(self.0 as *mut c_void, name.as_ptr());
            libc::dlerror();
            NonNull::new(address)
        }
    }

    /// The size of the calling thread's teams in the OpenMP runtime that this library uses.
    pub fn openmp_threads(self) -> Option<u32> {
        let address = self.symbol(c"omp_get_max_threads")?;
        // SAFETY: the OpenMP standard fixes this signature.
        let threads =
            unsafe { std::mem::transmute::<NonNull<c_void>, extern "C" fn() -> c_int>(address)() };
        threads.try_into().ok()
    }
}

/// The return address of the call that entered this library; 0 if the stack does not tell.
#[cfg(not(target_arch = "x86_64"))]
pub fn caller() -> usize {
    use kroof_process::{Errno, modules, unwind};

    let _errno = Errno::save();
    let is_outside = |&address: &u64| !modules::with_own(|own| own.holds(address));
    unwind::own_callers()
        .into_iter()
        .find(is_outside)
        .unwrap_or(0) as usize
}
