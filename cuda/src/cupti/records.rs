//! Decodes activity records.
//!
//! Each release of CUPTI appends fields to the last one's records, so the layouts of 12.6 read all.

use std::ffi::CStr;

use kroof_core::profile::Launch;

use crate::sys::cupti::*;

/// One piece of work that a card did.
#[derive(Debug, Clone, Copy)]
pub struct Record<'a> {
    /// The number of the driver call that launched it.
    pub correlation: u32,
    /// The card's ordinal.
    pub device: u32,
    /// CUPTI's number for the stream.
    pub stream: u32,
    /// Its start and end in nanoseconds on `CLOCK_MONOTONIC`; none if CUPTI could not time it.
    pub interval: Option<(u64, u64)>,
    /// What it was.
    pub activity: Activity<'a>,
}

/// The kinds of work.
#[derive(Debug, Clone, Copy)]
#[allow(missing_docs, reason = "the fields are those of the profile format")]
pub enum Activity<'a> {
    /// A kernel, under its mangled name.
    Kernel { name: &'a CStr, launch: Launch },
    /// A copy or a fill.
    Copy { direction: &'static str, bytes: u64 },
}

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
                record!(
                    kernel,
                    Activity::Kernel {
                        name,
                        launch: launch(&kernel)
                    }
                )
            }
            CUPTI_ACTIVITY_KIND_MEMCPY => {
                let copy = raw.cast::<CUpti_ActivityMemcpy5>().read_unaligned();
                record!(
                    copy,
                    Activity::Copy {
                        direction: direction(copy.copyKind),
                        bytes: copy.bytes
                    }
                )
            }
            CUPTI_ACTIVITY_KIND_MEMCPY2 => {
                let copy = raw.cast::<CUpti_ActivityMemcpyPtoP4>().read_unaligned();
                record!(
                    copy,
                    Activity::Copy {
                        direction: direction(copy.copyKind),
                        bytes: copy.bytes
                    }
                )
            }
            CUPTI_ACTIVITY_KIND_MEMSET => {
                let fill = raw.cast::<CUpti_ActivityMemset4>().read_unaligned();
                record!(
                    fill,
                    Activity::Copy {
                        direction: "memset",
                        bytes: fill.bytes
                    }
                )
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
