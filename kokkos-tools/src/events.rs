//! Carries each event to the calling thread's recorder.
//!
//! A *plain* thread has no probe, no fence to issue and no other tool to serve. Its events take the
//! short way, which does no floating-point arithmetic and makes no system call.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};

use kroof_core::component::{Backend, DeepCopy, Event, Space};
use kroof_core::profile::Kind;
use kroof_core::recorder::{Clock, Label, UNRECORDED};
use kroof_core::settings::SIGNALS;

use crate::abi::{SpaceHandle, Text, backend_of, space_of};
use crate::fencing::{self, GlobalFence};
use crate::forward::{self, Hook, Ids};
use crate::session::{self, Session};
use crate::sys::clock::Ticks;
use crate::sys::process;
use crate::sys::program_state::{Errno, ProgramState};
use crate::sys::stack::SignalStack;
use crate::thread::{self, Slot};

pub type Recorder = kroof_core::recorder::Recorder<Ticks>;

/// Launches whose ends never come are forgotten beyond this many.
const MAX_OPEN_LAUNCHES: usize = 64;

/// What a thread's slot holds.
#[derive(Default)]
#[repr(C)]
pub struct State {
    plain: bool,
    pub recorder: Option<Recorder>,
    session: Option<Arc<Session>>,
    /// Whether the recorder's last thread has ended.
    orphaned: bool,
    /// Whether the thread is inside a fence of ours.
    fencing: bool,
    launches: Vec<Launch>,
    last_unrecorded: u64,
    signal_stack: SignalStack,
}

/// An open kernel, fence or copy whose end needs more than the recorder.
struct Launch {
    /// What Kokkos was given; 0 for a deep copy.
    id: u64,
    recorded: u64,
    fence: Option<GlobalFence>,
    forwarded: Option<Ids>,
}

impl State {
    /// The recorder, made on the thread's first event of a run; none outside a run.
    #[inline]
    fn attach(&mut self, slot: &Slot) -> Option<(&mut Recorder, &Arc<Session>)> {
        if self.recorder.is_none() || self.orphaned {
            self.prepare(slot);
        }
        self.recorder.as_mut().zip(self.session.as_ref())
    }

    #[cold]
    fn prepare(&mut self, slot: &Slot) {
        slot.recording.store(true, Release);
        self.orphaned = false;
        if let Some(recorder) = &mut self.recorder {
            recorder.adopt();
        } else {
            self.session = session::current();
            let open =
                |session: &Arc<Session>| Recorder::new(Arc::clone(&session.run), session.clock);
            self.recorder = self.session.as_ref().map(open);
        }
        if self
            .session
            .as_ref()
            .is_some_and(|session| session.run.context().settings.flag(&SIGNALS))
        {
            self.signal_stack.install();
        }
    }

    #[inline(always)]
    pub fn in_host_kernel(&self) -> bool {
        self.recorder.as_ref().is_some_and(Recorder::in_host_kernel)
    }

    /// Takes the recorder away at the end of a run.
    pub fn detach(&mut self, slot: &Slot) -> Option<Recorder> {
        slot.recording.store(false, Release);
        slot.in_host_kernel.store(false, Relaxed);
        (self.plain, self.session) = (false, None);
        self.launches.clear();
        self.recorder.take()
    }

    pub fn thread_ends(&mut self) {
        let _state = ProgramState::save();
        if let Some(recorder) = &mut self.recorder {
            recorder.close_all();
        }
        (self.plain, self.orphaned, self.fencing) = (false, true, false);
        self.launches.clear();
        self.signal_stack.uninstall();
        if process::task_id() == std::process::id() {
            crate::saver::note_main_thread_ended();
        }
    }

    fn update_plain(&mut self) {
        let simple_run = self
            .session
            .as_ref()
            .is_some_and(|session| !session.fencing.is_forced());
        let no_probes = self
            .recorder
            .as_ref()
            .is_some_and(|recorder| !recorder.has_probes());
        self.plain = simple_run
            && no_probes
            && !self.orphaned
            && !self.fencing
            && self.launches.is_empty()
            && !forward::is_active();
    }

    fn open_launch(&mut self, launch: Launch) {
        if self.launches.len() == MAX_OPEN_LAUNCHES {
            self.launches.remove(0);
        }
        self.launches.push(launch);
    }

