//! What the library keeps for one launching thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Release};

use crate::fencing::GlobalFence;
use crate::forward::{self, Ids};

use crate::session::{self, Recorder, Session};
use crate::sys::program_state::ProgramState;
use crate::sys::signal_stack;

/// Launches whose ends never come are forgotten beyond this many.
const MAX_OPEN_LAUNCHES: usize = 64;

/// What a thread's slot holds.
#[derive(Default)]
#[repr(C)]
pub struct State {
    direct: bool,
    pub recorder: Option<Recorder>,
    session: Option<Arc<Session>>,
    /// Whether the recorder's last thread has ended.
    orphaned: bool,
    /// Whether the thread is inside a fence of ours.
    pub fencing: bool,
    launches: Vec<Launch>,
    pub last_unrecorded: u64,
}

/// An open kernel, fence or copy whose end needs more than the recorder.
pub struct Launch {
    /// What Kokkos was given; 0 for a deep copy.
    pub id: u64,
    pub recorded: u64,
    pub fence: Option<GlobalFence>,
    pub forwarded: Option<Ids>,
}

impl State {
    /// The recorder, made on the thread's first event of a run; none outside a run. The slot's
    /// flag `recording` goes up first, so that the end of a run misses no recorder.
    #[inline]
    pub fn attach(&mut self, recording: &AtomicBool) -> Option<(&mut Recorder, &Arc<Session>)> {
        if self.recorder.is_none() || self.orphaned {
            self.prepare(recording);
        }
        self.recorder.as_mut().zip(self.session.as_ref())
    }

    #[cold]
    fn prepare(&mut self, recording: &AtomicBool) {
        recording.store(true, Release);
        self.orphaned = false;
        if let Some(recorder) = &mut self.recorder {
            recorder.adopt();
        } else {
            self.session = session::current();
            let open =
                |session: &Arc<Session>| Recorder::new(Arc::clone(&session.run), session.clock);
            self.recorder = self.session.as_ref().map(open);
        }
        if self.recorder.is_some() {
            signal_stack::provide();
        }
    }

    /// The recorder, if the thread has no fence to issue and no other tool to serve.
    #[inline(always)]
    pub fn direct(&mut self) -> Option<(&mut Recorder, &Option<Arc<Session>>)> {
        let recorder = self.recorder.as_mut().filter(|_| self.direct)?;
        Some((recorder, &self.session))
    }

    /// The same, if it has no probe either.
    #[inline(always)]
    pub fn plain(&mut self) -> Option<&mut Recorder> {
        Some(self.direct()?.0).filter(|it| !it.has_probes())
    }

    #[inline(always)]
    pub fn in_host_kernel(&self) -> bool {
        self.recorder.as_ref().is_some_and(Recorder::in_host_kernel)
    }

    #[inline(always)]
    pub fn catch_up(&mut self) {
        if let Some(recorder) = &mut self.recorder {
            recorder.catch_up();
        }
    }

    #[inline(always)]
    pub fn allow_untimed(&mut self) {
        if let Some(recorder) = &mut self.recorder
            && self.direct
        {
            recorder.allow_untimed();
        }
    }

    #[cold]
    pub fn beat(&mut self, tick: u64) {
        if let Some(recorder) = &mut self.recorder {
            let _state = ProgramState::save();
            recorder.beat(tick);
        }
    }

    /// Takes the recorder away at the end of a run.
    pub fn detach(&mut self) -> Option<Recorder> {
        (self.direct, self.session) = (false, None);
        self.launches.clear();
        self.recorder.take()
    }

    pub fn thread_ends(&mut self) {
        let _state = ProgramState::save();
        if let Some(recorder) = &mut self.recorder {
            recorder.close_all();
        }
        (self.direct, self.orphaned, self.fencing) = (false, true, false);
        self.launches.clear();
    }

    pub fn update_direct(&mut self) {
        let simple_run = self
            .session
            .as_ref()
            .is_some_and(|session| !session.fencing.is_forced());
        self.direct = simple_run
            && !self.orphaned
            && !self.fencing
            && self.launches.is_empty()
            && !forward::is_active();
    }

    pub fn open_launch(&mut self, launch: Launch) {
        if self.launches.len() == MAX_OPEN_LAUNCHES {
            self.launches.remove(0);
        }
        self.launches.push(launch);
    }

    pub fn take_launch(&mut self, id: u64) -> Option<Launch> {
        self.launches
            .iter()
            .rposition(|launch| launch.id == id)
            .map(|at| self.launches.remove(at))
    }
}
