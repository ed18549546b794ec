//! Saves the profile when a signal arrives, and then lets the signal do what it would have done.
//!
//! The handler only asks the saver thread and waits. If it has interrupted the library itself, the
//! saver could not work, so the signal is *deferred*: it is sent again as the thread leaves.

use std::cell::UnsafeCell;
use std::ffi::{c_int, c_void};
use std::mem::{MaybeUninit, zeroed};
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32};
use std::time::Duration;

use kroof_core::settings::{BACKTRACE, SIGNALS, Settings};
use kroof_process::{Errno, signals::action_of, threads};

use crate::saver;
use crate::sys::{futex, heap, stack};
use crate::thread::Slot;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Role {
    /// The thread cannot go on, so the signal cannot wait.
    Crash,
    /// A request to end, even where the program handles it.
    Request,
    /// It ends the program only by default: a handler means that it is in ordinary use.
    Incidental,
}

const WATCHED: [(c_int, &str, Role); 13] = [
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
    (libc::SIGPIPE, "SIGPIPE", Role::Incidental),
    (libc::SIGUSR1, "SIGUSR1", Role::Incidental),
    (libc::SIGUSR2, "SIGUSR2", Role::Incidental),
];

/// A fault that the program has survived this often is its own business, and saves no more.
const MAX_SURVIVED: u32 = 3;
/// After this many of the saver's looks, a deferred signal waits no longer.
const MAX_LOOKS: u32 = 30;

struct Watch {
    previous: UnsafeCell<MaybeUninit<libc::sigaction>>,
    installed: AtomicBool,
    survived: AtomicU32,
    /// The task that must get the signal again, or 0; and the details that came with it.
    deferred_for: AtomicI32,
    details: UnsafeCell<MaybeUninit<libc::siginfo_t>>,
    looks: AtomicU32,
}

// SAFETY: `previous` is written only while our handler is not installed, and `details` only by the
// task that `deferred_for` names.
unsafe impl Sync for Watch {}

static WATCHES: [Watch; WATCHED.len()] = [const {
    Watch {
        previous: UnsafeCell::new(MaybeUninit::zeroed()),
        installed: AtomicBool::new(false),
        survived: AtomicU32::new(0),
        deferred_for: AtomicI32::new(0),
        details: UnsafeCell::new(MaybeUninit::zeroed()),
        looks: AtomicU32::new(0),
    }
}; WATCHED.len()];
/// How many signals are deferred.
static DEFERRED: AtomicU32 = AtomicU32::new(0);
/// The signal that the profile is being saved for, or 0.
static ENDING: AtomicI32 = AtomicI32::new(0);
/// 1 once a signal is about to end the process.
static DYING: AtomicU32 = AtomicU32::new(0);
static WITH_BACKTRACE: AtomicBool = AtomicBool::new(false);

fn handler_address() -> usize {
    on_signal as *const () as usize
}

fn set_action(signal: c_int, action: &libc::sigaction) {
    // SAFETY: every action set here names our handler, the default, or the program's own.
    unsafe { libc::sigaction(signal, action, null_mut()) };
}

impl Watch {
    fn previous(&self) -> libc::sigaction {
        // SAFETY: it starts as zeros, which is the default action.
        unsafe { (*self.previous.get()).assume_init() }
    }
}

pub fn install(settings: &Settings) {
    if !settings.flag(&SIGNALS) {
        return;
    }
    if settings.flag(&BACKTRACE) {
        // The first use loads the unwinder, which a handler must not do.
        stack::backtrace(&mut [null_mut(); 1]);
        WITH_BACKTRACE.store(true, Relaxed);
    }
    for ((signal, _, role), watch) in WATCHED.into_iter().zip(&WATCHES) {
        let previous = action_of(signal);
        let by_default = previous.sa_sigaction == libc::SIG_DFL;
        // Still `installed` from an earlier session, the program's handler may be chaining to ours.
        if previous.sa_sigaction == libc::SIG_IGN
            || (role == Role::Incidental && !by_default)
            || watch.installed.load(Acquire)
        {
            continue;
        }
        // SAFETY: our handler, which alone reads it, is not installed.
        unsafe { (*watch.previous.get()).write(previous) };
        let flags = if by_default {
            libc::SA_RESTART | libc::SA_ONSTACK
        } else {
            previous.sa_flags & !libc::SA_RESETHAND
        };
        watch.installed.store(true, Release);
        set_action(
            signal,
            &libc::sigaction {
                sa_sigaction: handler_address(),
                sa_flags: flags | libc::SA_SIGINFO,
                ..previous
            },
        );
    }
}

/// Puts back the actions from before, where the program has not set others since.
pub fn uninstall() {
    for ((signal, ..), watch) in WATCHED.into_iter().zip(&WATCHES) {
        if action_of(signal).sa_sigaction == handler_address() {
            set_action(signal, &watch.previous());
            watch.installed.store(false, Release);
        }
    }
}

/// The name of the signal that the profile is being saved for.
pub fn ending() -> Option<&'static str> {
    let signal = ENDING.load(Acquire);
    WATCHED
        .iter()
        .find(|watched| watched.0 == signal)
        .map(|watched| watched.1)
}

/// Keeps another thread from ending the process in its own way while a fatal signal is on its way.
pub fn wait_if_dying() {
    let _errno = Errno::save();
    futex::wait_until(
        &DYING,
        saver::SIGNAL_PATIENCE + Duration::from_secs(1),
        |dying| dying == 0,
    );
}

