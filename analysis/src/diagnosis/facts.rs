//! All that the rules know of one kernel. Shares are of its time on the processor, without kroof's.

use kroof_core::profile::{Activity, Execution, Level, Operation, RoofName, Samples, Spot};

use super::answer::Basis;
use super::bounds::Bounds;
use super::host::Host;
use super::listing::{Listing, Step, own_line};
use super::memory::{Flow, Memory, PAGE};
use super::recorded::{Recorded, Totals};
use super::roles::{LibraryCall, Role, assign, uncounted_role};
use super::team::Team;
use super::times::Times;
use crate::program::Program;
use crate::purpose::Purpose;

/// A page fault takes no longer than this, even that of a huge page.
const LONGEST_FAULT: f64 = 500e-6;
/// Memory is held to explain at most so many times what its misses typically cost.
const MEMORY_DOUBT: f64 = 3.0;

pub(super) struct Facts<'a> {
    pub host: &'a Host<'a>,
    pub program: &'a Program<'a>,
    pub totals: &'a Totals,
    pub execution: Option<&'a Execution>,
    pub samples: Option<&'a Samples>,
    pub is_kernel: bool,
    pub listing: Listing<'a>,
    pub roles: Vec<Role>,
    pub library_calls: Vec<LibraryCall<'a>>,
    pub team: Team,
    pub times: Times,
    pub bounds: Bounds,
    pub memory: Option<Memory<'a>>,
    /// For own code: what the launching thread did, with the shares, largest first.
    pub spots: Vec<(Spot, f64)>,
    /// Turns seconds that all threads spend together into a share.
    pub scale: f64,
}

/// What memory's share of the time goes to.
#[derive(Debug, Default, Clone, Copy)]
pub(super) struct Stalls {
    pub streaming: f64,
    pub strided: f64,
    pub scattered: f64,
}

impl<'a> Facts<'a> {
    pub fn new(
        recorded: &'a Recorded,
        is_kernel: bool,
        program: &'a Program<'a>,
        host: &'a Host<'a>,
    ) -> Self {
        let (totals, execution) = (recorded.totals(), recorded.execution.as_deref());
        let samples = recorded.samples.as_deref().filter(|it| it.seconds > 0.0);
        let listing = execution.map_or_else(Listing::default, |it| Listing::new(it, program));
        let (roles, mut library_calls) = assign(&listing);
        // Kokkos takes a lock of its own around each launch, for which no thread of the team waits.
        library_calls.retain(|call| {
            let step = &listing[call.step];
            let is_launch = own_line(step.place).is_none() && step.executions < 2.0 * totals.calls;
            !(is_launch && call.purpose == Purpose::Lock)
        });
        let mut team = Team::new(if is_kernel { host.threads } else { 1 }, execution);
        let each = totals.seconds / totals.calls.max(1.0);
        samples.inspect(|samples| team.add_times(samples, each, program));
        let seconds = (totals.seconds * (1.0 - team.preempted)).max(f64::MIN_POSITIVE);
        let scale = team.busiest / seconds;

        let mut memory =
            execution.and_then(|it| Memory::new(&listing, it, host, seconds, team.used));
        let delay = |number: usize| memory.as_ref().map_or(0.0, |it| it.delay(&listing, number));
        let bounds = Bounds::new(&listing, &roles, host, scale, &delay);
        if let Some(memory) = memory
            .as_mut()
            .filter(|_| bounds.core() < 0.5 && !totals.is_slowed)
        {
            memory.widen(
                execution
                    .and_then(|it| it.bytes_between_calls)
                    .unwrap_or(0.0),
            );
        }
        if let Some((memory, bytes)) = memory.as_mut().zip(totals.counted_dram_bytes()) {
            memory.settle(bytes);
        }
        Self {
            times: Times::new(&listing, samples, &team, program, host),
            spots: samples
                .filter(|_| !is_kernel)
                .map_or(Vec::new(), |it| crate::hotspots::shares(it, program)),
            host,
            program,
            totals,
            execution,
            samples,
            is_kernel,
            listing,
            roles,
            library_calls,
            team,
            bounds,
            memory,
            scale,
        }
    }

    pub fn seconds_a_call(&self) -> f64 {
        self.totals.seconds / self.totals.calls.max(1.0)
    }

    /// The steps of the kernel's own work, with their numbers.
    pub fn work(&self) -> impl Iterator<Item = (usize, &Step<'a>)> + Clone {
        (self.listing.steps.iter().enumerate())
            .filter(|(number, _)| self.roles[*number] == Role::Work)
    }

    /// How often those steps ran, each weighted by `of`.
    pub fn count(&self, of: impl Fn(&Step) -> f64) -> f64 {
        self.work()
            .map(|(_, step)| step.executions * of(step))
            .sum()
    }

    /// The part of the kernel's own instructions that `is` holds for.
    pub fn mix(&self, is: impl Fn(&Step) -> bool) -> f64 {
        self.count(|step| is(step).into()) / self.count(|_| 1.0).max(1.0)
    }

    /// Whether its data comes from beyond L2, at a rate that was not measured.
    pub fn lacks_roof(&self) -> bool {
        let home = self.memory.as_ref().map_or(Level::L1, |it| it.home);
        home.distance() > Level::L2.distance() && self.host.roof(RoofName::Level(home)).is_none()
    }

