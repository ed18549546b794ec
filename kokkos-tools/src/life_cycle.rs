//! The life cycle: one session from each `initialize` to its `finalize`, or to the process's end.

use std::ffi::{OsString, c_int};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, Once};

use kroof_components::REGISTRY;
use kroof_core::component::Context;
use kroof_core::job::Job;
use kroof_core::lock;
use kroof_core::panics::{self, shield};
use kroof_core::recorder::{Clock, Run};
use kroof_core::settings::Settings;
use kroof_core::warnings::Warnings;
use kroof_process::signals::Blocked;

use crate::abi::Text;
use crate::describe::Description;
use crate::fencing::Fencing;
use crate::output::Output;
use crate::requests::{FINAL_PATIENCE, RUNNING, SIGNAL_PATIENCE};
use crate::session::{CURRENT, FORKED, Recorder, SESSIONS_ENDED, Session, current};
use crate::sys::clock::Ticks;
use crate::sys::loader::Library;
use crate::sys::program_state::ProgramState;
use crate::sys::{heap, process};
use crate::thread::{self, Slot};
use crate::{arguments, deferred, events, exports, forward, messages, saver, signals};

/// Initialisations that are not yet finalized. Its lock keeps the steps of the life cycle apart.
static OPEN: Mutex<u32> = Mutex::new(0);
static IN_SESSION: AtomicBool = AtomicBool::new(false);

/// Runs a step of the life cycle, during which signals are deferred.
fn step(action: impl FnOnce(&mut u32)) {
    let _state = ProgramState::save();
    let Some(slot) = Slot::mine().filter(|slot| !FORKED.load(Relaxed) && !slot.is_inside()) else {
        return;
    };
    slot.in_life_cycle.store(true, Relaxed);
    shield(|| action(&mut lock(&OPEN)));
    slot.in_life_cycle.store(false, Relaxed);
    deferred::deliver();
}

/// Runs `action` on the running session, if there is one.
pub fn with(action: impl FnOnce(&Session)) {
    step(|_| current().as_deref().map_or((), action));
}

/// `caller` is an address inside Kokkos, or 0.
pub fn initialize(position: c_int, interface_version: u64, caller: usize) {
    step(|open| {
        prepare_process();
        *open += 1;
        if let Some(session) = current() {
            return session.run.warnings().count("nested_initialize", || {
                "Kokkos was initialised again before it was finalized, as when a program holds two copies; both share this profile".into()
            });
        }
        let kokkos = Library::holding(caller).unwrap_or(Library::program());
        let session = start(interface_version, kokkos, Vec::new());
        forward::load(
            position,
            &session.description.command,
            session.run.warnings(),
        );
    });
    events::attach();
}

fn prepare_process() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        panics::record_silently();
        // Handlers of ours stay registered, so a `dlclose` must not unmap them.
        Library::holding(prepare_process as *const () as usize);
        kroof_instruction_counter::set_hooks(&exports::addresses());
        process::at_fork(before_fork, after_fork_in_parent, after_fork_in_child);
    });
}

fn start(
    interface_version: u64,
    kokkos: Library,
    arguments: Vec<(String, String)>,
) -> Arc<Session> {
    let clock = Ticks::start();
    let given = arguments
        .iter()
        .map(|(name, value)| (OsString::from(name), OsString::from(value)));
    let settings = Arc::new(Settings::from_variables(
        std::env::vars_os().chain(given),
        REGISTRY,
    ));
    messages::configure(&settings);
    let job = Job::detect(&settings);
    let warnings = Arc::new(Warnings::announced_by(if job.rank.unwrap_or(0) == 0 {
        messages::inform
    } else {
        |_| {}
    }));
    for problem in settings.problems() {
        warnings.add(problem.code, &problem.message);
    }
    let description = Description::new(kokkos, SESSIONS_ENDED.load(Relaxed));
    let output = Output::prepare(&settings, &job, &warnings);

    // Before the components, so that the counters, which new threads inherit, leave this one out.
    let has_saver = saver::start(&settings, &job, &warnings);
    let fencing = Fencing::new(&settings);
    let context = Context {
        settings: Arc::clone(&settings),
        warnings,
        job,
    };
    let run =
        Arc::new(Run::open(context, REGISTRY, description.program()).heeding(heap::is_exhausted));
    let session = Arc::new(Session {
        run,
        clock,
        interface_version,
        fencing,
        description,
        output,
        start: clock.now(),
        end: AtomicU64::new(0),
        finalized: AtomicBool::new(false),
        exiting: AtomicBool::new(false),
        retired: Mutex::default(),
        arguments,
        kokkos,
    });
    *lock(&CURRENT) = Some(Arc::clone(&session));
    IN_SESSION.store(true, Release);
    // After the components, so that it runs while the libraries that they loaded still work.
    process::at_exit(exports::at_exit);
    if has_saver {
        signals::install(&settings);
    }
    session
}