fn is_inside_library() -> bool {
    heap::is_held_by_this_thread() || Slot::current().is_some_and(Slot::is_inside)
}

extern "C" fn on_signal(signal: c_int, details: *mut libc::siginfo_t, context: *mut c_void) {
    let errno = Errno::save();
    let Some(index) = WATCHED.iter().position(|watched| watched.0 == signal) else {
        return;
    };
    let (role, watch) = (WATCHED[index].2, &WATCHES[index]);
    let (previous, current) = (watch.previous(), action_of(signal));
    // Otherwise the program has set a handler since, which calls the one that it found.
    let from_kernel = current.sa_sigaction == handler_address();
    let by_default = previous.sa_sigaction == libc::SIG_DFL;

    // Returning from a fault would only repeat it, so there the default stands however we were called.
    let is_fault = role == Role::Crash && signal != libc::SIGABRT;
    let fatal = by_default && (from_kernel || is_fault);

    let can_wait = role != Role::Crash && watch.looks.load(Acquire) < MAX_LOOKS;
    if can_wait && is_inside_library() {
        if from_kernel {
            return defer(
                watch,
                (current.sa_flags & libc::SA_SIGINFO != 0).then_some(details),
            );
        }
    } else if fatal || !is_fault || watch.survived.fetch_add(1, Relaxed) < MAX_SURVIVED {
        save_for(signal, fatal);
        if role == Role::Crash && WITH_BACKTRACE.swap(false, Relaxed) {
            stack::print_backtrace();
        }
    }
    watch.looks.store(0, Release);

    if fatal || from_kernel && previous.sa_flags & libc::SA_RESETHAND != 0 {
        set_action(
            signal,
            &libc::sigaction {
                sa_sigaction: libc::SIG_DFL,
                sa_flags: 0,
                ..previous
            },
        );
    }
    drop(errno);
    if fatal {
        // SAFETY: it is blocked until we return, and then ends the process where it was interrupted.
        unsafe { libc::raise(signal) };
    } else if !by_default {
        type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);
        // SAFETY: it is the program's handler; one that takes a single argument ignores the others.
        unsafe {
            std::mem::transmute::<usize, Handler>(previous.sa_sigaction)(signal, details, context)
        };
    }
}

fn save_for(signal: c_int, fatal: bool) {
    if DYING.fetch_max(fatal.into(), AcqRel) == 0 {
        ENDING.store(signal, Release);
    }
    if saver::can_be_asked() {
        let save = || saver::save(saver::SIGNAL_PATIENCE);
        Slot::current().map_or_else(save, |slot| slot.freeze_during(save));
    }
    if DYING.load(Acquire) == 0 {
        ENDING.store(0, Release);
    }
}

fn defer(watch: &Watch, details: Option<*mut libc::siginfo_t>) {
    // A second signal of one kind merges with the first, as it would in the kernel.
    if watch
        .deferred_for
        .compare_exchange(0, threads::current(), AcqRel, Acquire)
        .is_ok()
    {
        // SAFETY: this task now owns the cell, and the kernel filled `details`.
        unsafe {
            (*watch.details.get()).write(details.map_or_else(|| zeroed(), |details| *details))
        };
        DEFERRED.fetch_add(1, Release);
        saver::ring();
    }
}

/// Sends this thread the signals that came while it was inside the library, once it is outside.
#[inline(always)]
pub fn deliver_deferred() {
    std::sync::atomic::compiler_fence(std::sync::atomic::Ordering::SeqCst);
    if DEFERRED.load(Relaxed) != 0 {
        deliver_now();
    }
}

#[cold]
fn deliver_now() {
    if is_inside_library() {
        return;
    }
    let (_errno, task) = (Errno::save(), threads::current());
    for ((signal, ..), watch) in WATCHED
        .into_iter()
        .zip(&WATCHES)
        .filter(|entry| entry.1.deferred_for.load(Acquire) == task)
    {
        // SAFETY: this task owns the cell, which starts as zeros.
        let details = unsafe { (*watch.details.get()).assume_init() };
        if take_deferred(watch, task) {
            // SAFETY: a thread may send itself any details.
            unsafe {
                if libc::syscall(
                    libc::SYS_rt_tgsigqueueinfo,
                    std::process::id(),
                    task,
                    signal,
                    &raw const details,
                ) != 0
                {
                    libc::raise(signal);
                }
            }
        }
    }
}

fn take_deferred(watch: &Watch, task: threads::ThreadId) -> bool {
    let taken = watch
        .deferred_for
        .compare_exchange(task, 0, AcqRel, Acquire)
        .is_ok();
    DEFERRED.fetch_sub(taken.into(), Release);
    taken
}

/// For the saver: sends again the signals whose thread is stuck inside. Returns whether any waits.
pub fn force_overdue() -> bool {
    for ((signal, ..), watch) in WATCHED.into_iter().zip(&WATCHES) {
        let task = watch.deferred_for.load(Acquire);
        if task != 0
            && watch.looks.fetch_add(1, AcqRel) + 1 >= MAX_LOOKS
            && take_deferred(watch, task)
        {
            // SAFETY: it takes no pointer, and names a task of this process.
            unsafe { libc::syscall(libc::SYS_tgkill, std::process::id(), task, signal) };
        }
    }
    DEFERRED.load(Acquire) != 0
}

/// In the child of a fork: the parent's signals are not its own.
pub fn forget_deferred() {
    WATCHES
        .iter()
        .for_each(|watch| watch.deferred_for.store(0, Relaxed));
    DEFERRED.store(0, Relaxed);
    DYING.store(0, Relaxed);
}
