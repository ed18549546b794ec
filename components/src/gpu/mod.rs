//! GPU components: what any GPU needs, and one folder for each vendor.
//!
//! A vendor's folder implements the traits in `vendor` and holds the descriptors, whose components
//! share one `session`. Driver calls are noted in `launches`, and `attribution` matches them with the
//! records from which come the `times`. The `collector` reads counters on a sample of launches, and
//! keeps `samples`, from which comes each kernel's `work`.

mod attribution;
mod busy;
mod collector;
pub(crate) mod cupti;
mod gate;
mod launches;
mod probe;
mod samples;
mod session;
pub mod timeline;
mod times;
mod vendor;
mod work;
