//! The harness of the end-to-end tests and the benchmarks.
//!
//! A test compiles a [`Program`], runs it in a [`Sandbox`] and reads the [`Profile`] that it left:
//!
//! ```no_run
//! use kroof_tests::{Kokkos, Program, Sandbox};
//!
//! let app = Program::kokkos(Kokkos::V5, "examples/kernels.cpp").build();
//! let sandbox = Sandbox::new();
//! let run = sandbox.kroof(["run", "--"]).arg(app).arg("triad").threads(2).succeeds();
//! run.assert_stderr("triad");
//! assert_eq!(sandbox.profile().node("triad")["kind"], "parallel_for");
//! ```
//!
//! Everything here panics on failure, with what the reader needs to know.

mod compile;
mod paths;
mod process;
mod profile;
mod sandbox;
mod skip;

pub use compile::{Kokkos, Program};
pub use paths::{dev_cache, kroof, nvperf_library, python, repository, tool_library};
pub use process::{Invocation, Outcome, Running};
pub use profile::{Profile, assert_near, number, read_json};
pub use sandbox::{Mpi, Sandbox};
#[doc(hidden)]
pub use skip::{announce_skip, may_sample};
