//! PC sampling: where warps are, and why they stall.
//!
//! While it is open, the counters cannot be read, and paused kernel records cannot be resumed. It
//! never finds a function that was patched with kernel records paused before it first saw it.

use std::collections::HashMap;
use std::ffi::{CStr, c_char};

use kroof_core::gpu_activity::CodeCounts;
use kroof_core::profile::Stall;

use super::library::{Cupti, cupti};
use crate::sys::pc_sampling::*;
use crate::sys::text;
use crate::{Context, Result};

/// The instructions that one delivery holds.
const DELIVERED: usize = 4096;
const NAME_BYTES: usize = 128;
/// CUPTI's default of 512 MB takes long to allocate. A sample is 32 bytes, and is soon moved on.
const HARDWARE_BUFFER_BYTES: usize = 32 << 20;
const PREFIX: &str = "smsp__pcsamp_warps_issue_stalled_";

/// These have no padding at their ends, and call their size `size`.
macro_rules! parameters {
    ($name:ident, $context:expr $(, $field:ident: $value:expr)*) => {
        &mut $name { size: size_of::<$name>(), pPriv: std::ptr::null_mut(), ctx: $context.raw $(, $field: $value)* }
    };
}

/// Room for a delivery, at addresses that never change.
struct Buffer {
    header: Box<CUpti_PCSamplingData>,
    instructions: Vec<CUpti_PCSamplingPCData>,
    _reasons: Vec<CUpti_PCSamplingStallReason>,
}

impl Buffer {
    fn new(reasons_each: usize) -> Self {
        let mut reasons =
            vec![CUpti_PCSamplingStallReason::default(); DELIVERED * reasons_each.max(1)];
        let instruction = |room: &mut [_]| CUpti_PCSamplingPCData {
            size: size_of::<CUpti_PCSamplingPCData>(),
            stallReason: room.as_mut_ptr(),
            ..Default::default()
        };
        let mut instructions: Vec<_> = reasons
            .chunks_mut(reasons_each.max(1))
            .map(instruction)
            .collect();
        let header = Box::new(CUpti_PCSamplingData {
            size: size_of::<CUpti_PCSamplingData>(),
            collectNumPcs: DELIVERED,
            pPcData: instructions.as_mut_ptr(),
            ..Default::default()
        });
        Self {
            header,
            instructions,
            _reasons: reasons,
        }
    }

    fn empty_into(&mut self, names: &HashMap<u32, Stall>, counts: &mut CodeCounts) {
        let delivered = std::mem::replace(&mut self.header.totalNumPcs, 0);
        for instruction in self
            .instructions
            .iter()
            .take(delivered)
            .filter(|it| !it.functionName.is_null())
        {
            // SAFETY: CUPTI has filled in the name, and so many of this instruction's reasons.
            let (function, reasons) = unsafe {
                let reasons = std::slice::from_raw_parts(
                    instruction.stallReason,
                    instruction.stallReasonCount,
                );
                (CStr::from_ptr(instruction.functionName), reasons)
            };
            let stalls = counts
                .function(function)
                .stalls
                .entry(instruction.pcOffset)
                .or_default();
            for &CUpti_PCSamplingStallReason {
                pcSamplingStallReasonIndex: index,
                samples,
            } in reasons
            {
                if let Some(&reason) = names.get(&index) {
                    *stalls.entry(reason).or_default() += samples as f32;
                }
            }
        }
    }
}

/// Samples the context's GPU between a start and a stop, until it is dropped.
pub struct PcSampler {
    cupti: &'static Cupti,
    api: &'static PcSamplingApi,
    context: Context,
    reasons: HashMap<u32, Stall>,
    /// That which CUPTI fills at a stop, and that for the rest.
    buffers: Vec<Buffer>,
}

// SAFETY: it owns all that its pointers lead to, and CUPTI's functions serve any thread.
unsafe impl Send for PcSampler {}

impl PcSampler {
    /// Takes a sample of each multiprocessor every 2^`period` cycles.
    pub fn open(cupti: &'static Cupti, context: Context, period: u32) -> Result<Self> {
        let api = cupti.optional(&cupti.pc_sampling, "the PC sampling of CUDA 12.4")?;
        // SAFETY: the context came from the driver.
        context.with_current(|| unsafe {
            cupti!(
                cupti,
                api,
                cuptiPCSamplingEnable(parameters!(CUpti_PCSamplingEnableParams, context))
            )
        })?;
        let mut sampler = Self {
            cupti,
            api,
            context,
            reasons: HashMap::new(),
            buffers: Vec::new(),
        };
        context.with_current(|| sampler.configure(period))?;
        Ok(sampler)
    }

