//! Device memory, and timed launches of the kernels in [`super::ptx`].

use std::ffi::{CString, c_void};
use std::ptr::null_mut;

use super::ptx::THREADS;
use crate::driver::{Context, Driver, cuda};
use crate::error::Result;
use crate::sys::driver::*;

/// An allocation on the current context's GPU.
pub struct Buffer {
    driver: &'static Driver,
    address: CUdeviceptr,
    pub bytes: u64,
}

impl Buffer {
    pub fn new(context: Context, bytes: u64) -> Result<Self> {
        let (driver, mut address) = (context.driver, 0);
        // SAFETY: it writes to one local.
        unsafe { cuda!(driver, cuMemAlloc_v2(&mut address, bytes as usize)) }?;
        Ok(Self {
            driver,
            address,
            bytes,
        })
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: this owns the allocation.
        unsafe { (self.driver.api.cuMemFree_v2)(self.address) };
    }
}

/// The grid of a launch, and the arguments that follow the buffer.
#[derive(Clone, Copy)]
pub struct Launch {
    pub blocks: u32,
    pub iterations: u32,
    /// The tiles at the start of the buffer that the kernel cycles through: a power of two.
    pub tiles: u32,
}

/// A compiled kernel.
pub struct Kernel {
    driver: &'static Driver,
    module: CUmodule,
    function: CUfunction,
    events: Vec<CUevent>,
}

impl Kernel {
    pub fn compile(context: Context, ptx: &str) -> Result<Self> {
        let driver = context.driver;
        let (mut module, ptx) = (null_mut(), CString::new(ptx).unwrap_or_default());
        // SAFETY: the text ends in NUL, and the call writes to one local.
        unsafe { cuda!(driver, cuModuleLoadData(&mut module, ptx.as_ptr().cast())) }?;
        let mut kernel = Self {
            driver,
            module,
            function: null_mut(),
            events: Vec::new(),
        };
        // SAFETY: the module is loaded, and the call writes to one field.
        unsafe {
            cuda!(
                driver,
                cuModuleGetFunction(&mut kernel.function, module, c"kroof".as_ptr())
            )
        }?;
        Ok(kernel)
    }

    /// The seconds of each of `count` launches in a row.
    pub fn time(&mut self, buffer: &Buffer, launch: Launch, count: usize) -> Result<Vec<f64>> {
        let driver = self.driver;
        while self.events.len() <= count {
            let mut event = null_mut();
            // SAFETY: it writes to one local.
            unsafe { cuda!(driver, cuEventCreate(&mut event, 0)) }?;
            self.events.push(event);
        }
        let events = &self.events[..=count];
        // The first launch is not timed: it keeps the GPU busy while the others are queued.
        for &event in events {
            self.launch(buffer, launch)?;
            // SAFETY: this owns the event.
            unsafe { cuda!(driver, cuEventRecord(event, null_mut())) }?;
        }
        // SAFETY: as above.
        unsafe { cuda!(driver, cuEventSynchronize(events[count])) }?;
        let seconds = |pair: &[CUevent]| {
            let mut milliseconds = 0.0;
            // SAFETY: both events have completed, and the call writes to one local.
            unsafe {
                cuda!(
                    driver,
                    cuEventElapsedTime(&mut milliseconds, pair[0], pair[1])
                )
            }?;
            Ok(f64::from(milliseconds) * 1e-3)
        };
        events.windows(2).map(seconds).collect()
    }

    pub fn launch(&self, buffer: &Buffer, launch: Launch) -> Result<()> {
        let Launch {
            blocks,
            mut iterations,
            tiles,
        } = launch;
        let (mut address, mut mask) = (buffer.address, tiles - 1);
        let mut arguments: [*mut c_void; 3] = [
            (&raw mut address).cast(),
            (&raw mut iterations).cast(),
            (&raw mut mask).cast(),
        ];
        let (function, arguments, stream) = (self.function, arguments.as_mut_ptr(), null_mut());
        // SAFETY: every kernel takes these three arguments, which the driver copies.
        unsafe {
            cuda!(
                self.driver,
                cuLaunchKernel(
                    function,
                    blocks,
                    1,
                    1,
                    THREADS,
                    1,
                    1,
                    0,
                    stream,
                    arguments,
                    null_mut()
                )
            )
        }
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        // SAFETY: this owns the events and the module.
        unsafe {
            for &event in &self.events {
                (self.driver.api.cuEventDestroy_v2)(event);
            }
            (self.driver.api.cuModuleUnload)(self.module);
        }
    }
}
