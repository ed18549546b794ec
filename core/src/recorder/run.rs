//! What the threads of one run share: the components, the paths and the sections.

use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use super::gate::Gate;
use super::handover::Handover;
use super::namesakes::Namesakes;
use super::paths::{Paths, label_text};
use super::sections::Sections;
use crate::component::{
    Backend, Component, Context, Descriptor, Opened, Probe, Reach, Report, Unavailable,
};
use crate::panics::catch;
use crate::profile::{ComponentStatus, Status};
use crate::settings::{ALWAYS_ON, PATH_MEMORY_MB};
use crate::warnings::Warnings;
use crate::{lock, lock_soon};

/// One initialisation of Kokkos in one process.
pub struct Run {
    context: Context,
    components: Vec<Slot>,
    stopped: AtomicBool,
    pub(super) gate: Option<Gate>,
    paths: Mutex<Paths>,
    pub(super) sections: Mutex<Sections>,
    pub(super) namesakes: Mutex<Namesakes>,
    pub(super) handover: Handover,
    memory_is_short: fn() -> bool,
    memory_limit: AtomicUsize,
    memory_used: AtomicUsize,
    threads: AtomicU32,
}

/// The names and ids that a run has given the program, which a forked child goes on using.
pub struct Names {
    sections: Sections,
    namesakes: Namesakes,
}

struct Slot {
    name: &'static str,
    component: Opened,
    failure: OnceLock<Unavailable>,
}

impl Run {
    /// Opens the components that the settings chose from `registry`. `program` labels the root.
    pub fn open(context: Context, registry: &[&Descriptor], program: &str) -> Self {
        let mut components = Vec::new();
        for choice in context.settings.components() {
            let descriptor = registry[choice.index];
            let open = || match &context.limit {
                Some((reach, why)) if descriptor.reach > *reach => {
                    (choice.named || descriptor.reach < Reach::Library).then(|| Err(why.clone()))
                }
                _ => (choice.named || (descriptor.applies)()).then(|| (descriptor.open)(&context)),
            };
            let Some(component) = catch(open).unwrap_or_else(|why| Some(Err(why))) else {
                continue;
            };
            if let Err(why) = &component {
                context
                    .warnings
                    .announce(&format!("{} is unavailable: {why}", descriptor.name));
            }
            components.push(Slot {
                name: descriptor.name,
                component,
                failure: OnceLock::new(),
            });
        }
        let megabytes = context.settings.number(&PATH_MEMORY_MB).unwrap_or_default();
        Self {
            gate: Gate::of(&context.settings),
            context,
            components,
            stopped: AtomicBool::new(false),
            paths: Mutex::new(Paths::new(program)),
            sections: Mutex::default(),
            namesakes: Mutex::default(),
            handover: Handover::default(),
            memory_is_short: || false,
            memory_limit: AtomicUsize::new((megabytes * 1e6) as usize),
            memory_used: AtomicUsize::new(0),
            threads: AtomicU32::new(0),
        }
    }

    /// The settings, warnings and job that it was opened with.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Its warnings.
    pub fn warnings(&self) -> &Warnings {
        &self.context.warnings
    }

    /// Whether a working component times the kernels of `backend` on their device.
    pub fn times(&self, backend: Backend) -> bool {
        self.running().any(|(index, component)| {
            self.shielded(index, || component.times(backend)) == Some(true)
        })
    }

    /// Stops the components, once. Their probes must be gone.
    pub fn stop(&self) {
        if !self.stopped.swap(true, Relaxed) {
            for (index, component) in self.opened().rev() {
                // Even one that has failed must let go of the hardware.
                if let Err(why) = catch(|| component.stop()) {
                    self.fail(index, why);
                }
            }
        }
    }

    /// Has the components write their own files beside `profile`.
    pub fn save_beside(&self, profile: &Path) {
        for (index, component) in self.opened() {
            if let Some(Err(error)) = self.shielded(index, || component.save_beside(profile)) {
                let name = self.components[index].name;
                self.warnings().count("save_failed", || {
                    format!(
                        "{name} could not write beside {}: {error}",
                        profile.display()
                    )
                });
            }
        }
    }

    /// Has further paths go to overflow nodes once `short` says that the process is out of memory.
    pub fn heeding(self, short: fn() -> bool) -> Self {
        Self {
            memory_is_short: short,
            ..self
        }
    }

    /// Makes a section, and returns its id.
    pub fn create_section(&self, label: &[u8]) -> u32 {
        lock(&self.sections).create(label_text(label), self)
    }

    /// Frees a section's id, and stops it if it is running.
    pub fn destroy_section(&self, id: u32, now: u64) {
        lock(&self.sections).destroy(id, now, self.warnings());
    }

    /// Stops the sections that are still running, because the run is over and its recorders are closed.
    pub fn close(&self, now: u64) {
        lock(&self.sections).destroy_all(now, self.warnings());
        (0..self.handover.clear()).for_each(|_| self.warn_of_unmatched_end(""));
    }

