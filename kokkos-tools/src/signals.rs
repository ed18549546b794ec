//! Saves the profile when a signal arrives, and then lets the signal do what it would have done.
//!
//! The handler only asks the saver thread and waits. If it has interrupted the library itself, the
//! saver could not work, so the signal is [`deferred`].

use std::cell::UnsafeCell;
use std::ffi::{c_int, c_void};
use std::mem::zeroed;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32};
use std::time::Duration;

use kroof_core::settings::{BACKTRACE, Settings};
use kroof_process::Errno;
use kroof_process::signals::{Blocked, action_of};

use crate::deferred;
use crate::requests::{self, SIGNAL_PATIENCE};
use crate::sys::{signal_stack, stack, sync};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Role {
    /// The thread cannot go on, so the signal cannot wait.
    Crash,
    /// A request to end, even where the program handles it.
    Request,
    /// It ends the program only by default: a handler means that it is in ordinary use.
    Incidental,
}

const WATCHED: [(c_int, &str, Role); 15] = [
    (libc::SIGSEGV, "SIGSEGV", Role::Crash),
    (libc::SIGBUS, "SIGBUS", Role::Crash),
    (libc::SIGFPE, "SIGFPE", Role::Crash),
    (libc::SIGILL, "SIGILL", Role::Crash),
    (libc::SIGABRT, "SIGABRT", Role::Crash),
    (libc::SIGTERM, "SIGTERM", Role::Request),
    (libc::SIGINT, "SIGINT", Role::Request),
    (libc::SIGHUP, "SIGHUP", Role::Request),
    (libc::SIGQUIT, "SIGQUIT", Role::Request),
    (libc::SIGXCPU, "SIGXCPU", Role::Request),
    (libc::SIGALRM, "SIGALRM", Role::Incidental),
    (libc::SIGXFSZ, "SIGXFSZ", Role::Incidental),
    (libc::SIGPIPE, "SIGPIPE", Role::Incidental),
    (libc::SIGUSR1, "SIGUSR1", Role::Incidental),
    (libc::SIGUSR2, "SIGUSR2", Role::Incidental),
];

/// A signal that the program has survived this often is its own business, and saves no more, unless
/// SIGKILL may follow it.
const MAX_SURVIVED: u32 = 3;

struct Watch {
    previous: UnsafeCell<libc::sigaction>,
    installed: AtomicBool,
    survived: AtomicU32,
}

// SAFETY: `previous` is reached only with the `Actions`.
unsafe impl Sync for Watch {}

// SAFETY: zeros are valid for every field, and mean the default action.
static WATCHES: [Watch; WATCHED.len()] = unsafe { zeroed() };
/// The signal that the profile is being saved for, or 0.
static ENDING: AtomicI32 = AtomicI32::new(0);
/// 1 once a signal is about to end the process.
static DYING: AtomicU32 = AtomicU32::new(0);
/// Whether the last signal was the parent's SIGTERM, with which a pool ends its workers.
pub static WAS_DISMISSED: AtomicBool = AtomicBool::new(false);
static WITH_BACKTRACE: AtomicBool = AtomicBool::new(false);

/// The signal whose handler, of the program's, is running; or 0.
static BEING_HANDLED: AtomicI32 = AtomicI32::new(0);
/// The process whose signals are watched, or 0. The child of a `vfork` shares our memory.
static WATCHED_PROCESS: AtomicU32 = AtomicU32::new(0);
static ACTIONS_ARE_HELD: AtomicBool = AtomicBool::new(false);

/// The right to change the signals' actions, and to read them as they are meant. A handler may take it.
struct Actions {
    _blocked: Blocked,
}

impl Actions {
    fn take() -> Self {
        let _blocked = Blocked::all();
        while ACTIONS_ARE_HELD.swap(true, Acquire) {
            std::thread::yield_now();
        }
        Self { _blocked }
    }

