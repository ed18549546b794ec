//! The thread that writes every profile: at checkpoints, and when asked.
//!
//! Asking takes only atomics and futexes, so that a signal handler can do it.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use kroof_core::job::Job;
use kroof_core::lock;
use kroof_core::profile::Profile;
use kroof_core::recorder::{Clock, Snapshot};
use kroof_core::settings::{CHECKPOINT, Settings};
use kroof_core::warnings::Warnings;
use kroof_process::{signals::Blocked, threads};

use crate::session::{self, Session};
use crate::sys::{futex, process};
use crate::{messages, signals, thread};

/// How long the program waits for its last save, and a signal handler for its own. Slurm's SIGKILL
/// follows its SIGTERM after 30 seconds.
pub const FINAL_PATIENCE: Duration = Duration::from_secs(300);
pub const SIGNAL_PATIENCE: Duration = Duration::from_secs(20);

const SHORTEST_PERIOD: f64 = 0.01;
/// How often the thread looks around while something other than a request may need it.
const WATCH_PERIOD: Duration = Duration::from_millis(100);

/// Rises whenever the thread has something to look at.
static BELL: AtomicU32 = AtomicU32::new(0);
static REQUESTED: AtomicU32 = AtomicU32::new(0);
static SERVED: AtomicU32 = AtomicU32::new(0);
/// The number of the thread that is to run; each start and stop raises it.
static WANTED: AtomicU32 = AtomicU32::new(0);
/// The number of the thread that runs, or 0.
static RUNNING: AtomicU32 = AtomicU32::new(0);
static TASK: AtomicI32 = AtomicI32::new(0);
static MAIN_THREAD_ENDED: AtomicBool = AtomicBool::new(false);
static EXITED_IN_HOOK: AtomicBool = AtomicBool::new(false);
/// A session that is ending, and so no longer current.
static PINNED: Mutex<Option<Arc<Session>>> = Mutex::new(None);
/// Held while the recorders are read, or moved.
static READING: Mutex<()> = Mutex::new(());

/// Starts the thread, and returns whether it runs.
pub fn start(settings: &Settings, job: &Job, warnings: &Warnings) -> bool {
    let period = settings
        .number(&CHECKPOINT)
        .filter(|&seconds| seconds > 0.0)
        .map(|seconds| seconds.max(SHORTEST_PERIOD));
    // Steps of the golden ratio spread any number of ranks evenly over the period.
    let offset = (f64::from(job.rank.unwrap_or(0)) * 0.618_033_988_749_895).fract();
    let first =
        period.map(|seconds| Instant::now() + Duration::from_secs_f64(seconds * (1.0 - offset)));
    let number = WANTED.fetch_add(1, AcqRel) + 1;
    let spawned = {
        let _blocked = Blocked::all();
        let period = Duration::from_secs_f64(period.unwrap_or(0.0));
        threads::spawn(c"kroof-saver", move || serve(number, first, period))
    };
    match spawned {
        Ok(_) => futex::wait_until(&RUNNING, SIGNAL_PATIENCE, |running| running == number),
        Err(error) => {
            warnings.add("no_saver", format!("there will be no checkpoint and no profile on a signal, since no thread could start: {error}"));
            false
        }
    }
}

pub fn stop() {
    WANTED.fetch_add(1, AcqRel);
    RUNNING.store(0, Release);
    ring();
    pin(None);
}

/// In the child of a fork, which has no such thread.
pub fn forget() {
    RUNNING.store(0, Release);
}

pub fn pin(session: Option<Arc<Session>>) {
    *lock(&PINNED) = session;
}

/// Keeps a save from seeing recorders twice, or not at all, while they are moved.
pub fn hold_off() -> MutexGuard<'static, ()> {
    lock(&READING)
}

/// Saves the profile, and waits up to `patience` for that.
pub fn save(patience: Duration) {
    if RUNNING.load(Acquire) == 0 {
        // No handler is installed without the thread, so this is ordinary code.
        let blocked = Blocked::all();
        save_now(true);
        return blocked.discard(libc::SIGXFSZ);
    }
    let ticket = REQUESTED.fetch_add(1, AcqRel).wrapping_add(1);
    ring();
    if !futex::wait_until(&SERVED, patience, |served| {
        served.wrapping_sub(ticket).cast_signed() >= 0
    }) {
        process::write_error(
            "kroof: gave up waiting for the profile to be written; any earlier checkpoint stands\n",
        );
    }
}

/// Whether [`save`] has another thread to ask.
pub fn can_be_asked() -> bool {
    RUNNING.load(Acquire) != 0 && TASK.load(Relaxed) != threads::current()
}

/// Has the thread look around.
pub fn ring() {
    BELL.fetch_add(1, Release);
    futex::wake(&BELL);
}

