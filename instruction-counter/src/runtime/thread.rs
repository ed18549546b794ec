//! A thread's count: starting, reading and stopping it, and the way into translated code.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use kroof_process::Errno;

use super::bursts::{BurstPlan, Progress};
use super::calls::{Arguments, InterceptedCall};
use super::code_cache::{CodeCache, Place, is_forked};
use super::crew::{Crew, Member};
use super::leash::Leash;
use super::pool::{Entry, Lease};
use super::{modules, unfollowed};
use crate::cache_model::CacheModel;
use crate::counted::Counted;
use crate::counts::{Gap, Quantity};
use crate::isa;

/// A stack with no limit is taken to be this deep; the heap may lie anywhere below that.
const DEEPEST_STACK: u64 = 256 << 20;

/// Setting up a code cache, and studying what it traced, take place on the program's stack.
const LEAST_STACK: u64 = 128 << 10;

/// How many threads are counting, so that a hook can skip its thread-local lookup.
static COUNTING: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    // It has no destructor, so that it is still there for the hooks that `exit` runs. It owns
    // memory only while it is counting.
    static THREAD: RefCell<ManuallyDrop<Thread>> = const { RefCell::new(ManuallyDrop::new(IDLE)) };
}

struct Thread {
    /// The starts that have not been stopped.
    depth: u32,
    /// While `depth` is not zero: the thread's code cache, or why it has none.
    lease: Result<Lease, Gap>,
    last_entry: Option<&'static Entry>,
    model: Option<&'static CacheModel>,
    stack: Option<Range<u64>>,
    /// What the next reading has, beside what is in the cache.
    unread: Counted,
    /// While it works in the team of another thread: what it has read and passed to that team.
    for_team: Option<Counted>,
    /// The threads that it has given work to and does not wait for.
    crew: Option<Arc<Crew>>,
    /// How many counts it has begun, nested ones aside, and the teams that it is in the middle of.
    counts: u64,
    open_teams: u32,
}

const IDLE: Thread = Thread {
    depth: 0,
    lease: Err(Gap::Escaped),
    last_entry: None,
    model: None,
    stack: None,
    unread: Counted::NOTHING,
    for_team: None,
    crew: None,
    counts: 0,
    open_teams: 0,
};

/// Runs `work` on this thread's state, unless a signal handler has interrupted another such call.
fn with_thread<T>(work: impl FnOnce(&mut Thread) -> T) -> Option<T> {
    let _errno = Errno::save();
    THREAD.with(|thread| Some(work(&mut *thread.try_borrow_mut().ok()?)))
}

impl Thread {
    fn cache(&mut self) -> Option<&mut CodeCache> {
        self.lease.as_mut().ok().map(Lease::cache)
    }

    fn start(&mut self, model: Option<&'static CacheModel>) {
        self.depth += 1;
        if self.depth == 1 {
            COUNTING.fetch_add(1, Ordering::Relaxed);
            (self.model, self.counts) = (model, self.counts + 1);
            self.borrow_cache();
        }
    }

    fn borrow_cache(&mut self) {
        let stack = self.stack.get_or_insert_with(stack_of_this_thread).clone();
        let has_room = (stack.start + LEAST_STACK..stack.end).contains(&(&raw const stack as u64));
        let ready = check_thread().and(has_room.then_some(()).ok_or(Gap::SmallStack));
        self.lease = ready.and_then(|()| Lease::take(self.last_entry, self.model));
        if let Ok(lease) = &mut self.lease {
            self.last_entry = Some(lease.entry());
            lease
                .cache()
                .begin_lease(stack.start.max(stack.end.saturating_sub(DEEPEST_STACK))..stack.end);
        }
    }

    /// Undoes one `start`, and takes what was counted.
    fn stop(&mut self) -> Counted {
        let mut counted = self.collect();
        if let Some(crew) = self.crew.take_if(|_| self.depth == 1) {
            counted += crew.end();
        }
        let is_split = self.depth == 1 && self.open_teams > 0;
        counted.counts[Quantity::Gap(Gap::SplitTeam)] += u64::from(is_split);
        counted
    }

    fn give_back(&mut self) {
        if self.depth == 1 {
            if let Ok(lease) = std::mem::replace(&mut self.lease, Err(Gap::Escaped)) {
                lease.give_back();
            }
            COUNTING.fetch_sub(1, Ordering::Relaxed);
        }
        self.depth = self.depth.saturating_sub(1);
    }

    fn watch(&mut self, mut counted: Counted) -> Counted {
        if let Some(cache) = self.cache() {
            counted.suspects.absorb(&cache.watch.read(&counted.counts));
        }
        counted
    }

    fn leave_team(&mut self) -> Counted {
        let Some(mut work) = self.for_team.take() else {
            return Counted::NOTHING;
        };
        work += self.stop();
        self.set_launching_frames(0..0);
        self.give_back();
        work
    }

