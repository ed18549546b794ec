//! Starts and stops a thread's count, and gives what was counted to the call that did it.
//!
//! A kernel's work is all that happens inside it, except nested kernels. The work of a region or
//! a deep copy, counted only in exact mode, is its own code alone.

use std::sync::Arc;
use std::time::Instant;

use kroof_core::component::{Call, End, Event, PathId, PerPath, Probe, Timing};
use kroof_core::lock;
use kroof_core::profile::Kind;
use kroof_core::sampling::Ticket;
use kroof_instruction_counter::{self as counter, BurstPlan, Counted};
use kroof_process::threads;

use super::Shared;
use super::account::{Account, Sample};
use super::preemption::Preemption;
use super::warmth::Streak;

/// How an open call is treated.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// It does not concern the count: it runs natively, or is part of the kernel around it.
    Ignored,
    /// A kernel that runs natively.
    Timed(Ticket),
    /// It has a frame.
    Counted,
    /// A kernel that seemed to have thrown, so that its count was given up.
    GivenUp,
}

/// An open call that collects what is counted, while it is the innermost one that does.
struct Frame {
    /// None if its work is to be thrown away.
    ticket: Option<Ticket>,
    is_kernel: bool,
    began: Instant,
    allocation_changes: u64,
    work: Counted,
    nested_kernel_seconds: f64,
}

pub struct Counting {
    shared: Arc<Shared>,
    thread: usize,
    roles: Vec<Role>,
    frames: Vec<Frame>,
    streak: Streak,
    preemption: Preemption,
    launches: u64,
    /// For each kernel, the numbers among those of its last two launches.
    latest: PerPath<[u64; 2]>,
}

impl Counting {
    pub fn new(shared: Arc<Shared>) -> Self {
        Self {
            shared,
            thread: threads::pointer(),
            roles: Vec::new(),
            frames: Vec::new(),
            streak: Streak::default(),
            preemption: Preemption::default(),
            launches: 0,
            latest: PerPath::default(),
        }
    }

    /// A kernel that throws has no end, and the rest of the run would seem to be nested in it and
    /// be counted with it. So a throw ends its count, and it is given up when another call begins.
    fn give_up_if_thrown(&mut self) {
        if self.frames.is_empty() || !counter::has_thrown() {
            return;
        }
        if let Some(frame) = self.pop_frame() {
            self.credit(frame.work);
        }
        if let Some(role) = self.roles.iter_mut().rfind(|role| **role == Role::Counted) {
            *role = Role::GivenUp;
        }
    }

    fn enter_kernel(&mut self, call: &Call) -> Role {
        let is_counting = counter::is_counting();
        self.launches += 1;
        let latest = self.latest.entry(call.path);
        *latest = [latest[1], self.launches];
        let (ticket, seconds, is_counted) = {
            let mut accounts = lock(&self.shared.accounts);
            let account = accounts.get_or(call.path, || {
                Account::new(call, self.shared.filter.as_ref())
            });
            if account.is_excluded() {
                drop(accounts);
                self.streak.interrupt();
                return self.set_aside(is_counting);
            }
            let ticket = account.launch(&self.shared.budget);
            let warms = self.streak.goes_on() && !account.needs_native_launch();
            (
                ticket,
                account.seconds(),
                ticket.is_due || warms || is_counting || self.shared.exact,
            )
        };
        self.preemption.begin();
        if !is_counted {
            self.streak.interrupt();
            return Role::Timed(ticket);
        }
        self.open_frame(
            Some(ticket),
            true,
            self.shared.executions.plan(call.path, seconds),
        )
    }

    /// A region, a deep copy, a fence or a launch on a device.
    fn enter_other(&mut self, call: &Call) -> Role {
        let in_region = !self.frames.is_empty();
        let in_kernel = self
            .frames
            .last()
            .map_or_else(counter::is_counting, |frame| frame.is_kernel);
        if !self.shared.exact || in_kernel {
            return Role::Ignored;
        }
        let is_host_copy = call
            .copy
            .is_some_and(|copy| copy.to_space == "Host" && copy.from_space == "Host");
        if call.kind != Kind::Region && !(is_host_copy && in_region) {
            return self.set_aside(in_region);
        }
        let mut accounts = lock(&self.shared.accounts);
        let account = accounts.get_or(call.path, || {
            Account::new(call, self.shared.filter.as_ref())
        });
        let ticket = (!account.is_excluded()).then(|| account.launch(&self.shared.budget));
        let seconds = account.seconds();
        drop(accounts);
        match ticket {
            Some(_) => self.open_frame(
                ticket,
                false,
                self.shared.executions.plan(call.path, seconds),
            ),
            None => self.set_aside(in_region),
        }
    }

