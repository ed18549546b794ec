//! The types of the Kokkos Tools interface, which are the same from Kokkos 3.4 to 5.x.

use std::borrow::Cow;
use std::ffi::{CStr, c_char};

use kroof_core::component::{Backend, Space};
use kroof_core::recorder::Label;

/// The first interface version (Kokkos 3.6) whose device ids hold the device's number.
pub const WITH_DEVICE_NUMBER: u64 = 20_211_015;

pub type Fence = unsafe extern "C" fn(u32);

/// A C string that lives as long as the hook runs. Null stands for the empty string.
#[derive(Debug, Clone, Copy)]
#[repr(transparent)]
pub struct Text(*const c_char);

impl Text {
    pub const NONE: Self = Self(std::ptr::null());
    #[inline(always)]
    fn pointer(&self) -> *const c_char {
        if self.0.is_null() {
            c"".as_ptr()
        } else {
            self.0
        }
    }

    pub fn decoded(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(self.bytes())
    }
}

impl Label for Text {
    #[inline(always)]
    fn is(&self, known: &CStr) -> bool {
        // SAFETY: only Kokkos makes a `Text`, from a terminated string.
        unsafe { libc::strcmp(self.pointer(), known.as_ptr()) == 0 }
    }

    #[inline]
    fn bytes(&self) -> &[u8] {
        // SAFETY: as above.
        unsafe { CStr::from_ptr(self.pointer()) }.to_bytes()
    }
}

/// The name of a memory space.
#[derive(Debug, Clone, Copy)]
#[repr(C)]
pub struct SpaceHandle([u8; 64]);

impl SpaceHandle {
    #[inline(always)]
    pub fn is_host(&self) -> bool {
        self.0.starts_with(b"Host\0")
    }

    pub fn name(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(self.0.split(|&byte| byte == 0).next().unwrap_or_default())
    }
}

/// What Kokkos lets a tool call.
#[derive(Debug, Clone, Copy)]
#[repr(C)]
pub struct Interface {
    pub fence: Option<Fence>,
    reserved: [usize; 31],
}

/// What a tool asks of Kokkos.
#[derive(Debug, Clone, Copy)]
#[repr(C)]
pub struct ToolSettings {
    /// A C++ `bool`.
    pub requires_global_fencing: u8,
    reserved: [u8; 255],
}

#[inline(always)]
pub fn backend_of(device_id: u32) -> Backend {
    Backend::from_number(device_id >> 24)
}

pub fn space_of(device_id: u32, interface_version: u64) -> Space {
    let backend = backend_of(device_id);
    if interface_version < WITH_DEVICE_NUMBER {
        Space {
            backend,
            device: 0,
            instance: device_id & 0xff_ffff,
        }
    } else {
        Space {
            backend,
            device: (device_id >> 17 & 0x7f) as u8,
            instance: device_id & 0x1_ffff,
        }
    }
}
