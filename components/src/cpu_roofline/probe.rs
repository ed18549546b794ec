//! Starts and stops a thread's count, and gives what was counted to the call that did it.
//!
//! A kernel's work is all that happens inside it, except nested kernels. The work of a *scope*, which
//! is a region, a host copy or the root, is its own code alone.

use std::sync::Arc;
use std::time::Instant;

use kroof_core::component::{Call, End, Event, PathId, PerPath, Probe, Timing};
use kroof_core::lock;
use kroof_core::profile::{Kind, Omission};
use kroof_core::sampling::Ticket;
use kroof_instruction_counter::{self as counter, BurstPlan, Counted, Launcher, Quantity};
use kroof_process::threads;

use super::account::{Account, Sample};
use super::preemption::Preemption;
use super::shared::Shared;
use super::unit::Unit;
use super::warmth::Streak;

/// How an open call is treated.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// It does not concern the count: it runs natively, or is part of the kernel around it.
    Ignored,
    /// A kernel that runs natively.
    Timed(Ticket),
    /// A kernel that has a frame.
    Counted,
    /// A kernel that seemed to have thrown, so that its count was given up.
    GivenUp,
    /// Its own code is sampled, unless the filter excludes it.
    Scope(Option<PathId>),
}

/// An open kernel or stretch that collects what is counted, while it is the innermost one that does.
struct Frame {
    /// None if its work is to be thrown away.
    ticket: Option<Ticket>,
    began: Instant,
    allocation_changes: u64,
    work: Counted,
}

/// A kernel that has begun, counted or not.
struct OpenKernel {
    /// When its hook began, if it is a host kernel inside another.
    began: Option<Instant>,
    /// The time of those inside it, with that of counting them.
    nested_seconds: f64,
}

/// The stretch of own code that is running.
struct Running {
    unit: Unit,
    ticket: Ticket,
    began: Instant,
    /// Whether part of it is left out of the profile.
    is_void: bool,
}

pub struct Counting {
    shared: Arc<Shared>,
    thread: usize,
    launcher: &'static Launcher,
    open_kernels: Vec<OpenKernel>,
    /// How time outside all calls is treated.
    root: Role,
    roles: Vec<Role>,
    frames: Vec<Frame>,
    stretch: Option<Running>,
    /// The call that last began or ended.
    after: PathId,
    streak: Streak,
    preemption: Preemption,
    launches: u64,
    /// For each kernel, the numbers among those of its last two launches.
    latest: PerPath<[u64; 2]>,
}

impl Counting {
    /// The root's own code is that of the thread that `is_first`.
    pub fn new(shared: Arc<Shared>, is_first: bool) -> Self {
        let has_root = is_first && shared.filter.is_none() && !shared.is_gated;
        Self {
            shared,
            thread: threads::pointer(),
            launcher: Launcher::introduce(),
            open_kernels: Vec::new(),
            root: Role::Scope(has_root.then_some(PathId::ROOT)),
            roles: Vec::new(),
            frames: Vec::new(),
            stretch: None,
            after: PathId::ROOT,
            streak: Streak::default(),
            preemption: Preemption::default(),
            launches: u64::from(is_first),
            latest: PerPath::default(),
        }
    }

    fn innermost(&self) -> Role {
        self.roles.last().copied().unwrap_or(self.root)
    }

    fn nested_seconds(&self) -> f64 {
        self.open_kernels.last().map_or(0.0, |it| it.nested_seconds)
    }

    /// A kernel that throws has no end, and the rest of the run would seem to be nested in it and
    /// be counted with it. So after a throw it is given up when another kernel or region begins.
    fn give_up_if_thrown(&mut self) {
        if self.frames.is_empty() {
            return;
        }
        self.credit(counter::take());
        if let Some(frame) = self.frames.last()
            && frame.work.counts[Quantity::Throws] > 0
            && let Some(mut frame) = self.pop_frame()
        {
            frame.work.counts[Quantity::Throws] = 0;
            self.credit(frame.work);
            if let Some(role) = self.roles.iter_mut().rfind(|role| **role == Role::Counted) {
                *role = Role::GivenUp;
            }
        }
    }

