//! Why something does not work, and what to do about it.

use kroof_core::component::Unavailable;

use crate::sys::cupti::{self, CUptiResult};
use crate::sys::driver::{self, CUresult};

/// The result of a call into the driver or CUPTI.
pub type Result<T> = std::result::Result<T, Unavailable>;

pub(crate) fn out_of_memory() -> Unavailable {
    Unavailable::new(
        "the GPU's memory is exhausted",
        "leave about 1 GiB of device memory free, with a smaller problem or no other process on the GPU",
    )
}

pub(crate) fn no_gpu() -> Unavailable {
    Unavailable::new(
        "the NVIDIA driver shows no GPU to this process",
        "run on a node with a GPU, and check CUDA_VISIBLE_DEVICES and the job's GPU request",
    )
}

pub(crate) fn of_driver(call: &str, status: CUresult, name: &str) -> Unavailable {
    match status {
        driver::CUDA_ERROR_OUT_OF_MEMORY => out_of_memory(),
        driver::CUDA_ERROR_NO_DEVICE => no_gpu(),
        driver::CUDA_ERROR_STUB_LIBRARY => Unavailable::new(
            "libcuda.so.1 is the toolkit's stub, not the NVIDIA driver",
            "take the stubs folder off LD_LIBRARY_PATH",
        ),
        driver::CUDA_ERROR_DEVICE_UNAVAILABLE => Unavailable::new(
            "the GPU is busy: another process has it in exclusive mode",
            "wait for that process, which nvidia-smi lists, or choose another GPU with CUDA_VISIBLE_DEVICES",
        ),
        _ => Unavailable::new(
            format!("the NVIDIA driver answered {call} with error {status} ({name})"),
            "check that nvidia-smi works and that the program runs without kroof",
        ),
    }
}

pub(crate) fn of_cupti(call: &str, status: CUptiResult, name: &str) -> Unavailable {
    match status {
        cupti::CUPTI_ERROR_OUT_OF_MEMORY => out_of_memory(),
        cupti::CUPTI_ERROR_INSUFFICIENT_PRIVILEGES
        | cupti::CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES => Unavailable::new(
            "this user has no permission to profile the GPU",
            "ask an administrator to load the nvidia module with NVreg_RestrictProfilingToAdminUsers=0; in a container, add the capability SYS_ADMIN",
        ),
        cupti::CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED
        | cupti::CUPTI_ERROR_OLD_PROFILER_API_INITIALIZED => Unavailable::new(
            "another profiler is attached to this process, and CUPTI serves only one",
            "run without ncu, nsys, compute-sanitizer or another tool that uses CUPTI",
        ),
        cupti::CUPTI_ERROR_HARDWARE_BUSY => Unavailable::new(
            "the GPU's counters are busy: another process is reading them",
            "profile one process a GPU at a time, and pause monitors (dcgmi profile --pause)",
        ),
        cupti::CUPTI_ERROR_NOT_SUPPORTED
        | cupti::CUPTI_ERROR_VIRTUALIZED_DEVICE_NOT_SUPPORTED
        | cupti::CUPTI_ERROR_CONFIDENTIAL_COMPUTING_NOT_SUPPORTED
            ..=cupti::CUPTI_ERROR_INVALID_CHIP_NAME => Unavailable::new(
            format!("CUPTI does not support this GPU as it is set up ({name})"),
            "use a whole GPU that is not virtual, and a CUDA toolkit that is newer than the GPU",
        ),
        _ => Unavailable::new(
            format!("CUPTI answered {call} with error {status} ({name})"),
            "check that the driver is at least as new as the CUDA toolkit and that libnvperf_host.so lies beside libcupti; KROOF_CUPTI_LIBRARY chooses another CUPTI",
        ),
    }
}
