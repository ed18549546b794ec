//! The CUDA driver: GPUs and contexts.

use std::ffi::{c_int, c_void};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

use kroof_core::component::Unavailable;
use kroof_core::profile::{Gpu, Multiprocessor};
use libloading::os::unix::{Library, RTLD_LAZY};

use crate::error::{self, Result};
use crate::sys::driver::*;
use crate::sys::{loader_message, text};

const LIBRARY: &str = "libcuda.so.1";

/// Calls a function of the driver, and turns its status into a `Result`.
macro_rules! cuda {
    ($driver:expr, $function:ident($($argument:expr),*)) => {
        $driver.check(stringify!($function), ($driver.api.$function)($($argument),*))
    };
}
pub(crate) use cuda;

/// The loaded driver. It stays for the life of the process.
pub struct Driver {
    pub(crate) api: DriverApi,
    /// For a kernel's handle and for a function's, from CUDA 12.4 on.
    parameter_queries: Vec<ParameterQuery>,
}

type ParameterQuery = unsafe extern "C" fn(*mut c_void, usize, *mut usize, *mut usize) -> CUresult;

impl Driver {
    /// Loads the driver, without starting it.
    pub fn load() -> Result<&'static Self> {
        static DRIVER: OnceLock<Result<Driver>> = OnceLock::new();
        let load = || {
            // SAFETY: the declarations are generated from this library's header.
            let api = unsafe { DriverApi::new(LIBRARY) }.map_err(|error| {
                Unavailable::new(
                    format!("no NVIDIA driver was found ({})", loader_message(&error)),
                    "run on a node with an NVIDIA GPU; give a container the GPU (--gpus all, --nv)",
                )
            })?;
            // SAFETY: both have this signature, and `api` keeps the library loaded.
            let query = |name| unsafe {
                Some(
                    *Library::new(LIBRARY)
                        .ok()?
                        .get::<ParameterQuery>(name)
                        .ok()?,
                )
            };
            let parameter_queries = ["cuKernelGetParamInfo", "cuFuncGetParamInfo"]
                .into_iter()
                .filter_map(query)
                .collect();
            Ok(Self {
                api,
                parameter_queries,
            })
        };
        DRIVER
            .get_or_init(load)
            .as_ref()
            .map_err(Unavailable::clone)
    }

    /// The context of the calling thread, if the program uses CUDA. This loads and starts nothing.
    pub fn context_of_program() -> Option<Context> {
        // SAFETY: with RTLD_NOLOAD no initialiser runs.
        unsafe { Library::open(Some(LIBRARY), RTLD_LAZY | libc::RTLD_NOLOAD) }.ok()?;
        let driver = Self::load().ok()?;
        let (mut raw, mut device) = (null_mut(), 0);
        // SAFETY: each call writes to one local.
        unsafe {
            cuda!(driver, cuCtxGetCurrent(&mut raw)).ok()?;
            cuda!(driver, cuCtxGetDevice(&mut device)).ok()?;
        }
        (!raw.is_null()).then_some(Context {
            driver,
            raw,
            device,
        })
    }

    /// The newest CUDA that the driver serves: 13000 for 13.0.
    pub(crate) fn version(&self) -> Result<u32> {
        let mut version = 0;
        // SAFETY: it writes to one local.
        unsafe { cuda!(self, cuDriverGetVersion(&mut version)) }?;
        Ok(version as u32)
    }

    /// The offset and the size of a kernel's parameter with this `number`, if it has one.
    ///
    /// # Safety
    /// `function` is a handle that the program is launching.
    pub(crate) unsafe fn parameter(
        &self,
        function: *mut c_void,
        number: usize,
    ) -> Option<(usize, usize)> {
        self.parameter_queries.iter().find_map(|query| {
            let (mut offset, mut bytes) = (0, 0);
            // SAFETY: each refuses the other kind of handle, and writes to two locals.
            (unsafe { query(function, number, &mut offset, &mut bytes) } == CUDA_SUCCESS)
                .then_some((offset, bytes))
        })
    }

    /// The GPUs that this process may use, in the order of their ordinals.
    pub fn gpus(&self) -> Result<Vec<Gpu>> {
        let mut count = 0;
        // SAFETY: they write to one local at most.
        unsafe {
            cuda!(self, cuInit(0))?;
            cuda!(self, cuDeviceGetCount(&mut count))?;
        }
        if count == 0 {
            return Err(error::no_gpu());
        }
        (0..count)
            .map(|ordinal| self.gpu(self.device(ordinal)?))
            .collect()
    }

    /// Runs `work` in the primary context of a GPU, for a process that has none of its own.
    pub fn with_gpu<T>(
        &'static self,
        ordinal: usize,
        work: impl FnOnce(Context) -> Result<T>,
    ) -> Result<T> {
        let device = self.device(ordinal as c_int)?;
        let mut raw = null_mut();
        // SAFETY: it writes to one local.
        unsafe { cuda!(self, cuDevicePrimaryCtxRetain(&mut raw, device)) }?;
        let context = Context {
            driver: self,
            raw,
            device,
        };
        let result = context.with_current(|| work(context));
        // SAFETY: it balances the call above. The driver refuses a context that is gone.
        unsafe { (self.api.cuDevicePrimaryCtxRelease_v2)(device) };
        result
    }

    fn device(&self, ordinal: c_int) -> Result<CUdevice> {
        let mut device = 0;
        // SAFETY: it writes to one local.
        unsafe { cuda!(self, cuDeviceGet(&mut device, ordinal)) }?;
        Ok(device)
    }

    fn attribute(&self, device: CUdevice, which: CUdevice_attribute) -> Result<u32> {
        let mut value = 0;
        // SAFETY: it writes to one local.
        unsafe { cuda!(self, cuDeviceGetAttribute(&mut value, which, device)) }?;
        Ok(value as u32)
    }

    fn gpu(&self, device: CUdevice) -> Result<Gpu> {
        let (mut name, mut uuid, mut memory) = ([0; 256], CUuuid::default(), 0);
        // SAFETY: each call writes to one local, and the name's last byte stays NUL.
        let model = unsafe {
            cuda!(self, cuDeviceGetName(name.as_mut_ptr(), 255, device))?;
            cuda!(self, cuDeviceGetUuid_v2(&mut uuid, device))?;
            cuda!(self, cuDeviceTotalMem_v2(&mut memory, device))?;
            text(name.as_ptr())
        };
        let hex = format!(
            "{:032x}",
            u128::from_be_bytes(uuid.bytes.map(|byte| byte.to_ne_bytes()[0]))
        );
        let groups = [0..8, 8..12, 12..16, 16..20, 20..32].map(|group| &hex[group]);
        Ok(Gpu {
            model,
            uuid: format!("GPU-{}", groups.join("-")),
            compute_capability: format!(
                "{}.{}",
                self.attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
                self.attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?
            ),
            multiprocessors: self.attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            multiprocessor: Some(Multiprocessor {
                threads: self
                    .attribute(device, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?,
                registers: self
                    .attribute(device, CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR)?,
                shared_bytes: self.attribute(
                    device,
                    CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR,
                )?,
            }),
            memory_bytes: memory as u64,
            ..Gpu::default()
        })
    }

    pub(crate) fn check(&self, call: &str, status: CUresult) -> Result<()> {
        if status == CUDA_SUCCESS {
            return Ok(());
        }
        let mut name = null();
        // SAFETY: the driver gives a static string, or null.
        let name = unsafe {
            (self.api.cuGetErrorName)(status, &mut name);
            text(name)
        };
        Err(error::of_driver(call, status, &name))
    }
}