    fn enter_kernel(&mut self, call: &Call) -> Role {
        let is_counting = counter::is_counting();
        self.launches += 1;
        let latest = self.latest.entry(call.path);
        *latest = [latest[1], self.launches];
        let (ticket, seconds, is_counted) = {
            let mut accounts = lock(&self.shared.kernels);
            let account = accounts.get_or(call.path, || {
                Account::new(call, self.shared.filter.as_ref())
            });
            if account.is_excluded() {
                drop(accounts);
                self.streak.interrupt();
                // It must stay out of the work of a counted kernel around it.
                return if is_counting {
                    self.open_frame(None, None, || {})
                } else {
                    Role::Ignored
                };
            }
            let ticket = account.launch(&self.shared.budget);
            let warms = self.streak.goes_on() && !account.needs_native_launch();
            let is_counted = ticket.is_due || warms || is_counting || self.shared.exact;
            (ticket, account.seconds(), is_counted)
        };
        self.preemption.begin();
        if !is_counted {
            self.streak.interrupt();
            return Role::Timed(ticket);
        }
        let bursts = self
            .shared
            .executions
            .plan(Unit::kernel(call.path), seconds);
        self.open_frame(Some(ticket), bursts, || {})
    }

    /// A region, a deep copy, a fence or a launch on a device.
    fn enter_other(&self, call: &Call) -> Role {
        let is_host_copy =
            (call.copy).is_some_and(|it| it.to_space == "Host" && it.from_space == "Host");
        // A pool's workers push regions too, inside another thread's kernel.
        let is_scope = (call.kind == Kind::Region || is_host_copy)
            && matches!(self.innermost(), Role::Scope(_) | Role::GivenUp)
            && self.launches > 0
            && !counter::is_counting();
        let is_wanted = self
            .shared
            .filter
            .as_ref()
            .is_none_or(|it| it.is_match(call.label));
        match is_scope {
            true => Role::Scope(is_wanted.then_some(call.path)),
            false => Role::Ignored,
        }
    }

