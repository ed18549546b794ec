//! Each launching thread's state, which its owner reaches with no atomic instruction.
//!
//! The owner raises `busy` and then looks at `visited`; a visitor, such as the saver, raises `visited`
//! and then looks at `busy`. The memory barrier that both need in between is issued for all threads
//! by the visitor alone. Slots are never freed: a new thread takes over that of one that has ended,
//! tree and all, so that short-lived threads take no more memory than the most that lived at once.

use std::cell::UnsafeCell;
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, compiler_fence};
use std::time::{Duration, Instant};

use kroof_process::{Errno, signals::Blocked, threads};

use crate::signals;
use crate::state::State;
use crate::sys::futex::barrier_on_all_threads;

/// How long an owner waits for a visitor before it drops an event, and a visitor for the owner.
const OWNER_PATIENCE: Duration = Duration::from_secs(30);
const VISITOR_PATIENCE: Duration = Duration::from_secs(5);

static SLOTS: AtomicPtr<Slot> = AtomicPtr::new(null_mut());
/// Unlike a `thread_local!`, a key outlives the thread's destructors and is safe in a signal handler.
static KEY: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();
/// A shortcut past the key: by a hash of the thread's id, the slot that last had that hash.
static RECENT: [AtomicPtr<Slot>; 256] = [const { AtomicPtr::new(null_mut()) }; 256];

#[derive(Default)]
#[repr(C, align(128))]
pub struct Slot {
    /// The owner's id, or 0.
    owner: AtomicUsize,
    busy: AtomicBool,
    visited: AtomicBool,
    /// Whether the state holds a recorder, and so is worth a visit.
    pub recording: AtomicBool,
    /// Whether the owner is `busy` but will not run until the profile is saved.
    frozen: AtomicBool,
    /// Whether the owner holds locks that the saver needs, although it is not `busy`.
    pub in_life_cycle: AtomicBool,
    /// Whether a kernel that runs on the host is open on the owner.
    pub in_host_kernel: AtomicBool,
    /// The owner's `errno`.
    errno: AtomicPtr<c_int>,
    next: AtomicPtr<Slot>,
    state: UnsafeCell<State>,
}

// SAFETY: `state` is reached only under the protocol that the module describes.
unsafe impl Sync for Slot {}

/// Lowers a flag when dropped, even by a panic.
struct Raised<'a>(&'a AtomicBool);

impl Drop for Raised<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.store(false, Release);
    }
}

