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
use std::os::fd::RawFd;

/// The words of a group's reading before its counts: their number, time enabled, time running.
const HEADER: usize = 3;

/// An event's descriptor. The program may close it, and then get its number for a file of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Event {
    descriptor: RawFd,
    /// The kernel's, which no other event ever has.
    id: u64,
}

impl Event {
    /// The event that has `descriptor` now, if it is one.
    pub fn at(descriptor: RawFd) -> Option<Self> {
        let mut id = 0;
        // SAFETY: the request writes one word, and means nothing to other files.
        (unsafe { ioctls::ID(descriptor, &raw mut id) } == 0).then_some(Self { descriptor, id })
    }

    pub fn is_open(self) -> bool {
        Self::at(self.descriptor) == Some(self)
    }

    /// Fills `words`, and returns whether that worked.
    pub fn read(self, words: &mut [u64]) -> bool {
        let bytes = size_of_val(words);
        // SAFETY: `words` has room for `bytes`, and any bits make a `u64`.
        self.is_open()
            && unsafe { libc::read(self.descriptor, words.as_mut_ptr().cast(), bytes) }
                == bytes as isize
    }

    /// Starts or stops the group that it leads, and returns whether that worked.
    pub fn switch(self, on: bool) -> bool {
        let request = if on { ioctls::ENABLE } else { ioctls::DISABLE };
        // SAFETY: these requests take no pointer.
        self.is_open() && unsafe { request(self.descriptor, 0) } == 0
    }
}

/// Events that the kernel schedules together, and one system call reads.
pub(super) struct Group {
    /// The leader comes first.
    members: Vec<Event>,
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
        let mut group = Self {
            members: Vec::new(),
            buffer: vec![0; HEADER + events.len()],
        };
        for event in events {
            let leader = group.members.first().map(|it| it.descriptor);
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
            group
                .members
                .push(Event::at(descriptor).ok_or_else(io::Error::last_os_error)?);
        }
        Ok(group)
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        for member in self.members.iter().filter(|it| it.is_open()) {
            // SAFETY: the descriptor is still the one that was opened here.
            unsafe { libc::close(member.descriptor) };
        }
    }
}

impl EventSet for Group {
    fn switch(&mut self, on: bool) -> bool {
        self.members.first().is_some_and(|leader| leader.switch(on))
    }

    fn read(&mut self) -> Option<Reading<'_>> {
        let leader = *self.members.first()?;
        // While a thread is starting or ending, the kernel refuses a group's read for a moment.
        let complete = (0..64).any(|attempt| {
            if attempt > 0 {
                std::thread::yield_now();
            }
            leader.read(&mut self.buffer)
        });
        complete.then(|| Reading {
            times: Some([self.buffer[1], self.buffer[2]]),
            counts: &self.buffer[HEADER..],
        })
    }
}
