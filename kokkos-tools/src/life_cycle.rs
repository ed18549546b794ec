//! The life cycle: one session from each `initialize` to its `finalize`, or to the process's end.

use std::borrow::Cow;
use std::ffi::OsString;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::sync::{Arc, Mutex};

use kroof_components::REGISTRY;
use kroof_core::component::{Context, Reach, Unavailable};
use kroof_core::job::Job;
use kroof_core::lock;
use kroof_core::panics::shield;
use kroof_core::recorder::{Clock, Names, Run};
use kroof_core::settings::{SIGNALS, Settings};
use kroof_core::warnings::Warnings;
use kroof_process::modules::program_is_static;

use crate::describe::{Declared, Description, EVENTS_OUTSIDE_RUN, LOST_EVENTS};
use crate::fencing::Fencing;
use crate::output::Output;
use crate::requests::{FINAL_PATIENCE, SIGNAL_PATIENCE};
use crate::session::{CURRENT, Host, Recorder, SESSIONS_ENDED, Session, current};
use crate::sys::clock::Ticks;
use crate::sys::per_process::PerProcess;
use crate::sys::program_state::ProgramState;
use crate::sys::{heap, process};
use crate::thread::{self, Slot};
use crate::{arguments, deferred, interposed, messages, saver, signals};

/// Initialisations that are not yet finalized. Its lock keeps the steps of the life cycle apart.
static OPEN: PerProcess<u32> = PerProcess::new();
/// The process that has a session, or 0. Not every child of it runs the handlers for a fork.
static IN_SESSION: AtomicU32 = AtomicU32::new(0);

/// Runs a step of the life cycle, during which signals are deferred.
pub fn step(action: impl FnOnce(&mut u32)) {
    let _state = ProgramState::save();
    let Some(slot) = Slot::mine().filter(|slot| !slot.is_inside()) else {
        return;
    };
    slot.in_life_cycle.store(true, Relaxed);
    shield(|| action(&mut OPEN.lock()));
    slot.in_life_cycle.store(false, Relaxed);
    deferred::deliver();
}

/// Runs `action` on the running session, if there is one.
pub fn with(action: impl FnOnce(&Session)) {
    step(|_| current().as_deref().map_or((), action));
}

pub fn initialize(host: Host) {
    step(|open| {
        *open += 1;
        match current() {
            Some(session) => session.run.warnings().count("nested_initialize", || {
                "Kokkos was initialised again before it was finalized, as when a program holds two copies; both share this profile".into()
            }),
            None => drop(start(host, Vec::new(), None)),
        }
    });
}

/// A session, with a copy of what its locks guard, taken before a fork.
pub struct Parent {
    session: Arc<Session>,
    names: Names,
    declared: Declared,
}

impl Parent {
    pub fn of(session: Arc<Session>) -> Self {
        Self {
            names: session.run.names(),
            declared: session.description.declared(),
            session,
        }
    }
}

/// Starts a forked child's session, if `claim` gives its parent, and whether kroof was at work during the fork.
pub fn resume(claim: impl FnOnce() -> Option<(Arc<Parent>, bool)>) {
    step(|open| {
        let Some((parent, was_busy)) = claim() else {
            return;
        };
        let Parent {
            session: parent,
            names,
            declared,
        } = &*parent;
        *open = 1;
        for count in [&EVENTS_OUTSIDE_RUN, &LOST_EVENTS] {
            count.store(0, Relaxed);
        }
        let reach = if was_busy { Reach::Run } else { Reach::Process };
        let session = start(parent.host, parent.arguments.clone(), Some((parent, reach)));
        session.run.inherit(names);
        session.fencing.inherit(&parent.fencing);
        session.description.inherit(declared.clone());
    });
}

/// Those of the environment, with `arguments` on top.
pub fn settings(arguments: &[(String, String)]) -> Settings {
    let given =
        (arguments.iter()).map(|(name, value)| (OsString::from(name), OsString::from(value)));
    Settings::from_variables(std::env::vars_os().chain(given), REGISTRY)
}

