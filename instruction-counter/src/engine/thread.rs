//! A thread's count: starting, reading and stopping it, and the way into translated code.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::code_cache::Place;
use super::pool::{Lease, Seat};
use super::switch::{self, Arguments};
use super::{code_map, keeping_errno, stack, strangers};
use crate::{CacheModel, Gap, Quantity, Tally};

/// How many threads are counting, so that a hook can skip its thread-local lookup.
static COUNTING: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    // It has no destructor, so that it is still there for the hooks that `exit` runs.
    static THREAD: RefCell<Thread> = const { RefCell::new(Thread::IDLE) };
}

struct Thread {
    /// The starts that have not been stopped.
    depth: u32,
    /// While `depth` is not zero: the thread's code cache, or why it has none.
    lease: Result<Lease, Gap>,
    last_seat: Option<&'static Seat>,
    model: Option<&'static CacheModel>,
    stack: Option<Range<u64>>,
    /// Whether it is working in the team of another thread.
    is_member: bool,
    totals: Tally,
    /// The part of `totals` that no team may have.
    claimed: Tally,
}

/// Runs `work` on this thread's state, unless a signal handler has interrupted another such call.
fn with_thread<T>(work: impl FnOnce(&mut Thread) -> T) -> Option<T> {
    keeping_errno(|| THREAD.with(|thread| Some(work(&mut *thread.try_borrow_mut().ok()?))))
}

impl Thread {
    const IDLE: Self = Self {
        depth: 0,
        lease: Err(Gap::Escaped),
        last_seat: None,
        model: None,
        stack: None,
        is_member: false,
        totals: Tally::ZERO,
        claimed: Tally::ZERO,
    };

    fn start(&mut self, model: Option<&'static CacheModel>) {
        self.depth += 1;
        if self.depth == 1 {
            COUNTING.fetch_add(1, Ordering::Relaxed);
            self.model = model;
            self.borrow_cache();
        }
    }

    fn borrow_cache(&mut self) {
        self.lease = check_thread().and_then(|()| Lease::take(self.last_seat, self.model));
        if let Ok(lease) = &mut self.lease {
            strangers::introduce_thread();
            self.last_seat = Some(lease.seat());
            let stack = self.stack.get_or_insert_with(stack::of_this_thread);
            lease.cache().begin_lease(stack.clone());
            lease.watch().pause();
        }
    }

    fn stop(&mut self) {
        if self.depth == 1 {
            let rest = self.collect();
            self.totals += &rest;
            if let Ok(lease) = std::mem::replace(&mut self.lease, Err(Gap::Escaped)) {
                lease.give_back();
            }
            COUNTING.fetch_sub(1, Ordering::Relaxed);
        }
        self.depth = self.depth.saturating_sub(1);
    }

    /// Native code is running. If the cache thinks otherwise, a signal handler has jumped out of
    /// it, or is running now and will return into it. It can never be used again.
    fn notice_escape(&mut self) {
        let lease = self.lease.as_mut();
        if lease.is_ok_and(|lease| lease.cache().place == Place::Translated) {
            self.totals[Quantity::Gap(Gap::Escaped)] += 1;
            self.borrow_cache();
        }
    }

    /// Takes what was counted since the last time.
    fn collect(&mut self) -> Tally {
        self.notice_escape();
        match &mut self.lease {
            Ok(lease) => lease.cache().take_tally(),
            Err(gap) => {
                let mut tally = Tally::ZERO;
                tally[Quantity::Gap(*gap)] = 1;
                tally
            }
        }
    }

    /// The code to jump to so that `target` runs translated; `None` if it has to run natively.
    fn entrance_to(&mut self, target: u64) -> Option<u64> {
        self.notice_escape();
        if is_forked() {
            self.lease = Err(Gap::Forked);
        }
        let cache = self.lease.as_mut().ok()?.cache();
        (cache.place != Place::Thrown).then(|| cache.entrance_to(target))
    }

    /// The part of this thread's stack that holds the frames from `stack_pointer` up.
    fn frames_from(&self, stack_pointer: u64) -> Range<u64> {
        match &self.stack {
            Some(stack) if stack.contains(&stack_pointer) => stack_pointer..stack.end,
            _ => 0..0,
        }
    }

    fn set_launcher_stack(&mut self, stack: Range<u64>) {
        if let Ok(lease) = &mut self.lease {
            lease.cache().set_launcher_stack(stack);
        }
    }
}

/// A forked child shares its parent's translated code, and may have inherited a held lock.
pub fn is_forked() -> bool {
    static FIRST_PROCESS: OnceLock<u32> = OnceLock::new();
    let process = std::process::id();
    *FIRST_PROCESS.get_or_init(|| process) != process
}

fn check_thread() -> Result<(), Gap> {
    if !is_x86_feature_detected!("xsave") {
        Err(Gap::Processor)
    } else if switch::has_shadow_stack() {
        Err(Gap::ShadowStack)
    } else if is_forked() {
        Err(Gap::Forked)
    } else {
        Ok(())
    }
}

