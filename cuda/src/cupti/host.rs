//! A chip's metrics through CUPTI's own host functions, from CUDA 12.6 on.

use std::ffi::{CStr, CString, c_char};
use std::ptr::null;

use super::evaluator::{Configuration, Evaluator, KINDS, MetricInfo};
use super::library::{Cupti, cupti, parameters};
use crate::Result;
use crate::sys::range::*;
use crate::sys::text;

pub(super) struct Host {
    cupti: &'static Cupti,
    api: &'static RangeApi,
    raw: *mut CUpti_Profiler_Host_Object,
}

pub(super) fn pointers(names: &[CString]) -> Vec<*const c_char> {
    names.iter().map(|name| name.as_ptr()).collect()
}

impl Host {
    pub fn new(cupti: &'static Cupti, chip: &CStr) -> Result<Self> {
        let api = cupti.optional(&cupti.range, "the Range Profiler")?;
        let mut open = parameters!(CUpti_Profiler_Host_Initialize_Params..pHostObject,
            profilerType: CUPTI_PROFILER_TYPE_RANGE_PROFILER, pChipName: chip.as_ptr(), pCounterAvailabilityImage: null());
        // SAFETY: the name outlives the call.
        unsafe { cupti!(cupti, api, cuptiProfilerHostInitialize(&mut open)) }?;
        Ok(Self {
            cupti,
            api,
            raw: open.pHostObject,
        })
    }
}

impl Evaluator for Host {
    fn names(&self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for kind in 0..KINDS.len() as u32 {
            let mut list = parameters!(CUpti_Profiler_Host_GetBaseMetrics_Params..numMetrics, pHostObject: self.raw, metricType: kind);
            // SAFETY: CUPTI gives that many strings, which are copied before its next call.
            unsafe {
                cupti!(
                    self.cupti,
                    self.api,
                    cuptiProfilerHostGetBaseMetrics(&mut list)
                )?;
                names
                    .extend((0..list.numMetrics).map(|index| text(*list.ppMetricNames.add(index))));
            }
        }
        Ok(names)
    }

    fn info(&self, name: &str) -> Option<MetricInfo> {
        let terminated = CString::new(name).ok()?;
        let mut about = parameters!(CUpti_Profiler_Host_GetMetricProperties_Params..metricType,
            pHostObject: self.raw, pMetricName: terminated.as_ptr());
        // SAFETY: the name outlives the call, and the strings are copied before the next.
        let (description, unit) = unsafe {
            cupti!(
                self.cupti,
                self.api,
                cuptiProfilerHostGetMetricProperties(&mut about)
            )
            .ok()?;
            (text(about.pDescription), text(about.pDimUnit))
        };
        Some(MetricInfo {
            name: name.into(),
            description,
            unit,
            kind: *KINDS.get(about.metricType as usize)?,
        })
    }

    fn configure(&mut self, metrics: &[CString]) -> Result<Configuration> {
        let (cupti, api, mut names) = (self.cupti, self.api, pointers(metrics));
        // All in one call: added one by one, they give wrong counts and no error.
        let mut add = parameters!(CUpti_Profiler_Host_ConfigAddMetrics_Params..numMetrics,
            pHostObject: self.raw, ppMetricNames: names.as_mut_ptr(), numMetrics: names.len());
        let mut size = parameters!(CUpti_Profiler_Host_GetConfigImageSize_Params..configImageSize, pHostObject: self.raw);
        // SAFETY: this owns the object, and the names outlive the call.
        unsafe {
            cupti!(cupti, api, cuptiProfilerHostConfigAddMetrics(&mut add))?;
            cupti!(cupti, api, cuptiProfilerHostGetConfigImageSize(&mut size))?;
        }
        let mut image = vec![0; size.configImageSize];
        let address = image.as_mut_ptr();
        let mut get = parameters!(CUpti_Profiler_Host_GetConfigImage_Params..pConfigImage,
            pHostObject: self.raw, configImageSize: image.len(), pConfigImage: address);
        let mut count = parameters!(CUpti_Profiler_Host_GetNumOfPasses_Params..numOfPasses,
            configImageSize: image.len(), pConfigImage: address);
        // SAFETY: the image has the size that CUPTI asked for.
        unsafe {
            cupti!(cupti, api, cuptiProfilerHostGetConfigImage(&mut get))?;
            cupti!(cupti, api, cuptiProfilerHostGetNumOfPasses(&mut count))?;
        }
        Ok(Configuration {
            image,
            prefix: Vec::new(),
            passes: count.numOfPasses.max(1),
        })
    }

    fn evaluate(&mut self, metrics: &[CString], counters: &[u8]) -> Result<Vec<Vec<f64>>> {
        let mut names = pointers(metrics);
        let mut info = parameters!(CUpti_RangeProfiler_GetCounterDataInfo_Params..numTotalRanges,
            pCounterDataImage: counters.as_ptr(), counterDataImageSize: counters.len());
        // SAFETY: it only reads the image.
        unsafe {
            cupti!(
                self.cupti,
                self.api,
                cuptiRangeProfilerGetCounterDataInfo(&mut info)
            )
        }?;
        let of_range = |range| {
            let mut values = vec![f64::NAN; names.len()];
            let mut evaluate = parameters!(CUpti_Profiler_Host_EvaluateToGpuValues_Params..pMetricValues,
                pHostObject: self.raw, pCounterDataImage: counters.as_ptr(), counterDataImageSize: counters.len(),
                rangeIndex: range, ppMetricNames: names.as_mut_ptr(), numMetrics: values.len(), pMetricValues: values.as_mut_ptr());
            // SAFETY: there is a place for each name's value.
            unsafe {
                cupti!(
                    self.cupti,
                    self.api,
                    cuptiProfilerHostEvaluateToGpuValues(&mut evaluate)
                )
            }?;
            Ok(values)
        };
        (0..info.numTotalRanges).map(of_range).collect()
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let mut close = parameters!(CUpti_Profiler_Host_Deinitialize_Params..pHostObject, pHostObject: self.raw);
        // SAFETY: this owns the object.
        unsafe { (self.api.cuptiProfilerHostDeinitialize)(&mut close) };
    }
}