    fn previous(&self, index: usize) -> libc::sigaction {
        // SAFETY: we hold the actions.
        unsafe { *WATCHES[index].previous.get() }
    }

    /// Puts our handler before the present action.
    fn watch(&self, index: usize) {
        let ((signal, _, role), watch) = (WATCHED[index], &WATCHES[index]);
        let previous = action_of(signal);
        let by_default = previous.sa_sigaction == libc::SIG_DFL;
        // Still `installed`, ours was replaced unseen, and the handler that did so may be chaining to it.
        if previous.sa_sigaction == libc::SIG_IGN
            || (role == Role::Incidental && !by_default)
            || watch.installed.swap(true, AcqRel)
        {
            return;
        }
        if previous.sa_sigaction != handler_address() {
            // SAFETY: we hold the actions.
            unsafe { *watch.previous.get() = previous };
        }
        let flags = if by_default {
            libc::SA_RESTART | libc::SA_ONSTACK
        } else {
            previous.sa_flags & !libc::SA_RESETHAND
        };
        let ours = libc::sigaction {
            sa_sigaction: handler_address(),
            sa_flags: flags | libc::SA_SIGINFO,
            ..previous
        };
        set_action(signal, &ours);
    }

    /// Puts back the action from before, unless another has been set since.
    fn unwatch(&self, index: usize) {
        let signal = WATCHED[index].0;
        if action_of(signal).sa_sigaction == handler_address() {
            set_action(signal, &self.previous(index));
            WATCHES[index].installed.store(false, Release);
        }
    }
}

impl Drop for Actions {
    fn drop(&mut self) {
        ACTIONS_ARE_HELD.store(false, Release);
    }
}

fn index_of(signal: c_int) -> Option<usize> {
    WATCHED.iter().position(|watched| watched.0 == signal)
}

fn handler_address() -> usize {
    on_signal as *const () as usize
}

fn set_action(signal: c_int, action: &libc::sigaction) {
    // SAFETY: every action set here names our handler, the default, or the program's own.
    unsafe { libc::sigaction(signal, action, null_mut()) };
}

pub fn install(settings: &Settings) {
    if settings.flag(&BACKTRACE) {
        // The first use loads the unwinder, which a handler must not do.
        stack::backtrace(&mut [null_mut(); 1]);
        WITH_BACKTRACE.store(true, Relaxed);
    }
    signal_stack::prepare();
    let actions = Actions::take();
    (0..WATCHED.len()).for_each(|index| actions.watch(index));
    WATCHED_PROCESS.store(std::process::id(), Release);
}

pub fn uninstall() {
    let actions = Actions::take();
    WATCHED_PROCESS.store(0, Release);
    (0..WATCHED.len()).for_each(|index| actions.unwatch(index));
}

/// Whether this process's endings are watched.
pub fn is_watched() -> bool {
    WATCHED_PROCESS.load(Acquire) == std::process::id()
}

/// Lets the program's `call` read or set the action of `signal` as if kroof were not there. A handler
/// that it sets thus finds the default where that was meant, and ours stays in front.
pub fn unseen<T>(signal: c_int, call: impl FnOnce() -> T) -> T {
    let Some(index) = index_of(signal).filter(|_| is_watched()) else {
        return call();
    };
    let actions = Actions::take();
    actions.unwatch(index);
    let result = call();
    if is_watched() {
        actions.watch(index);
    }
    result
}

/// The name of the signal that the profile is being saved for.
pub fn ending() -> Option<&'static str> {
    Some(WATCHED[index_of(ENDING.load(Acquire))?].1)
}

/// The program exits. If that is from its handler of a signal, the signal is what ended it.
pub fn note_exit() {
    let signal = BEING_HANDLED.load(Acquire);
    // A handler that has jumped away has left the signal unblocked.
    if signal != 0 && Blocked::all().was_blocked(signal) {
        ENDING.store(signal, Release);
    }
}

