//! The child of a fork lets go of its parent's session, and starts its own if it goes on to do work.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use kroof_core::lock;
use kroof_process::signals::Blocked;

use crate::life_cycle::Parent;
use crate::session;
use crate::sys::heap;
use crate::sys::per_process::PerProcess;
use crate::thread::{self, Slot};
use crate::{deferred, interposed, life_cycle, messages, saver, signals};

/// What a child takes over.
#[derive(Clone)]
struct Heritage {
    parent: Arc<Parent>,
    /// The labels of the regions that were open on the forking thread, outermost first.
    regions: Vec<Arc<str>>,
    /// Whether a thread that the child lacks was at work in kroof, and so may have held any lock.
    was_busy: bool,
}

/// While a thread forks, and holds the heap: its signal mask, and what its child will get.
static FORKING: Mutex<Option<(Blocked, Option<Heritage>)>> = Mutex::new(None);
static UNCLAIMED: PerProcess<Option<Heritage>> = PerProcess::new();
static HAS_UNCLAIMED: AtomicBool = AtomicBool::new(false);

/// A child that finalizes Kokkos without having used it gets no profile.
pub fn renounce() {
    HAS_UNCLAIMED.store(false, Relaxed);
    *UNCLAIMED.lock() = None;
}

/// Leaves an inherited region in a child that has done no work yet, or returns false.
pub fn pop_inherited_region() -> bool {
    let pop = |it: &mut Heritage| it.regions.pop();
    HAS_UNCLAIMED.load(Relaxed) && UNCLAIMED.lock().as_mut().and_then(pop).is_some()
}

/// Starts a child's session, if that is due. Returns the regions that it is in.
#[inline]
pub fn resume() -> Option<Vec<Arc<str>>> {
    HAS_UNCLAIMED.load(Relaxed).then(claim)
}

#[cold]
fn claim() -> Vec<Arc<str>> {
    let mut regions = Vec::new();
    life_cycle::resume(|| {
        let heritage = UNCLAIMED.lock().take()?;
        regions = heritage.regions;
        Some((heritage.parent, heritage.was_busy))
    });
    // Only now, so that other threads have waited for the session.
    HAS_UNCLAIMED.store(false, Relaxed);
    regions
}

fn bequeath() -> Option<Heritage> {
    if deferred::is_inside_library() {
        return None;
    }
    let Some(parent) = session::current() else {
        return UNCLAIMED.lock().clone();
    };
    let open = |slot: &Slot| slot.inspect(|state| Some(state.recorder.as_ref()?.open_regions()));
    Some(Heritage {
        parent: Arc::new(Parent::of(parent)),
        regions: Slot::current().and_then(open).flatten().unwrap_or_default(),
        was_busy: false,
    })
}

/// A signal that came meanwhile would be deferred, and the child would then forget it.
pub extern "C" fn before() {
    if !heap::is_held_by_this_thread() {
        let forking = (Blocked::all(), bequeath());
        heap::hold();
        *lock(&FORKING) = Some(forking);
    }
}

fn finish() -> Option<(Blocked, Option<Heritage>)> {
    let forking = lock(&FORKING).take();
    forking.inspect(|_| heap::release())
}

pub extern "C" fn in_parent() {
    finish();
}

pub extern "C" fn in_child() {
    let is_at_work = |slot: &Slot| slot.is_inside() || slot.in_host_kernel.load(Relaxed);
    let was_busy = saver::is_saving() || thread::all().any(is_at_work);
    thread::forget_all();
    signals::forget();
    saver::forget();
    messages::forget();
    life_cycle::forget();
    interposed::settle_team(None);
    UNCLAIMED.forget();
    HAS_UNCLAIMED.store(false, Relaxed);
    if let Some((_blocked, Some(mut heritage))) = finish() {
        heritage.was_busy |= was_busy;
        *UNCLAIMED.lock() = Some(heritage);
        HAS_UNCLAIMED.store(true, Relaxed);
    }
}
