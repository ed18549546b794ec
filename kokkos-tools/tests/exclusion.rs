//! Runs the protocol between a hook and the saver under loom, which tries every interleaving and
//! every value that a load may see, and fails on any two accesses to the value that are not ordered.

#[path = "../src/exclusion.rs"]
mod exclusion;

use std::cell::Cell;
use std::rc::Rc;

use exclusion::Exclusive;
use loom::thread;

thread_local! {
    /// The barrier to leave out. loom runs all of a model's threads on that of the test.
    static OMITTED: Cell<&'static str> = const { Cell::new("") };
}

mod sys {
    pub mod sync {
        pub use loom::sync::atomic::AtomicBool;

        /// Together, a compiler fence and `membarrier` order as two full fences do.
        fn barrier(which: &str) {
            if crate::OMITTED.get() != which {
                loom::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
            }
        }

        pub fn light_barrier() {
            barrier("light");
        }

        pub fn heavy_barrier() {
            barrier("heavy");
        }

        /// A visitor gives up after two looks, and the owner outlasts it.
        pub fn poll(limit: std::time::Duration, mut done: impl FnMut() -> bool) -> bool {
            let is_visitor = limit == crate::exclusion::VISITOR_PATIENCE;
            let looks = if is_visitor { 2 } else { u32::MAX };
            (0..looks).any(|_| {
                done() || {
                    loom::thread::yield_now();
                    false
                }
            })
        }
    }
}

/// loom watches the inner cell, which stands for a recorder's tree.
type Slot = Exclusive<Rc<loom::cell::Cell<u32>>>;

/// Runs `owner` beside `visitors`. Each returns what it added, and nothing of that may be lost.
fn check(owner: fn(&Slot) -> u32, visitors: &'static [fn(&Slot) -> u32]) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(if visitors.len() > 1 { 2 } else { 4 });
    model.check(move || {
        let slot = Rc::new(Slot::default());
        let start = |&visitor: &fn(&Slot) -> u32| {
            let slot = Rc::clone(&slot);
            thread::spawn(move || visitor(&slot))
        };
        let threads: Vec<_> = visitors.iter().map(start).collect();
        let mut added = owner(&slot);
        for thread in threads {
            added += thread.join().unwrap();
        }
        // SAFETY: this thread is the owner.
        let total = unsafe { slot.inspect(true, |value| value.get()) };
        assert_eq!(total, Some(added));
    });
}

fn hook(slot: &Slot) -> u32 {
    // SAFETY: only the model's first thread comes here.
    unsafe { slot.own(true, |value| value.set(value.get() + 1)) }.expect("no event is dropped");
    1
}

/// A signal handler stops a hook halfway, and calls another, which must be refused.
fn interrupted_hook(slot: &Slot) -> u32 {
    // SAFETY: as above.
    unsafe {
        slot.own(true, |value| {
            let halfway = value.get() + 1;
            value.set(halfway);
            slot.freeze_during(|| assert_eq!(slot.own(true, |_| ()), None));
            value.set(halfway + 1);
        });
    }
    2
}

fn save(slot: &Slot) -> u32 {
    // SAFETY: it does not claim to be the owner.
    unsafe { slot.inspect(false, |value| value.get()) };
    0
}

fn finalize(slot: &Slot) -> u32 {
    // SAFETY: as above.
    unsafe { slot.change(false, |value| value.set(value.get() + 10)) }.map_or(0, |()| 10)
}

#[test]
fn hooks_and_visitors_never_overlap() {
    check(|slot| hook(slot) + hook(slot), &[save]);
    check(|slot| hook(slot) + hook(slot), &[finalize]);
    check(hook, &[save, finalize]);
}

#[test]
fn a_frozen_hook_is_only_inspected_and_goes_on_once_the_saver_has_left() {
    check(interrupted_hook, &[save]);
    check(interrupted_hook, &[finalize]);
}

#[test]
#[should_panic(expected = "Causality violation")]
fn the_check_fails_without_the_visitors_barrier() {
    OMITTED.set("heavy");
    check(hook, &[save]);
}

#[test]
#[should_panic(expected = "Causality violation")]
fn the_check_fails_without_the_owners_barrier() {
    OMITTED.set("light");
    check(hook, &[save]);
}
