//! How a measurement plugs in.
//!
//! A [`Descriptor`] names a component and opens it. The [`Component`] is one per process and cold.
//! It hands each launching thread a [`Probe`], which is hot, and later writes what its probes
//! gathered into a [`Report`]. A panic in any of them switches that component off, and no other.

mod call;
mod meter;
mod report;

pub use crate::settings::DEFAULT_GROUP;
pub use call::{Backend, Call, DeepCopy, End, Event, PathId, PerPath, Space, Timing};
pub use meter::{Meter, Metered, Quantity};
pub use report::Report;

use std::path::PathBuf;
use std::sync::Arc;

use crate::job::Job;
use crate::profile::Omission;
use crate::settings::{Offer, Selectable, Setting, Settings};
use crate::warnings::Warnings;

/// What opening a component gives.
pub type Opened = Result<Box<dyn Component>, Unavailable>;

/// Lists the events or metrics whose names contain a pattern, in any letter case.
pub type Catalogue = fn(&Settings, &str) -> Result<Vec<CatalogueEntry>, Unavailable>;

/// A component's entry in the registry. It drives parsing, `kroof list`, `kroof doctor` and the
/// settings reference. Write it as `Descriptor { settings, ..Descriptor::new(name, summary, open) }`.
#[derive(Debug, Clone, Copy)]
pub struct Descriptor {
    /// Its name in `KROOF_COMPONENTS`.
    pub name: &'static str,
    /// What it measures, in one line.
    pub summary: &'static str,
    /// Starts it inside the program.
    pub open: fn(&Context) -> Opened,
    /// Names that choose it together with others, such as `roofline` and [`DEFAULT_GROUP`].
    pub groups: &'static [&'static str],
    /// Whether it suits this process. If not, it is left out silently unless it was named itself.
    pub applies: fn() -> bool,
    /// The settings that it reads.
    pub settings: &'static [Setting],
    /// A setting that switches it on by being given.
    pub enabled_by: Option<&'static Setting>,
    /// What `kroof doctor` says of it. Empty means that it works everywhere.
    pub check: fn(&Settings) -> Vec<Check>,
    /// What it can count on this machine.
    pub catalogue: Option<Catalogue>,
    /// What it depends on beyond its own run.
    pub reach: Reach,
}

/// What a component depends on beyond its own run. A forked or statically linked process offers less.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// Nothing but system calls.
    Run,
    /// Threads, the loader, or locks that last as long as the process.
    Process,
    /// Another library's state, which does not outlive a fork.
    Library,
}

impl Descriptor {
    /// A component that has no setting and works everywhere.
    pub const fn new(
        name: &'static str,
        summary: &'static str,
        open: fn(&Context) -> Opened,
    ) -> Self {
        Self {
            name,
            summary,
            open,
            groups: &[],
            applies: || true,
            settings: &[],
            enabled_by: None,
            check: |_| Vec::new(),
            catalogue: None,
            reach: Reach::Process,
        }
    }

    /// The same, with [`Reach::Run`].
    pub const fn self_contained(self) -> Self {
        Self {
            reach: Reach::Run,
            ..self
        }
    }
}

impl Selectable for Descriptor {
    fn offer(&self) -> Offer {
        Offer {
            name: self.name,
            groups: self.groups,
            settings: self.settings,
            enabled_by: self.enabled_by,
        }
    }
}

/// Why something cannot be measured, and what would change that.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{reason}; {remedy}")]
pub struct Unavailable {
    /// What stands in the way: a clause without a full stop.
    pub reason: String,
    /// What the user can do: likewise.
    pub remedy: String,
}

impl Unavailable {
    /// From a reason and a remedy.
    pub fn new(reason: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self {
            reason: reason.into(),
            remedy: remedy.into(),
        }
    }
}

/// One line of `kroof doctor`.
#[derive(Debug, Clone, PartialEq)]
pub struct Check {
    /// What was tried.
    pub subject: String,
    /// What was found.
    pub outcome: Result<String, Unavailable>,
}

impl Check {
    /// From a subject and its outcome.
    pub fn new(subject: impl Into<String>, outcome: Result<String, Unavailable>) -> Self {
        let subject = subject.into();
        Self { subject, outcome }
    }
}

/// An event or metric that a component can count.
#[derive(Debug, Clone, PartialEq)]
pub struct CatalogueEntry {
    /// As the user would type it.
    pub name: String,
    /// What it counts, or its formula.
    pub summary: String,
}

/// What a component may keep from the run that opens it.
#[derive(Debug, Clone, Default)]
pub struct Context {
    /// The user's choices.
    pub settings: Arc<Settings>,
    /// Where to report oddities. Each is printed once, and counted in the profile.
    pub warnings: Arc<Warnings>,
    /// This process's place in the run.
    pub job: Job,
    /// The farthest that components may reach here, and why no farther.
    pub limit: Option<(Reach, Unavailable)>,
}

/// A kind of measurement, for one initialisation of Kokkos in one process.
pub trait Component: Send + Sync {
    /// A probe for the calling thread, on its first event. The probe is dropped when the thread or
    /// the run ends, perhaps by another thread, so results belong in state that the component shares.
    fn probe(&self) -> Option<Box<dyn Probe>>;

    /// Whether it gives `gpu_time` for kernels of `backend`, which then need no fence. It is asked
    /// at each launch on a device.
    fn times(&self, _backend: Backend) -> bool {
        false
    }

    /// Collects what is outstanding and lets go of the hardware, after the probes are dropped and
    /// before the last report. It runs on finalize and on `exit()`, but not after a signal.
    fn stop(&self) {}

    /// Writes the results so far. It is called for every save, on any thread, and perhaps while the
    /// program runs or lies stopped in a signal handler: it must not wait for the program.
    fn report(&self, report: &mut Report);

    /// Writes files of its own beside `profile`, which was just saved.
    fn save_beside(&self, _profile: &std::path::Path) -> std::io::Result<Vec<PathBuf>> {
        Ok(Vec::new())
    }
}

/// A component's view of one launching thread.
///
/// Regions, kernels, deep copies and fences nest properly: each `enter` gets one `exit`, innermost
/// first, unless the run ends before. The root is never entered. Probes enter in the registry's
/// order and exit in reverse, with the wall clock innermost.
pub trait Probe: Send {
    /// A call begins.
    fn enter(&mut self, call: &Call) -> Timing;

    /// Whether it must see each call. If no probe does, they see only a sample of the calls that
    /// are very short and very frequent, apart from deep copies; see [`End::stands_for`].
    fn needs_every_call(&self) -> bool {
        true
    }

    /// The call that just began is slowed by some probe.
    fn slowed(&mut self) {}

    /// The innermost call ends.
    fn exit(&mut self, end: &End);

    /// Whether it needs the next two methods.
    fn watches_own_code(&self) -> bool {
        false
    }

    /// The code between two calls has ended. All probes hear this before any `enter` or `exit`.
    fn end_own_code(&mut self) {}

    /// The code between two calls begins. All probes hear this after every `enter` or `exit`.
    fn begin_own_code(&mut self) -> Timing {
        Timing::Native
    }

    /// That code is slowed by some probe.
    fn own_code_slowed(&mut self) {}

    /// What follows is left out of the profile, or with none is measured again. No call begins or
    /// ends in between. Of a pause, another thread tells.
    fn leave_out(&mut self, _why: Option<Omission>) {}

    /// Something without a duration happens inside the call at `path`.
    fn event(&mut self, _path: PathId, _event: &Event) {}
}
