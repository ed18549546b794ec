//! One parallel region, whichever OpenMP runtime runs it.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use kroof_core::lock;

use kroof_process::threads;

use crate::counted::Counted;
use crate::counts::{Gap, Quantity};
use crate::runtime::calls::{Arguments, InterceptedCall};
use crate::runtime::crew::Member;
use crate::runtime::thread::{self, Inherited};

/// Whether any code that has run can make tasks.
pub static MAY_MAKE_TASKS: AtomicBool = AtomicBool::new(false);

/// It lives on the launching thread's stack until every member has finished.
pub struct Team {
    function: u64,
    pub arguments: Arguments,
    /// The runtime's barrier, if the members are to end in it.
    barrier: Option<u64>,
    launching_thread: usize,
    inherited: Inherited,
    /// The members' number, and the work of all but the launching thread, which keeps its own.
    work: Mutex<Counted>,
}

impl Team {
    /// Makes `call`, which would have had a team call `function(arguments)`. Its arguments are now
    /// what `redirect` makes from the team's address, and must lead each member to `run_member`.
    pub unsafe fn run(
        call: &InterceptedCall,
        (function, arguments): (u64, Arguments),
        barrier: Option<u64>,
        redirect: impl FnOnce(u64) -> Arguments,
    ) -> u64 {
        let team = Self {
            barrier,
            function,
            arguments,
            launching_thread: threads::pointer(),
            inherited: thread::inherited(call.return_slot as u64),
            work: Mutex::default(),
        };
        let count = thread::open_team();
        let gather = |_| {
            let mut work = std::mem::take(&mut *lock(&team.work));
            work.counts[Quantity::Teams] += 1;
            // Code that can make tasks may have been met only inside the region.
            if barrier.is_none() && MAY_MAKE_TASKS.load(Relaxed) {
                work += thread::take();
                work.counts[Quantity::Gap(Gap::OpenMpConstruct)] += work.counts[Quantity::Tasks];
            }
            thread::close_team(count, work);
        };
        // SAFETY: the program's own call, with a function and data that stand for its own. It
        // returns only when every member has.
        unsafe { thread::forward(call, &redirect(&raw const team as u64), gather) }
    }

    /// `for_barrier` are the arguments of the runtime's barrier.
    pub unsafe fn run_member(&self, arguments: &Arguments, for_barrier: [u64; 2]) {
        let joins = threads::pointer() != self.launching_thread;
        if joins {
            thread::join_team(self.inherited.clone(), Member::Worker);
        }

        // SAFETY: this is the call that the OpenMP runtime would have made.
        unsafe { thread::call(self.function, arguments) };
        if let Some(barrier) = self.barrier {
            // SAFETY: every member gets here, and would wait in the runtime's own barrier next.
            unsafe { thread::call(barrier, &Arguments::new(for_barrier)) };
        }
        let mut share = joins.then(thread::leave_team).unwrap_or_default();

        share.counts[Quantity::TeamMembers] += 1;
        *lock(&self.work) += share;
    }
}