/// After `pthread_exit` in `main`, the process ends with its last thread, which must not be ours.
pub fn note_main_thread_ended() {
    MAIN_THREAD_ENDED.store(true, Relaxed);
    ring();
}

/// Says that `exit()` was called where the session could not be told.
pub fn note_exit() {
    EXITED_IN_HOOK.store(true, Release);
}

fn serve(number: u32, mut checkpoint: Option<Instant>, period: Duration) {
    TASK.store(threads::current(), Relaxed);
    RUNNING.store(number, Release);
    futex::wake(&RUNNING);
    loop {
        let bell = BELL.load(Acquire);
        if WANTED.load(Acquire) != number {
            // A signal handler may have asked just as the run ended.
            SERVED.store(REQUESTED.load(Acquire), Release);
            return futex::wake(&SERVED);
        }
        let requested = REQUESTED.load(Acquire);
        if requested != SERVED.load(Relaxed) {
            save_now(true);
            SERVED.store(requested, Release);
            futex::wake(&SERVED);
        } else if let Some(due) = checkpoint.filter(|&due| due <= Instant::now()) {
            let started = Instant::now();
            save_now(false);
            // However short the period, saving takes at most half of the time.
            checkpoint = Some((due + period).max(Instant::now() + started.elapsed()));
        }
        let alone = MAIN_THREAD_ENDED.load(Relaxed);
        if alone && threads::count().is_none_or(|threads| threads <= 2) {
            return RUNNING.store(0, Release);
        }
        let watching = signals::force_overdue() || alone;
        let until_checkpoint = checkpoint.map_or(FINAL_PATIENCE, |due| {
            due.saturating_duration_since(Instant::now())
        });
        futex::wait_until(
            &BELL,
            until_checkpoint.min(if watching {
                WATCH_PERIOD
            } else {
                Duration::MAX
            }),
            |now| now != bell,
        );
    }
}

fn save_now(requested: bool) {
    let save = || {
        let Some(session) = lock(&PINNED).clone().or_else(session::current) else {
            return;
        };
        let leaving = session.exiting.load(Acquire)
            || session.end.load(Acquire) != 0
            || signals::ending().is_some();
        if !requested && leaving {
            return;
        }
        // A thread that is stopped inside a component may hold its lock: first save what is safe.
        if thread::all().any(thread::Slot::is_frozen)
            && let Some(profile) = snapshot(&session, requested, false)
        {
            session.output.save(&session, &profile);
        }
        let Some(profile) = snapshot(&session, requested, true) else {
            return;
        };
        let path = session.output.save(&session, &profile);
        if let Some(path) = &path {
            session.run.save_beside(path);
        }
        if requested {
            messages::saved(&profile, path.as_deref(), &session.run.context().settings);
        }
    };
    if std::panic::catch_unwind(save).is_err() {
        messages::warn(
            "an internal error kept the profile from being saved; please report this to kroof's developers",
        );
    }
}

/// None for a checkpoint that would miss a thread, since the last one is better.
fn snapshot(session: &Session, requested: bool, with_components: bool) -> Option<Profile> {
    let mut snapshot = Snapshot::new(&session.clock);
    let reading = hold_off();
    for slot in thread::all().filter(|slot| slot.recording.load(Acquire)) {
        if slot
            .visit(|state| {
                state
                    .recorder
                    .as_ref()
                    .map(|recorder| snapshot.add(recorder))
            })
            .is_none()
        {
            if !requested {
                return None;
            }
            session.run.warnings().count("thread_missing", || {
                "a thread stayed inside kroof for too long, and its calls are missing".into()
            });
        }
    }
    lock(&session.retired)
        .iter()
        .for_each(|recorder| snapshot.add(recorder));
    drop(reading);
    if !with_components {
        snapshot.leave_out_components();
    }
    let end = Some(session.end.load(Acquire))
        .filter(|&end| end != 0)
        .unwrap_or_else(|| session.clock.now());
    let mut profile = snapshot.finish(&session.run, session.start, end, |report| {
        note_ending(session, &mut report.profile);
        session.fencing.report(report);
        session.description.fill(report, session.run.context());
    });
    session
        .description
        .complete(&mut profile, session.run.context());
    Some(profile)
}

fn note_ending(session: &Session, profile: &mut Profile) {
    let exiting = session.exiting.load(Acquire) || EXITED_IN_HOOK.load(Acquire);
    let signal = signals::ending().filter(|_| session.end.load(Acquire) == 0);
    profile.complete =
        session.finalized.load(Acquire) && signal.is_none() && profile.running.is_empty();
    let otherwise = if profile.complete {
        "finalize"
    } else if exiting {
        "exit"
    } else {
        "checkpoint"
    };
    profile.ended_by = signal.unwrap_or(otherwise).into();
}
