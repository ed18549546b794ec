//! The Range Profiler: counters for each kernel that runs between a start and a stop.

use super::library::{Cupti, cupti, parameters};
use super::metrics::{Chip, Host};
use crate::sys::cupti::*;
use crate::{Context, Result, error};

/// The most kernels that are counted between one start and its stop.
pub const MAX_RANGES: usize = 32;
/// CUPTI reports a lack of memory as an unknown error; with less than this free, that is the cause.
const NEEDED_BYTES: u64 = 256 << 20;

/// How metrics that do not fit in one pass are counted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Replay {
    /// CUPTI runs each kernel once for each pass, and saves and restores all device memory to do so.
    Kernel,
    /// Each start and stop takes one pass, and the passes come in turn: CUPTI lets none be skipped.
    Never,
}

/// The GPU's counters, set up for one list of metrics.
pub struct Profiler {
    cupti: &'static Cupti,
    context: Context,
    raw: *mut CUpti_RangeProfiler_Object,
    host: Host,
    config: Vec<u8>,
    /// CUPTI keeps the address of this, so it never grows once it is configured.
    counters: Vec<u8>,
    passes: usize,
    next_pass: usize,
    replay: Replay,
}

// SAFETY: CUPTI's objects may be used from any thread, one at a time, which `&mut self` ensures.
unsafe impl Send for Profiler {}

impl Profiler {
    /// Takes the counters of the context's GPU, until this is dropped.
    pub fn open(chip: &Chip, context: Context, metrics: &[&str]) -> Result<Self> {
        let cupti = chip.cupti;
        let mut host = Host::new(chip, metrics)?;
        let (config, passes) = host.configure()?;
        let mut enable =
            parameters!(CUpti_RangeProfiler_Enable_Params..pRangeProfilerObject, ctx: context.raw);
        // SAFETY: the context came from the driver.
        in_context(context, || unsafe {
            cupti!(cupti, cuptiRangeProfilerEnable(&mut enable))
        })?;
        let raw = enable.pRangeProfilerObject;
        let mut profiler = Self {
            cupti,
            context,
            raw,
            host,
            config,
            counters: Vec::new(),
            passes,
            next_pass: 0,
            replay: Replay::Kernel,
        };
        let mut size = parameters!(CUpti_RangeProfiler_GetCounterDataSize_Params..counterDataSize,
            pRangeProfilerObject: raw,
            pMetricNames: profiler.host.names.as_mut_ptr(),
            numMetrics: metrics.len(),
            maxNumOfRanges: MAX_RANGES,
            maxNumRangeTreeNodes: MAX_RANGES as u32);
        // SAFETY: the profiler owns the names.
        in_context(context, || unsafe {
            cupti!(cupti, cuptiRangeProfilerGetCounterDataSize(&mut size))
        })?;
        profiler.counters = vec![0; size.counterDataSize];
        profiler.clear()?;
        profiler.configure(Replay::Kernel)?;
        // Only a start finds out whether the counters can be had, and the first one is slow.
        profiler.skip_pass()?;
        Ok(profiler)
    }

    /// How many passes the metrics take.
    pub fn passes(&self) -> usize {
        self.passes
    }

    /// The pass that the next start takes under [`Replay::Never`].
    pub fn next_pass(&self) -> usize {
        self.next_pass
    }

    /// Changes how passes are taken, from the next start on.
    pub fn set_replay(&mut self, replay: Replay) -> Result<()> {
        if replay == self.replay {
            return Ok(());
        }
        while self.next_pass != 0 {
            self.skip_pass()?;
        }
        self.configure(replay)
    }

