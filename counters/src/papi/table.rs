//! PAPI's functions, from a library loaded at run time or from the one linked through papi-sys.

use kroof_core::component::Unavailable;
use libloading::Library;
use std::ffi::{c_char, c_int, c_longlong, c_ulong, c_void};
use std::path::{Path, PathBuf};

macro_rules! functions {
    ($($name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        /// The part of papi.h that kroof uses. It is the same in PAPI 6 and 7.
        #[allow(non_snake_case)]
        pub(super) struct Table {
            $(pub $name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
        }

        impl Table {
            fn from_library(library: &'static Library) -> Result<Self, &'static str> {
                Ok(Self {
                    // SAFETY: each type is that of the function in papi.h, and the library stays loaded.
                    $($name: *unsafe { library.get(stringify!($name)) }.map_err(|_| stringify!($name))?,)*
                })
            }

            #[cfg(feature = "papi-sys")]
            #[allow(clippy::missing_transmute_annotations)]
            fn linked() -> Self {
                Self {
                    // SAFETY: the types differ from papi-sys's only in what their pointers point to.
                    $($name: unsafe { std::mem::transmute(papi_sys::$name as *const ()) },)*
                }
            }
        }
    };
}

functions! {
    PAPI_is_initialized() -> c_int;
    PAPI_library_init(c_int) -> c_int;
    PAPI_shutdown();
    PAPI_strerror(c_int) -> *const c_char;
    PAPI_get_component_info(c_int) -> *const c_void;
    PAPI_event_name_to_code(*const c_char, *mut c_int) -> c_int;
    PAPI_get_event_info(c_int, *mut c_void) -> c_int;
    PAPI_get_event_component(c_int) -> c_int;
    PAPI_create_eventset(*mut c_int) -> c_int;
    PAPI_assign_eventset_component(c_int, c_int) -> c_int;
    PAPI_set_opt(c_int, *mut c_void) -> c_int;
    PAPI_attach(c_int, c_ulong) -> c_int;
    PAPI_add_event(c_int, c_int) -> c_int;
    PAPI_start(c_int) -> c_int;
    PAPI_state(c_int, *mut c_int) -> c_int;
    PAPI_read(c_int, *mut c_longlong) -> c_int;
    PAPI_stop(c_int, *mut c_longlong) -> c_int;
    PAPI_cleanup_eventset(c_int) -> c_int;
    PAPI_destroy_eventset(*mut c_int) -> c_int;
}

const FILE_NAMES: [&str; 6] = [
    "libpapi.so",
    "libpapi.so.7.3",
    "libpapi.so.7.2",
    "libpapi.so.7.1",
    "libpapi.so.7.0",
    "libpapi.so.6.0",
];

/// Variables that modules, Spack and conda set to an installation's prefix.
const PREFIX_VARIABLES: [&str; 4] = ["PAPI_DIR", "PAPI_ROOT", "PAPI_PREFIX", "CONDA_PREFIX"];

impl Table {
    /// The functions of the library that the user chose, or else of the one linked or found.
    pub fn find(chosen: Option<&Path>) -> Result<Self, Unavailable> {
        #[cfg(feature = "papi-sys")]
        if chosen.is_none() {
            return Ok(Self::linked());
        }
        let candidates = match chosen {
            Some(folder) if folder.is_dir() => inside(folder),
            Some(file) => vec![file.to_owned()],
            None => usual_places(),
        };
        let mut first_error = None;
        for path in candidates {
            // SAFETY: the user, or the dynamic linker's search path, vouches for this library.
            match unsafe { Library::new(&path) } {
                Ok(library) => {
                    return Self::from_library(Box::leak(Box::new(library))).map_err(|missing| {
                        Unavailable::new(
                            format!("{} is not PAPI: it has no {missing}", path.display()),
                            "set KROOF_PAPI_LIBRARY to the libpapi.so of PAPI 6 or 7",
                        )
                    });
                }
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        let cause = first_error.as_ref().and_then(std::error::Error::source);
        Err(match (chosen, cause) {
            (Some(_), Some(cause)) => Unavailable::new(
                format!("KROOF_PAPI_LIBRARY cannot be loaded: {cause}"),
                "set it to the path of libpapi.so, or unset it",
            ),
            _ => Unavailable::new(
                "PAPI was not found: libpapi.so is not on the library path",
                "load or install PAPI 6 or 7, or set KROOF_PAPI_LIBRARY to its libpapi.so; \
                 KROOF_PERF_EVENTS needs no library",
            ),
        })
    }
}

fn inside(prefix: &Path) -> Vec<PathBuf> {
    ["", "lib", "lib64"]
        .iter()
        .flat_map(|folder| FILE_NAMES.map(|name| prefix.join(folder).join(name)))
        .collect()
}

fn usual_places() -> Vec<PathBuf> {
    let prefixes = PREFIX_VARIABLES
        .iter()
        .filter_map(std::env::var_os)
        .filter(|prefix| !prefix.is_empty());
    let installed = prefixes.flat_map(|prefix| inside(Path::new(&prefix)));
    FILE_NAMES
        .iter()
        .map(PathBuf::from)
        .chain(installed)
        .collect()
}
