//! A CPU's own event names, through libpfm where it is installed.

use super::names::Encoding;
use libloading::Library;
use perf_event_open_sys::bindings::perf_event_attr;
use std::ffi::{CString, c_char, c_int};
use std::sync::OnceLock;

const USER_MODE: c_int = 0x08;
const OS_PERF_EVENT: c_int = 1;

/// `pfm_perf_encode_arg_t`.
#[repr(C)]
struct Request {
    attributes: *mut perf_event_attr,
    full_name: *mut *mut c_char,
    size: usize,
    outputs: [c_int; 4],
}

type Initialize = unsafe extern "C" fn() -> c_int;
type Encode = unsafe extern "C" fn(*const c_char, c_int, c_int, *mut Request) -> c_int;

/// It is never unloaded or terminated: PAPI, or the program, may share it.
fn library() -> Option<&'static Library> {
    static LIBRARY: OnceLock<Option<Library>> = OnceLock::new();
    // SAFETY: loading libpfm runs no code that needs anything of us.
    LIBRARY
        .get_or_init(|| unsafe { Library::new("libpfm.so.4") }.ok())
        .as_ref()
}

pub(super) fn is_installed() -> bool {
    library().is_some()
}

pub(super) fn encode(name: &str) -> Option<Encoding> {
    let name = CString::new(name).ok()?;
    // libpfm may know a longer `perf_event_attr` than we do, so it gets room for two.
    let mut attributes = [perf_event_attr::default(); 2];
    let mut request = Request {
        attributes: attributes.as_mut_ptr(),
        full_name: std::ptr::null_mut(),
        size: size_of::<Request>(),
        outputs: [0; 4],
    };
    // SAFETY: the types are those of pfmlib.h, and the pointers outlive the calls. Initialising
    // again does nothing, unless another user has terminated the library since.
    let status = unsafe {
        let initialize = library()?.get::<Initialize>("pfm_initialize").ok()?;
        let encode = library()?.get::<Encode>("pfm_get_os_event_encoding").ok()?;
        initialize();
        encode(name.as_ptr(), USER_MODE, OS_PERF_EVENT, &mut request)
    };
    let [found, _] = attributes;
    let mut encoding =
        Encoding::in_user_mode(found.type_, [found.config, found.config1, found.config2]);
    encoding.user = found.exclude_user() == 0;
    encoding.kernel |= found.exclude_kernel() == 0 && !encoding.is_software();
    (status == 0).then_some(encoding)
}