    fn configure(&mut self, replay: Replay) -> Result<()> {
        self.replay = replay;
        let mut set = parameters!(CUpti_RangeProfiler_SetConfig_Params..targetNestingLevel,
            pRangeProfilerObject: self.raw,
            configSize: self.config.len(),
            pConfig: self.config.as_ptr(),
            counterDataImageSize: self.counters.len(),
            pCounterDataImage: self.counters.as_mut_ptr(),
            range: CUPTI_AutoRange,
            replayMode: if replay == Replay::Kernel { CUPTI_KernelReplay } else { CUPTI_UserReplay },
            maxRangesPerPass: MAX_RANGES,
            numNestingLevels: 1,
            minNestingLevel: 1,
            targetNestingLevel: 1);
        // SAFETY: both images stay where they are until the profiler is disabled.
        in_context(self.context, || unsafe {
            cupti!(self.cupti, cuptiRangeProfilerSetConfig(&mut set))
        })
    }

    /// Forgets what was counted. Without this, ranges pile up until new ones are silently lost.
    pub fn clear(&mut self) -> Result<()> {
        let mut clear = parameters!(CUpti_RangeProfiler_CounterDataImage_Initialize_Params..pCounterData,
            pRangeProfilerObject: self.raw,
            counterDataSize: self.counters.len(),
            pCounterData: self.counters.as_mut_ptr());
        // SAFETY: the image has the size that CUPTI asked for.
        in_context(self.context, || unsafe {
            cupti!(
                self.cupti,
                cuptiRangeProfilerCounterDataImageInitialize(&mut clear)
            )
        })
    }

    /// Counts every kernel of the context from now on.
    pub fn start(&mut self) -> Result<()> {
        let mut start = parameters!(CUpti_RangeProfiler_Start_Params..pRangeProfilerObject, pRangeProfilerObject: self.raw);
        // SAFETY: this owns the object.
        in_context(self.context, || unsafe {
            cupti!(self.cupti, cuptiRangeProfilerStart(&mut start))
        })
    }

    /// Stops counting, and returns the metrics of each kernel since the last [`Profiler::clear`].
    /// A metric is NaN until every pass that it needs has run, with no clearing in between.
    pub fn stop(&mut self) -> Result<Vec<Vec<f64>>> {
        let mut stop = parameters!(CUpti_RangeProfiler_Stop_Params..isAllPassSubmitted, pRangeProfilerObject: self.raw);
        let mut decode = parameters!(CUpti_RangeProfiler_DecodeData_Params..numOfRangeDropped, pRangeProfilerObject: self.raw);
        let mut info = parameters!(CUpti_RangeProfiler_GetCounterDataInfo_Params..numTotalRanges,
            pCounterDataImage: self.counters.as_ptr(), counterDataImageSize: self.counters.len());
        // SAFETY: this owns the object and the image that it decodes into.
        in_context(self.context, || unsafe {
            cupti!(self.cupti, cuptiRangeProfilerStop(&mut stop))?;
            cupti!(self.cupti, cuptiRangeProfilerDecodeData(&mut decode))?;
            cupti!(self.cupti, cuptiRangeProfilerGetCounterDataInfo(&mut info))
        })?;
        if self.replay == Replay::Never {
            self.next_pass = (self.next_pass + 1) % self.passes;
        }
        (0..info.numTotalRanges)
            .map(|range| self.host.evaluate(&self.counters, range))
            .collect()
    }

    /// Takes a pass with no kernel in it.
    pub fn skip_pass(&mut self) -> Result<()> {
        self.start()?;
        self.stop().map(drop)
    }
}

impl Drop for Profiler {
    fn drop(&mut self) {
        let mut disable = parameters!(CUpti_RangeProfiler_Disable_Params..pRangeProfilerObject, pRangeProfilerObject: self.raw);
        // SAFETY: this owns the object. A failure leaves nothing to be done.
        drop(self.context.with_current(|| unsafe {
            cupti!(self.cupti, cuptiRangeProfilerDisable(&mut disable))
        }));
    }
}

fn in_context(context: Context, calls: impl FnOnce() -> Result<()>) -> Result<()> {
    context
        .with_current(calls)
        .map_err(|error| match context.memory() {
            Ok(memory) if memory.free < NEEDED_BYTES => error::out_of_memory(),
            _ => error,
        })
}
