//! The arguments of the driver's calls, as a callback sees them.

use std::ffi::{CStr, c_void};

use kroof_core::gpu_activity::CallDetails;

use crate::Driver;
use crate::sys::cupti::CUpti_CallbackData;

/// A call that is under way.
pub(super) struct Call<'a>(&'a CUpti_CallbackData);

impl<'a> Call<'a> {
    /// # Safety
    /// `data` is that of the running callback, for a call of the driver.
    pub unsafe fn new(data: &'a CUpti_CallbackData) -> Self {
        Self(data)
    }

    /// The first words of the struct of its arguments, if its name begins with `start`.
    ///
    /// # Safety
    /// Every function whose name begins so has that many.
    unsafe fn words<const N: usize>(&self, start: &str) -> Option<[usize; N]> {
        let (name, words) = (
            self.0.functionName,
            self.0.functionParams.cast::<[usize; N]>(),
        );
        // SAFETY: the name is static, and the rest is the caller's promise.
        unsafe {
            (!words.is_null()
                && CStr::from_ptr(name)
                    .to_bytes()
                    .starts_with(start.as_bytes()))
            .then(|| *words)
        }
    }

    /// The function that it launches, and the list of pointers to the parameters.
    fn launch(&self) -> Option<(usize, *const *const u8)> {
        // SAFETY: these are `(config, function, parameters)`, and the function, seven numbers,
        // the stream and the parameters.
        let (function, list) = unsafe {
            let extended = self
                .words("cuLaunchKernelEx")
                .map(|[_, function, list]| (function, list));
            let plain = || self.words::<7>("cuLaunchKernel").map(|it| (it[0], it[6]));
            extended.or_else(plain)?
        };
        (list != 0).then_some((function, list as _))
    }
}

impl CallDetails for Call<'_> {
    fn kernel(&self) -> Option<&CStr> {
        let name = self.0.symbolName;
        // SAFETY: for a launch, CUPTI gives a string or null.
        (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) })
    }

    fn signature(&self) -> Option<u64> {
        // SAFETY: the grid is three numbers, which begin the configuration or follow the function.
        let (function, grid) = unsafe {
            match self.words("cuLaunchKernelEx") {
                Some([config, function]) => (function, *(config as *const [u32; 3]).as_ref()?),
                None => {
                    let [function, xy, z] = self.words("cuLaunchKernel")?;
                    (function, [xy as u32, (xy >> 32) as u32, z as u32])
                }
            }
        };
        let mix = |hash: u64, side| hash.wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ u64::from(side);
        Some(grid.into_iter().fold(function as u64, mix))
    }

    fn parameters(&self) -> Vec<(u32, &[u8])> {
        let Some(((function, list), driver)) = self.launch().zip(Driver::load().ok()) else {
            return Vec::new();
        };
        let parameter = |number| {
            // SAFETY: the program passed this handle, and a pointer to each parameter that it has.
            unsafe {
                let (offset, bytes) = driver.parameter(function as *mut c_void, number)?;
                Some((
                    offset as u32,
                    std::slice::from_raw_parts(*list.add(number), bytes),
                ))
            }
        };
        (0..).map_while(parameter).collect()
    }

    fn uploaded(&self) -> Option<&[u8]> {
        // SAFETY: it is `(to, from, bytes)`, and the driver is about to read those bytes.
        unsafe {
            let [_, from, bytes] = self.words("cuMemcpyHtoDAsync_v2").filter(|it| it[1] != 0)?;
            Some(std::slice::from_raw_parts(from as *const u8, bytes))
        }
    }
}