/// The settings and the place of this process, and what its components must do without.
fn context(arguments: &[(String, String)], parent: Option<(&Session, Reach)>) -> Context {
    let warnings = Arc::new(Warnings::announced_by(messages::inform));
    if let Some((parent, reach)) = parent {
        let mut context = parent.run.context().clone();
        context
            .job
            .forked_from
            .get_or_insert(parent.description.pid);
        let why = Unavailable::new(
            "this process was forked while Kokkos was initialised",
            "initialise Kokkos after the fork, or spawn the workers",
        );
        let limit = context
            .limit
            .filter(|it| it.0 < reach)
            .or(Some((reach, why)));
        return Context {
            warnings,
            limit,
            ..context
        };
    }
    let settings = Arc::new(settings(arguments));
    let why = || {
        Unavailable::new(
            "the program is linked statically",
            "link it without -static",
        )
    };
    Context {
        job: Job::detect(&settings),
        limit: program_is_static().then(|| (Reach::Run, why())),
        settings,
        warnings,
    }
}

pub fn start(
    host: Host,
    arguments: Vec<(String, String)>,
    parent: Option<(&Session, Reach)>,
) -> Arc<Session> {
    let clock = Ticks::start();
    let context = context(&arguments, parent);
    let Context {
        settings,
        warnings,
        job,
        ..
    } = &context;
    messages::configure(settings, job);
    for problem in settings.problems() {
        warnings.add(problem.code, &problem.message);
    }
    let description = Description::new(host.kokkos, SESSIONS_ENDED.load(Relaxed));
    // Before the components, so that the counters, which new threads inherit, leave these two out.
    let output = Output::prepare(settings, job, warnings, parent.map(|it| &it.0.output));
    let watches = saver::start(settings, job, warnings) && settings.flag(&SIGNALS);
    messages::speak_if(|| messages::speaks() && output.claim_voice(job));
    let fencing = Fencing::new(settings);
    let run = Run::open(context, REGISTRY, description.program()).heeding(heap::is_exhausted);
    // After the components, so that it runs while the libraries that they loaded still work.
    process::at_exit(host.at_exit);
    if watches {
        signals::install(&run.context().settings);
        interposed::install(description.began_with_threads() && parent.is_none());
    }
    let session = Arc::new(Session {
        run: Arc::new(run),
        clock,
        host,
        fencing,
        description,
        output,
        start: clock.now(),
        end: AtomicU64::new(0),
        finalized: AtomicBool::new(false),
        exiting: AtomicBool::new(false),
        retired: Mutex::default(),
        arguments,
    });
    *CURRENT.lock() = Some(Arc::clone(&session));
    IN_SESSION.store(std::process::id(), Release);
    session
}

/// Kokkos passes the tool's arguments only after `initialize`, so new settings start the session anew.
/// Returns the places of the words that were kroof's. With `are_shared`, the rest may be other tools'.
pub fn take_arguments(words: &[Cow<str>], are_shared: bool) -> Vec<usize> {
    let mut taken = Vec::new();
    step(|_| {
        let Some(earlier) = current() else { return };
        let parsed = arguments::parse(words, are_shared);
        taken = parsed.taken;
        let mut session = Arc::clone(&earlier);
        if !earlier.arguments.ends_with(&parsed.given) {
            end(&earlier, Ending::Discard);
            session = start(
                earlier.host,
                [earlier.arguments.clone(), parsed.given].concat(),
                None,
            );
            session.fencing.inherit(&earlier.fencing);
            session.description.inherit(earlier.description.declared());
        }
        for message in parsed.mistakes {
            session.run.warnings().add("unknown_argument", message);
        }
    });
    taken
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
pub enum Ending {
    Save,
    Discard,
}

pub fn end(session: &Arc<Session>, ending: Ending) {
    saver::pin(Some(Arc::clone(session)));
    // From here on no thread attaches, and none that is attached goes unvisited.
    *CURRENT.lock() = None;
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
    session.run.close(now);
    session.end.store(now, Release);
    session.run.stop();
    drop(saving);
    match ending {
        Ending::Save => saver::save(FINAL_PATIENCE),
        Ending::Discard => session.output.discard(),
    }
    IN_SESSION.store(0, Release);
    saver::stop();
    session.output.files.stop();
    signals::uninstall();
}

fn is_in_session() -> bool {
    IN_SESSION.load(Acquire) == std::process::id()
}

/// `exit()` was called. The session goes on without its components, since a later exit handler may
/// still run kernels and finalize.
pub fn exit() {
    signals::wait_if_dying();
    if !is_in_session() {
        return;
    }
    saver::note_exit();
    if let Some(slot) = Slot::current().filter(|slot| slot.is_inside()) {
        // The program's own signal handler has interrupted a hook, which will never go on.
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

/// In the child of a fork: the session is the parent's.
pub fn forget() {
    OPEN.forget();
    CURRENT.forget();
    IN_SESSION.store(0, Relaxed);
    SESSIONS_ENDED.store(0, Relaxed);
}
