//! The thread that writes every profile: at checkpoints, and when asked. In between it looks for
//! pauses, and sends the beats that keep a long call from going untimed.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, MutexGuard};
use std::time::{Duration, Instant};

use kroof_core::job::Job;
use kroof_core::profile::Profile;
use kroof_core::recorder::{Clock, Snapshot};
use kroof_core::settings::{CHECKPOINT, Settings};
use kroof_core::warnings::Warnings;
use kroof_core::{lock, panics};
use kroof_process::{procfs, signals::Blocked, threads};

use crate::pauses::Pauses;
use crate::requests::{self, BELL, FINAL_PATIENCE, RUNNING, SIGNAL_PATIENCE};
use crate::session::{self, Session};
use crate::state::State;
use crate::sys::per_process::PerProcess;
use crate::sys::{heap, process, sync};
use crate::{deferred, messages, signals, thread};

const SHORTEST_PERIOD: f64 = 0.01;
/// How often the thread looks around while something other than a request may need it.
const WATCH_PERIOD: Duration = Duration::from_millis(100);

/// The time between beats is this part of the run so far, within these bounds.
const PART_OF_RUN: u32 = 200;
const BEAT_PERIODS: [Duration; 2] = [Duration::from_millis(2), Duration::from_millis(250)];

/// The number of the thread that is to run; each start and stop raises it.
static WANTED: AtomicU32 = AtomicU32::new(0);
static HAS_EXITED: AtomicBool = AtomicBool::new(false);
static IS_SAVING: AtomicBool = AtomicBool::new(false);
/// A session that is ending, and so no longer current.
static PINNED: PerProcess<Option<Arc<Session>>> = PerProcess::new();
/// Held while the recorders are read, or moved.
static READING: PerProcess<()> = PerProcess::new();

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
        // The faults too: one that is sent to the process must reach a thread that can ask for a save.
        let _blocked = Blocked::all();
        let period = Duration::from_secs_f64(period.unwrap_or(0.0));
        threads::spawn(c"kroof-saver", move || serve(number, first, period))
    };
    match spawned {
        Ok(_) => sync::wait_until(&RUNNING, SIGNAL_PATIENCE, |running| running == number),
        Err(error) => {
            warnings.add("no_saver", format!("there will be no checkpoint and no profile unless Kokkos is finalized, since no thread could start: {error}"));
            false
        }
    }
}

pub fn stop() {
    WANTED.fetch_add(1, AcqRel);
    RUNNING.store(0, Release);
    requests::ring();
    pin(None);
}

pub fn pin(session: Option<Arc<Session>>) {
    *PINNED.lock() = session;
}

pub fn is_saving() -> bool {
    IS_SAVING.load(Acquire)
}

/// In the child of a fork.
pub fn forget() {
    PINNED.forget();
    READING.forget();
    IS_SAVING.store(false, Relaxed);
    HAS_EXITED.store(false, Relaxed);
    requests::forget();
}

/// Keeps a save from seeing recorders twice, or not at all, while they are moved.
pub fn hold_off() -> MutexGuard<'static, ()> {
    READING.lock()
}

/// Saves the profile, and waits up to `patience` for that.
pub fn save(patience: Duration) {
    if !requests::save(patience) {
        // No handler is installed without the thread, so this is ordinary code.
        let blocked = Blocked::all();
        save_now(true);
        blocked.discard(libc::SIGXFSZ);
    }
}

/// Says that the process is exiting, even where the session cannot be told. Returns whether that is news.
pub fn note_exit() -> bool {
    signals::note_exit();
    !HAS_EXITED.swap(true, AcqRel)
}

/// The process is about to end without its exit handlers. Any signal handler may do that, so this only asks the saver.
pub fn save_before_vanishing() {
    if signals::is_watched() && !heap::is_held_by_this_thread() && note_exit() {
        requests::save_in_handler();
    }
}