/// Keeps another thread from ending the process in its own way while a fatal signal is on its way.
pub fn wait_if_dying() {
    let _errno = Errno::save();
    sync::wait_until(&DYING, SIGNAL_PATIENCE + Duration::from_secs(1), |dying| {
        dying == 0
    });
}

extern "C" fn on_signal(signal: c_int, details: *mut libc::siginfo_t, context: *mut c_void) {
    type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);
    if let Some(handler) = respond(signal, details) {
        BEING_HANDLED.store(signal, Release);
        // SAFETY: it is the program's handler; one that takes a single argument ignores the others.
        unsafe { std::mem::transmute::<usize, Handler>(handler)(signal, details, context) };
        BEING_HANDLED.store(0, Release);
    }
}

/// Does our part, and returns the program's handler if that is to run. Its frame is gone by then,
/// since a signal stack may have little room.
#[inline(never)]
fn respond(signal: c_int, details: *mut libc::siginfo_t) -> Option<usize> {
    let _errno = Errno::save();
    let index = index_of(signal)?;
    let (role, watch) = (WATCHED[index].2, &WATCHES[index]);
    let (previous, current) = {
        let actions = Actions::take();
        (actions.previous(index), action_of(signal))
    };
    // Otherwise a handler was set unseen, as behind another tool's `sigaction`, and calls the one that it found.
    let from_kernel = current.sa_sigaction == handler_address();
    let by_default = previous.sa_sigaction == libc::SIG_DFL;

    // Returning from a fault would only repeat it, so there the default stands however we were called.
    let is_fault = role == Role::Crash && signal != libc::SIGABRT;
    let fatal = by_default && (from_kernel || is_fault);

    let deferred = &deferred::SIGNALS[signal as usize];
    if role != Role::Crash && !deferred.is_overdue() && deferred::is_inside_library() {
        if from_kernel {
            // SAFETY: with this flag, the kernel has filled them in.
            deferred.keep((current.sa_flags & libc::SA_SIGINFO != 0).then(|| unsafe { *details }));
            requests::ring();
            return None;
        }
    } else if fatal
        || [libc::SIGTERM, libc::SIGXCPU, libc::SIGABRT].contains(&signal)
        || watch.survived.fetch_add(1, Relaxed) < MAX_SURVIVED
    {
        // SAFETY: our handler asks for the details, and the call has no precondition.
        let is_from_parent = from_kernel && unsafe { (*details).si_pid() == libc::getppid() };
        WAS_DISMISSED.store(signal == libc::SIGTERM && is_from_parent, Release);
        save_for(signal, fatal);
        if role == Role::Crash && WITH_BACKTRACE.swap(false, Relaxed) {
            stack::print_backtrace();
        }
    }
    deferred.note_handled();

    if fatal || from_kernel && previous.sa_flags & libc::SA_RESETHAND != 0 {
        let _actions = Actions::take();
        watch.installed.store(fatal, Release);
        set_action(
            signal,
            &libc::sigaction {
                sa_sigaction: libc::SIG_DFL,
                sa_flags: 0,
                ..previous
            },
        );
    }
    if fatal {
        // SAFETY: it is blocked until we return, and then ends the process where it was interrupted.
        unsafe { libc::raise(signal) };
    }
    (!by_default).then_some(previous.sa_sigaction)
}

fn save_for(signal: c_int, fatal: bool) {
    if DYING.fetch_max(fatal.into(), AcqRel) == 0 {
        ENDING.store(signal, Release);
    }
    requests::save_in_handler();
    if DYING.load(Acquire) == 0 {
        ENDING.store(0, Release);
    }
}

/// In the child of a fork: the parent's handlers and signals are not its own.
pub fn forget() {
    ACTIONS_ARE_HELD.store(false, Relaxed);
    ENDING.store(0, Relaxed);
    uninstall();
    deferred::forget();
    DYING.store(0, Relaxed);
}