/// Kokkos passes the tool's arguments only after `initialize`, so new settings start the session anew.
pub fn take_arguments(words: &[Text]) {
    step(|_| {
        let Some(earlier) = current() else { return };
        let words: Vec<_> = words.iter().map(Text::decoded).collect();
        let (given, unknown) = arguments::parse(&words);
        let mut session = Arc::clone(&earlier);
        if !earlier.arguments.ends_with(&given) {
            end(&earlier, Ending::Discard);
            session = start(
                earlier.interface_version,
                earlier.kokkos,
                [earlier.arguments.clone(), given].concat(),
            );
            session.fencing.inherit(&earlier.fencing);
            session.description.inherit(&earlier.description);
        }
        // With other tools listed, the rest may be theirs.
        for message in unknown.into_iter().filter(|_| !forward::is_active()) {
            session.run.warnings().add("unknown_argument", message);
        }
    });
    events::attach();
}

pub fn finalize() {
    signals::wait_if_dying();
    step(|open| {
        let Some(session) = current() else { return };
        *open -= 1;
        session.finalized.store(true, Release);
        if *open == 0 {
            end(&session, Ending::Save);
            SESSIONS_ENDED.fetch_add(1, Relaxed);
        } else {
            // There is no telling whose fence this was, and a finalized Kokkos must not be fenced.
            session.fencing.set_function(None);
            saver::save(FINAL_PATIENCE);
        }
    });
    signals::wait_if_dying();
}

/// Ends the session without a profile, as when the user asked only for help.
pub fn discard() {
    step(|open| {
        if let Some(session) = current() {
            *open = 0;
            end(&session, Ending::Discard);
        }
    });
}

#[derive(PartialEq, Eq)]
enum Ending {
    Save,
    Discard,
}

fn end(session: &Arc<Session>, ending: Ending) {
    saver::pin(Some(Arc::clone(session)));
    // From here on no thread attaches, and none that is attached goes unvisited.
    *lock(&CURRENT) = None;
    let saving = saver::hold_off();
    for slot in thread::recording() {
        let Some(mut recorder) = slot.detach() else {
            continue;
        };
        if !slot.is_mine() {
            recorder.drop_probes();
        }
        recorder.close_all();
        lock(&session.retired).push(recorder);
    }
    let now = session.clock.now();
    session.run.close_sections(now);
    session.end.store(now, Release);
    session.run.stop();
    drop(saving);
    match ending {
        Ending::Save => saver::save(FINAL_PATIENCE),
        Ending::Discard => session.output.discard(),
    }
    saver::stop();
    signals::uninstall();
    IN_SESSION.store(false, Release);
}

/// `exit()` was called. The session goes on without its components, since a later exit handler may
/// still run kernels and finalize.
pub fn exit() {
    signals::wait_if_dying();
    if FORKED.load(Relaxed) || !IN_SESSION.load(Acquire) {
        return;
    }
    if let Some(slot) = Slot::current().filter(|slot| slot.is_inside()) {
        // The program's own signal handler has interrupted a hook, which will never go on.
        saver::note_exit();
        return slot.freeze_during(|| saver::save(SIGNAL_PATIENCE));
    }
    step(|_| {
        let Some(session) = current().filter(|session| !session.exiting.swap(true, Release)) else {
            return;
        };
        for slot in thread::recording() {
            let finish = if slot.is_mine() {
                Recorder::finish_probes
            } else {
                Recorder::drop_probes
            };
            slot.change(|state| state.recorder.as_mut().map(finish));
        }
        session.run.stop();
        saver::save(FINAL_PATIENCE);
    });
    signals::wait_if_dying();
}

/// The signal mask of the thread that forks, while it holds the heap.
static FORKING: Mutex<Option<Blocked>> = Mutex::new(None);

/// A signal that came meanwhile would be deferred, and the child would then forget it.
extern "C" fn before_fork() {
    if !heap::is_held_by_this_thread() {
        let blocked = Blocked::all();
        heap::hold();
        *lock(&FORKING) = Some(blocked);
    }
}

extern "C" fn after_fork_in_parent() {
    let blocked = lock(&FORKING).take();
    if blocked.is_some() {
        heap::release();
    }
}

/// The profile belongs to the parent, and the child has no saver.
extern "C" fn after_fork_in_child() {
    if IN_SESSION.swap(false, Relaxed) {
        FORKED.store(true, Relaxed);
        thread::forget_all();
        signals::forget();
        RUNNING.store(0, Release);
    }
    after_fork_in_parent();
}