fn serve(number: u32, mut checkpoint: Option<Instant>, period: Duration) {
    requests::THREAD.store(threads::current(), Relaxed);
    RUNNING.store(number, Release);
    sync::wake(&RUNNING);
    let (mut pauses, began) = (Pauses::default(), Instant::now());
    let (mut watched, mut is_leaderless) = (began, false);
    loop {
        let bell = BELL.load(Acquire);
        if WANTED.load(Acquire) != number {
            // A signal handler may have asked just as the run ended.
            requests::serve(|| ());
            return;
        }
        if !requests::serve(|| save_now(true))
            && let Some(due) = checkpoint.filter(|&due| due <= Instant::now())
        {
            let started = Instant::now();
            save_now(false);
            // However short the period, saving takes at most half of the time.
            checkpoint = Some((due + period).max(Instant::now() + started.elapsed()));
        }
        // After `pthread_exit` in `main`, the process ends with the program's last thread.
        if watched.elapsed() >= WATCH_PERIOD {
            (watched, is_leaderless) = (Instant::now(), procfs::main_thread_has_ended());
        }
        let is_deserted = |it: Arc<Session>| it.output.files.run(threads::only_own_are_left);
        if is_leaderless && session::current().is_some_and(is_deserted) {
            RUNNING.store(0, Release);
            process::exit();
        }
        let mut sleep = checkpoint.map_or(FINAL_PATIENCE, |due| {
            due.saturating_duration_since(Instant::now())
        });
        sleep = sleep.min((began.elapsed() / PART_OF_RUN).clamp(BEAT_PERIODS[0], BEAT_PERIODS[1]));
        pauses.look();
        if deferred::force_overdue() || is_leaderless {
            sleep = sleep.min(WATCH_PERIOD);
        }
        // Last, since this thread may have taken the core of one that launches.
        if let Some(session) = session::current() {
            thread::beat(session.clock.now());
        }
        sync::wait_until(&BELL, sleep, |now| now != bell);
    }
}

fn save_now(requested: bool) {
    let save = || {
        let Some(session) = PINNED.lock().clone().or_else(session::current) else {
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
            session.output.save(session.run.context(), &profile);
        }
        let Some(profile) = snapshot(&session, requested, true) else {
            return;
        };
        let path = session.output.save(session.run.context(), &profile);
        if let Some(path) = &path {
            session.output.files.run(|| session.run.save_beside(path));
        }
        if requested {
            let context = session.run.context();
            messages::speak_if(|| !messages::speaks() && session.output.claim_voice(&context.job));
            messages::saved(&profile, path.as_deref(), &context.settings);
        }
    };
    IS_SAVING.store(true, Release);
    if let Err(why) = panics::catch(save) {
        messages::warn(&format!("the save failed: {why}"));
    }
    IS_SAVING.store(false, Release);
}

/// None for a checkpoint that would miss a thread, since the last one is better.
fn snapshot(session: &Session, requested: bool, with_components: bool) -> Option<Profile> {
    let mut snapshot = Snapshot::new(&session.clock, session.start);
    let reading = hold_off();
    if let end @ 1.. = session.end.load(Acquire) {
        snapshot.end_at(end);
    }
    for slot in thread::recording() {
        let add = |state: &State| state.recorder.iter().for_each(|one| snapshot.add(one));
        if slot.inspect(add).is_none() {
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
    let (files, description, context) = (
        &session.output.files,
        &session.description,
        session.run.context(),
    );
    let mut profile = snapshot.finish(&session.run, session.clock.now(), |report| {
        note_ending(session, &mut report.profile);
        session.fencing.report(report);
        files.run(|| description.fill(&mut report.profile, context));
    });
    files.run(|| description.complete(&mut profile, context));
    Some(profile)
}

fn note_ending(session: &Session, profile: &mut Profile) {
    let exiting = session.exiting.load(Acquire) || HAS_EXITED.load(Acquire);
    let signal = signals::ending().filter(|_| session.end.load(Acquire) == 0);
    let is_finalized = session.finalized.load(Acquire) && profile.running.is_empty();
    // It is the parent that finalizes Kokkos.
    let is_in_order = match signal {
        Some(_) => {
            signals::WAS_DISMISSED.load(Acquire)
                && !thread::all().any(|it| it.in_host_kernel.load(Relaxed))
        }
        None => exiting,
    };
    let is_workers_end = is_in_order && session.run.context().job.forked_from.is_some();
    profile.complete = signal.is_none() && is_finalized || is_workers_end;
    let otherwise = match (is_finalized, exiting) {
        (true, _) => "finalize",
        (_, true) => "exit",
        _ => "checkpoint",
    };
    profile.ended_by = signal.unwrap_or(otherwise).into();
}
