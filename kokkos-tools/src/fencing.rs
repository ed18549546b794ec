//! When to fence around a kernel, so that its time is that of its work and not of its launch.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32};
use std::sync::{Arc, Mutex};

use kroof_core::component::{Backend, Report};
use kroof_core::lock;
use kroof_core::profile::WALL_TIME;
use kroof_core::recorder::{Label, Run};
use kroof_core::settings::{FENCE, Settings};

use crate::abi::{Fence, Text};

/// Whether any run of this process has had a use for fences; until then host kernels skip this module.
static EVER_ACTIVE: AtomicBool = AtomicBool::new(false);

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
    active: AtomicBool,
    /// Host kernels that are open on any thread. A launch during one may come from one of its
    /// workers, where a fence would wait for itself.
    host_kernels: Arc<AtomicU32>,
    /// By back end, the [`Timed`] bits of its launches.
    timed: [AtomicU8; Backend::Unknown as usize + 1],
}

/// What to do around one launch. A host kernel counts as open until this is dropped.
#[derive(Debug, Default)]
pub struct Plan {
    fence: Option<Fence>,
    host_kernels: Option<Arc<AtomicU32>>,
}

impl Plan {
    pub fn is_empty(&self) -> bool {
        self.fence.is_none() && self.host_kernels.is_none()
    }

    pub fn fences(&self) -> bool {
        self.fence.is_some()
    }

    pub fn fence(&self) {
        if let Some(fence) = self.fence {
            // SAFETY: Kokkos provided it for this, and is between initialize and finalize.
            unsafe { fence(0) };
        }
    }
}

impl Drop for Plan {
    fn drop(&mut self) {
        if let Some(open) = &self.host_kernels {
            open.fetch_sub(1, Relaxed);
        }
    }
}

impl Fencing {
    pub fn new(settings: &Settings) -> Self {
        let mode = match settings.text(&FENCE) {
            "on" => Mode::On,
            "off" => Mode::Off,
            _ => Mode::Auto,
        };
        EVER_ACTIVE.fetch_or(mode == Mode::On, Relaxed);
        Self {
            mode,
            function: Mutex::default(),
            global: AtomicBool::new(false),
            active: AtomicBool::new(mode == Mode::On),
            host_kernels: Arc::default(),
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
        self.set_function(*lock(&earlier.function));
        self.set_global(earlier.global.load(Relaxed));
    }

    /// Whether fences may be issued, so that host kernels must be tracked.
    pub fn is_active(&self) -> bool {
        self.active.load(Relaxed)
    }

    /// How to time a launch on `backend` from a thread that is, or is not, inside a kernel.
    pub fn plan(&self, backend: Backend, in_kernel: bool, run: &Run) -> Plan {
        let unfenced = match backend.is_asynchronous() {
            false => Timed::Synchronous,
            true if run.times(backend) => Timed::Device,
            true => Timed::Launch,
        };
        let wanted =
            self.mode == Mode::On || (self.mode == Mode::Auto && unfenced == Timed::Launch);
        let global = self.global.load(Relaxed);
        let mut plan = Plan::default();
        if wanted && !global {
            if !self.is_active() {
                self.active.store(true, Relaxed);
                EVER_ACTIVE.store(true, Relaxed);
            }
            if !in_kernel && self.host_kernels.load(Relaxed) == 0 {
                plan.fence = *lock(&self.function);
            }
        }
        if self.is_active() && !backend.is_device() {
            self.host_kernels.fetch_add(1, Relaxed);
            plan.host_kernels = Some(Arc::clone(&self.host_kernels));
        }
        let timed = if unfenced != Timed::Device && (global || plan.fences()) {
            Timed::Fenced
        } else {
            unfenced
        };
        let seen = &self.timed[backend as usize];
        if seen.load(Relaxed) & timed as u8 == 0 {
            seen.fetch_or(timed as u8, Relaxed);
        }
        plan
    }

    /// Records how each back end was timed, and marks the times that may be only a launch's.
    pub fn report(&self, report: &mut Report) {
        let mut timing = BTreeMap::new();
        for (_, node) in report.nodes() {
            let Some(name) = &node.backend else { continue };
            let backend = (0..self.timed.len() as u32)
                .map(Backend::from_number)
                .find(|backend| backend.as_str() == name);
            let seen = self.timed[backend.unwrap_or_default() as usize].load(Relaxed);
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

pub fn may_be_active() -> bool {
    EVER_ACTIVE.load(Relaxed)
}

/// Whether a fence with this label is one that Kokkos issues on behalf of a tool.
#[inline]
pub fn is_for_a_tool(label: &Text) -> bool {
    let label = label.bytes();
    label.ends_with(b"Kokkos Profile Tool Fence") || label.ends_with(b"Tool Requested Fence")
}

/// The back end whose copies to and from the memory space `name` may be asynchronous.
pub fn backend_of_memory(name: &str) -> Option<Backend> {
    let spaces = [
        ("Cuda", Backend::Cuda),
        ("HIP", Backend::Hip),
        ("SYCL", Backend::Sycl),
        ("OpenMPTarget", Backend::OpenMpTarget),
        ("OpenACC", Backend::OpenAcc),
    ];
    spaces
        .into_iter()
        .find(|space| name.starts_with(space.0))
        .map(|space| space.1)
}
