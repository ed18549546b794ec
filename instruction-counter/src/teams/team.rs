//! One parallel region, whichever OpenMP runtime runs it.

use std::sync::{Mutex, PoisonError};

use kroof_process::threads;

use crate::counted::Counted;
use crate::counts::Quantity;
use crate::isa;
use crate::runtime::calls::{Arguments, InterceptedCall};
use crate::runtime::thread::{self, Inherited};

/// It lives on the launching thread's stack until every member has finished.
pub struct Team {
    function: u64,
    pub arguments: Arguments,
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
        redirect: impl FnOnce(u64) -> Arguments,
    ) {
        let team = Self {
            function,
            arguments,
            launching_thread: threads::pointer(),
            inherited: thread::inherited(call.return_slot as u64),
            work: Mutex::default(),
        };
        // SAFETY: the program's own call, with a function and data that stand for its own. It
        // returns only when every member has.
        unsafe { isa::call(call.function, &redirect(&raw const team as u64)) };
        let mut work = (team.work.into_inner()).unwrap_or_else(PoisonError::into_inner);
        work.counts[Quantity::Teams] += 1;
        thread::add(work);
        // SAFETY: this is the call's return address, and its function returns no value.
        unsafe { thread::resume_after_hook(call.return_slot) }
    }

    pub unsafe fn run_member(&self, arguments: &Arguments) {
        let joins = threads::pointer() != self.launching_thread;
        if joins {
            thread::join_team(self.inherited.clone());
        }
        // SAFETY: this is the call that the OpenMP runtime would have made.
        unsafe { thread::call(self.function, arguments) };
        let mut share = joins.then(thread::leave_team).unwrap_or_default();
        share.counts[Quantity::TeamMembers] += 1;
        *self.work.lock().unwrap_or_else(PoisonError::into_inner) += share;
    }
}
