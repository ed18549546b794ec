//! Carries each event to the calling thread's recorder.
//!
//! There are three ways, and each event takes the first that it can. A call that goes untimed runs
//! through only a few dozen instructions. The other events of a [direct](State::direct) thread take the
//! short way, on which only probes do floating-point arithmetic or make system calls. The rest go in full.

pub mod views;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use kroof_core::component::{Backend, Space};
use kroof_core::profile::Kind;
use kroof_core::recorder::{Clock, Label, UNRECORDED};
use kroof_process::{Errno, signals::Blocked};

use crate::abi::{Text, backend_of, space_of};
use crate::describe::LOST_EVENTS;
use crate::fencing::{self, GlobalFence, Purpose};
use crate::forward::{self, Hook};
use crate::session::{self, Recorder, Session};
use crate::state::{Launch, State};
use crate::sys::launch_site::Launched;
use crate::sys::program_state::ProgramState;
use crate::thread::{self, Slot};
use crate::{fork, interposed};

/// The way of a call that goes untimed; none if `action` or the slot declines.
#[inline(always)]
fn untimed<T>(action: impl FnOnce(&mut Recorder, &Slot) -> Option<T>) -> Option<T> {
    let slot = Slot::current()?;
    slot.own_at_once(
        #[inline(always)]
        |state| action(state.recorder.as_mut()?, slot),
    )
}

/// Returns the call's id.
#[inline(always)]
fn begin_untimed(kind: Kind, label: Text, backend: Backend) -> Option<u64> {
    untimed(
        #[inline(always)]
        |recorder, slot| {
            let id = recorder.begin_untimed(kind, backend, |known| label.is(known))?;
            if kind.is_kernel() {
                slot.in_host_kernel.store(true, Relaxed);
            }
            Some(id)
        },
    )
}

#[inline(always)]
fn end_untimed(kind: Kind, id: Option<u64>) -> bool {
    untimed(
        #[inline(always)]
        |recorder, slot| {
            recorder.end_untimed(kind, id).then(|| {
                if kind.is_kernel() {
                    slot.in_host_kernel.store(false, Relaxed);
                }
            })
        },
    )
    .is_some()
}

/// The short way; none if the thread must take the long one. With probes, `action` gets the session too.
#[inline(always)]
fn directly<T>(action: impl FnOnce(&mut Recorder, Option<&Session>) -> T) -> Option<T> {
    Slot::current()?.own(
        #[inline(always)]
        |state| {
            let (recorder, session) = state.direct()?;
            Some(match recorder.has_probes() {
                true => for_probes(move || action(recorder, session.as_deref())),
                false => action(recorder, None),
            })
        },
    )?
}

/// A copy of its own keeps the way without probes short.
#[cold]
#[inline(never)]
fn for_probes<T>(action: impl FnOnce() -> T) -> T {
    let _state = ProgramState::save();
    action()
}

/// One step of the long way.
#[inline]
fn with_state<T>(action: impl FnOnce(&mut State, &AtomicBool) -> Option<T>) -> Option<T> {
    let _state = ProgramState::save();
    let slot = Slot::mine()?;
    let result = slot.own(|state| {
        let result = action(state, &slot.recording);
        state.update_direct();
        result
    });
    result.unwrap_or_else(|| {
        LOST_EVENTS.fetch_add(1, Relaxed);
        None
    })
}

/// Runs `action` on the thread's recorder, or notes an event outside any run.
#[inline(never)]
pub fn record<T>(action: impl FnOnce(&mut Recorder) -> T) -> Option<T> {
    resume_after_fork();
    with_state(|state, recording| {
        state
            .attach(recording)
            .or_else(session::note_event_outside_run)
            .map(|(recorder, _)| action(recorder))
    })
}

/// A forked child's profile begins with its first work, inside the regions that it was forked in.
#[inline]
pub fn resume_after_fork() {
    let Some(regions) = fork::resume() else {
        return;
    };
    for region in regions {
        with_state(|state, recording| {
            let (recorder, _) = state.attach(recording)?;
            recorder.push_region(region.as_bytes());
            Some(())
        });
    }
}

/// Gives the calling thread its recorder and probes now, rather than inside its first event.
pub fn attach() {
    with_state(|state, recording| state.attach(recording).map(drop));
}

#[inline(always)]
pub fn begin(kind: Kind, label: Text, device: u32, id: Option<&mut u64>) {
    let backend = match kind {
        Kind::Fence => Backend::Unknown,
        _ => backend_of(device),
    };
    if !lacks_stacks(backend)
        && let Some(begun) = begin_untimed(kind, label, backend)
    {
        return id.into_iter().for_each(|id| *id = begun);
    }
    begin_timed(kind, label, (device, backend), id);
}

#[inline(always)]
fn lacks_stacks(backend: Backend) -> bool {
    interposed::team_lacks_stacks() && backend == Backend::OpenMp
}

#[inline(never)]
fn begin_timed(kind: Kind, label: Text, (device, backend): (u32, Backend), id: Option<&mut u64>) {
    let launched = &Launched {
        text: label,
        id: id
            .as_deref()
            .map_or(0, |id| std::ptr::from_ref(id) as usize),
    };
    let simple = !(lacks_stacks(backend)
        || kind == Kind::Fence
            && (fencing::purpose(&label) != Purpose::Program || fencing::ends_a_kernel(&label)));
    let begun = if simple {
        directly(
            #[inline(always)]
            move |recorder, session| {
                if backend.is_asynchronous()
                    && !session.is_some_and(|it| it.fencing.leaves_to_device(backend, &it.run))
                {
                    return None;
                }
                let space = match session {
                    Some(session) => space_of_call(kind, device, session),
                    None => Space {
                        backend,
                        ..Space::default()
                    },
                };
                Some(recorder.begin(kind, launched, space))
            },
        )
        .flatten()
    } else {
        None
    };
    let begun = begun.unwrap_or_else(|| begin_in_full(kind, launched, device));
    if let Some(id) = id {
        *id = begun;
    }
}

