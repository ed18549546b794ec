//! A chip's metrics through `libnvperf_host.so`, which CUDA before 12.6 needs.

use std::ffi::{CStr, CString, c_char};
use std::path::Path;
use std::ptr::{null, null_mut};

use kroof_core::component::Unavailable;

use super::evaluator::{Configuration, Evaluator, KINDS, MetricInfo, MetricKind};
use super::library::parameters;
use crate::Result;
use crate::sys::nvperf::*;
use crate::sys::{loader_message, text};

const REMEDY: &str =
    "check that libnvperf_host.so lies beside libcupti, and that both know this GPU";
/// A request's size without its padding.
const REQUEST_BYTES: usize = std::mem::offset_of!(NVPW_MetricEvalRequest, submetric) + 2;

/// Calls a function with new parameters, which are as `parameters!` takes them, and returns those.
macro_rules! nvperf {
    ($nvperf:expr, $function:ident($($parameters:tt)*)) => {{
        let mut parameters = parameters!($($parameters)*);
        match ($nvperf.0.$function)(&mut parameters) {
            NVPA_STATUS_SUCCESS => Ok(parameters),
            status => Err(Unavailable::new(format!("{} gave error {status}", stringify!($function)), REMEDY)),
        }
    }};
}

/// The library. It stays for the life of the process.
pub(super) struct Nvperf(NvperfApi);

impl Nvperf {
    pub fn load(path: &Path) -> Result<&'static Self> {
        // SAFETY: the declarations hold from CUDA 11.3 on, and the call takes no pointer.
        unsafe {
            let api = NvperfApi::new(path)
                .map_err(|error| Unavailable::new(loader_message(&error), REMEDY))?;
            let nvperf = Box::leak(Box::new(Self(api)));
            nvperf!(
                nvperf,
                NVPW_InitializeHost(NVPW_InitializeHost_Params..pPriv)
            )?;
            Ok(nvperf)
        }
    }

    pub fn chips(&self) -> Result<Vec<String>> {
        // SAFETY: it gives that many static strings.
        unsafe {
            let list = nvperf!(
                self,
                NVPW_GetSupportedChipNames(NVPW_GetSupportedChipNames_Params..numChipNames)
            )?;
            Ok((0..list.numChipNames)
                .map(|index| text(*list.ppChipNames.add(index)))
                .collect())
        }
    }
}

pub(super) struct NvperfEvaluator {
    nvperf: &'static Nvperf,
    chip: CString,
    raw: *mut NVPW_MetricsEvaluator,
    /// The object lives in this.
    _scratch: Vec<u8>,
    requests: Vec<NVPW_MetricEvalRequest>,
}

impl NvperfEvaluator {
    pub fn new(nvperf: &'static Nvperf, chip: &CStr) -> Result<Self> {
        // SAFETY: the scratch memory has the size that was asked for, and outlives the object.
        unsafe {
            let size = nvperf!(nvperf, NVPW_CUDA_MetricsEvaluator_CalculateScratchBufferSize(
                NVPW_CUDA_MetricsEvaluator_CalculateScratchBufferSize_Params..scratchBufferSize, pChipName: chip.as_ptr()))?;
            let mut scratch = vec![0; size.scratchBufferSize];
            let opened = nvperf!(nvperf, NVPW_CUDA_MetricsEvaluator_Initialize(
                NVPW_CUDA_MetricsEvaluator_Initialize_Params..pMetricsEvaluator,
                pScratchBuffer: scratch.as_mut_ptr(), scratchBufferSize: scratch.len(), pChipName: chip.as_ptr()))?;
            Ok(Self {
                nvperf,
                chip: chip.into(),
                raw: opened.pMetricsEvaluator,
                _scratch: scratch,
                requests: Vec::new(),
            })
        }
    }

