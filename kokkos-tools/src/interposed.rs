//! The C library's functions that the program calls through kroof, so that no ending loses the profile.

use std::ffi::{CStr, c_int};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use kroof_process::imports::{self, Replacement};
use libc::{sigaction, sighandler_t};

use crate::sys::loader::Library;
use crate::sys::signal_stack;
use crate::{saver, signals};

/// Whether OpenMP's workers may be older than the replacement of `pthread_create`.
static TEAM_IS_OLDER: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    /// What `signal` is called in strict ISO C.
    fn __sysv_signal(signal: c_int, handler: sighandler_t) -> sighandler_t;
    fn _Exit(status: c_int) -> !;
}

/// Replaces them for good. Outside a session they only pass each call on.
pub fn install(has_other_threads: bool) {
    TEAM_IS_OLDER.store(has_other_threads, Relaxed);
    let replacement = |name: &'static CStr, original: *const (), ours: *const ()| Replacement {
        name,
        original: original as usize,
        ours: ours as usize,
    };
    let replacements = [
        replacement(c"_exit", libc::_exit as _, vanish as _),
        replacement(c"_Exit", _Exit as _, vanish as _),
        replacement(c"daemon", libc::daemon as _, daemon as _),
        replacement(c"sigaction", sigaction as _, set_action as _),
        replacement(c"signal", libc::signal as _, set_handler as _),
        replacement(c"__sysv_signal", __sysv_signal as _, set_handler_once as _),
        replacement(
            c"pthread_create",
            libc::pthread_create as _,
            signal_stack::create_thread as _,
        ),
    ];
    let stand_in = |it: &Replacement| Some((it.name.to_str().ok()?, it.ours));
    kroof_instruction_counter::set_stand_ins(replacements.iter().filter_map(stand_in).collect());
    // SAFETY: each passes its call on, and the library is never unloaded.
    unsafe { imports::replace(&replacements) };
}

#[inline(always)]
pub fn team_lacks_stacks() -> bool {
    TEAM_IS_OLDER.load(Relaxed)
}

/// Before a kernel of OpenMP, which would wake the same team; or with none, to let that be.
pub fn settle_team(kokkos: Option<Library>) {
    if TEAM_IS_OLDER.swap(false, Relaxed) {
        kokkos.into_iter().for_each(signal_stack::provide_to_team);
    }
}

extern "C" fn vanish(status: c_int) -> ! {
    saver::save_before_vanishing();
    // SAFETY: the program's own call.
    unsafe { libc::_exit(status) }
}

/// Its parent leaves by the C library's own `_exit`.
extern "C" fn daemon(keeps_folder: c_int, keeps_files: c_int) -> c_int {
    saver::save_before_vanishing();
    // SAFETY: as above.
    unsafe { libc::daemon(keeps_folder, keeps_files) }
}

unsafe extern "C" fn set_action(
    signal: c_int,
    new: *const sigaction,
    old: *mut sigaction,
) -> c_int {
    // SAFETY: the program's own call.
    signals::unseen(signal, || unsafe { sigaction(signal, new, old) })
}

unsafe extern "C" fn set_handler(signal: c_int, handler: sighandler_t) -> sighandler_t {
    // SAFETY: as above.
    signals::unseen(signal, || unsafe { libc::signal(signal, handler) })
}

unsafe extern "C" fn set_handler_once(signal: c_int, handler: sighandler_t) -> sighandler_t {
    // SAFETY: as above.
    signals::unseen(signal, || unsafe { __sysv_signal(signal, handler) })
}
