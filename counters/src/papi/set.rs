//! A PAPI event set, attached to a thread.
//!
//! PAPI opens perf_event descriptors that survive `exec`, and opens them afresh whenever a thread changes
//! from one set to another, which is slow and loses the threads made since. So every set is started once;
//! its descriptors are then marked close-on-exec, and rotation pauses and resumes them directly.

use super::library::{CPU_COMPONENT, Library, NO_EVENT_SET, OK, lock};
use crate::descriptors;
use crate::perf::sys::Event;
use crate::source::{EventSet, Reading, ThreadId};
use std::ffi::{c_int, c_ulong};

use std::sync::Arc;

const OPTION_INHERIT: c_int = 28;
const INHERIT_ALL: c_int = 1;
const STATE_ATTACHED: c_int = 0x80;

pub(super) struct Set {
    library: Arc<Library>,
    handle: c_int,
    /// PAPI's descriptors, the leader first; empty if they could not be told.
    events: Vec<Event>,
    counts: Vec<u64>,
}

fn check(status: c_int) -> Result<(), c_int> {
    if status == OK { Ok(()) } else { Err(status) }
}

impl Set {
    /// Fails with PAPI's status.
    pub fn open(library: &Arc<Library>, codes: &[c_int], thread: ThreadId) -> Result<Self, c_int> {
        let mut set = Self {
            library: library.clone(),
            handle: NO_EVENT_SET,
            events: Vec::new(),
            counts: vec![0; codes.len()],
        };
        let table = &library.table;
        // Declared after the set, so that it is released before a failed set is dropped.
        let _calls = lock();
        // SAFETY: the pointers are to locals. The option is `PAPI_inherit_option_t`: a set and a flag.
        unsafe {
            check((table.PAPI_create_eventset)(&mut set.handle))?;
            check((table.PAPI_assign_eventset_component)(
                set.handle,
                CPU_COMPONENT,
            ))?;
            check((table.PAPI_attach)(set.handle, thread as c_ulong))?;
            check((table.PAPI_set_opt)(
                OPTION_INHERIT,
                [set.handle, INHERIT_ALL].as_mut_ptr().cast(),
            ))?;
        }
        let candidates = descriptors::next_free(codes.len());
        // SAFETY: PAPI checks the handle and the codes.
        unsafe {
            codes
                .iter()
                .try_for_each(|&code| check((table.PAPI_add_event)(set.handle, code)))?;
            check((table.PAPI_start)(set.handle))?;
        }
        set.events = descriptors::adopt_perf_events(&candidates, codes.len());
        set.switch(false);
        Ok(set)
    }

    /// False once other code has shut PAPI down, after which the handle may be one of its own sets;
    /// or has closed a descriptor, which PAPI would go on using.
    fn is_ours(&self) -> bool {
        if !self.events.iter().all(|it| it.is_open()) {
            return false;
        }
        let mut state = 0;
        // SAFETY: PAPI checks the handle, and the pointer is to a local.
        unsafe {
            (self.library.table.PAPI_state)(self.handle, &mut state) == OK
                && state & STATE_ATTACHED != 0
        }
    }
}

impl EventSet for Set {
    fn switch(&mut self, on: bool) -> bool {
        self.is_ours() && self.events.first().is_some_and(|leader| leader.switch(on))
    }

    fn read(&mut self) -> Option<Reading<'_>> {
        // SAFETY: the set is ours, so it has one event for each of `counts`.
        let read = self.is_ours()
            && unsafe {
                (self.library.table.PAPI_read)(self.handle, self.counts.as_mut_ptr().cast())
            } == OK;
        read.then_some(Reading {
            times: None,
            counts: &self.counts,
        })
    }

    /// PAPI pins its events. One that loses its counter stops for good, and PAPI repeats its last count.
    fn is_broken(&self) -> bool {
        !self.is_ours()
            || self
                .events
                .first()
                .is_none_or(|leader| !leader.read(&mut [0]))
    }
}

impl Drop for Set {
    fn drop(&mut self) {
        let _calls = lock();
        if !self.events.is_empty() && !self.is_ours() {
            return;
        }
        let table = &self.library.table;
        // SAFETY: PAPI checks the handle and its state, and accepts a null buffer.
        unsafe {
            (table.PAPI_stop)(self.handle, std::ptr::null_mut());
            (table.PAPI_cleanup_eventset)(self.handle);
            (table.PAPI_destroy_eventset)(&mut self.handle);
        }
    }
}