/// A CUDA context, and so a GPU.
#[derive(Clone, Copy)]
pub struct Context {
    pub(crate) driver: &'static Driver,
    pub(crate) raw: CUcontext,
    device: CUdevice,
}

// SAFETY: a context is a handle that any thread may make current.
unsafe impl Send for Context {}
// SAFETY: as above, and it has no state of its own.
unsafe impl Sync for Context {}

/// A GPU's memory, in bytes.
#[derive(Debug, Clone, Copy)]
pub struct Memory {
    /// What no process has allocated.
    pub free: u64,
    /// What all processes have allocated.
    pub used: u64,
}

impl Context {
    /// The GPU's number, as Kokkos and CUPTI count it.
    pub fn ordinal(&self) -> u32 {
        self.device as u32
    }

    /// Whether it is the calling thread's.
    pub fn is_current(&self) -> bool {
        let mut current = null_mut();
        // SAFETY: it writes to one local.
        unsafe { (self.driver.api.cuCtxGetCurrent)(&mut current) };
        current == self.raw
    }

    /// Describes the GPU.
    pub fn gpu(&self) -> Result<Gpu> {
        self.driver.gpu(self.device)
    }

    /// Waits until the GPU has done all that was launched.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: it takes no arguments.
        self.with_current(|| unsafe { cuda!(self.driver, cuCtxSynchronize()) })
    }

    /// How full the GPU is.
    pub fn memory(&self) -> Result<Memory> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: it writes to two locals.
        self.with_current(|| unsafe {
            cuda!(self.driver, cuMemGetInfo_v2(&mut free, &mut total))
        })?;
        Ok(Memory {
            free: free as u64,
            used: total.saturating_sub(free) as u64,
        })
    }

    pub(crate) fn attribute(&self, which: CUdevice_attribute) -> Result<u32> {
        self.driver.attribute(self.device, which)
    }

    /// Runs `work` with this context current, and leaves the thread's own as it was.
    pub(crate) fn with_current<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        // SAFETY: the handle came from the driver.
        unsafe { cuda!(self.driver, cuCtxPushCurrent_v2(self.raw)) }?;
        let result = work();
        // SAFETY: it balances the push, and writes to one temporary.
        unsafe { (self.driver.api.cuCtxPopCurrent_v2)(&mut null_mut()) };
        result
    }
}
