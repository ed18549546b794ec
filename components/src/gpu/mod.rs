//! NVIDIA GPUs: `cupti_activity`, `cupti_metrics` and `gpu_roofline`.
//!
//! CUPTI serves one subscriber and one set of counters, so the three share a [`session::Session`].
//! Driver calls are noted in `launches`, whose records come back to the `ledger` as `times`. The
//! `collector` reads counters on a sample of launches, from which come `metrics` and `roofline`.

mod busy;
mod collector;
mod doctor;
mod gate;
mod launches;
mod ledger;
mod legacy;
mod metrics;
mod passes;
mod quantity;
mod roofline;
mod session;
mod tally;
pub mod timeline;
mod times;

use std::sync::{Mutex, MutexGuard, TryLockError};
use std::time::{Duration, Instant};

use kroof_core::component::{DEFAULT_GROUP, Descriptor};
use kroof_core::settings::{Form, Setting};
use kroof_cuda::Driver;

use session::{Role, open};

const LIBRARY: Setting = Setting {
    name: "KROOF_CUPTI_LIBRARY",
    form: Form::Path,
    default: "",
    help: "The CUPTI library to use in place of the one found, or its folder",
};
const KERNELS: Setting = Setting {
    name: "KROOF_GPU_KERNELS",
    form: Form::Flag,
    default: "off",
    help: "List the GPU kernels beneath each Kokkos kernel",
};
const METRIC_NAMES: Setting = Setting {
    name: "KROOF_CUPTI_METRICS",
    form: Form::List,
    default: "",
    help: "The GPU metrics to read, by today's names or nvprof's",
};
const EXACT: Setting = Setting {
    name: "KROOF_CUPTI_EXACT",
    form: Form::Flag,
    default: "off",
    help: "Read the GPU's counters on every launch, at some 40 ms each, instead of on a sample",
};
const BUDGET: Setting = Setting {
    name: "KROOF_CUPTI_BUDGET",
    form: Form::Number { min: 0.0, max: 1e4 },
    default: "10",
    help: "The percent that reading the GPU's counters may add to the run, after each kernel's first two samples",
};
const REPLAY: Setting = Setting {
    name: "KROOF_CUPTI_REPLAY",
    form: Form::Choice(&["auto", "on", "off"]),
    default: "auto",
    help: "Whether a kernel is run again for each pass of counters; `auto` takes the passes on different launches when the card is full",
};
const FP16: Setting = Setting {
    name: "KROOF_GPU_FP16",
    form: Form::Choice(&["auto", "on", "off"]),
    default: "auto",
    help: "Whether half-precision FMAs count as FLOPs; `auto` leaves out the few with which the compiler loads constants",
};

pub(crate) static ACTIVITY: Descriptor = Descriptor {
    groups: &[DEFAULT_GROUP, "roofline"],
    applies: uses_cuda,
    settings: &[LIBRARY, KERNELS],
    check: doctor::check_activity,
    ..Descriptor::new(
        "cupti_activity",
        "Time on an NVIDIA GPU with no fence, copies, idle share and launch shapes",
        |context| open(Role::Activity, context),
    )
};

pub(crate) static METRICS: Descriptor = Descriptor {
    applies: uses_cuda,
    settings: &[METRIC_NAMES, EXACT, BUDGET, REPLAY, LIBRARY],
    enabled_by: Some(&METRIC_NAMES),
    check: doctor::check_metrics,
    catalogue: Some(doctor::catalogue),
    ..Descriptor::new(
        "cupti_metrics",
        "Any metric of an NVIDIA GPU, for each kernel",
        |context| open(Role::Metrics, context),
    )
};

pub(crate) static ROOFLINE: Descriptor = Descriptor {
    groups: &["roofline"],
    applies: uses_cuda,
    settings: &[FP16, BUDGET, REPLAY, LIBRARY],
    check: doctor::check_roofline,
    ..Descriptor::new(
        "gpu_roofline",
        "FLOPs and L1, L2 and DRAM bytes of each kernel on an NVIDIA GPU",
        |context| open(Role::Roofline, context),
    )
};

/// Kokkos starts its back ends before its tools, so a CUDA program has a context by now.
fn uses_cuda() -> bool {
    Driver::context_of_program().is_some()
}

/// Locks, unless the holder seems to have been stopped by a signal.
fn lock_soon<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    let deadline = Instant::now() + Duration::from_millis(500);
    loop {
        match mutex.try_lock() {
            Ok(guard) => return Some(guard),
            Err(TryLockError::Poisoned(poisoned)) => return Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) if Instant::now() > deadline => return None,
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_micros(50)),
        }
    }
}
