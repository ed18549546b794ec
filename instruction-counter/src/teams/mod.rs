//! Carries the count into the threads that work for counted code, and keeps it out of their waiting.
//!
//! Work reaches another thread as a function that is handed to a runtime. When counted code makes
//! that call, it goes native, and the runtime gets a function of ours instead. Each thread then
//! counts the program's function in a cache of its own. So the threads are those that the program
//! asked for, no signal is sent, and idle workers are never touched.

pub mod detours;
mod openmp;
mod pools;
mod team;

use kroof_core::profile::Owner;

use crate::counts::Gap;
use crate::runtime::calls::{Arguments, Intercept, InterceptedCall, Replacement};
use crate::runtime::modules::{Client, Treatment};
use crate::runtime::thread;

/// Scheduling, messages and spinning are not the program's work.
pub static CLIENT: Client = Client {
    library: |name| match Owner::of(name) {
        Owner::OpenMp | Owner::Mpi => Treatment::Free,
        Owner::Gpu | Owner::GpuProfiler => Treatment::Unfollowed(Gap::GpuDriver),
        _ => Treatment::Counted,
    },
    is_free: |name| openmp::is_runtime(name) || pools::is_wait(name),
    intercept: |name| {
        (openmp::intercept(name).or_else(|| pools::intercept(name))).or_else(|| of_mpi(name))
    },
    notice: openmp::notice,
    natively: &NATIVELY,
};

static NATIVELY: Replacement = Replacement::of(natively);

unsafe fn natively(call: &InterceptedCall) -> u64 {
    /// More than any such function takes.
    const ARGUMENTS: usize = 16;
    // SAFETY: the program's own call. The function takes and returns only integers.
    unsafe {
        thread::forward(
            call,
            &Arguments::new((0..ARGUMENTS).map(call.argument)),
            drop,
        )
    }
}

/// MPI runs natively. Every implementation gives each of its functions this second name.
fn of_mpi(name: &str) -> Option<Intercept> {
    let function = name.strip_prefix("PMPI_").filter(|it| !it.contains('.'))?;
    // These take or return floating-point numbers. Fortran's names have other cases and endings.
    let function = function.to_ascii_lowercase();
    let has_floats = ["wtime", "wtick", "pcontrol"]
        .iter()
        .any(|it| function.starts_with(it));
    (!has_floats).then_some(Intercept::Replace(&NATIVELY))
}

#[cfg(test)]
mod tests {
    #[test]
    fn mpis_timers_keep_their_results_under_all_their_names() {
        for name in ["PMPI_Wtime", "PMPI_WTIME", "PMPI_Wtime_f08", "PMPI_WTICK"] {
            assert!(super::of_mpi(name).is_none(), "{name}");
        }
        assert!(super::of_mpi("PMPI_Wait").is_some());
    }
}
