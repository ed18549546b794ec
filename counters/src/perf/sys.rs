//! The perf_event system calls.
//!
//! The perf-event crate builds the attributes. Its `Group` can only watch the calling thread, allocates
//! on each read and survives `exec`, so groups are opened here.

use super::names::Encoding;
use crate::source::{EventSet, Reading, ThreadId};
use perf_event::Builder;
use perf_event_open_sys::bindings::{PERF_FLAG_FD_CLOEXEC, PERF_FORMAT_GROUP};
use perf_event_open_sys::{ioctls, perf_event_open};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};

/// The words of a group's reading before its counts: their number, time enabled, time running.
const HEADER: usize = 3;

/// Events that the kernel schedules together, and one system call reads.
pub(super) struct Group {
    /// The leader comes first.
    members: Vec<OwnedFd>,
    buffer: Vec<u64>,
}

impl Group {
    pub fn open(events: &[Encoding], thread: ThreadId) -> io::Result<Self> {
        // Before Linux 5.13, following new threads means following child processes too.
        Self::open_following(events, thread, true).or_else(|error| match error.raw_os_error() {
            Some(libc::EINVAL) => Self::open_following(events, thread, false),
            _ => Err(error),
        })
    }

    fn open_following(
        events: &[Encoding],
        thread: ThreadId,
        only_threads: bool,
    ) -> io::Result<Self> {
        let mut members: Vec<OwnedFd> = Vec::new();
        for event in events {
            let leader = members.first().map(OwnedFd::as_raw_fd);
            let mut builder = Builder::new();
            builder.inherit(true).enabled(leader.is_some());
            builder
                .exclude_user(!event.user)
                .exclude_kernel(!event.kernel);
            let attributes = builder.attrs_mut();
            attributes.type_ = event.kind;
            [attributes.config, attributes.config1, attributes.config2] = event.config;
            attributes.read_format |= u64::from(PERF_FORMAT_GROUP);
            attributes.set_inherit_thread(only_threads.into());
            let flags = PERF_FLAG_FD_CLOEXEC.into();
            // SAFETY: the attributes are initialised and state their own size.
            let descriptor =
                unsafe { perf_event_open(attributes, thread, -1, leader.unwrap_or(-1), flags) };
            if descriptor < 0 {
                return Err(io::Error::last_os_error());
            }
            // SAFETY: the descriptor is new, and nothing else owns it.
            members.push(unsafe { OwnedFd::from_raw_fd(descriptor) });
        }
        Ok(Self {
            members,
            buffer: vec![0; HEADER + events.len()],
        })
    }
}

impl EventSet for Group {
    fn switch(&mut self, on: bool) -> bool {
        self.members
            .first()
            .is_some_and(|leader| switch(leader.as_raw_fd(), on))
    }

    fn read(&mut self) -> Option<Reading<'_>> {
        let leader = self.members.first()?.as_raw_fd();
        // While a thread is starting or ending, the kernel refuses a group's read for a moment.
        let complete = (0..64).any(|attempt| {
            if attempt > 0 {
                std::thread::yield_now();
            }
            read(leader, &mut self.buffer)
        });
        complete.then(|| Reading {
            times: Some([self.buffer[1], self.buffer[2]]),
            counts: &self.buffer[HEADER..],
        })
    }
}

/// Fills `words` from an event's descriptor, and returns whether that worked.
pub(crate) fn read(event: RawFd, words: &mut [u64]) -> bool {
    let bytes = size_of_val(words);
    // SAFETY: `words` has room for `bytes`, and any bits make a `u64`.
    unsafe { libc::read(event, words.as_mut_ptr().cast(), bytes) == bytes as isize }
}

/// Starts or stops the group that `leader` leads, and returns whether that worked.
pub(crate) fn switch(leader: RawFd, on: bool) -> bool {
    let request = if on { ioctls::ENABLE } else { ioctls::DISABLE };
    // SAFETY: these requests take no pointer.
    unsafe { request(leader, 0) == 0 }
}
