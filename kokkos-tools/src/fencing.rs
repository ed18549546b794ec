//! When to fence around a kernel, so that its time is that of its work and not of its launch.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8};

use kroof_core::component::{Backend, Report};
use kroof_core::lock;
use kroof_core::profile::WALL_TIME;
use kroof_core::recorder::{Label, Run};
use kroof_core::settings::{FENCE, Settings};

use crate::abi::{Fence, Text};

/// How a kernel was timed, as a bit; and its name in profiles.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Timed {
    Synchronous = 1,
    Device = 2,
    Fenced = 4,
    Launch = 8,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Mode {
    Auto,
    On,
    Off,
}

#[derive(Debug)]
pub struct Fencing {
    mode: Mode,
    function: Mutex<Option<Fence>>,
    /// Whether Kokkos fences around every event, at another tool's request.
    global: AtomicBool,
    /// By back end, the [`Timed`] bits of its launches.
    timed: [AtomicU8; Backend::Unknown as usize + 1],
}

/// Kokkos's global fence, for use around one launch.
#[derive(Debug, Clone, Copy)]
pub struct GlobalFence(Fence);

impl GlobalFence {
    pub fn issue(self) {
        // SAFETY: Kokkos provided it for this, and is between initialize and finalize.
        unsafe { self.0(0) };
    }
}

impl Fencing {
    pub fn new(settings: &Settings) -> Self {
        let mode = match settings.text(&FENCE) {
            "on" => Mode::On,
            "off" => Mode::Off,
            _ => Mode::Auto,
        };
        Self {
            mode,
            function: Mutex::default(),
            global: AtomicBool::new(false),
            timed: Default::default(),
        }
    }

    pub fn set_function(&self, function: Option<Fence>) {
        *lock(&self.function) = function;
    }

    pub fn set_global(&self, global: bool) {
        self.global.store(global, Relaxed);
    }

    /// Takes over what Kokkos told the run that this one replaces.
    pub fn inherit(&self, earlier: &Self) {
        self.set_function(kroof_core::lock_soon(&earlier.function).and_then(|it| *it));
        self.set_global(earlier.global.load(Relaxed));
    }

    /// Whether host kernels are fenced too.
    pub fn is_forced(&self) -> bool {
        self.mode == Mode::On
    }

    /// The fence for a launch on `backend`, if it gets one. Inside a kernel a fence would wait for itself.
    pub fn plan(
        &self,
        backend: Backend,
        nested: impl FnOnce() -> bool,
        run: &Run,
    ) -> Option<GlobalFence> {
        let unfenced = match backend.is_asynchronous() {
            false => Timed::Synchronous,
            true if run.times(backend) => Timed::Device,
            true => Timed::Launch,
        };
        let wanted =
            self.mode == Mode::On || (self.mode == Mode::Auto && unfenced == Timed::Launch);
        let global = self.global.load(Relaxed);
        let function = (wanted && !global && !nested()).then(|| *lock(&self.function));
        let fence = function.flatten().map(GlobalFence);
        let timed = if unfenced != Timed::Device && (global || fence.is_some()) {
            Timed::Fenced
        } else {
            unfenced
        };
        self.note(backend, timed);
        fence
    }

    /// Whether a component times the launches on `backend`. Unless fences are forced, such a launch needs no plan.
    pub fn leaves_to_device(&self, backend: Backend, run: &Run) -> bool {
        let is_timed = run.times(backend);
        if is_timed {
            self.note(backend, Timed::Device);
        }
        is_timed
    }

    fn note(&self, backend: Backend, timed: Timed) {
        let seen = &self.timed[backend as usize];
        if seen.load(Relaxed) & timed as u8 == 0 {
            seen.fetch_or(timed as u8, Relaxed);
        }
    }

    /// Records how each back end was timed, and marks the times that may be only a launch's.
    pub fn report(&self, report: &mut Report) {
        let mut timing = BTreeMap::new();
        for (_, node) in report.nodes() {
            let Some(name) = &node.backend else { continue };
            let seen = self.timed[Backend::named(name) as usize].load(Relaxed);
            let ways = [
                (Timed::Launch, "launch"),
                (Timed::Device, "device"),
                (Timed::Fenced, "fenced"),
            ];
            let worst = ways.into_iter().find(|way| seen & way.0 as u8 != 0);
            timing.insert(
                name.clone(),
                worst.map_or("synchronous", |way| way.1).to_owned(),
            );
            if let Some(time) = node
                .metrics
                .get_mut(WALL_TIME)
                .filter(|_| seen & Timed::Launch as u8 != 0)
            {
                time.mark_estimate("launches on this back end were not all fenced, so this may be only the time to launch");
                time.remedy = Some(match self.mode {
                    Mode::Off => "unset KROOF_FENCE".into(),
                    _ => {
                        "a launch is not fenced during a host kernel, or after a kernel that threw"
                            .into()
                    }
                });
            }
        }
        report.profile.metadata.timing = timing;
    }
}

/// What a fence is for, by its label.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Program,
    /// Kokkos issues it on behalf of a tool.
    Tool,
    /// Kernels of a graph on the host follow it, for which Kokkos calls no hook.
    Graph,
}

#[inline]
pub fn purpose(label: &Text) -> Purpose {
    let label = label.bytes();
    if label.ends_with(b"Kokkos Profile Tool Fence") || label.ends_with(b"Tool Requested Fence") {
        Purpose::Tool
    } else if label.starts_with(b"Kokkos::DefaultGraph") && !label.ends_with(b"ending graph submit")
    {
        Purpose::Graph
    } else {
        Purpose::Program
    }
}

/// Whether the fence is the one with which the Threads back end ends each kernel.
pub fn ends_a_kernel(label: &Text) -> bool {
    label.bytes().starts_with(b"Kokkos::ThreadsInternal::fence")
}

/// The back end whose copies to and from the memory space `name` may be asynchronous.
pub fn backend_of_memory(name: &str) -> Option<Backend> {
    let spaces = [
        ("Cuda", Backend::Cuda),
        ("HIP", Backend::Hip),
        ("SYCL", Backend::Sycl),
        ("OpenMPTarget", Backend::OpenMpTarget),
        ("OpenACC", Backend::OpenAcc),
        ("NextSilicon", Backend::NextSilicon),
    ];
    spaces
        .into_iter()
        .find(|space| name.starts_with(space.0))
        .map(|space| space.1)
}
