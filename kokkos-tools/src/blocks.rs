//! Sessions that the program begins and ends, as the Python package does for each `with` block.
//!
//! Once the library stands by, Kokkos's `initialize` and `finalize` begin and end no session. What
//! Kokkos tells a tool only once is kept here for each session to come.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Relaxed, Release};

use kroof_core::lock;

use crate::abi::Fence;
use crate::describe::{EVENTS_OUTSIDE_RUN, LOST_EVENTS, STANDS_BY};
use crate::life_cycle::{self, Ending};
use crate::session::{Host, current};
use crate::{fork, pauses};

/// What the copies of Kokkos have said so far.
struct Told {
    /// The last one that was initialised.
    host: Option<Host>,
    fence: Option<Fence>,
    declared: BTreeMap<String, String>,
}

/// Only steps of the life cycle take it.
static TOLD: Mutex<Told> = Mutex::new(Told {
    host: None,
    fence: None,
    declared: BTreeMap::new(),
});
/// How many times a Kokkos has been initialised while the library stood by.
pub static KOKKOS_STARTS: AtomicU32 = AtomicU32::new(0);

pub fn stands_by() -> bool {
    STANDS_BY.load(Relaxed)
}

fn note(change: impl FnOnce(&mut Told)) {
    if stands_by() {
        life_cycle::step(|_| change(&mut lock(&TOLD)));
    }
}

pub fn initialize(host: Host) {
    KOKKOS_STARTS.fetch_add(1, Relaxed);
    note(|told| told.host = Some(host));
    life_cycle::with(|session| session.description.count_threads(host.kokkos));
}

/// There is no telling which copy ends, and a finalized Kokkos must not be fenced.
pub fn finalize() {
    pauses::unwatch();
    note_fence(None);
    life_cycle::with(|session| session.fencing.set_function(None));
}

pub fn note_fence(fence: Option<Fence>) {
    note(|told| told.fence = fence);
}

pub fn note_declared(key: &str, value: &str) {
    note(|told| drop(told.declared.insert(key.into(), value.into())));
}

/// Begins a session with the variables `given`, or says why not. `stand_in` serves until a Kokkos has started.
pub fn begin(given: Vec<(String, String)>, stand_in: Host) -> Result<(), String> {
    let mut outcome = Err("kroof is at work on this thread".to_owned());
    fork::renounce();
    life_cycle::step(|_| {
        if current().is_some() {
            return outcome = Err("this process is being profiled already".into());
        }
        let settings = life_cycle::settings(&given);
        let fatal = settings.problems().iter().filter(|problem| problem.fatal);
        let mistakes = Vec::from_iter(fatal.map(|problem| problem.message.as_str()));
        if !mistakes.is_empty() {
            return outcome = Err(mistakes.join("\n"));
        }
        for count in [&EVENTS_OUTSIDE_RUN, &LOST_EVENTS] {
            count.store(0, Relaxed);
        }
        let told = lock(&TOLD);
        let session = life_cycle::start(told.host.unwrap_or(stand_in), given, None);
        session.fencing.set_function(told.fence);
        for (key, value) in &told.declared {
            session.description.declare(key, value);
        }
        outcome = Ok(());
    });
    outcome
}

/// Ends the session, and saves its profile.
pub fn end() {
    life_cycle::step(|_| {
        if let Some(session) = current() {
            session.finalized.store(true, Release);
            life_cycle::end(&session, Ending::Save);
        }
    });
}
