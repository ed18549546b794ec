//! A thread with descriptors of its own, on which other threads have their files read and written.
//!
//! The program cannot close those, use them up, or get their numbers.

use std::ffi::CStr;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;

use crate::signals::Blocked;
use crate::threads;

type Work<'a> = &'a mut (dyn FnMut() + Send);

#[derive(Default)]
enum Turn {
    #[default]
    Idle,
    Work(Work<'static>),
    Stop,
}

/// The thread. Unlike a channel, the hand-over never calls the program's `malloc`.
pub struct Apart {
    turn: Arc<(Mutex<Turn>, Condvar)>,
    /// Locked by the one caller at a time.
    thread: Mutex<Option<JoinHandle<()>>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Apart {
    /// Starts it, if a thread can start.
    pub fn start(name: &CStr) -> Self {
        let turn = Arc::<(Mutex<Turn>, Condvar)>::default();
        let shared = Arc::clone(&turn);
        let serve = move || {
            threads::leave_descriptors();
            loop {
                let turn = (shared.1).wait_while(lock(&shared.0), |it| matches!(it, Turn::Idle));
                let mut turn = turn.unwrap_or_else(PoisonError::into_inner);
                let Turn::Work(work) = std::mem::take(&mut *turn) else {
                    return;
                };
                work();
                shared.1.notify_all();
            }
        };
        let _blocked = Blocked::all();
        let thread = Mutex::new(threads::spawn(name, serve).ok());
        Self { turn, thread }
    }

    /// Runs `work` on the thread, or here if there is none. It has no standard error there.
    pub fn run<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        let thread = lock(&self.thread);
        if thread.is_none() {
            return work();
        }
        let (mut work, mut result) = (Some(AssertUnwindSafe(work)), None);
        let mut once = || result = work.take().map(catch_unwind);
        let mut turn = lock(&self.turn.0);
        // SAFETY: the thread holds the lock while it works, so the wait below outlasts the borrow.
        *turn = Turn::Work(unsafe { std::mem::transmute::<Work<'_>, Work<'static>>(&mut once) });
        self.turn.1.notify_all();
        drop(
            self.turn
                .1
                .wait_while(turn, |it| matches!(it, Turn::Work(_))),
        );
        let result = result.expect("the thread has done the work");
        result.unwrap_or_else(|panic| resume_unwind(panic))
    }

    /// Ends the thread and waits for that. As the process's last, it would lose the program's output.
    pub fn stop(&self) {
        if let Some(thread) = lock(&self.thread).take() {
            *lock(&self.turn.0) = Turn::Stop;
            self.turn.1.notify_all();
            drop(thread.join());
        }
    }
}
