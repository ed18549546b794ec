//! Notices `Kokkos::Tools::Experimental::pause_tools`, of which no hook tells.
//!
//! A pause clears Kokkos's table of hooks. The table has no public name, but it is the place in
//! Kokkos's data that holds a hook's address. The saver looks at it now and then.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use kroof_core::recorder::Clock;
use kroof_process::Errno;

use crate::state::State;
use crate::sys::loader::Library;
use crate::sys::static_data::Word;
use crate::{session, thread};

/// The address of the entry in the table, or 0.
static ENTRY: AtomicUsize = AtomicUsize::new(0);

/// Finds the entry for `hook` in the module that holds `caller`, and keeps that loaded.
pub fn watch(caller: usize, hook: usize) {
    let _errno = Errno::save();
    Library::holding(caller);
    ENTRY.store(
        Word::holding(hook, caller).map_or(0, Word::address),
        Relaxed,
    );
}

/// Kokkos clears its table as it ends, which is no pause.
pub fn unwatch() {
    ENTRY.store(0, Relaxed);
}

/// The saver's side.
#[derive(Default)]
pub struct Pauses {
    /// The tick of the last look, and what it saw.
    last: Option<(u64, bool)>,
}

impl Pauses {
    /// Leaves out the time since the last look, if the tools are paused.
    pub fn look(&mut self) {
        // Kokkos also clears its table as it ends, and another copy of it may go on.
        let session = session::current().filter(|it| !it.finalized.load(Relaxed));
        let (Some(entry), Some(session)) = (Word::at(ENTRY.load(Relaxed)), session) else {
            return;
        };
        let (now, is_paused) = (session.clock.now(), entry.read() == 0);
        let (before, was_paused) = self.last.replace((now, is_paused)).unwrap_or((now, false));
        for slot in thread::recording().filter(|_| is_paused || was_paused) {
            slot.change(|State { recorder, .. }| match recorder {
                Some(recorder) if is_paused => recorder.add_pause(now.saturating_sub(before)),
                Some(recorder) => recorder.end_pause(),
                None => {}
            });
        }
    }
}