    /// A thread that has outlived the count that started it counts no more.
    fn notice_release(&mut self) {
        if self.depth == 1 && self.cache().is_some_and(|it| it.leash.is_cut()) {
            self.leave_team();
        }
    }

    /// Native code is running. If the cache thinks otherwise, a signal handler has jumped out of
    /// it, or is running now and will return into it. It can never be used again.
    fn notice_escape(&mut self) {
        if self.cache().is_some_and(|it| it.place == Place::Translated) {
            self.unread.counts[Quantity::Gap(Gap::Escaped)] += 1;
            self.borrow_cache();
        }
    }

    /// Takes what was counted since the last time.
    fn collect(&mut self) -> Counted {
        self.notice_escape();
        if self.cache().is_some_and(|it| it.place == Place::Released) {
            self.unread.counts[Quantity::Gap(Gap::Allowance)] += 1;
        }
        let mut counted = match &mut self.lease {
            Ok(lease) => lease.cache().take(),
            Err(gap) => only(*gap),
        };
        counted += std::mem::take(&mut self.unread);
        self.crew.iter().for_each(|crew| counted += crew.take());
        counted
    }

    /// The code to jump to so that `target` runs translated; `None` if it has to run natively.
    fn entrance_to(&mut self, target: u64) -> Option<u64> {
        self.notice_escape();
        if is_forked() {
            self.lease = Err(Gap::Forked);
        }
        let cache = self.cache()?;
        (cache.place != Place::Released).then(|| cache.entrance_to(target))
    }

    /// The part of this thread's stack that holds the frames from `stack_pointer` up.
    fn frames_from(&self, stack_pointer: u64) -> Range<u64> {
        match &self.stack {
            Some(stack) if stack.contains(&stack_pointer) => stack_pointer..stack.end,
            _ => 0..0,
        }
    }

    fn set_launching_frames(&mut self, frames: Range<u64>) {
        if let Some(cache) = self.cache() {
            cache.context().stacks[1] = [frames.start, frames.end];
        }
    }
}

fn only(gap: Gap) -> Counted {
    let mut counted = Counted::NOTHING;
    counted.counts[Quantity::Gap(gap)] = 1;
    counted
}

/// The addresses of the calling thread's stack; none if they are unknown.
fn stack_of_this_thread() -> Range<u64> {
    let (mut start, mut bytes) = (std::ptr::null_mut(), 0);
    // SAFETY: the attributes are read and destroyed only after they were initialised.
    unsafe {
        let mut attributes = std::mem::zeroed();
        if libc::pthread_getattr_np(libc::pthread_self(), &mut attributes) == 0 {
            libc::pthread_attr_getstack(&attributes, &mut start, &mut bytes);
            libc::pthread_attr_destroy(&mut attributes);
        }
    }
    start as u64..start as u64 + bytes as u64
}

fn check_thread() -> Result<(), Gap> {
    isa::check_thread()?;
    (!is_forked()).then_some(()).ok_or(Gap::Forked)
}

/// Checks that instructions can be counted in this process.
///
/// # Errors
/// Why they cannot.
pub fn check() -> Result<(), Gap> {
    let _errno = Errno::save();
    check_thread()?;
    std::fs::File::open("/proc/self/maps").map_err(|_| Gap::System)?;
    Lease::take(None, None).map(Lease::give_back)
}

pub fn start(model: Option<&'static CacheModel>) {
    with_thread(|thread| {
        thread.start(model);
        if thread.lease.is_ok() && !is_forked() {
            modules::notice_loader_changes();
        }
    });
}

/// Takes a last reading, and undoes one `start`. After the last of those, hooks return natively.
pub fn finish() -> Counted {
    let counted = with_thread(|thread| {
        let counted = thread.stop();
        let counted = thread.watch(counted);
        thread.give_back();
        counted
    });
    counted.unwrap_or_else(|| only(Gap::Escaped))
}

/// Says that the count is of code between calls, whose new threads have lives of their own. It is
/// given up once it has added about `allowance` to a thread's time. Call this before [`trace`].
pub fn limit_own_code(allowance: Option<Duration>) {
    let allowance = allowance.map(|it| (it, Instant::now() + it));
    let limit = |leash: &mut Leash| (leash.allowance, leash.spares_new_threads) = (allowance, true);
    with_thread(|thread| thread.cache().map(|it| limit(&mut it.leash)));
}

/// Has this thread, which is counting, and the teams that it starts record bursts by `plan`.
pub fn trace(plan: Option<BurstPlan>) {
    with_thread(|thread| {
        thread.notice_escape();
        thread.cache().map(|it| it.trace(plan.map(Progress::new)))
    });
}

/// Takes a reading: what this thread and its teams have counted since the last one, or since the
/// outermost `start`. A failure to start shows as a gap in each reading.
pub fn take() -> Counted {
    let counted = with_thread(|thread| {
        let counted = thread.collect();
        thread.watch(counted)
    });
    counted.unwrap_or_else(|| only(Gap::Escaped))
}

