//! The metrics of a chip, and the configurations that count them.

use std::ffi::{CString, c_char};
use std::ptr::null;

use libloading::Library;

use super::library::{Cupti, cupti, parameters};
use crate::Result;
use crate::sys::cupti::*;
use crate::sys::text;

/// How a metric is made, which decides the suffixes that it takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MetricKind {
    /// A count in each unit of the chip.
    Counter,
    /// One count over another.
    Ratio,
    /// How near a part of the chip is to its peak.
    Throughput,
}

const KINDS: [CUpti_MetricType; 3] = [
    CUPTI_METRIC_TYPE_COUNTER,
    CUPTI_METRIC_TYPE_RATIO,
    CUPTI_METRIC_TYPE_THROUGHPUT,
];

/// What CUPTI says of a metric.
#[derive(Debug, Clone)]
pub struct MetricInfo {
    /// Its name.
    pub name: String,
    /// What it counts.
    pub description: String,
    /// Such as `byte`; may be empty.
    pub unit: String,
    /// How it is made.
    pub kind: MetricKind,
}

/// A kind of chip, whose metrics can be looked up.
pub struct Chip {
    pub(super) cupti: &'static Cupti,
    name: CString,
}

impl Chip {
    /// The chip of the GPU with this ordinal.
    pub fn of_gpu(cupti: &'static Cupti, ordinal: u32) -> Result<Self> {
        // CUPTI looks for these on the loader's path alone, but takes them if they are loaded.
        for helper in ["libnvperf_host.so", "libnvperf_target.so"] {
            // SAFETY: they do nothing until CUPTI calls them.
            std::mem::forget(unsafe { Library::new(cupti.path.with_file_name(helper)) });
        }
        let mut start = parameters!(CUpti_Profiler_Initialize_Params..pPriv);
        let mut chip =
            parameters!(CUpti_Device_GetChipName_Params..pChipName, deviceIndex: ordinal as usize);
        // SAFETY: the parameters hold no pointer, and the name comes back as a static string.
        let name = unsafe {
            cupti!(cupti, cuptiProfilerInitialize(&mut start))?;
            cupti!(cupti, cuptiDeviceGetChipName(&mut chip))?;
            text(chip.pChipName)
        };
        Ok(Self {
            cupti,
            name: CString::new(name).unwrap_or_default(),
        })
    }

    /// Every metric, without its suffix.
    pub fn metrics(&self) -> Result<Vec<MetricInfo>> {
        let host = Host::new(self, &[])?;
        let mut names = Vec::new();
        for kind in KINDS {
            let mut list = parameters!(CUpti_Profiler_Host_GetBaseMetrics_Params..numMetrics,
                pHostObject: host.raw, metricType: kind);
            // SAFETY: CUPTI gives that many strings, which are copied before its next call.
            unsafe {
                cupti!(self.cupti, cuptiProfilerHostGetBaseMetrics(&mut list))?;
                names
                    .extend((0..list.numMetrics).map(|index| text(*list.ppMetricNames.add(index))));
            }
        }
        Ok(names.iter().filter_map(|name| host.info(name)).collect())
    }

    /// Describes a metric if it can be counted under exactly this name.
    pub fn countable(&self, name: &str) -> Result<Option<MetricInfo>> {
        // A bad name spoils the object that it is added to, so each gets one of its own.
        let mut host = Host::new(self, &[name])?;
        Ok(host.add_metrics().ok().and_then(|()| host.info(name)))
    }
}

/// CUPTI's object for configuring and evaluating one list of metrics.
pub(super) struct Host {
    cupti: &'static Cupti,
    raw: *mut CUpti_Profiler_Host_Object,
    /// Owns what `names` points to.
    _strings: Vec<CString>,
    pub names: Vec<*const c_char>,
}

impl Host {
    pub fn new(chip: &Chip, metrics: &[&str]) -> Result<Self> {
        let mut open = parameters!(CUpti_Profiler_Host_Initialize_Params..pHostObject,
            profilerType: CUPTI_PROFILER_TYPE_RANGE_PROFILER,
            pChipName: chip.name.as_ptr(),
            pCounterAvailabilityImage: null());
        // SAFETY: the name outlives the call.
        unsafe { cupti!(chip.cupti, cuptiProfilerHostInitialize(&mut open)) }?;
        let strings: Vec<_> = metrics
            .iter()
            .map(|&name| CString::new(name).unwrap_or_default())
            .collect();
        let names = strings.iter().map(|name| name.as_ptr()).collect();
        Ok(Self {
            cupti: chip.cupti,
            raw: open.pHostObject,
            _strings: strings,
            names,
        })
    }

