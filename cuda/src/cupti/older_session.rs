//! The counters through the Profiler API of CUDA 11.8 to 12.5.

use super::evaluator::Configuration;
use super::library::{Cupti, cupti, parameters};
use super::session::{Replay, Session};
use crate::sys::driver::CUcontext;
use crate::sys::session::*;
use crate::{Context, Result};

pub(super) struct OlderSession {
    cupti: &'static Cupti,
    api: &'static SessionApi,
    context: CUcontext,
    ranges: usize,
    /// CUPTI keeps the addresses of these, so they never grow.
    configuration: Configuration,
    counters: Vec<u8>,
    scratch: Vec<u8>,
    /// That of the session, while one has begun.
    replay: Option<Replay>,
}

impl OlderSession {
    pub fn open(
        cupti: &'static Cupti,
        context: Context,
        configuration: Configuration,
        ranges: usize,
    ) -> Result<Self> {
        let api = cupti.optional(&cupti.session, "a profiler")?;
        let mut session = Self {
            cupti,
            api,
            context: context.raw,
            ranges,
            configuration,
            counters: Vec::new(),
            scratch: Vec::new(),
            replay: None,
        };
        let options = session.options();
        let mut size = parameters!(CUpti_Profiler_CounterDataImage_CalculateSize_Params..counterDataImageSize,
            sizeofCounterDataImageOptions: options.structSize, pOptions: &raw const options);
        // SAFETY: the options outlive the call.
        unsafe {
            cupti!(
                cupti,
                api,
                cuptiProfilerCounterDataImageCalculateSize(&mut size)
            )
        }?;
        session.counters = vec![0; size.counterDataImageSize];
        Ok(session)
    }

    fn options(&self) -> CUpti_Profiler_CounterDataImageOptions {
        let prefix = &self.configuration.prefix;
        parameters!(CUpti_Profiler_CounterDataImageOptions..maxRangeNameLength,
            pCounterDataPrefix: prefix.as_ptr(), counterDataPrefixSize: prefix.len(),
            maxNumRanges: self.ranges as u32, maxNumRangeTreeNodes: self.ranges as u32, maxRangeNameLength: 64)
    }

    fn end(&mut self) -> Result<()> {
        let mut unset = parameters!(CUpti_Profiler_UnsetConfig_Params..ctx, ctx: self.context);
        let mut end = parameters!(CUpti_Profiler_EndSession_Params..ctx, ctx: self.context);
        if self.replay.take().is_none() {
            return Ok(());
        }
        // SAFETY: they take only the context.
        unsafe {
            let unset = cupti!(self.cupti, self.api, cuptiProfilerUnsetConfig(&mut unset));
            cupti!(self.cupti, self.api, cuptiProfilerEndSession(&mut end)).and(unset)
        }
    }
}

impl Session for OlderSession {
    fn configure(&mut self, replay: Replay) -> Result<()> {
        self.end()?;
        let mut begin = parameters!(CUpti_Profiler_BeginSession_Params..maxLaunchesPerPass, ctx: self.context,
            counterDataImageSize: self.counters.len(), pCounterDataImage: self.counters.as_mut_ptr(),
            counterDataScratchBufferSize: self.scratch.len(), pCounterDataScratchBuffer: self.scratch.as_mut_ptr(), range: CUPTI_AutoRange,
            replayMode: if replay == Replay::Kernel { CUPTI_KernelReplay } else { CUPTI_UserReplay },
            maxRangesPerPass: self.ranges, maxLaunchesPerPass: self.ranges);
        let image = &self.configuration.image;
        let mut set = parameters!(CUpti_Profiler_SetConfig_Params..targetNestingLevel, ctx: self.context,
            pConfig: image.as_ptr(), configSize: image.len(), minNestingLevel: 1, numNestingLevels: 1, targetNestingLevel: 1);
        // SAFETY: the three buffers stay where they are until the session ends.
        unsafe {
            cupti!(self.cupti, self.api, cuptiProfilerBeginSession(&mut begin))?;
            self.replay = Some(replay);
            cupti!(self.cupti, self.api, cuptiProfilerSetConfig(&mut set))
        }
    }

    fn clear(&mut self) -> Result<()> {
        let (cupti, api, options) = (self.cupti, self.api, self.options());
        let (image, bytes) = (self.counters.as_mut_ptr(), self.counters.len());
        let mut clear = parameters!(CUpti_Profiler_CounterDataImage_Initialize_Params..pCounterDataImage,
            sizeofCounterDataImageOptions: options.structSize, pOptions: &raw const options,
            counterDataImageSize: bytes, pCounterDataImage: image);
        let mut size = parameters!(CUpti_Profiler_CounterDataImage_CalculateScratchBufferSize_Params..counterDataScratchBufferSize,
            counterDataImageSize: bytes, pCounterDataImage: image);
        // SAFETY: each buffer has the size that CUPTI asked for, which is the same every time.
        unsafe {
            cupti!(
                cupti,
                api,
                cuptiProfilerCounterDataImageInitialize(&mut clear)
            )?;
            cupti!(
                cupti,
                api,
                cuptiProfilerCounterDataImageCalculateScratchBufferSize(&mut size)
            )?;
            self.scratch.resize(size.counterDataScratchBufferSize, 0);
            let mut scratch = parameters!(CUpti_Profiler_CounterDataImage_InitializeScratchBuffer_Params..pCounterDataScratchBuffer,
                counterDataImageSize: bytes, pCounterDataImage: image,
                counterDataScratchBufferSize: self.scratch.len(), pCounterDataScratchBuffer: self.scratch.as_mut_ptr());
            cupti!(
                cupti,
                api,
                cuptiProfilerCounterDataImageInitializeScratchBuffer(&mut scratch)
            )
        }
    }

    fn start(&mut self) -> Result<()> {
        let mut pass = parameters!(CUpti_Profiler_BeginPass_Params..ctx, ctx: self.context);
        let mut enable = parameters!(CUpti_Profiler_EnableProfiling_Params..ctx, ctx: self.context);
        // SAFETY: they take only the context.
        unsafe {
            if self.replay == Some(Replay::Never) {
                cupti!(self.cupti, self.api, cuptiProfilerBeginPass(&mut pass))?;
            }
            cupti!(
                self.cupti,
                self.api,
                cuptiProfilerEnableProfiling(&mut enable)
            )
        }
    }

    fn stop(&mut self) -> Result<&[u8]> {
        let mut disable =
            parameters!(CUpti_Profiler_DisableProfiling_Params..ctx, ctx: self.context);
        let mut pass =
            parameters!(CUpti_Profiler_EndPass_Params..allPassesSubmitted, ctx: self.context);
        let mut flush = parameters!(CUpti_Profiler_FlushCounterData_Params..numTraceBytesDropped, ctx: self.context);
        // SAFETY: this owns the image that the last decodes into.
        unsafe {
            cupti!(
                self.cupti,
                self.api,
                cuptiProfilerDisableProfiling(&mut disable)
            )?;
            if self.replay == Some(Replay::Never) {
                cupti!(self.cupti, self.api, cuptiProfilerEndPass(&mut pass))?;
                cupti!(
                    self.cupti,
                    self.api,
                    cuptiProfilerFlushCounterData(&mut flush)
                )?;
            }
        }
        Ok(&self.counters)
    }
}

impl Drop for OlderSession {
    fn drop(&mut self) {
        // A failure leaves nothing to be done.
        drop(self.end());
    }
}
