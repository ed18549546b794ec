//! GPU components: what any GPU needs, and one folder for each vendor.
//!
//! A vendor's folder implements the traits in `vendor` and holds the descriptors, whose components
//! share one `session`. Driver calls are noted in `launches`, and `attribution` matches them with the
//! records from which come the `times`. A loop of short launches gets `pauses` in its records, and an
//! estimate of what was `skipped`. The `collector` inspects the launches that `priority` chooses,
//! of Kokkos's kernels and of those `outside`. It keeps `samples` and `code`, from which comes each kernel's `work`.

mod attribution;
mod busy;
mod code;
mod collector;
pub(crate) mod cupti;
mod gate;
mod idle;
mod launches;
mod obstacle;
mod outside;
mod pauses;
mod priority;
mod probe;
mod samples;
mod session;
mod skipped;
pub mod timeline;
mod times;
mod vendor;
mod work;
