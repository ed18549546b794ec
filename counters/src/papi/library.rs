//! An initialised PAPI, and what it knows about events.

use super::table::Table;
use kroof_core::component::Unavailable;
use std::ffi::{CStr, CString, c_int, c_uint};
use std::path::Path;
use std::sync::{Mutex, MutexGuard};

pub(super) const OK: c_int = 0;
const INVALID_ARGUMENT: c_int = -1;
pub(super) const NO_EVENT_SET: c_int = -1;
/// The component that counts on the CPU is always the first.
pub(super) const CPU_COMPONENT: c_int = 0;
const PRESET_MASK: c_int = 0x8000_0000_u32 as c_int;
const NATIVE_MASK: c_int = 0x4000_0000;
const MAX_CPU_PRESETS: c_int = 128;
const MAX_TERMS: usize = 12;

/// `PAPI_event_info_t`, with room for the fields that later versions append.
#[repr(C)]
struct EventInfo {
    code: c_uint,
    symbol: [u8; 1024],
    short_description: [u8; 64],
    description: [u8; 1024],
    component: c_int,
    units: [u8; 64],
    properties: [c_int; 6],
    term_count: c_uint,
    event_type: c_uint,
    derived: [u8; 64],
    postfix: [u8; 256],
    term_codes: [c_uint; MAX_TERMS],
    term_names: [[u8; 256]; MAX_TERMS],
    later_fields: [u8; 48 * 1024],
}

/// The start of `PAPI_component_info_t`.
#[repr(C)]
struct ComponentInfo {
    name: [u8; 128],
    descriptions_and_versions: [u8; 384],
    disabled_reason: [u8; 128],
}

/// How a preset follows from native events.
pub(super) struct Preset {
    pub name: String,
    pub description: String,
    /// `NOT_DERIVED`, `DERIVED_ADD` and so on.
    pub derivation: String,
    pub postfix: String,
    /// Empty where this CPU lacks the preset.
    pub natives: Vec<String>,
}

pub(super) struct Library {
    pub table: Table,
    initialised_here: bool,
}

/// Serialises every call that changes PAPI's state: its own locks are off without `PAPI_thread_init`.
pub(super) fn lock() -> MutexGuard<'static, ()> {
    static CALLS: Mutex<()> = Mutex::new(());
    kroof_core::lock(&CALLS)
}

fn text(bytes: &[u8]) -> String {
    let end = bytes
        .iter()
        .position(|&byte| byte == 0)
        .unwrap_or(bytes.len());
    String::from_utf8_lossy(&bytes[..end]).trim().to_owned()
}

impl Library {
    pub fn open(chosen: Option<&Path>) -> Result<Self, Unavailable> {
        let table = Table::find(chosen)?;
        let _calls = lock();
        // SAFETY: it takes no arguments.
        let initialised_here = unsafe { (table.PAPI_is_initialized)() } == 0;
        let library = Self {
            table,
            initialised_here,
        };
        // PAPI accepts only its own major and minor version, and refuses the others harmlessly.
        let versions =
            (6..=8).flat_map(|major| (0..16).map(move |minor| major << 24 | minor << 16));
        // SAFETY: any version is a valid argument.
        let mut answers =
            versions.map(|version| unsafe { (library.table.PAPI_library_init)(version) });
        match answers.find(|&answer| answer != INVALID_ARGUMENT) {
            Some(version) if version > 0 => {
                library.introduce_thread();
                Ok(library)
            }
            Some(error) => Err(Unavailable::new(
                format!("PAPI failed to start: {}", library.error_text(error)),
                "run `papi_component_avail` for the cause, or use KROOF_PERF_EVENTS",
            )),
            None => Err(Unavailable::new(
                "this PAPI is older than version 6",
                "load PAPI 6 or 7",
            )),
        }
    }

    /// Looking up a name needs state for the calling thread, which making an event set provides.
    fn introduce_thread(&self) {
        let mut set = NO_EVENT_SET;
        // SAFETY: the pointer is to a local.
        unsafe {
            (self.table.PAPI_create_eventset)(&mut set);
            (self.table.PAPI_destroy_eventset)(&mut set);
        }
    }

    /// Leaves PAPI as it was found. Nothing may be asked of it afterwards.
    pub fn restore(&self) {
        if self.initialised_here {
            let _calls = lock();
            // SAFETY: the pointers are null or to locals, for which zero is valid.
            unsafe {
                // Shutting down stops the profiling timer and ignores its signal, whoever was using them.
                let (mut action, mut timer) = std::mem::zeroed();
                libc::sigaction(libc::SIGPROF, std::ptr::null(), &mut action);
                libc::getitimer(libc::ITIMER_PROF, &mut timer);
                (self.table.PAPI_shutdown)();
                libc::sigaction(libc::SIGPROF, &action, std::ptr::null_mut());
                libc::setitimer(libc::ITIMER_PROF, &timer, std::ptr::null_mut());
            }
        }
    }

    pub fn error_text(&self, status: c_int) -> String {
        // SAFETY: any status is a valid argument; the result is null or a string that PAPI keeps.
        let message = unsafe {
            (self.table.PAPI_strerror)(status)
                .as_ref()
                .map(|first| CStr::from_ptr(first))
        };
        message.map_or_else(
            || format!("error {status}"),
            |message| message.to_string_lossy().into_owned(),
        )
    }

    /// A component's name, and the reason that it is disabled, which is empty where it works.
    pub fn component(&self, index: c_int) -> Option<(String, String)> {
        // SAFETY: the result is null or a record that PAPI keeps, which starts as `ComponentInfo` does.
        let info = unsafe {
            (self.table.PAPI_get_component_info)(index)
                .cast::<ComponentInfo>()
                .as_ref()
        }?;
        Some((text(&info.name), text(&info.disabled_reason)))
    }

    pub fn component_of(&self, code: c_int) -> c_int {
        // SAFETY: PAPI checks the code.
        unsafe { (self.table.PAPI_get_event_component)(code) }
    }

    pub fn code(&self, name: &str) -> Option<c_int> {
        // PAPI copies names into buffers of fixed size.
        let name = CString::new(name).ok().filter(|_| name.len() < 256)?;
        let mut code = 0;
        let _calls = lock();
        // SAFETY: both pointers are to locals, and the name is terminated.
        let status = unsafe { (self.table.PAPI_event_name_to_code)(name.as_ptr(), &mut code) };
        (status == OK).then_some(code)
    }

    /// The definition of a preset or a user-defined event; `None` for a native event.
    pub fn preset(&self, code: c_int) -> Option<Preset> {
        if code & (PRESET_MASK | NATIVE_MASK) == NATIVE_MASK {
            return None;
        }
        // SAFETY: the record is only integers, for which zero is valid.
        let mut info: EventInfo = unsafe { std::mem::zeroed() };
        // SAFETY: the record is larger than that of any PAPI.
        let status = unsafe { (self.table.PAPI_get_event_info)(code, (&raw mut info).cast()) };
        (status == OK).then(|| Preset {
            name: text(&info.symbol),
            description: text(&info.description),
            derivation: text(&info.derived),
            postfix: text(&info.postfix),
            natives: info
                .term_names
                .iter()
                .take(info.term_count as usize)
                .map(|name| text(name))
                .collect(),
        })
    }

    /// Every preset that PAPI has a name for.
    pub fn presets(&self) -> Vec<Preset> {
        (0..MAX_CPU_PRESETS)
            .filter_map(|index| self.preset(PRESET_MASK | index))
            .collect()
    }
}