    fn configure(&mut self, period: u32) -> Result<()> {
        let (cupti, api, context, mut count) = (self.cupti, self.api, self.context, 0);
        // SAFETY: it writes to one local.
        unsafe {
            cupti!(
                cupti,
                api,
                cuptiPCSamplingGetNumStallReasons(
                    parameters!(CUpti_PCSamplingGetNumStallReasonsParams, context, numStallReasons: &raw mut count)
                )
            )
        }?;
        let (mut indices, mut names) = (vec![0; count], vec![[0 as c_char; NAME_BYTES]; count]);
        let mut places: Vec<_> = names.iter_mut().map(|name| name.as_mut_ptr()).collect();
        // SAFETY: there is room for so many indices and names.
        let names: Vec<_> = unsafe {
            cupti!(
                cupti,
                api,
                cuptiPCSamplingGetStallReasons(
                    parameters!(CUpti_PCSamplingGetStallReasonsParams, context,
                numStallReasons: count, stallReasonIndex: indices.as_mut_ptr(), stallReasons: places.as_mut_ptr())
                )
            )?;
            places.iter().map(|&name| text(name)).collect()
        };
        // Each reason has a twin, which counts a part of the same samples.
        let named = indices
            .into_iter()
            .zip(&names)
            .filter(|it| !it.1.ends_with("_not_issued"));
        self.reasons = named
            .filter_map(|(index, name)| Some((index, name.strip_prefix(PREFIX)?.into())))
            .collect();
        self.buffers = vec![Buffer::new(count), Buffer::new(count)];

        let mut chosen: Vec<u32> = self.reasons.keys().copied().collect();
        chosen.sort_unstable();
        let attribute = |which, [first, second]: [u64; 2]| {
            let mut attribute = CUpti_PCSamplingConfigurationInfo {
                attributeType: which,
                ..Default::default()
            };
            attribute.attributeData.invalidData.data = [first, second, 0];
            attribute
        };
        let mut attributes = [
            attribute(
                CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_STALL_REASON,
                [chosen.len() as u64, chosen.as_mut_ptr() as u64],
            ),
            attribute(
                CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_DATA_BUFFER,
                [&raw mut *self.buffers[0].header as u64, 0],
            ),
            attribute(
                CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_COLLECTION_MODE,
                [CUPTI_PC_SAMPLING_COLLECTION_MODE_CONTINUOUS.into(), 0],
            ),
            attribute(
                CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_ENABLE_START_STOP_CONTROL,
                [1, 0],
            ),
            attribute(
                CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_PERIOD,
                [period.into(), 0],
            ),
            attribute(
                CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_HARDWARE_BUFFER_SIZE,
                [HARDWARE_BUFFER_BYTES as u64, 0],
            ),
        ];
        // SAFETY: CUPTI copies the reasons, and the buffer outlives the sampling.
        unsafe {
            cupti!(
                cupti,
                api,
                cuptiPCSamplingSetConfigurationAttribute(
                    parameters!(CUpti_PCSamplingConfigurationInfoParams, context,
                numAttributes: attributes.len(), pPCSamplingConfigurationInfo: attributes.as_mut_ptr())
                )
            )
        }
    }

    /// Samples whatever runs from now on.
    pub fn start(&mut self) -> Result<()> {
        // SAFETY: it takes only the context.
        self.context.with_current(|| unsafe {
            cupti!(
                self.cupti,
                self.api,
                cuptiPCSamplingStart(parameters!(CUpti_PCSamplingStartParams, self.context))
            )
        })
    }

    /// Returns the samples since the start.
    pub fn stop(&mut self) -> Result<CodeCounts> {
        let (cupti, api, context, mut counts) =
            (self.cupti, self.api, self.context, CodeCounts::default());
        context.with_current(|| {
            // SAFETY: this owns the buffer that it fills.
            unsafe { cupti!(cupti, api, cuptiPCSamplingStop(parameters!(CUpti_PCSamplingStopParams, context))) }?;
            self.buffers[0].empty_into(&self.reasons, &mut counts);
            loop {
                let rest = &mut self.buffers[1];
                // SAFETY: likewise.
                unsafe {
                    cupti!(cupti, api, cuptiPCSamplingGetData(
                        parameters!(CUpti_PCSamplingGetDataParams, context, pcSamplingData: (&raw mut *rest.header).cast())))
                }?;
                let is_last = rest.header.remainingNumPcs == 0 || rest.header.totalNumPcs == 0;
                rest.empty_into(&self.reasons, &mut counts);
                if is_last {
                    return Ok(counts);
                }
            }
        })
    }
}

impl Drop for PcSampler {
    fn drop(&mut self) {
        // SAFETY: it takes only the context.
        let disabled = self.context.with_current(|| unsafe {
            cupti!(
                self.cupti,
                self.api,
                cuptiPCSamplingDisable(parameters!(CUpti_PCSamplingDisableParams, self.context))
            )
        });
        if disabled.is_err() {
            // CUPTI may still write to them.
            std::mem::forget(std::mem::take(&mut self.buffers));
        }
    }
}