    fn request(&self, name: &CStr) -> Result<NVPW_MetricEvalRequest> {
        let mut request = NVPW_MetricEvalRequest::default();
        // SAFETY: it writes to one local.
        unsafe {
            nvperf!(self.nvperf, NVPW_MetricsEvaluator_ConvertMetricNameToMetricEvalRequest(
                NVPW_MetricsEvaluator_ConvertMetricNameToMetricEvalRequest_Params..metricEvalRequestStructSize,
                pMetricsEvaluator: self.raw, pMetricName: name.as_ptr(), pMetricEvalRequest: &raw mut request,
                metricEvalRequestStructSize: REQUEST_BYTES))
        }?;
        Ok(request)
    }

    /// The counters that the requests need, whose names the object owns.
    fn raw_counters(&self) -> Result<Vec<NVPA_RawMetricRequest>> {
        let ask = |names: *mut *const c_char, room| {
            // SAFETY: there is room for so many names; with none, it only counts them.
            unsafe {
                nvperf!(self.nvperf, NVPW_MetricsEvaluator_GetMetricRawDependencies(
                    NVPW_MetricsEvaluator_GetMetricRawDependencies_Params..numRawDependencies,
                    pMetricsEvaluator: self.raw, pMetricEvalRequests: self.requests.as_ptr(),
                    numMetricEvalRequests: self.requests.len(), metricEvalRequestStructSize: REQUEST_BYTES,
                    metricEvalRequestStrideSize: size_of::<NVPW_MetricEvalRequest>(),
                    ppRawDependencies: names, numRawDependencies: room))
            }
        };
        let mut names = vec![null(); ask(null_mut(), 0)?.numRawDependencies];
        ask(names.as_mut_ptr(), names.len())?;
        let request = |name| parameters!(NVPA_RawMetricRequest..keepInstances, pMetricName: name, isolated: 1, keepInstances: 1);
        Ok(names.into_iter().map(request).collect())
    }

    /// The image that sets up `counters`, and its passes.
    fn schedule(&self, counters: &[NVPA_RawMetricRequest]) -> Result<(Vec<u8>, usize)> {
        let nvperf = self.nvperf;
        // SAFETY: each call gets the object that the first made, and a buffer of the stated size.
        unsafe {
            let raw = nvperf!(nvperf, NVPW_CUDA_RawMetricsConfig_Create_V2(NVPW_CUDA_RawMetricsConfig_Create_V2_Params..pRawMetricsConfig,
                activityKind: NVPA_ACTIVITY_KIND_PROFILER, pChipName: self.chip.as_ptr()))?.pRawMetricsConfig;
            let schedule = || {
                nvperf!(nvperf, NVPW_RawMetricsConfig_BeginPassGroup(NVPW_RawMetricsConfig_BeginPassGroup_Params..maxPassCount, pRawMetricsConfig: raw))?;
                nvperf!(nvperf, NVPW_RawMetricsConfig_AddMetrics(NVPW_RawMetricsConfig_AddMetrics_Params..numMetricRequests,
                    pRawMetricsConfig: raw, pRawMetricRequests: counters.as_ptr(), numMetricRequests: counters.len()))?;
                nvperf!(nvperf, NVPW_RawMetricsConfig_EndPassGroup(NVPW_RawMetricsConfig_EndPassGroup_Params..pRawMetricsConfig, pRawMetricsConfig: raw))?;
                nvperf!(nvperf, NVPW_RawMetricsConfig_GenerateConfigImage(NVPW_RawMetricsConfig_GenerateConfigImage_Params..mergeAllPassGroups, pRawMetricsConfig: raw))?;
                let image = copied(|buffer, room| {
                    Ok(nvperf!(nvperf, NVPW_RawMetricsConfig_GetConfigImage(NVPW_RawMetricsConfig_GetConfigImage_Params..bytesCopied,
                        pRawMetricsConfig: raw, bytesAllocated: room, pBuffer: buffer))?.bytesCopied)
                })?;
                let count = nvperf!(nvperf, NVPW_RawMetricsConfig_GetNumPasses_V2(NVPW_RawMetricsConfig_GetNumPasses_V2_Params..numPasses, pRawMetricsConfig: raw))?;
                Ok((image, count.numPasses.max(1)))
            };
            let scheduled = schedule();
            nvperf!(nvperf, NVPW_RawMetricsConfig_Destroy(NVPW_RawMetricsConfig_Destroy_Params..pRawMetricsConfig, pRawMetricsConfig: raw))?;
            scheduled
        }
    }