    fn open_frame(
        &mut self,
        ticket: Option<Ticket>,
        bursts: Option<BurstPlan>,
        limit: impl FnOnce(),
    ) -> Role {
        let began = Instant::now();
        counter::start(self.shared.caches.as_ref().map(|caches| caches.model));
        self.credit(counter::take());
        limit();
        counter::trace(bursts);
        self.frames.push(Frame {
            ticket,
            began,
            allocation_changes: self.shared.executions.allocation_changes(),
            work: Counted::default(),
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

    /// None too at the end of the run, when one thread closes the calls of all, and cannot read their counts.
    fn pop_frame(&mut self) -> Option<Frame> {
        let mut frame = self
            .frames
            .pop()
            .filter(|_| self.thread == threads::pointer())?;
        counter::trace(None);
        frame.work += counter::finish();
        Some(frame)
    }

    fn close_kernel(&mut self, end: &End) {
        let running_seconds = self.preemption.end(end.seconds);
        let Some(mut frame) = self.pop_frame() else {
            return;
        };
        if end.abandoned {
            // The time of a call that never ended falls to the call around it, so its work does too.
            return self.credit(frame.work);
        }

        let Some(ticket) = frame.ticket else { return };
        let neighbours = || {
            let before = self
                .latest
                .get(end.path)
                .map(|it| it[0])
                .filter(|&it| it > 0)?;
            let since = self.latest.iter().filter(|(_, latest)| latest[1] > before);
            Some(since.map(|(path, _)| path).collect())
        };
        let (shared, unit) = (&*self.shared, Unit::kernel(end.path));
        let mut sample = frame.sample(
            shared,
            (unit, ticket),
            [running_seconds, end.seconds],
            neighbours,
        );
        sample.nested_kernel_seconds = self.nested_seconds();
        sample.is_warm |= shared.caches.as_ref().is_some_and(|caches| {
            let traffic = sample.work.counts[caches.memory()];
            self.streak
                .add(end.path, ticket.is_due, traffic, caches.capacity)
        });
        let mut accounts = lock(&shared.kernels);
        (accounts.entry(end.path)).add(&sample, shared.caches.as_ref(), &shared.budget);
    }

    /// Begins own code of the scope at `path`.
    fn begin_stretch(&mut self, path: PathId) -> Timing {
        let unit = Unit {
            path,
            after: Some(self.after),
        };
        let ((ticket, allowance), seconds) = {
            let mut stretches = lock(&self.shared.stretches);
            let stretch = stretches.entry(unit).or_default();
            (
                stretch.begin(&self.shared.own_budget),
                stretch.account.seconds(),
            )
        };
        let is_counted = allowance.is_some() || self.shared.exact;
        if is_counted {
            let bursts = self.shared.executions.plan(unit, seconds);
            let allowance = allowance.filter(|_| !self.shared.exact);
            self.open_frame(Some(ticket), bursts, || counter::limit_own_code(allowance));
        }
        self.preemption.begin();
        let (began, is_void) = (Instant::now(), false);
        self.stretch = Some(Running {
            unit,
            ticket,
            began,
            is_void,
        });
        if is_counted {
            Timing::Disturbed
        } else {
            Timing::Native
        }
    }

    fn end_stretch(&mut self) {
        let Some(Running {
            unit,
            ticket,
            began,
            is_void,
        }) = self.stretch.take()
        else {
            return;
        };
        let seconds = began.elapsed().as_secs_f64();
        let is_own = self.thread == threads::pointer();
        let times = [
            if is_own {
                self.preemption.end(seconds)
            } else {
                seconds
            },
            seconds,
        ];
        let mut frame = self.pop_frame();
        if is_void {
            return;
        }
        let shared = &*self.shared;
        let sample = (frame.as_mut()).map(|it| it.sample(shared, (unit, ticket), times, || None));
        let mut stretches = lock(&shared.stretches);
        let stretch = stretches.entry(unit).or_default();
        match sample {
            Some(sample) => {
                stretch.add_counted(&sample, shared.caches.as_ref(), &shared.own_budget)
            }
            None => stretch.add_native(ticket, times),
        }
    }
}

impl Frame {
    /// Hands its blocks to the executions, and returns the rest.
    fn sample(
        &mut self,
        shared: &Shared,
        (unit, ticket): (Unit, Ticket),
        [running_seconds, seconds]: [f64; 2],
        neighbours: impl FnOnce() -> Option<Vec<PathId>>,
    ) -> Sample<'_> {
        let is_traced = !self.work.bursts.is_empty();
        let instructions =
            (shared.executions).add(unit, &mut self.work, self.allocation_changes, neighbours);
        Sample {
            ticket,
            instructions,
            is_traced,
            work: &self.work,
            running_seconds,
            is_warm: shared.exact && shared.caches.is_some(),
            seconds,
            overhead: (self.began.elapsed().as_secs_f64() - seconds).max(0.0),
            nested_kernel_seconds: 0.0,
        }
    }
}

impl Probe for Counting {
    fn enter(&mut self, call: &Call) -> Timing {
        if call.kind != Kind::Fence {
            self.give_up_if_thrown();
        }
        if call.kind.is_kernel() {
            // Setting up its count is this thread's own business too.
            self.launcher.note(true);
        }
        let is_host_kernel = call.kind.is_kernel() && !call.space.backend.is_device();
        let began = (is_host_kernel && !self.open_kernels.is_empty()).then(Instant::now);
        let role = match is_host_kernel {
            true => self.enter_kernel(call),
            false => self.enter_other(call),
        };
        self.roles.push(role);
        if call.kind.is_kernel() {
            self.open_kernels.push(OpenKernel {
                began,
                nested_seconds: 0.0,
            });
        }
        let is_slowed =
            !self.frames.is_empty() || self.shared.exact && matches!(role, Role::Scope(Some(_)));
        self.after = call.path;
        if is_slowed {
            Timing::Disturbed
        } else {
            Timing::Native
        }
    }

    fn event(&mut self, _: PathId, event: &Event) {
        self.shared.executions.notice(event);
    }

    fn leave_out(&mut self, why: Option<Omission>) {
        match why {
            Some(Omission::Graph) => self.end_stretch(),
            _ => (self.stretch.iter_mut()).for_each(|stretch| stretch.is_void = true),
        }
    }

    fn watches_own_code(&self) -> bool {
        true
    }

    fn end_own_code(&mut self) {
        self.end_stretch();
    }

    fn begin_own_code(&mut self) -> Timing {
        match self.innermost() {
            Role::Scope(Some(path)) if self.thread == threads::pointer() => {
                self.begin_stretch(path)
            }
            _ => Timing::Native,
        }
    }

    fn exit(&mut self, end: &End) {
        match self.roles.pop() {
            Some(Role::Counted) => self.close_kernel(end),
            Some(Role::Timed(ticket)) if !end.abandoned && !end.disturbed => {
                let seconds = self.preemption.end(end.seconds);
                let mut accounts = lock(&self.shared.kernels);
                let account = accounts.entry(end.path);
                account.add_native_time(ticket, [seconds, end.seconds]);
                account.add_native_nesting(self.nested_seconds(), end.seconds);
            }
            _ => {}
        }
        if end.kind.is_kernel() {
            let began = self.open_kernels.pop().and_then(|it| it.began);
            if let Some((began, outer)) = began
                .filter(|_| !end.abandoned)
                .zip(self.open_kernels.last_mut())
            {
                outer.nested_seconds += began.elapsed().as_secs_f64();
            }
            self.launcher.note(!self.open_kernels.is_empty());
        }
        self.after = end.path;
    }
}

impl Drop for Counting {
    fn drop(&mut self) {
        self.end_stretch();
        self.launcher.retire();
    }
}
