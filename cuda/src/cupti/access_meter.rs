//! The SASS metrics of memory instructions, for which CUPTI runs a patched copy of a kernel once.
//!
//! Kernel records must be paused meanwhile, or every count is 0.

use std::ffi::CStr;

use kroof_core::gpu_activity::CodeCounts;

use super::chip::Chip;
use super::library::{Cupti, cupti, parameters};
use crate::sys::sass_metrics::*;
use crate::{Context, Result};

/// What an instruction took, and what it needed.
const METRICS: [[&CStr; 2]; 2] = [
    [
        c"smsp__sass_sectors_mem_global",
        c"smsp__sass_sectors_mem_global_ideal",
    ],
    [
        c"smsp__sass_l1tex_pipe_lsu_wavefronts_mem_shared",
        c"smsp__sass_l1tex_pipe_lsu_wavefronts_mem_shared_ideal",
    ],
];

/// Counts between a start and a stop. CUPTI fails to set up a second one in a process.
pub struct AccessMeter {
    cupti: &'static Cupti,
    api: &'static SassMetricsApi,
    context: Context,
    /// In the order of [`METRICS`].
    ids: Vec<u64>,
}

impl AccessMeter {
    /// Chooses the metrics.
    pub fn open(cupti: &'static Cupti, chip: &Chip, context: Context) -> Result<Self> {
        let api = cupti.optional(&cupti.sass_metrics, "the SASS metrics of CUDA 12.3")?;
        let id = |name: &&CStr| {
            let mut about = parameters!(CUpti_SassMetrics_GetProperties_Params..metric, pChipName: chip.name.as_ptr(), pMetricName: name.as_ptr());
            // SAFETY: both names outlive the call.
            unsafe { cupti!(cupti, api, cuptiSassMetricsGetProperties(&mut about)) }
                .map(|()| about.metric.metricId)
        };
        let ids: Vec<u64> = METRICS
            .as_flattened()
            .iter()
            .map(id)
            .collect::<Result<_>>()?;
        let of_whole_gpu = |&id| CUpti_SassMetrics_Config {
            metricId: id,
            outputGranularity: 0,
        };
        let mut chosen: Vec<_> = ids.iter().map(of_whole_gpu).collect();
        let mut set = parameters!(CUpti_SassMetricsSetConfig_Params..deviceIndex,
            numOfMetricConfig: chosen.len(), pConfigs: chosen.as_mut_ptr(), deviceIndex: context.ordinal());
        context.with_current(|| {
            // SAFETY: CUPTI copies the list.
            unsafe { cupti!(cupti, api, cuptiSassMetricsSetConfig(&mut set)) }
        })?;
        Ok(Self {
            cupti,
            api,
            context,
            ids,
        })
    }

    /// Patches the kernels that run from now on.
    pub fn start(&mut self) -> Result<()> {
        let mut enable = parameters!(CUpti_SassMetricsEnable_Params..enableLazyPatching, ctx: self.context.raw, enableLazyPatching: 1);
        // SAFETY: it takes only the context.
        self.context.with_current(|| unsafe {
            cupti!(self.cupti, self.api, cuptiSassMetricsEnable(&mut enable))
        })
    }

    /// Returns the counts since the start.
    pub fn stop(&mut self) -> Result<CodeCounts> {
        let mut disable = parameters!(CUpti_SassMetricsDisable_Params..numOfDroppedRecords, ctx: self.context.raw);
        self.context.with_current(|| {
            let counts = self.read();
            // SAFETY: it takes only the context.
            unsafe { cupti!(self.cupti, self.api, cuptiSassMetricsDisable(&mut disable)) }
                .and(counts)
        })
    }

    fn read(&self) -> Result<CodeCounts> {
        let mut counts = CodeCounts::default();
        let mut size = parameters!(CUpti_SassMetricsGetDataProperties_Params..numOfInstances, ctx: self.context.raw);
        // SAFETY: it takes only the context.
        unsafe {
            cupti!(
                self.cupti,
                self.api,
                cuptiSassMetricsGetDataProperties(&mut size)
            )
        }?;
        let (count, each) = (size.numOfPatchedInstructionRecords, size.numOfInstances);
        if count * each == 0 {
            return Ok(counts);
        }
        let mut values = vec![CUpti_SassMetrics_InstanceValue::default(); count * each];
        let record = |room: &mut [_]| parameters!(CUpti_SassMetrics_Data..pInstanceValues, pInstanceValues: room.as_mut_ptr());
        let mut records: Vec<_> = values.chunks_mut(each).map(record).collect();
        let mut flush = parameters!(CUpti_SassMetricsFlushData_Params..numOfInstances, ctx: self.context.raw,
            numOfPatchedInstructionRecords: count, numOfInstances: each, pMetricsData: records.as_mut_ptr());
        // SAFETY: there is room for so many records, each with so many values.
        unsafe { cupti!(self.cupti, self.api, cuptiSassMetricsFlushData(&mut flush)) }?;
        for (record, values) in records
            .iter()
            .zip(values.chunks(each))
            .filter(|it| !it.0.functionName.is_null())
        {
            for value in values.iter().filter(|it| it.value > 0) {
                // SAFETY: CUPTI has filled in the name.
                let function = counts.function(unsafe { CStr::from_ptr(record.functionName) });
                let access = function.accesses.entry(record.pcOffset.into()).or_default();
                match self.ids.iter().position(|&id| id == value.metricId) {
                    Some(place) if place % 2 == 0 => access.taken += value.value as f64,
                    Some(_) => access.needed += value.value as f64,
                    None => {}
                }
            }
        }
        Ok(counts)
    }
}

impl Drop for AccessMeter {
    fn drop(&mut self) {
        let mut unset = parameters!(CUpti_SassMetricsUnsetConfig_Params..deviceIndex, deviceIndex: self.context.ordinal());
        // SAFETY: it takes no pointer. A failure leaves nothing to be done.
        unsafe { (self.api.cuptiSassMetricsUnsetConfig)(&mut unset) };
    }
}