    /// A copy to take before a fork, after which a thread that is gone may hold their locks.
    pub fn names(&self) -> Names {
        Names {
            sections: lock_soon(&self.sections)
                .map_or_else(Sections::default, |it| it.without_times()),
            namesakes: lock_soon(&self.namesakes).map_or_else(Namesakes::default, |it| it.clone()),
        }
    }

    /// In a forked child, takes over its parent's `names`.
    pub fn inherit(&self, names: &Names) {
        lock(&self.sections).clone_from(&names.sections);
        lock(&self.namesakes).clone_from(&names.namesakes);
    }

    pub(super) fn warn_of_unmatched_end(&self, place: &str) {
        self.warnings().count("unmatched_end", || {
            format!(
                "a kernel, fence or deep copy ended that had not begun{place}; the end was ignored"
            )
        });
    }

    pub(super) fn switch_section(&self, id: u32, started: bool, now: u64) -> Option<Arc<str>> {
        lock(&self.sections).switch(id, started, now, self.warnings())
    }

    pub(super) fn paths(&self) -> MutexGuard<'_, Paths> {
        lock(&self.paths)
    }

    /// Takes `bytes` of the memory for paths, of which the last eighth is kept for folded nodes.
    pub(super) fn claim_memory(&self, bytes: usize, folded: bool) -> bool {
        if (self.memory_is_short)() {
            const ROOM_FOR_OVERFLOW: usize = 1 << 16;
            self.memory_limit
                .fetch_min(self.memory_used.load(Relaxed) + ROOM_FOR_OVERFLOW, Relaxed);
        }
        let limit = self.memory_limit.load(Relaxed);
        let limit = if folded { limit } else { limit - limit / 8 };
        self.memory_used
            .fetch_update(Relaxed, Relaxed, |used| {
                Some(used + bytes).filter(|&sum| sum <= limit)
            })
            .is_ok()
    }

    /// What to do about a refusal by [`Run::claim_memory`].
    pub(super) fn memory_remedy(&self) -> &'static str {
        match (self.memory_is_short)() {
            true => "The system refused kroof more memory; raise the job's limit, or `ulimit -v`",
            false => "Keep counters out of labels, or raise KROOF_PATH_MEMORY_MB",
        }
    }

    /// Counts one more launching thread, and returns its number.
    pub(super) fn count_thread(&self) -> u32 {
        self.threads.fetch_add(1, Relaxed)
    }

    pub(super) fn threads(&self) -> u32 {
        self.threads.load(Relaxed)
    }

    pub(super) fn new_probes(&self) -> Vec<(usize, Box<dyn Probe>)> {
        self.running()
            .filter_map(|(index, component)| {
                Some((index, self.shielded(index, || component.probe())??))
            })
            .collect()
    }

    pub(super) fn report_components(&self, report: &mut Report, with_values: bool) {
        for (index, slot) in self.components.iter().enumerate() {
            let why = slot.component.as_ref().err();
            report.profile.components.push(ComponentStatus {
                name: slot.name.into(),
                status: if why.is_some() {
                    Status::Unavailable
                } else {
                    Status::Active
                },
                reason: why.map(|why| why.reason.clone()),
                remedy: why.map(|why| why.remedy.clone()),
                notes: Vec::new(),
            });
            match &slot.component {
                // What a failed component gathered covers an unknown part of the run, and is left out.
                Ok(component) if with_values => {
                    self.shielded(index, || component.report(report));
                }
                Ok(_) if slot.name != ALWAYS_ON => report.fail(&Unavailable::new(
                    "the program was stopped inside kroof, where its values could not be read",
                    "run again",
                )),
                _ => {}
            }
            if let Some(why) = slot.failure.get() {
                report.fail(why);
            }
        }
    }

    /// Runs code of the component at `index`, unless it has failed; a panic makes it fail.
    #[inline]
    pub(super) fn shielded<T>(&self, index: usize, action: impl FnOnce() -> T) -> Option<T> {
        if self.components[index].failure.get().is_some() {
            return None;
        }
        catch(action).map_err(|why| self.fail(index, why)).ok()
    }

    #[cold]
    fn fail(&self, index: usize, why: Unavailable) {
        let slot = &self.components[index];
        let message = format!("{} was switched off: {why}", slot.name);
        if slot.failure.set(why).is_ok() {
            self.warnings().add("component_failed", message);
        }
    }

    fn opened(&self) -> impl DoubleEndedIterator<Item = (usize, &dyn Component)> {
        self.components
            .iter()
            .enumerate()
            .filter_map(|(index, slot)| Some((index, slot.component.as_deref().ok()?)))
    }

    fn running(&self) -> impl Iterator<Item = (usize, &dyn Component)> {
        self.opened().filter(|_| !self.stopped.load(Relaxed))
    }
}
