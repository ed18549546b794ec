//! The events of Views: their copies, their memory and their syncs.

use kroof_core::component::{DeepCopy, Event};
use kroof_core::profile::Kind;
use kroof_core::recorder::Label;

use super::{
    after_fence, directly, end_untimed, issue, record, resume_after_fork, untimed, with_state,
};
use crate::abi::{SpaceHandle, Text};
use crate::fencing;
use crate::forward::{self, Hook};
use crate::session::{self, Recorder};
use crate::state::{Launch, State};
use crate::thread::Slot;

/// Begins a copy between host Views, or returns false if it must go in full.
#[inline(always)]
pub fn begin_host_copy(to: Text, from: Text) -> bool {
    untimed(
        #[inline(always)]
        |recorder, _| recorder.begin_untimed_copy(&to, &from).then_some(()),
    )
    .is_some()
        || begin_timed_copy(to, from)
}

#[inline(never)]
fn begin_timed_copy(to: Text, from: Text) -> bool {
    let begin = |state: &mut State| {
        state.plain()?.begin_plain_copy(to.bytes(), from.bytes());
        Some(())
    };
    Slot::current().and_then(|it| it.own(begin)?).is_some()
}

#[inline(never)]
pub fn begin_deep_copy(copy: &DeepCopy) {
    resume_after_fork();
    let backend =
        fencing::backend_of_memory(copy.to_space).or(fencing::backend_of_memory(copy.from_space));
    after_fence(backend, |state, recording, fence| {
        let (recorder, _) = state
            .attach(recording)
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

#[inline(always)]
pub fn end_deep_copy() {
    if !end_untimed(Kind::DeepCopy, None) {
        end_timed_copy();
    }
}

#[inline(never)]
fn end_timed_copy() {
    if directly(
        #[inline(always)]
        |recorder, _| recorder.end_deep_copy(),
    )
    .is_none()
    {
        end_copy_in_full();
        forward::send(Hook::EndDeepCopy, ());
    }
}

#[inline(never)]
fn end_copy_in_full() {
    if let Some(fence) = with_state(|state, _| state.take_launch(0)?.fence) {
        issue(fence);
    }
    record(Recorder::end_deep_copy);
}

/// A View's memory is allocated or freed. That is usual outside a run, so it gets no warning there.
#[inline(always)]
pub fn memory(allocated: bool, space: &SpaceHandle, label: Text, address: usize, bytes: u64) {
    let count = |state: &mut State| {
        state
            .plain()?
            .count_allocated(if allocated { bytes } else { 0 });
        Some(())
    };
    if Slot::current()
        .and_then(|it| it.own_at_once(count))
        .is_none()
    {
        memory_in_full(allocated, space, label, address, bytes);
    }
}

#[inline(never)]
fn memory_in_full(allocated: bool, space: &SpaceHandle, label: Text, address: usize, bytes: u64) {
    with_state(|state, recording| {
        let (recorder, _) = state.attach(recording)?;
        let (space, label) = (&*space.name(), &*label.decoded());
        recorder.count_allocated(if allocated { bytes } else { 0 });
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
    let hook = if allocated {
        Hook::Allocate
    } else {
        Hook::Deallocate
    };
    forward::send(hook, (*space, label, address, bytes));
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
    let mark = |recorder: &mut Recorder| recorder.mark(&text[..length]);
    directly(|recorder, _| mark(recorder)).or_else(|| record(mark));
}
