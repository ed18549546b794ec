//! A kind of GPU, and its metrics.

use std::ffi::CString;
use std::path::Path;

use libloading::Library;

use super::evaluator::{Evaluator, MetricInfo};
use super::host::Host;
use super::library::{Cupti, cupti, parameters};
use super::nvperf::{Nvperf, NvperfEvaluator};
use crate::Result;
use crate::sys::cupti::*;
use crate::sys::text;

#[derive(Clone, Copy)]
enum Interface {
    /// From CUDA 12.6 on.
    Cupti(&'static Cupti),
    Nvperf(&'static Nvperf),
}

/// A kind of chip, whose metrics can be looked up.
pub struct Chip {
    pub(super) name: CString,
    interface: Interface,
    catalogue: Box<dyn Evaluator>,
}

// SAFETY: NVIDIA's objects may be used from any thread, one at a time, and a chip is not `Sync`.
unsafe impl Send for Chip {}

impl Interface {
    fn evaluator(self, chip: &CString) -> Result<Box<dyn Evaluator>> {
        Ok(match self {
            Self::Cupti(cupti) => Box::new(Host::new(cupti, chip)?),
            Self::Nvperf(nvperf) => Box::new(NvperfEvaluator::new(nvperf, chip)?),
        })
    }
}

impl Chip {
    fn new(interface: Interface, name: String) -> Result<Self> {
        let name = CString::new(name).unwrap_or_default();
        Ok(Self {
            catalogue: interface.evaluator(&name)?,
            name,
            interface,
        })
    }

    /// The chip of the GPU with this ordinal.
    pub fn of_gpu(cupti: &'static Cupti, ordinal: u32) -> Result<Self> {
        // CUPTI looks for these on the loader's path alone, but takes them if they are loaded.
        let helpers =
            ["libnvperf_host.so", "libnvperf_target.so"].map(|it| cupti.path.with_file_name(it));
        for helper in &helpers {
            // SAFETY: they do nothing until CUPTI calls them.
            std::mem::forget(unsafe { Library::new(helper) });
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
        let interface = match cupti.range {
            Some(_) => Interface::Cupti(cupti),
            None if helpers[0].exists() => Interface::Nvperf(Nvperf::load(&helpers[0])?),
            None => Interface::Nvperf(Nvperf::load(Path::new("libnvperf_host.so"))?),
        };
        Self::new(interface, name)
    }

    /// Every chip that this `libnvperf_host.so` knows. It needs no driver.
    pub fn all(library: &Path) -> Result<Vec<Self>> {
        let nvperf = Nvperf::load(library)?;
        let chips = nvperf.chips()?.into_iter();
        chips
            .map(|name| Self::new(Interface::Nvperf(nvperf), name))
            .collect()
    }

    /// Such as `GH100`.
    pub fn name(&self) -> &str {
        self.name.to_str().unwrap_or_default()
    }

    pub(super) fn evaluator(&self) -> Result<Box<dyn Evaluator>> {
        self.interface.evaluator(&self.name)
    }

    /// Every metric, without its suffix.
    pub fn metrics(&self) -> Result<Vec<MetricInfo>> {
        Ok(self
            .catalogue
            .names()?
            .iter()
            .filter_map(|name| self.describe(name))
            .collect())
    }

    /// Describes a metric if the chip has it, whatever its suffix.
    pub fn describe(&self, name: &str) -> Option<MetricInfo> {
        self.catalogue.info(name)
    }

    /// How many passes these metrics take together; none unless all can be counted under exactly these names.
    pub fn passes(&self, names: &[&str]) -> Result<Option<usize>> {
        // A bad name spoils the object that it is added to, so each list gets one of its own.
        let configured = self.evaluator()?.configure(&terminated(names));
        Ok(configured.ok().map(|it| it.passes))
    }
}

pub(super) fn terminated(names: &[&str]) -> Vec<CString> {
    names
        .iter()
        .map(|&name| CString::new(name).unwrap_or_default())
        .collect()
}
