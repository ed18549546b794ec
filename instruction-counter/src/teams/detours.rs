//! Stands between a thread and a function that it has been told to call, and counts that call.
//!
//! A detour is an address that takes the function's place. It takes any arguments, and passes them on.

use std::sync::{Arc, Mutex};

use kroof_core::lock;
use kroof_process::threads;

use crate::counted::Counted;
use crate::counts::Quantity;
use crate::isa;
use crate::runtime::calls::{Arguments, DETOURS};
use crate::runtime::crew::{Crew, Member};
use crate::runtime::thread::{self, Inherited};

/// By the detour's number.
static JOBS: Mutex<Vec<Option<Arc<Job>>>> = Mutex::new(Vec::new());

/// How often a detour is taken.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    /// Once, as the body of a new thread.
    NewThread,
    /// Once, by a worker that finds it at this address. The function is then put back there.
    Queued(u64),
    /// By all workers of the pool with this key, until the pool gets its next job.
    Pool(u64),
}

struct Job {
    function: u64,
    usage: Use,
    launching_thread: usize,
    inherited: Inherited,
    crew: Arc<Crew>,
}

/// One that has been set up.
pub struct Detour(usize, Arc<Job>);

impl Detour {
    /// A detour to `function` for the count of this thread, whose frames start at `stack_pointer`.
    /// None if there are too many, or the count spares such a thread.
    pub fn to(function: u64, usage: Use, stack_pointer: u64) -> Option<Self> {
        let (crew, mut inherited) = (thread::crew()?, thread::inherited(stack_pointer));
        inherited.leash.cut = Some(Arc::clone(&crew.has_ended));
        if usage == Use::NewThread {
            (!inherited.leash.spares_new_threads).then_some(())?;
            // It may outlive them.
            inherited.frames = 0..0;
        }
        let job = Arc::new(Job {
            function,
            usage,
            launching_thread: threads::pointer(),
            inherited,
            crew,
        });
        let mut jobs = lock(&JOBS);
        jobs.resize(DETOURS, None);
        let is_of_pool = |it: &Arc<Job>| matches!(usage, Use::Pool(_)) && it.usage == usage;
        let earlier = jobs
            .iter()
            .position(|it| it.as_ref().is_some_and(is_of_pool));
        let number = earlier.or_else(|| jobs.iter().position(Option::is_none))?;
        jobs[number] = Some(Arc::clone(&job));
        if usage == Use::NewThread {
            job.crew.expect(Member::NewThread);
        }
        Some(Self(number, job))
    }

    pub fn address(&self) -> u64 {
        isa::detour(self.0)
    }

    /// Says that the new thread did not start.
    pub fn cancel(self) {
        lock(&JOBS)[self.0] = None;
        self.1.crew.hand_in(Member::NewThread, Counted::NOTHING);
    }
}

/// Hands in a member's work however its function ends, as by `pthread_exit`.
struct Membership<'a>(&'a Crew, Member);

impl Drop for Membership<'_> {
    fn drop(&mut self) {
        let mut work = thread::leave_team();
        work.counts[Quantity::TeamMembers] += 1;
        self.0.hand_in(self.1, work);
    }
}

/// Runs when the detour `number` is called with `arguments`, and returns what its function does.
pub unsafe fn take(number: usize, arguments: &Arguments) -> u64 {
    let job = {
        let job = &mut lock(&JOBS)[number];
        let is_standing = job
            .as_ref()
            .is_some_and(|it| matches!(it.usage, Use::Pool(_)));
        if is_standing { job.clone() } else { job.take() }
    };
    let job = job.expect("a detour is set up before it is handed out");
    let member = match job.usage {
        Use::NewThread => Member::NewThread,
        Use::Pool(_) => Member::Worker,
        Use::Queued(place) => {
            // SAFETY: the queue's entry lives until its function has returned.
            unsafe { *(place as *mut u64) = job.function };
            Member::Worker
        }
    };
    // A new thread may have the pointer of one that has ended.
    let joins = member == Member::NewThread || threads::pointer() != job.launching_thread;
    let _membership = joins.then(|| {
        if member == Member::Worker {
            job.crew.expect(member);
        }
        thread::join_team(job.inherited.clone(), member);
        Membership(&job.crew, member)
    });
    // SAFETY: this is the call that the thread was told to make.
    unsafe { thread::call(job.function, arguments) }
}