    fn take_launch(&mut self, id: u64) -> Option<Launch> {
        self.launches
            .iter()
            .rposition(|launch| launch.id == id)
            .map(|at| self.launches.remove(at))
    }
}

/// The short way; none if the thread must take the long one.
#[inline(always)]
fn plainly<T>(action: impl FnOnce(&mut Recorder) -> T) -> Option<T> {
    Slot::current()?.own(
        #[inline(always)]
        |state| match &mut state.recorder {
            Some(recorder) if state.plain => Some(action(recorder)),
            _ => None,
        },
    )?
}

/// One step of the long way.
#[inline]
fn with_state<T>(action: impl FnOnce(&mut State, &Slot) -> Option<T>) -> Option<T> {
    let _state = ProgramState::save();
    let slot = Slot::mine()?;
    let result = slot.own(|state| {
        let result = action(state, slot);
        state.update_plain();
        result
    });
    result.unwrap_or_else(|| {
        session::LOST_EVENTS.fetch_add(1, Relaxed);
        None
    })
}

/// Runs `action` on the thread's recorder, or notes an event outside any run.
#[inline(never)]
pub fn record<T>(action: impl FnOnce(&mut Recorder) -> T) -> Option<T> {
    with_state(|state, slot| {
        state
            .attach(slot)
            .or_else(session::note_event_outside_run)
            .map(|(recorder, _)| action(recorder))
    })
}

/// Gives the calling thread its recorder and probes now, rather than inside its first event.
pub fn attach() {
    with_state(|state, slot| state.attach(slot).map(drop));
}

#[inline(always)]
pub fn begin(kind: Kind, label: Text, device: u32, id: Option<&mut u64>) {
    let backend = if kind == Kind::Fence {
        Backend::Unknown
    } else {
        backend_of(device)
    };
    let space = Space {
        backend,
        ..Space::default()
    };
    let simple =
        !backend.is_asynchronous() && !(kind == Kind::Fence && fencing::is_for_a_tool(&label));
    let begun = if simple {
        plainly(
            #[inline(always)]
            |recorder| recorder.begin(kind, &label, space),
        )
    } else {
        None
    };
    let begun = begun.unwrap_or_else(|| begin_in_full(kind, label, device));
    if let Some(id) = id {
        *id = begun;
    }
}

#[inline(never)]
fn begin_in_full(kind: Kind, label: Text, device: u32) -> u64 {
    let is_fence = kind == Kind::Fence;
    if is_fence && with_state(|state, _| Some(state.fencing)) == Some(true) {
        return UNRECORDED;
    }
    let forwarded = forward::begin(kind, label, device);
    let hidden = is_fence && fencing::is_for_a_tool(&label);
    let begin = |state: &mut State, slot: &Slot, fence: Option<GlobalFence>| {
        let attached = state.attach(slot).or_else(session::note_event_outside_run);
        let recorded = attached
            .filter(|_| !hidden)
            .map_or(UNRECORDED, |(recorder, session)| {
                let space = if is_fence {
                    Space::default()
                } else {
                    space_of(device, session.interface_version)
                };
                recorder.begin(kind, &label, space)
            });
        if fence.is_none() && forwarded.is_none() {
            return recorded;
        }
        // The recorder's ids have high bits, so these small ones are free.
        state.last_unrecorded += 1;
        let id = if recorded == UNRECORDED {
            state.last_unrecorded
        } else {
            recorded
        };
        state.open_launch(Launch {
            id,
            recorded,
            fence,
            forwarded,
        });
        id
    };
    after_fence((!is_fence).then(|| backend_of(device)), begin).unwrap_or(UNRECORDED)
}

/// Runs `begin` with the fence that a launch on `backend` needs, once that has drained earlier work.
fn after_fence<T>(
    backend: Option<Backend>,
    begin: impl Fn(&mut State, &Slot, Option<GlobalFence>) -> T,
) -> Option<T> {
    let begun = with_state(|state, slot| {
        let fence = backend
            .zip(state.attach(slot))
            .and_then(|(backend, (recorder, session))| {
                // A launch during another thread's host kernel may come from one of its workers.
                let nested = || {
                    recorder.in_kernel()
                        || thread::all().any(|slot| slot.in_host_kernel.load(Relaxed))
                };
                session.fencing.plan(backend, nested, &session.run)
            });
        Some(fence.map_or_else(|| Ok(begin(state, slot, None)), Err))
    });
    begun?.map_or_else(
        |fence| {
            issue(fence);
            with_state(|state, slot| Some(begin(state, slot, Some(fence))))
        },
        Some,
    )
}