#[inline(always)]
fn space_of_call(kind: Kind, device: u32, session: &Session) -> Space {
    match kind {
        Kind::Fence => Space::default(),
        _ => space_of(device, session.host.interface_version),
    }
}

#[inline(never)]
fn begin_in_full(kind: Kind, launched: &Launched, device: u32) -> u64 {
    let (label, is_fence) = (launched.text, kind == Kind::Fence);
    if !is_fence {
        resume_after_fork();
        if lacks_stacks(backend_of(device)) {
            let _errno = Errno::save();
            interposed::settle_team(with_state(|_, _| Some(session::current()?.host.kokkos)));
        }
    }
    if is_fence && with_state(|state, _| Some(state.fencing)) == Some(true) {
        return UNRECORDED;
    }
    let forwarded = forward::begin(kind, label, device);
    let purpose = if is_fence {
        fencing::purpose(&label)
    } else {
        Purpose::Program
    };
    let begin = |state: &mut State, recording: &AtomicBool, fence: Option<GlobalFence>| {
        let attached = state
            .attach(recording)
            .or_else(session::note_event_outside_run);
        let recorded = attached.filter(|_| purpose != Purpose::Tool).map_or(
            UNRECORDED,
            |(recorder, session)| {
                if purpose == Purpose::Graph
                    || is_fence && recorder.is_in_graph() && fencing::ends_a_kernel(&label)
                {
                    recorder.begin_graph();
                    return UNRECORDED;
                }
                recorder.begin(kind, launched, space_of_call(kind, device, session))
            },
        );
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
    begin: impl Fn(&mut State, &AtomicBool, Option<GlobalFence>) -> T,
) -> Option<T> {
    let begun = with_state(|state, recording| {
        let fence =
            backend
                .zip(state.attach(recording))
                .and_then(|(backend, (recorder, session))| {
                    // A launch during another thread's host kernel may come from one of its workers.
                    let nested = || {
                        recorder.in_kernel()
                            || thread::all().any(|slot| slot.in_host_kernel.load(Relaxed))
                    };
                    session.fencing.plan(backend, nested, &session.run)
                });
        Some(fence.map_or_else(|| Ok(begin(state, recording, None)), Err))
    });
    begun?.map_or_else(
        |fence| {
            issue(fence);
            with_state(|state, recording| Some(begin(state, recording, Some(fence))))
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
    if !end_untimed(kind, Some(id)) {
        end_timed(kind, id);
    }
}

#[inline(never)]
fn end_timed(kind: Kind, id: u64) {
    if directly(
        #[inline(always)]
        move |recorder, _| recorder.end_in_turn(id),
    ) != Some(true)
    {
        end_in_full(kind, id);
    }
}

#[inline(never)]
fn end_in_full(kind: Kind, id: u64) {
    let launch = with_state(|state, recording| {
        let launch = if id == 0 { None } else { state.take_launch(id) };
        if launch.is_none() {
            let (recorder, _) = state.attach(recording)?;
            if !recorder.is_foreign(id) {
                recorder.end(id);
                return None;
            }
        }
        Some(launch)
    });
    let Some(launch) = launch else { return };
    let launch = launch.or_else(|| take_foreign_launch(id));
    let (recorded, fence, forwarded) =
        launch.map_or((id, None, None), |it| (it.recorded, it.fence, it.forwarded));
    if let Some(fence) = fence {
        issue(fence);
    }
    with_state(|state, recording| {
        state
            .attach(recording)
            .map(|(recorder, _)| recorder.end(recorded))
    });
    if let Some(ids) = forwarded {
        forward::end(kind, &ids);
    }
}

/// The launch `id`, if the other thread that began it had to fence or to forward it.
#[cold]
fn take_foreign_launch(id: u64) -> Option<Launch> {
    let _state = ProgramState::save();
    // A save would wait for the slot that we visit.
    let _blocked = Blocked::all();
    thread::recording().find_map(|slot| slot.change(|state| state.take_launch(id))?)
}

#[inline(always)]
pub fn push_region(label: Text) {
    if begin_untimed(Kind::Region, label, Backend::Unknown).is_none() {
        push_timed(label);
    }
}

#[inline(never)]
fn push_timed(label: Text) {
    if directly(
        #[inline(always)]
        |recorder, _| recorder.push_region(&label),
    )
    .is_none()
    {
        forward::send(Hook::PushRegion, (label,));
        record(|recorder| recorder.push_region(&label));
    }
}

#[inline(always)]
pub fn pop_region() {
    if !end_untimed(Kind::Region, None) {
        pop_timed();
    }
}

#[inline(never)]
fn pop_timed() {
    if directly(
        #[inline(always)]
        |recorder, _| recorder.pop_region(),
    )
    .is_none()
    {
        if !fork::pop_inherited_region() {
            record(Recorder::pop_region);
        }
        forward::send(Hook::PopRegion, ());
    }
}

pub fn create_section(label: Text) -> u32 {
    resume_after_fork();
    let id = with_state(|state, recording| {
        Some(state.attach(recording)?.1.run.create_section(label.bytes()))
    });
    id.unwrap_or(u32::MAX)
}

pub fn destroy_section(id: u32) {
    with_state(|state, recording| {
        state
            .attach(recording)
            .map(|(_, session)| session.run.destroy_section(id, session.clock.now()))
    });
}