/// Whether this thread is counting: since a `start`, or as a member of a counted team.
pub fn is_counting() -> bool {
    let is_counting = |thread: &mut Thread| {
        thread.notice_release();
        thread.depth > 0
    };
    COUNTING.load(Ordering::Relaxed) != 0 && with_thread(is_counting) == Some(true)
}

/// Gives a reading that belongs to no call of this thread to the team that it works in, if any.
pub fn pass_to_team(reading: Counted) {
    with_thread(|thread| thread.for_team.as_mut().map(|work| *work += reading));
}

/// Adds the work that other threads did for this one.
pub fn add(work: Counted) {
    with_thread(|thread| thread.unread += work);
}

/// Notes that this thread starts a team, and returns the number of its count.
pub fn open_team() -> Option<u64> {
    with_thread(|thread| {
        thread.open_teams += 1;
        thread.counts
    })
}

/// Adds the `work` of that team, unless its `count` has ended meanwhile.
pub fn close_team(count: Option<u64>, work: Counted) {
    with_thread(|thread| {
        thread.open_teams = thread.open_teams.saturating_sub(1);
        if thread.depth > 0 {
            thread.unread += if count == Some(thread.counts) {
                work
            } else {
                only(Gap::SplitTeam)
            };
        }
    });
}

/// Makes a hook return into counted code, if this thread is counting.
///
/// # Safety
/// `slot` is the address of the running hook's own return address, the hook returns at most an integer, and
/// this call is its last act.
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
        thread.notice_release();
        let Some(cache) = thread.cache() else { return };
        // A hook that another hook has called returns to that one, natively.
        if matches!(cache.place, Place::Hook(outer) if (slot as u64) < outer) {
            return;
        }
        if thread.for_team.is_none() {
            thread.set_launching_frames(thread.frames_from(slot as u64));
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
pub unsafe fn call(function: u64, arguments: &Arguments) -> u64 {
    let entrance = with_thread(|thread| thread.entrance_to(function)).flatten();
    // SAFETY: the caller's promise that the call is sound; its translation does the same.
    unsafe { isa::call(entrance.unwrap_or(function), arguments) }
}

/// Makes `call` natively with these `arguments`, gives `then` its result, and has its caller go on
/// being counted.
pub unsafe fn forward(
    call: &InterceptedCall,
    arguments: &Arguments,
    then: impl FnOnce(u64),
) -> u64 {
    /// Notes an exception that leaves the call, after which the thread is native.
    struct Unwinding;
    impl Drop for Unwinding {
        fn drop(&mut self) {
            with_thread(|thread| {
                thread.unread.counts[Quantity::Throws] += 1;
                thread.unread.counts[Quantity::Gap(Gap::Escaped)] += 1;
                let cache = thread
                    .cache()
                    .filter(|it| matches!(it.place, Place::Hook(_)));
                cache.map(|it| it.place = Place::Native)
            });
        }
    }
    let unwinding = Unwinding;
    // SAFETY: the caller's promise that the call is sound, and that this is its last act but for
    // returning the result.
    unsafe {
        let result = isa::call(call.function, arguments);
        std::mem::forget(unwinding);
        then(result);
        resume_after_hook(call.return_slot);
        result
    }
}

/// What the members of a team inherit from the launching thread.
#[derive(Clone, Default)]
pub struct Inherited {
    model: Option<&'static CacheModel>,
    pub frames: Range<u64>,
    progress: Option<Progress>,
    pub leash: Leash,
}

/// What a team inherits from this thread, whose frames start at `stack_pointer`.
pub fn inherited(stack_pointer: u64) -> Inherited {
    let inherited = with_thread(|thread| Inherited {
        model: thread.model,
        frames: thread.frames_from(stack_pointer),
        progress: thread.cache().and_then(CodeCache::progress),
        leash: thread
            .cache()
            .map(|it| it.leash.clone())
            .unwrap_or_default(),
    });
    inherited.unwrap_or_default()
}

/// The crew of this thread's count.
pub fn crew() -> Option<Arc<Crew>> {
    with_thread(|thread| Arc::clone(thread.crew.get_or_insert_default()))
}

/// Starts to count for another thread.
pub fn join_team(inherited: Inherited, member: Member) {
    with_thread(|thread| {
        if member == Member::Worker {
            unfollowed::introduce_worker();
        }
        thread.start(inherited.model);
        thread.collect();
        thread.set_launching_frames(inherited.frames);
        if let Some(cache) = thread.cache() {
            cache.leash = inherited.leash;
            cache.trace(inherited.progress);
        }
        thread.for_team = Some(Counted::NOTHING);
    });
}

/// Undoes [`join_team`], and returns the work that was the team's.
pub fn leave_team() -> Counted {
    with_thread(Thread::leave_team).unwrap_or_default()
}