impl Slot {
    /// The calling thread's slot, if it has one. A signal handler may ask.
    #[inline(always)]
    pub fn current() -> Option<&'static Self> {
        let id = threads::pointer();
        let recent = &RECENT[id.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - 8)];
        leaked(recent.load(Acquire))
            .filter(|slot| slot.owner.load(Relaxed) == id)
            .or_else(|| Self::by_key(recent))
    }

    #[inline(never)]
    fn by_key(recent: &AtomicPtr<Self>) -> Option<&'static Self> {
        // SAFETY: the key is never deleted.
        let slot = unsafe { libc::pthread_getspecific((*KEY.get()?)?) }.cast();
        // Two live threads with one hash must not fight over the entry.
        if leaked(recent.load(Acquire)).is_none_or(|other| other.owner.load(Relaxed) == 0) {
            recent.store(slot, Release);
        }
        leaked(slot)
    }

    /// The calling thread's slot, which it is given if need be.
    #[inline]
    pub fn mine() -> Option<&'static Self> {
        Self::current().or_else(Self::claim)
    }

    #[cold]
    fn claim() -> Option<&'static Self> {
        let key = (*KEY.get_or_init(|| {
            let mut key = 0;
            // SAFETY: the destructor takes what is stored below, and the library is never unloaded.
            (unsafe { libc::pthread_key_create(&raw mut key, Some(thread_ends)) } == 0)
                .then_some(key)
        }))?;
        let take = |slot: &&Self| {
            slot.owner
                .compare_exchange(0, threads::pointer(), Acquire, Relaxed)
                .is_ok()
        };
        let slot = all().find(take).unwrap_or_else(|| {
            let slot: &Self = Box::leak(Box::new(Self {
                owner: threads::pointer().into(),
                ..Self::default()
            }));
            let _ = SLOTS.fetch_update(AcqRel, Acquire, |first| {
                slot.next.store(first, Relaxed);
                Some(std::ptr::from_ref(slot).cast_mut())
            });
            slot
        });
        slot.errno.store(Errno::location(), Relaxed);
        // SAFETY: the key is valid, and the slot is never freed.
        unsafe { libc::pthread_setspecific(key, std::ptr::from_ref(slot).cast()) };
        Some(slot)
    }

    /// Runs `action` for the owner; none if the owner is already inside, or a visitor never leaves.
    ///
    /// Only the thread that [`Slot::current`] gave the slot to may call this.
    #[inline(always)]
    pub fn own<T>(&self, action: impl FnOnce(&mut State) -> T) -> Option<T> {
        if self.busy.load(Relaxed) {
            return None;
        }
        // SAFETY: the owner, which is the caller, stored its own location.
        let errno = unsafe { Errno::save_at(self.errno.load(Relaxed)) };
        self.busy.store(true, Relaxed);
        let busy = Raised(&self.busy);
        compiler_fence(SeqCst);
        if self.visited.load(Acquire) && !self.wait_for_visitor() {
            return None;
        }
        // SAFETY: `busy` is up and `visited` was down after that, so no visitor is or gets inside.
        let state = unsafe { &mut *self.state.get() };
        let result = action(state);
        self.in_host_kernel.store(state.in_host_kernel(), Relaxed);
        drop((busy, errno));
        signals::deliver_deferred();
        Some(result)
    }

    #[cold]
    fn wait_for_visitor(&self) -> bool {
        poll(OWNER_PATIENCE, || {
            self.busy.store(true, SeqCst);
            let free = !self.visited.load(SeqCst);
            self.busy.store(free, SeqCst);
            free
        })
    }

    /// Runs `action` while the owner is kept out; none if the owner stays inside for too long.
    pub fn visit<T>(&self, action: impl FnOnce(&mut State) -> T) -> Option<T> {
        let enter = || {
            self.visited
                .compare_exchange(false, true, SeqCst, Relaxed)
                .is_ok()
        };
        let _visited = poll(VISITOR_PATIENCE, enter).then(|| Raised(&self.visited))?;
        if self.owner.load(SeqCst) != threads::pointer() {
            barrier_on_all_threads();
        }
        let absent = || !self.busy.load(Acquire) || self.frozen.load(Acquire);
        // SAFETY: `visited` is up for all to see, and the owner is outside or stopped.
        poll(VISITOR_PATIENCE, absent).then(|| action(unsafe { &mut *self.state.get() }))
    }

    /// Whether the owner was interrupted where the saver would have to wait for it.
    pub fn is_inside(&self) -> bool {
        self.busy.load(Relaxed) || self.in_life_cycle.load(Relaxed)
    }

    /// Lets visitors in while the owner, which cannot leave its hook, waits in `wait`.
    pub fn freeze_during(&self, wait: impl FnOnce()) {
        self.frozen.store(self.is_inside(), Release);
        let _frozen = Raised(&self.frozen);
        wait();
    }

    pub fn is_frozen(&self) -> bool {
        self.frozen.load(Acquire)
    }

    pub fn is_mine(&self) -> bool {
        self.owner.load(Relaxed) == threads::pointer()
    }
}

#[inline(always)]
fn leaked(slot: *mut Slot) -> Option<&'static Slot> {
    // SAFETY: this module stores only null and pointers to leaked slots.
    unsafe { slot.as_ref() }
}

/// Every slot there has been.
pub fn all() -> impl Iterator<Item = &'static Slot> {
    std::iter::successors(leaked(SLOTS.load(Acquire)), |slot| {
        leaked(slot.next.load(Relaxed))
    })
}

/// In the child of a fork: forgets every slot, since their owners and visitors are gone.
pub fn forget_all() {
    for slot in all() {
        slot.owner.store(0, Relaxed);
    }
    SLOTS.store(null_mut(), Release);
    if let Some(&Some(key)) = KEY.get() {
        // SAFETY: the key is never deleted.
        unsafe { libc::pthread_setspecific(key, null_mut()) };
    }
}

extern "C" fn thread_ends(slot: *mut c_void) {
    let Some(slot) = leaked(slot.cast()) else {
        return;
    };
    // The key is cleared by now, so a signal handler could not tell that the thread is inside.
    let _blocked = Blocked::all();
    let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        slot.own(State::thread_ends)
    }));
    slot.owner.store(0, Release);
}

fn poll(limit: Duration, mut done: impl FnMut() -> bool) -> bool {
    let started = Instant::now();
    while !done() {
        if started.elapsed() > limit {
            return false;
        }
        std::thread::sleep(Duration::from_micros(50));
    }
    true
}