    pub fn is_sampled(&self) -> bool {
        self.times.basis == Basis::Samples
    }

    /// The share in which the busiest thread works in the program.
    pub fn working(&self) -> f64 {
        let most = self.team.working.iter().copied().reduce(f64::max);
        let available = (1.0 - self.team.tool - self.team.preempted).max(0.05);
        most.map_or(1.0, |most| (most / available).min(1.0))
    }

    /// The share of the steps, by number, that `is` holds for.
    pub fn time_in(&self, is: impl Fn(usize) -> bool) -> f64 {
        let shares = self
            .times
            .by_step
            .iter()
            .enumerate()
            .filter(|(number, _)| is(*number));
        self.working() * shares.map(|(_, share)| share).sum::<f64>()
    }

    /// The share of the code that has a role for which `is` holds, counted or not.
    pub fn time_as(&self, is: impl Fn(Role) -> bool) -> f64 {
        let role = |address| uncounted_role(self.program, address);
        let uncounted = self.times.elsewhere.iter().filter(|it| is(role(it.0)));
        self.time_in(|number| is(self.roles[number]))
            + self.working() * uncounted.map(|it| it.1).sum::<f64>()
    }

    /// For own code: the share of the activities for which `is` holds, and the largest of their spots.
    pub fn activity(&self, is: impl Fn(Activity) -> bool) -> Option<(f64, &Spot)> {
        let spots = || self.spots.iter().filter(|it| is(it.0.activity));
        Some((spots().map(|it| it.1).sum(), &spots().next()?.0))
    }

    /// Whether it makes system calls of its own, or calls for a lock, a sleep or I/O.
    pub fn may_wait(&self) -> bool {
        let calls_system = |(step, role): (&Step, &Role)| {
            step.operation() == Operation::SystemCall && *role != Role::Barrier
        };
        self.library_calls
            .iter()
            .any(|call| call.purpose.is_waiting())
            || self.listing.steps.iter().zip(&self.roles).any(calls_system)
    }

    /// The sampled page faults that are the program's. Counting touches new memory of its own.
    pub fn page_faults(&self) -> f64 {
        self.samples.map_or(0.0, |samples| {
            match samples.counted && self.team.system.is_some() {
                true => samples
                    .page_faults
                    .views
                    .values()
                    .map(|&count| f64::from(count))
                    .sum(),
                false => samples.page_faults.count,
            }
        })
    }

    /// The share of a working thread's time in the operating system: in page faults, and otherwise.
    pub fn system(&self) -> [f64; 2] {
        let Some(samples) = self.samples else {
            return [0.0; 2];
        };
        let threads = self.team.used as f64;
        let faults = |each: f64| self.page_faults() * each / samples.seconds / threads;
        let least = self.host.latencies.page_fault;
        let Some(system) = self.team.system.map(|sum| (sum / threads).min(1.0)) else {
            return [faults(least).min(1.0), 0.0];
        };
        let in_faults = faults(if self.may_wait() {
            4.0 * least
        } else {
            LONGEST_FAULT
        })
        .min(system);
        [in_faults, system - in_faults]
    }

    /// The share that the kernel's own instructions leave unexplained.
    pub fn stall(&self) -> f64 {
        let own = if self.is_sampled() {
            self.time_as(|role| role == Role::Work)
        } else {
            self.working()
        };
        (own - self.bounds.core()).max(0.0)
    }

    /// The least share that its bytes need, were each line used whole.
    pub fn least_for_bytes(&self) -> f64 {
        let used = |flow: &Flow| super::views::utilisation(flow.trace);
        self.memory.as_ref().map_or(0.0, |it| it.busiest(&used).1)
    }

    /// The least share that its instructions need in vectors, and its bytes.
    pub fn least_for_work(&self) -> f64 {
        (self.bounds.issue / 4.0).max(self.least_for_bytes())
    }

    /// Divides the stall by what each kind of miss typically costs. Each has at least its bound.
    pub fn stalls(&self) -> Stalls {
        let Some(memory) = &self.memory else {
            return Stalls::default();
        };
        let traffic =
            |part: fn(&Flow) -> f64| memory.busiest(&|flow| part(flow) / flow.misses.max(1.0)).1;
        let singly = |misses: fn(&Flow) -> f64| -> f64 {
            (memory.flows.iter())
                .map(|flow| misses(flow) * memory.miss_seconds(flow)[1] * self.scale)
                .sum()
        };
        let (streaming, strided) = (
            memory.busiest(&|flow| flow.streaming()).1,
            traffic(|flow| flow.strided),
        );
        let far_apart =
            singly(|flow| f64::from(flow.stride.saturating_abs() >= PAGE / 4) * flow.strided);
        let waited = self.bounds.chain_with_misses - self.bounds.chain_with_loads;
        let scattered = singly(|flow| flow.scattered)
            .max(waited)
            .max(traffic(|flow| flow.scattered));
        let typical = [streaming, strided.max(far_apart), scattered];
        let doubt = if self.totals.is_slowed {
            1.0
        } else {
            MEMORY_DOUBT
        };
        let factor = (self.stall() / typical.iter().sum::<f64>().max(1e-9)).min(doubt);
        Stalls {
            streaming,
            strided: strided.max(factor * typical[1]),
            scattered: factor * scattered,
        }
    }
}
