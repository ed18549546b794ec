//! Decodes activity records.
//!
//! Each release of CUPTI appends fields to the last one's records, and those that are read here date from 11.6.

use std::ffi::CStr;

use kroof_core::gpu_activity::{Activity, Record};
use kroof_core::profile::Launch;

use crate::sys::cupti::*;

pub(super) const KINDS: [CUpti_ActivityKind; 4] = [
    CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
    CUPTI_ACTIVITY_KIND_MEMCPY,
    CUPTI_ACTIVITY_KIND_MEMCPY2,
    CUPTI_ACTIVITY_KIND_MEMSET,
];

/// The four layouts share the names of these fields, but not their places.
macro_rules! record {
    ($raw:ident, $activity:expr) => {
        Record {
            correlation: $raw.correlationId,
            device: $raw.deviceId,
            stream: $raw.streamId,
            interval: ($raw.start != 0 && $raw.end >= $raw.start).then_some(($raw.start, $raw.end)),
            activity: $activity,
        }
    };
}

/// # Safety
/// `raw` is a record from CUPTI, whose buffer and strings outlive `'a`.
pub(super) unsafe fn decode<'a>(raw: *const CUpti_Activity) -> Option<Record<'a>> {
    let copied = |direction, bytes| Activity::Copy { direction, bytes };
    // SAFETY: a record's kind gives its layout, and a kernel's name is a string in host memory.
    unsafe {
        Some(match (*raw).kind {
            CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL => {
                let kernel = raw.cast::<CUpti_ActivityKernel9>().read_unaligned();
                let name = if kernel.name.is_null() {
                    c"(unnamed)"
                } else {
                    CStr::from_ptr(kernel.name)
                };
                let launch = launch(&kernel);
                record!(kernel, Activity::Kernel { name, launch })
            }
            CUPTI_ACTIVITY_KIND_MEMCPY => {
                let copy = raw.cast::<CUpti_ActivityMemcpy5>().read_unaligned();
                record!(copy, copied(direction(copy.copyKind), copy.bytes))
            }
            CUPTI_ACTIVITY_KIND_MEMCPY2 => {
                let copy = raw.cast::<CUpti_ActivityMemcpyPtoP4>().read_unaligned();
                record!(copy, copied(direction(copy.copyKind), copy.bytes))
            }
            CUPTI_ACTIVITY_KIND_MEMSET => {
                let fill = raw.cast::<CUpti_ActivityMemset4>().read_unaligned();
                record!(fill, copied("memset", fill.bytes))
            }
            _ => return None,
        })
    }
}

fn launch(kernel: &CUpti_ActivityKernel9) -> Launch {
    Launch {
        grid: [kernel.gridX, kernel.gridY, kernel.gridZ].map(i32::cast_unsigned),
        block: [kernel.blockX, kernel.blockY, kernel.blockZ].map(i32::cast_unsigned),
        registers: kernel.registersPerThread.into(),
        shared_bytes: kernel
            .staticSharedMemory
            .saturating_add(kernel.dynamicSharedMemory)
            .cast_unsigned(),
        seconds: kernel.end.saturating_sub(kernel.start) as f64 * 1e-9,
    }
}

fn direction(kind: u8) -> &'static str {
    match kind.into() {
        CUPTI_ACTIVITY_MEMCPY_KIND_HTOD | CUPTI_ACTIVITY_MEMCPY_KIND_HTOA => "host_to_device",
        CUPTI_ACTIVITY_MEMCPY_KIND_DTOH | CUPTI_ACTIVITY_MEMCPY_KIND_ATOH => "device_to_host",
        CUPTI_ACTIVITY_MEMCPY_KIND_ATOA..=CUPTI_ACTIVITY_MEMCPY_KIND_DTOD => "device_to_device",
        CUPTI_ACTIVITY_MEMCPY_KIND_HTOH => "host_to_host",
        CUPTI_ACTIVITY_MEMCPY_KIND_PTOP => "peer_to_peer",
        _ => "other",
    }
}