    fn prefix(&self, counters: &[NVPA_RawMetricRequest]) -> Result<Vec<u8>> {
        let nvperf = self.nvperf;
        // SAFETY: as above.
        unsafe {
            let raw = nvperf!(nvperf, NVPW_CUDA_CounterDataBuilder_Create(NVPW_CUDA_CounterDataBuilder_Create_Params..pCounterDataBuilder,
                pChipName: self.chip.as_ptr()))?.pCounterDataBuilder;
            let added = nvperf!(nvperf, NVPW_CounterDataBuilder_AddMetrics(NVPW_CounterDataBuilder_AddMetrics_Params..numMetricRequests,
                pCounterDataBuilder: raw, pRawMetricRequests: counters.as_ptr(), numMetricRequests: counters.len()));
            let prefix = added.and(copied(|buffer, room| {
                Ok(nvperf!(nvperf, NVPW_CounterDataBuilder_GetCounterDataPrefix(NVPW_CounterDataBuilder_GetCounterDataPrefix_Params..bytesCopied,
                    pCounterDataBuilder: raw, bytesAllocated: room, pBuffer: buffer))?.bytesCopied)
            }));
            nvperf!(nvperf, NVPW_CounterDataBuilder_Destroy(NVPW_CounterDataBuilder_Destroy_Params..pCounterDataBuilder, pCounterDataBuilder: raw))?;
            prefix
        }
    }

    fn unit(&self, name: &CStr) -> Result<String> {
        let (request, mut factors) = (self.request(name)?, [NVPW_DimUnitFactor::default(); 8]);
        // SAFETY: there is room for so many factors, and the name is a static string.
        unsafe {
            nvperf!(self.nvperf, NVPW_MetricsEvaluator_GetMetricDimUnits(NVPW_MetricsEvaluator_GetMetricDimUnits_Params..dimUnitFactorStructSize,
                pMetricsEvaluator: self.raw, pMetricEvalRequest: &raw const request, metricEvalRequestStructSize: REQUEST_BYTES,
                pDimUnits: factors.as_mut_ptr(), numDimUnits: factors.len(),
                dimUnitFactorStructSize: std::mem::offset_of!(NVPW_DimUnitFactor, exponent) + 1))?;
            let named = nvperf!(self.nvperf, NVPW_MetricsEvaluator_DimUnitToString(NVPW_MetricsEvaluator_DimUnitToString_Params..pPluralName,
                pMetricsEvaluator: self.raw, dimUnit: factors[0].dimUnit))?;
            Ok(text(named.pSingularName))
        }
    }
}

/// What `copy` puts in a buffer of some room. Given none, it says how much it needs.
fn copied(copy: impl Fn(*mut u8, usize) -> Result<usize>) -> Result<Vec<u8>> {
    let mut bytes = vec![0; copy(null_mut(), 0)?];
    copy(bytes.as_mut_ptr(), bytes.len())?;
    Ok(bytes)
}

impl Evaluator for NvperfEvaluator {
    fn names(&self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for kind in 0..KINDS.len() as u8 {
            // SAFETY: it gives that many offsets into one table of strings.
            unsafe {
                let list = nvperf!(self.nvperf, NVPW_MetricsEvaluator_GetMetricNames(NVPW_MetricsEvaluator_GetMetricNames_Params..numMetrics,
                    pMetricsEvaluator: self.raw, metricType: kind))?;
                names.extend((0..list.numMetrics).map(|index| {
                    text(
                        list.pMetricNames
                            .add(*list.pMetricNameBeginIndices.add(index)),
                    )
                }));
            }
        }
        Ok(names)
    }

