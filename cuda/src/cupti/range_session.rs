//! The counters through the Range Profiler, from CUDA 12.6 on.

use std::ffi::CString;

use super::host::pointers;
use super::library::{Cupti, cupti, parameters};
use super::session::{Replay, Session};
use crate::sys::range::*;
use crate::{Context, Result};

pub(super) struct RangeSession {
    cupti: &'static Cupti,
    api: &'static RangeApi,
    raw: *mut CUpti_RangeProfiler_Object,
    ranges: usize,
    /// CUPTI keeps the addresses of these, so they never grow.
    config: Vec<u8>,
    counters: Vec<u8>,
}

impl RangeSession {
    pub fn open(
        cupti: &'static Cupti,
        api: &'static RangeApi,
        context: Context,
        metrics: &[CString],
        config: Vec<u8>,
        ranges: usize,
    ) -> Result<Self> {
        let mut enable =
            parameters!(CUpti_RangeProfiler_Enable_Params..pRangeProfilerObject, ctx: context.raw);
        // SAFETY: the context came from the driver.
        unsafe { cupti!(cupti, api, cuptiRangeProfilerEnable(&mut enable)) }?;
        let (raw, mut names) = (enable.pRangeProfilerObject, pointers(metrics));
        let mut session = Self {
            cupti,
            api,
            raw,
            ranges,
            config,
            counters: Vec::new(),
        };
        let mut size = parameters!(CUpti_RangeProfiler_GetCounterDataSize_Params..counterDataSize,
            pRangeProfilerObject: raw, pMetricNames: names.as_mut_ptr(), numMetrics: names.len(),
            maxNumOfRanges: ranges, maxNumRangeTreeNodes: ranges as u32);
        // SAFETY: the names outlive the call.
        unsafe { cupti!(cupti, api, cuptiRangeProfilerGetCounterDataSize(&mut size)) }?;
        session.counters = vec![0; size.counterDataSize];
        Ok(session)
    }
}

impl Session for RangeSession {
    fn configure(&mut self, replay: Replay) -> Result<()> {
        let mut set = parameters!(CUpti_RangeProfiler_SetConfig_Params..targetNestingLevel,
            pRangeProfilerObject: self.raw, configSize: self.config.len(), pConfig: self.config.as_ptr(),
            counterDataImageSize: self.counters.len(), pCounterDataImage: self.counters.as_mut_ptr(), range: CUPTI_AutoRange,
            replayMode: if replay == Replay::Kernel { CUPTI_KernelReplay } else { CUPTI_UserReplay },
            maxRangesPerPass: self.ranges, numNestingLevels: 1, minNestingLevel: 1, targetNestingLevel: 1);
        // SAFETY: both images stay where they are until the profiler is disabled.
        unsafe { cupti!(self.cupti, self.api, cuptiRangeProfilerSetConfig(&mut set)) }
    }

    fn clear(&mut self) -> Result<()> {
        let mut clear = parameters!(CUpti_RangeProfiler_CounterDataImage_Initialize_Params..pCounterData,
            pRangeProfilerObject: self.raw, counterDataSize: self.counters.len(), pCounterData: self.counters.as_mut_ptr());
        // SAFETY: the image has the size that CUPTI asked for.
        unsafe {
            cupti!(
                self.cupti,
                self.api,
                cuptiRangeProfilerCounterDataImageInitialize(&mut clear)
            )
        }
    }

    fn start(&mut self) -> Result<()> {
        let mut start = parameters!(CUpti_RangeProfiler_Start_Params..pRangeProfilerObject, pRangeProfilerObject: self.raw);
        // SAFETY: this owns the object.
        unsafe { cupti!(self.cupti, self.api, cuptiRangeProfilerStart(&mut start)) }
    }

    fn stop(&mut self) -> Result<&[u8]> {
        let mut stop = parameters!(CUpti_RangeProfiler_Stop_Params..isAllPassSubmitted, pRangeProfilerObject: self.raw);
        let mut decode = parameters!(CUpti_RangeProfiler_DecodeData_Params..numOfRangeDropped, pRangeProfilerObject: self.raw);
        // SAFETY: this owns the object and the image that it decodes into.
        unsafe {
            cupti!(self.cupti, self.api, cuptiRangeProfilerStop(&mut stop))?;
            cupti!(
                self.cupti,
                self.api,
                cuptiRangeProfilerDecodeData(&mut decode)
            )?;
        }
        Ok(&self.counters)
    }
}

impl Drop for RangeSession {
    fn drop(&mut self) {
        let mut disable = parameters!(CUpti_RangeProfiler_Disable_Params..pRangeProfilerObject, pRangeProfilerObject: self.raw);
        // SAFETY: this owns the object. A failure leaves nothing to be done.
        unsafe { (self.api.cuptiRangeProfilerDisable)(&mut disable) };
    }
}