    /// Keeps a call that gets no work of its own out of the work of the counted call around it.
    fn set_aside(&mut self, is_inside_counted_call: bool) -> Role {
        match is_inside_counted_call {
            true => self.open_frame(None, false, None),
            false => Role::Ignored,
        }
    }

    fn open_frame(
        &mut self,
        ticket: Option<Ticket>,
        is_kernel: bool,
        bursts: Option<BurstPlan>,
    ) -> Role {
        let began = Instant::now();
        counter::start(self.shared.caches.as_ref().map(|caches| caches.model));
        self.credit(counter::take());
        counter::stop_at_throw(is_kernel);
        counter::trace(bursts);
        self.frames.push(Frame {
            ticket,
            is_kernel,
            began,
            allocation_changes: self.shared.executions.allocation_changes(),
            work: Counted::default(),
            nested_kernel_seconds: 0.0,
        });
        Role::Counted
    }

    /// Gives `work` to the innermost frame, or else to the call whose team this thread is in.
    fn credit(&mut self, work: Counted) {
        match self.frames.last_mut() {
            Some(frame) => frame.work += work,
            None => counter::pass_to_team(work),
        }
    }

    fn pop_frame(&mut self) -> Option<Frame> {
        self.credit(counter::take());
        counter::trace(None);
        counter::stop();
        let frame = self.frames.pop();
        counter::stop_at_throw(self.frames.last().is_some_and(|outer| outer.is_kernel));
        frame
    }

    fn close_frame(&mut self, end: &End) {
        let running_seconds = self.preemption.end(end.seconds);
        let Some(mut frame) = self.pop_frame() else {
            return;
        };
        if end.abandoned {
            // The time of a call that never ended falls to the call around it, so its work does too.
            return self.credit(frame.work);
        }
        if let Some(outer) = self.frames.last_mut().filter(|_| end.kind.is_kernel()) {
            outer.nested_kernel_seconds += end.seconds;
        }
        let Some(ticket) = frame.ticket else { return };

        let shared = &self.shared;
        let is_traced = !frame.work.bursts.is_empty();
        let neighbours = || {
            let before = self
                .latest
                .get(end.path)
                .map(|it| it[0])
                .filter(|&it| it > 0)?;
            let since = self.latest.iter().filter(|(_, latest)| latest[1] > before);
            Some(since.map(|(path, _)| path).collect())
        };
        let instructions = shared.executions.add(
            end.path,
            &mut frame.work,
            frame.allocation_changes,
            neighbours,
        );
        let is_warm = shared.caches.as_ref().is_some_and(|caches| {
            let traffic = frame.work.counts[caches.memory()];
            shared.exact
                || self
                    .streak
                    .add(end.path, ticket.is_due, traffic, caches.capacity)
        });

        let sample = Sample {
            ticket,
            instructions,
            is_traced,
            work: &frame.work,
            running_seconds,
            is_warm,
            seconds: end.seconds,
            overhead: (frame.began.elapsed().as_secs_f64() - end.seconds).max(0.0),
            nested_kernel_seconds: frame.nested_kernel_seconds,
        };

        lock(&shared.accounts)
            .entry(end.path)
            .add(&sample, shared.caches.as_ref(), &shared.budget);
    }
}

impl Probe for Counting {
    fn enter(&mut self, call: &Call) -> Timing {
        self.give_up_if_thrown();
        // A pool's workers also call hooks, when they allocate or fence.
        if call.kind.is_kernel() {
            counter::introduce_thread();
        }
        let role = match call.kind.is_kernel() && !call.space.backend.is_device() {
            true => self.enter_kernel(call),
            false => self.enter_other(call),
        };
        self.roles.push(role);
        match role == Role::Counted || !self.frames.is_empty() {
            true => Timing::Disturbed,
            false => Timing::Native,
        }
    }

    fn event(&mut self, _: PathId, event: &Event) {
        self.shared.executions.notice(event);
    }

    fn exit(&mut self, end: &End) {
        match self.roles.pop() {
            // At the end of the run, one thread closes the calls of all. It cannot read their counts.
            Some(Role::Counted) if self.thread != threads::pointer() => drop(self.frames.pop()),
            Some(Role::Counted) => self.close_frame(end),
            Some(Role::Timed(ticket)) if !end.abandoned && !end.disturbed => {
                let seconds = self.preemption.end(end.seconds);
                let mut accounts = lock(&self.shared.accounts);
                accounts
                    .entry(end.path)
                    .add_native_time(ticket, [seconds, end.seconds]);
            }
            _ => {}
        }
    }
}