    fn info(&self, name: &str) -> Option<MetricInfo> {
        let (nvperf, raw, stem) = (self.nvperf, self.raw, name.split('.').next()?);
        let terminated = CString::new(stem).ok()?;
        // SAFETY: the name outlives the call, and each description is a string of the object's.
        let (kind, description) = unsafe {
            let found = nvperf!(nvperf, NVPW_MetricsEvaluator_GetMetricTypeAndIndex(NVPW_MetricsEvaluator_GetMetricTypeAndIndex_Params..metricIndex,
                pMetricsEvaluator: raw, pMetricName: terminated.as_ptr())).ok()?;
            let (kind, index) = (
                *KINDS.get(usize::from(found.metricType))?,
                found.metricIndex,
            );
            let description = match kind {
                MetricKind::Counter => nvperf!(nvperf, NVPW_MetricsEvaluator_GetCounterProperties(NVPW_MetricsEvaluator_GetCounterProperties_Params..hwUnit,
                    pMetricsEvaluator: raw, counterIndex: index)).ok()?.pDescription,
                MetricKind::Ratio => nvperf!(nvperf, NVPW_MetricsEvaluator_GetRatioMetricProperties(NVPW_MetricsEvaluator_GetRatioMetricProperties_Params..hwUnit,
                    pMetricsEvaluator: raw, ratioMetricIndex: index)).ok()?.pDescription,
                MetricKind::Throughput => nvperf!(nvperf, NVPW_MetricsEvaluator_GetThroughputMetricProperties(
                    NVPW_MetricsEvaluator_GetThroughputMetricProperties_Params..pSubThroughputIndices,
                    pMetricsEvaluator: raw, throughputMetricIndex: index)).ok()?.pDescription,
            };
            (kind, text(description))
        };
        let unit = self
            .unit(&CString::new(format!("{stem}.sum")).ok()?)
            .unwrap_or_default();
        Some(MetricInfo {
            name: name.into(),
            description,
            unit,
            kind,
        })
    }

    fn configure(&mut self, metrics: &[CString]) -> Result<Configuration> {
        self.requests = metrics
            .iter()
            .map(|name| self.request(name))
            .collect::<Result<_>>()?;
        let counters = self.raw_counters()?;
        let (image, passes) = self.schedule(&counters)?;
        Ok(Configuration {
            image,
            prefix: self.prefix(&counters)?,
            passes,
        })
    }

    fn evaluate(&mut self, _: &[CString], counters: &[u8]) -> Result<Vec<Vec<f64>>> {
        let (nvperf, image) = (self.nvperf, counters.as_ptr());
        // SAFETY: they only read the image, and there is a place for each request's value.
        unsafe {
            let count = nvperf!(nvperf, NVPW_CounterData_GetNumRanges(NVPW_CounterData_GetNumRanges_Params..numRanges, pCounterDataImage: image))?;
            let of_range = |range| {
                let mut values = vec![f64::NAN; self.requests.len()];
                nvperf!(nvperf, NVPW_MetricsEvaluator_SetDeviceAttributes(NVPW_MetricsEvaluator_SetDeviceAttributes_Params..counterDataImageSize,
                    pMetricsEvaluator: self.raw, pCounterDataImage: image, counterDataImageSize: counters.len()))?;
                nvperf!(nvperf, NVPW_MetricsEvaluator_EvaluateToGpuValues(NVPW_MetricsEvaluator_EvaluateToGpuValues_Params..pMetricValues,
                    pMetricsEvaluator: self.raw, pMetricEvalRequests: self.requests.as_ptr(), numMetricEvalRequests: values.len(),
                    metricEvalRequestStructSize: REQUEST_BYTES, metricEvalRequestStrideSize: size_of::<NVPW_MetricEvalRequest>(),
                    pCounterDataImage: image, counterDataImageSize: counters.len(), rangeIndex: range, isolated: 1,
                    pMetricValues: values.as_mut_ptr()))?;
                Ok(values)
            };
            (0..count.numRanges).map(of_range).collect()
        }
    }
}

impl Drop for NvperfEvaluator {
    fn drop(&mut self) {
        // SAFETY: this owns the object.
        drop(unsafe {
            nvperf!(self.nvperf, NVPW_MetricsEvaluator_Destroy(NVPW_MetricsEvaluator_Destroy_Params..pMetricsEvaluator, pMetricsEvaluator: self.raw))
        });
    }
}