/// The slot is free meanwhile: a fence may take long, and calls the fence hooks.
fn issue(fence: GlobalFence) {
    let mark =
        |fencing| with_state(|state, _| Some(std::mem::replace(&mut state.fencing, fencing)));
    let _errno = Errno::save();
    mark(true);
    fence.issue();
    mark(false);
}

#[inline(always)]
pub fn end(kind: Kind, id: u64) {
    if plainly(
        #[inline(always)]
        |recorder| recorder.end(id),
    )
    .is_none()
    {
        end_in_full(kind, id);
    }
}

#[inline(never)]
fn end_in_full(kind: Kind, id: u64) {
    let launch = with_state(|state, slot| {
        let launch = if id == 0 { None } else { state.take_launch(id) };
        if launch.is_none() {
            state.attach(slot)?.0.end(id);
        }
        launch
    });
    let Some(Launch {
        recorded,
        fence,
        forwarded,
        ..
    }) = launch
    else {
        return;
    };
    if let Some(fence) = fence {
        issue(fence);
    }
    with_state(|state, slot| {
        state
            .attach(slot)
            .map(|(recorder, _)| recorder.end(recorded))
    });
    if let Some(ids) = forwarded {
        forward::end(kind, &ids);
    }
}

#[inline(always)]
pub fn push_region(label: Text) {
    if plainly(
        #[inline(always)]
        |recorder| recorder.push_region(&label),
    )
    .is_none()
    {
        forward::send(Hook::PushRegion, (label,));
        record(|recorder| recorder.push_region(&label));
    }
}

#[inline(always)]
pub fn pop_region() {
    if plainly(Recorder::pop_region).is_none() {
        record(Recorder::pop_region);
        forward::send(Hook::PopRegion, ());
    }
}

pub fn begin_deep_copy(copy: &DeepCopy) {
    let backend =
        fencing::backend_of_memory(copy.to_space).or(fencing::backend_of_memory(copy.from_space));
    after_fence(backend, |state, slot, fence| {
        let (recorder, _) = state
            .attach(slot)
            .or_else(session::note_event_outside_run)?;
        recorder.begin_deep_copy(copy);
        fence.map(|_| {
            state.open_launch(Launch {
                id: 0,
                recorded: 0,
                fence,
                forwarded: None,
            })
        })
    });
}

pub fn end_deep_copy() {
    if let Some(fence) = with_state(|state, _| state.take_launch(0)?.fence) {
        issue(fence);
    }
    record(Recorder::end_deep_copy);
}

/// A View's memory is allocated or freed. That is usual outside a run, so it gets no warning there.
#[inline]
pub fn memory(allocated: bool, space: &SpaceHandle, label: Text, address: usize, bytes: u64) {
    let count =
        |recorder: &mut Recorder| recorder.count_allocated(if allocated { bytes } else { 0 });
    if plainly(count).is_some() {
        return;
    }
    with_state(|state, slot| {
        let (recorder, _) = state.attach(slot)?;
        let (space, label) = (&*space.name(), &*label.to_str());
        count(recorder);
        recorder.event(&match allocated {
            true => Event::Allocate {
                space,
                label,
                address,
                bytes,
            },
            false => Event::Free {
                space,
                label,
                address,
                bytes,
            },
        });
        Some(())
    });
}

pub fn dual_view(label: Text, what: &str) {
    // On the stack, so that a sync in a loop allocates nothing; a longer label is cut.
    let mut text = [0; 512];
    let label = &label.bytes()[..label.bytes().len().min(400)];
    let parts = [label, b" ", what.as_bytes()].into_iter().flatten();
    let length = text
        .iter_mut()
        .zip(parts)
        .map(|(place, byte)| *place = *byte)
        .count();
    record(|recorder| recorder.mark(&text[..length]));
}

pub fn create_section(label: Text) -> u32 {
    let id =
        with_state(|state, slot| Some(state.attach(slot)?.1.run.create_section(label.bytes())));
    id.unwrap_or(u32::MAX)
}

pub fn destroy_section(id: u32) {
    with_state(|state, slot| {
        state
            .attach(slot)
            .map(|(_, session)| session.run.destroy_section(id, session.clock.now()))
    });
}