    fn info(&self, name: &str) -> Option<MetricInfo> {
        let terminated = CString::new(name).ok()?;
        let mut about = parameters!(CUpti_Profiler_Host_GetMetricProperties_Params..metricType,
            pHostObject: self.raw, pMetricName: terminated.as_ptr());
        // SAFETY: the name outlives the call, and the strings are copied before the next.
        let (description, unit) = unsafe {
            cupti!(self.cupti, cuptiProfilerHostGetMetricProperties(&mut about)).ok()?;
            (text(about.pDescription), text(about.pDimUnit))
        };
        let kind = match about.metricType {
            CUPTI_METRIC_TYPE_COUNTER => MetricKind::Counter,
            CUPTI_METRIC_TYPE_RATIO => MetricKind::Ratio,
            _ => MetricKind::Throughput,
        };
        Some(MetricInfo {
            name: name.into(),
            description,
            unit,
            kind,
        })
    }

    /// All in one call: added one by one, they give wrong counts and no error.
    fn add_metrics(&mut self) -> Result<()> {
        let mut add = parameters!(CUpti_Profiler_Host_ConfigAddMetrics_Params..numMetrics,
            pHostObject: self.raw, ppMetricNames: self.names.as_mut_ptr(), numMetrics: self.names.len());
        // SAFETY: this owns the names.
        unsafe { cupti!(self.cupti, cuptiProfilerHostConfigAddMetrics(&mut add)) }
    }

    /// The configuration that counts the metrics, and the number of passes that it takes.
    pub fn configure(&mut self) -> Result<(Vec<u8>, usize)> {
        self.add_metrics()?;
        let mut size = parameters!(CUpti_Profiler_Host_GetConfigImageSize_Params..configImageSize, pHostObject: self.raw);
        // SAFETY: this owns the object.
        unsafe { cupti!(self.cupti, cuptiProfilerHostGetConfigImageSize(&mut size)) }?;
        let mut image = vec![0; size.configImageSize];
        let address = image.as_mut_ptr();
        let mut get = parameters!(CUpti_Profiler_Host_GetConfigImage_Params..pConfigImage,
            pHostObject: self.raw, configImageSize: image.len(), pConfigImage: address);
        let mut count = parameters!(CUpti_Profiler_Host_GetNumOfPasses_Params..numOfPasses,
            configImageSize: image.len(), pConfigImage: address);
        // SAFETY: the image has the size that CUPTI asked for.
        unsafe {
            cupti!(self.cupti, cuptiProfilerHostGetConfigImage(&mut get))?;
            cupti!(self.cupti, cuptiProfilerHostGetNumOfPasses(&mut count))?;
        }
        Ok((image, count.numOfPasses.max(1)))
    }

    /// The metrics of one range in `counters`; NaN for those that need a pass that has not run.
    pub fn evaluate(&mut self, counters: &[u8], range: usize) -> Result<Vec<f64>> {
        let mut values = vec![f64::NAN; self.names.len()];
        let mut evaluate = parameters!(CUpti_Profiler_Host_EvaluateToGpuValues_Params..pMetricValues,
            pHostObject: self.raw,
            pCounterDataImage: counters.as_ptr(),
            counterDataImageSize: counters.len(),
            rangeIndex: range,
            ppMetricNames: self.names.as_mut_ptr(),
            numMetrics: values.len(),
            pMetricValues: values.as_mut_ptr());
        // SAFETY: there is a place for each name's value.
        unsafe {
            cupti!(
                self.cupti,
                cuptiProfilerHostEvaluateToGpuValues(&mut evaluate)
            )
        }?;
        Ok(values)
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let mut close = parameters!(CUpti_Profiler_Host_Deinitialize_Params..pHostObject, pHostObject: self.raw);
        // SAFETY: this owns the object.
        unsafe { (self.cupti.api.cuptiProfilerHostDeinitialize)(&mut close) };
    }
}