pub fn check() -> Result<(), Gap> {
    keeping_errno(|| {
        check_thread()?;
        std::fs::File::open("/proc/self/maps").map_err(|_| Gap::System)?;
        Lease::take(None, None).map(Lease::give_back)
    })
}

pub fn start(model: Option<&'static CacheModel>) {
    with_thread(|thread| {
        thread.start(model);
        if thread.lease.is_ok() && !is_forked() {
            code_map::notice_loader_changes();
        }
    });
}

pub fn stop() {
    with_thread(Thread::stop);
}

pub fn stop_at_throw(stops: bool) {
    with_thread(|thread| {
        if let Ok(lease) = &mut thread.lease {
            lease.cache().stop_at_throw(stops);
        }
    });
}

pub fn has_thrown() -> bool {
    let place = with_thread(|thread| Some(thread.lease.as_mut().ok()?.cache().place));
    place.flatten() == Some(Place::Thrown)
}

pub fn read() -> Tally {
    let totals = with_thread(|thread| {
        if thread.depth > 0 {
            let mut counted = thread.collect();
            if let Ok(lease) = &mut thread.lease {
                let overhead = std::mem::take(&mut lease.cache().overhead);
                lease.watch().read(&mut counted, overhead);
            }
            thread.totals += &counted;
        }
        thread.totals.clone()
    });
    totals.unwrap_or_else(|| {
        let mut unknown = Tally::ZERO;
        unknown[Quantity::Gap(Gap::Escaped)] = u64::MAX;
        unknown
    })
}

pub fn is_counting() -> bool {
    COUNTING.load(Ordering::Relaxed) != 0 && with_thread(|thread| thread.depth > 0) == Some(true)
}

pub fn claim(tally: &Tally) {
    with_thread(|thread| thread.claimed += tally);
}

/// Adds the work that other threads did for this one.
pub fn add(tally: &Tally) {
    with_thread(|thread| match &mut thread.lease {
        Ok(lease) => lease.cache().tally += tally,
        Err(_) => thread.totals += tally,
    });
}

#[inline]
pub unsafe fn resume_after_hook(slot: *mut usize) {
    if COUNTING.load(Ordering::Relaxed) != 0 {
        // SAFETY: the caller's promise.
        unsafe { resume(slot) }
    }
}

#[cold]
unsafe fn resume(slot: *mut usize) {
    with_thread(|thread| {
        let Ok(lease) = &mut thread.lease else { return };
        // A hook that another hook has called returns to that one, natively.
        if matches!(lease.cache().place, Place::Hook { slot: outer } if (slot as u64) < outer) {
            return;
        }
        if !thread.is_member {
            thread.set_launcher_stack(thread.frames_from(slot as u64));
        }
        // SAFETY: `slot` holds the hook's return address. The entrance goes on from that address
        // with the state that the hook returns with.
        unsafe {
            if let Some(entrance) = thread.entrance_to(*slot as u64) {
                *slot = entrance as usize;
            }
        }
    });
}

/// Calls `function`, translated if this thread is counting.
pub unsafe fn call(function: u64, arguments: &Arguments) {
    let entrance = with_thread(|thread| thread.entrance_to(function)).flatten();
    // SAFETY: the caller's promise that the call is sound; its translation does the same.
    unsafe { switch::call(entrance.unwrap_or(function), arguments) }
}

/// What the members of a team need to know of the thread that started it.
pub struct Launcher {
    identity: usize,
    model: Option<&'static CacheModel>,
    /// The part of its stack that the team can see.
    stack: Range<u64>,
}

impl Launcher {
    /// The calling thread, whose frames start at `stack_pointer`.
    pub fn this_thread(stack_pointer: u64) -> Self {
        let state = with_thread(|thread| (thread.model, thread.frames_from(stack_pointer)));
        let (model, stack) = state.unwrap_or_default();
        Self {
            identity: identity(),
            model,
            stack,
        }
    }
}

fn identity() -> usize {
    THREAD.with(|thread| thread.as_ptr() as usize)
}

/// Calls `function` as a member of `launcher`'s team. Returns the work that the launcher must add
/// to its own.
pub unsafe fn call_as_member(launcher: &Launcher, function: u64, arguments: &Arguments) -> Tally {
    if launcher.identity == identity() {
        // SAFETY: the caller's promise.
        unsafe { call(function, arguments) };
        return Tally::ZERO;
    }
    let before = with_thread(|thread| {
        thread.start(launcher.model);
        thread.is_member = true;
        thread.set_launcher_stack(launcher.stack.clone());
        let earlier = thread.collect();
        thread.totals += &earlier;
        thread.totals.since(&thread.claimed)
    });
    // SAFETY: the caller's promise.
    unsafe { call(function, arguments) };
    let after = with_thread(|thread| {
        let counted = thread.collect();
        thread.totals += &counted;
        thread.is_member = false;
        thread.set_launcher_stack(0..0);
        thread.stop();
        thread.totals.since(&thread.claimed)
    });
    after.unwrap_or_default().since(&before.unwrap_or_default())
}
