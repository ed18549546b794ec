//! Each launching thread's state, which its owner reaches with no atomic instruction.
//!
//! Slots are never freed: a new thread takes over that of one that has ended, tree and all, so
//! that short-lived threads take no more memory than the most that lived at once.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};

use kroof_core::panics::shield;
use kroof_process::{Errno, modules, signals::Blocked, threads};

use crate::deferred;
use crate::exclusion::Exclusive;
use crate::session::Recorder;
use crate::state::State;

static SLOTS: AtomicPtr<Slot> = AtomicPtr::new(null_mut());
/// Unlike a `thread_local!`, a key outlives the thread's destructors and is safe in a signal handler.
static KEY: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();
/// The slot of an early thread. Most programs launch from one thread, which finds it with one load.
static FIRST: AtomicPtr<Slot> = AtomicPtr::new(null_mut());
/// A shortcut past the key: by a hash of the thread's id, the slot that last had that hash.
static RECENT: [AtomicPtr<Slot>; 256] = [const { AtomicPtr::new(null_mut()) }; 256];

#[derive(Default)]
#[repr(C, align(128))]
pub struct Slot {
    /// The owner's id, or 0.
    owner: AtomicUsize,
    /// Whether the state holds a recorder, and so is worth a visit.
    pub recording: AtomicBool,
    /// Whether the owner holds locks that the saver needs, although it is in no event.
    pub in_life_cycle: AtomicBool,
    /// Whether a kernel that runs on the host is open on the owner.
    pub in_host_kernel: AtomicBool,
    /// The tick of the first beat since the owner's last event, or 0.
    beat: AtomicU64,
    /// The owner's `errno`.
    errno: AtomicPtr<c_int>,
    next: AtomicPtr<Slot>,
    state: Exclusive<State>,
}

impl Slot {
    /// The calling thread's slot, if it has one. A signal handler may ask.
    #[inline(always)]
    pub fn current() -> Option<&'static Self> {
        let first = leaked(FIRST.load(Acquire));
        first.filter(|it| it.is_mine()).or_else(Self::by_hash)
    }

    #[inline(never)]
    fn by_hash() -> Option<&'static Self> {
        let id = threads::pointer();
        let recent = &RECENT[id.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - 8)];
        leaked(recent.load(Acquire))
            .filter(|slot| slot.owner.load(Relaxed) == id)
            .or_else(|| Self::by_key(recent))
    }

    #[inline(never)]
    fn by_key(recent: &AtomicPtr<Self>) -> Option<&'static Self> {
        let slot = match *KEY.get()? {
            // SAFETY: the key is never deleted.
            Some(key) => unsafe { libc::pthread_getspecific(key) }.cast(),
            None => std::ptr::from_ref(all().find(|slot| slot.is_mine())?).cast_mut(),
        };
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
        let key = *KEY.get_or_init(|| {
            let mut key = 0;
            // SAFETY: the destructor takes what is stored below, and the library is never unloaded.
            let mut create =
                || unsafe { libc::pthread_key_create(&raw mut key, Some(thread_ends)) };
            // A static program's C library would hand out the same keys as ours.
            (!modules::program_is_static() && create() == 0).then_some(key)
        });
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
        if leaked(FIRST.load(Acquire)).is_none_or(|first| first.owner.load(Relaxed) == 0) {
            FIRST.store(std::ptr::from_ref(slot).cast_mut(), Release);
        }
        if let Some(key) = key {
            // SAFETY: the key is valid, and the slot is never freed.
            unsafe { libc::pthread_setspecific(key, std::ptr::from_ref(slot).cast()) };
        }
        Some(slot)
    }

    /// Runs `action` for the owner; none if the owner is already inside, or a visitor never leaves.
    ///
    /// Only the thread that [`Slot::current`] gave the slot to may call this.
    #[inline(always)]
    pub fn own<T>(&self, action: impl FnOnce(&mut State) -> T) -> Option<T> {
        // SAFETY: the caller is the owner, and stored its own location.
        let result = unsafe {
            let _errno = Errno::save_at(self.errno.load(Relaxed));
            self.state.own(
                true,
                #[inline(always)]
                |state| {
                    self.catch_up(state);
                    let result = action(state);
                    state.allow_untimed();
                    self.in_host_kernel.store(state.in_host_kernel(), Relaxed);
                    result
                },
            )?
        };
        deferred::deliver();
        Some(result)
    }

    /// Gives the untimed calls their frames, and takes a beat that has come, which may show that one is long.
    #[inline(always)]
    fn catch_up(&self, state: &mut State) {
        state.catch_up();
        if self.beat.load(Relaxed) != 0 {
            state.beat(self.beat.swap(0, Relaxed));
        }
    }

    /// As [`Slot::own`], for an `action` that leaves `errno` alone and needs no frames; none if a visitor or a beat has come.
    #[inline(always)]
    pub fn own_at_once<T>(&self, action: impl FnOnce(&mut State) -> Option<T>) -> Option<T> {
        if self.beat.load(Relaxed) != 0 {
            return None;
        }
        // SAFETY: the caller is the owner.
        let result = unsafe { self.state.own(false, action) };
        deferred::deliver();
        result?
    }

    /// Runs `action` while the owner is kept out; none if the owner stays inside for too long.
    pub fn change<T>(&self, action: impl FnOnce(&mut State) -> T) -> Option<T> {
        // SAFETY: only the owner finds its id in the slot.
        unsafe {
            self.state.change(self.is_mine(), |state| {
                self.catch_up(state);
                action(state)
            })
        }
    }

    /// The same for a look, which also a frozen owner allows.
    pub fn inspect<T>(&self, action: impl FnOnce(&State) -> T) -> Option<T> {
        // SAFETY: as above.
        unsafe { self.state.inspect(self.is_mine(), action) }
    }

    /// Takes the recorder away at the end of a run.
    pub fn detach(&self) -> Option<Recorder> {
        self.change(|state| {
            self.recording.store(false, Release);
            self.in_host_kernel.store(false, Relaxed);
            state.detach()
        })?
    }

    /// Whether the owner was interrupted where the saver would have to wait for it.
    pub fn is_inside(&self) -> bool {
        self.state.is_busy() || self.in_life_cycle.load(Relaxed)
    }

    /// Lets the saver in while the owner, which may be unable to leave its hook, waits in `wait`.
    pub fn freeze_during(&self, wait: impl FnOnce()) {
        match self.is_mine() && self.is_inside() {
            // SAFETY: this thread is the owner.
            true => unsafe { self.state.freeze_during(wait) },
            false => wait(),
        }
    }

    pub fn is_frozen(&self) -> bool {
        self.state.is_frozen()
    }

    #[inline(always)]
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

/// The slots that may hold a recorder.
pub fn recording() -> impl Iterator<Item = &'static Slot> {
    all().filter(|slot| slot.recording.load(Acquire))
}

/// Sends each thread a [beat](Recorder::beat), which it takes with its next event.
pub fn beat(tick: u64) {
    for slot in recording() {
        let _ = slot.beat.compare_exchange(0, tick, Relaxed, Relaxed);
    }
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
    shield(|| slot.own(State::thread_ends));
    slot.owner.store(0, Release);
}
