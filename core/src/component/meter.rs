//! The easy way to write a component: say how to read some rising counts of the whole process.
//!
//! A reading takes a system call or more. So where short calls follow each other closely, the meter
//! is read only now and then, and each gets the part of the rise that its time has of the stretch.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::{Call, Component, Context, End, Opened, PathId, PerPath, Probe, Report, Timing};
use crate::lock;
use crate::profile::{Metric, WALL_TIME};
use crate::settings::TIME_EVERY_CALL;
use crate::statistics::Statistics;

/// Two readings add over a tenth to a call of fewer seconds than this.
const SHORT: f64 = 20e-6;
/// A short call is read only if the last reading is older than this.
const GRAIN: Duration = Duration::from_micros(250);
/// A path's first calls are all read, and so are a few after each that was not short.
const FIRST_CALLS: u32 = 256;
const AFTER_LONG: u32 = 16;

/// A count that a [`Meter`] reads.
#[derive(Debug, Clone, Copy)]
pub struct Quantity {
    /// The metric's name in profiles.
    pub name: &'static str,
    /// What one step of the count is in the profile's units.
    pub scale: f64,
}

/// `N` counts of the whole process that never fall, and that any thread can read.
pub trait Meter<const N: usize>: Send + Sync + 'static {
    /// What [`Meter::read`] returns.
    const QUANTITIES: [Quantity; N];

    /// The counts now.
    fn read(&self) -> [u64; N];
}

/// The component that gives every node the rise of a [`Meter`] during its calls.
///
/// While several threads are inside calls they share the rise equally, so that nothing is counted
/// twice; such values are marked as estimates.
pub struct Metered<M, const N: usize>(Arc<Mutex<Readings<M, N>>>);

/// The meter's counts so far, and their division among the calls.
struct Readings<M, const N: usize> {
    meter: M,
    reads_every_call: bool,
    first: [u64; N],
    last: [u64; N],
    read_at: Instant,
    /// What a thread that had been inside a call all along would have been given.
    share: [u64; N],
    /// Rises whenever `share` is divided, which tells a call that it had company.
    divisions: u64,
    /// The open calls of each probe; none where the probe is gone.
    stacks: Vec<Option<Vec<Open<N>>>>,
    busy_threads: u64,
    /// The short calls that have ended since the last reading, with the seconds that each stands for.
    unread: Vec<(PathId, f64)>,
    paths: PerPath<Account<N>>,
}

#[derive(Clone, Copy)]
struct Open<const N: usize> {
    path: PathId,
    /// As of the last reading before it.
    share: [u64; N],
    read_at: Instant,
    /// Whether that reading was taken as it began.
    is_read: bool,
    divisions: u64,
}

#[derive(Clone)]
struct Account<const N: usize> {
    /// The calls with a reading at each end, and their wall time.
    calls: [Statistics; N],
    read_seconds: f64,
    shared: bool,
    /// What the other calls were given, and their wall time.
    unread: [f64; N],
    unread_seconds: f64,
    /// So many short calls are still to be read.
    to_read: u32,
}

impl<const N: usize> Default for Account<N> {
    fn default() -> Self {
        Self {
            calls: std::array::from_fn(|_| Statistics::default()),
            read_seconds: 0.0,
            shared: false,
            unread: [0.0; N],
            unread_seconds: 0.0,
            to_read: FIRST_CALLS,
        }
    }
}

impl<const N: usize> Account<N> {
    /// Adds a call of so many `seconds`, which ended with the reading that left `share` and `divisions`.
    fn add(&mut self, call: &Open<N>, seconds: f64, share: [u64; N], divisions: u64) {
        for (quantity, calls) in self.calls.iter_mut().enumerate() {
            calls.add(share[quantity] - call.share[quantity]);
        }
        self.read_seconds += seconds;
        self.shared |= divisions != call.divisions;
    }

    /// Adds calls of so many `seconds`, at the rate of a `stretch` in which the share went `from` and `to`.
    fn add_unread(&mut self, seconds: f64, stretch: Duration, from: [u64; N], to: [u64; N]) {
        let part = seconds / stretch.as_secs_f64().max(f64::EPSILON);
        for (quantity, sum) in self.unread.iter_mut().enumerate() {
            *sum += (to[quantity] - from[quantity]) as f64 * part;
        }
        self.unread_seconds += seconds;
    }

    /// One quantity of a node with so many finished `calls` in `wall` seconds.
    fn metric(&self, quantity: usize, scale: f64, calls: u64, wall: Option<&Metric>) -> Metric {
        let mut metric = self.calls[quantity].metric(scale);
        let measured = self.calls[quantity].count();
        if let Some(wall) = wall.and_then(|it| {
            it.total
                .filter(|_| self.unread_seconds > 0.0 || it.coverage.is_some())
        }) {
            let rate = self.unread[quantity] / self.unread_seconds.max(f64::EPSILON);
            let total =
                metric.total.unwrap_or(0.0) + rate * scale * (wall - self.read_seconds).max(0.0);
            metric = Metric {
                mean: Some(total / calls.max(1) as f64),
                coverage: Some((self.read_seconds / wall.max(f64::EPSILON)).min(1.0)),
                remedy: Some("set KROOF_TIME_EVERY_CALL=on".into()),
                ..Metric::of_total(total)
            };
            metric.mark_estimate("its calls are too short and frequent to read each, so they share the rise around them by their time");
        } else if calls > measured {
            metric.measured_calls = Some(measured);
            metric.reason = Some("calls that had not ended are left out".into());
        }
        if self.shared {
            metric.estimate = true;
            metric.add_reason(
                "calls on several threads overlapped, and share the process's count equally",
            );
        }
        metric
    }
}

impl<M: Meter<N>, const N: usize> Readings<M, N> {
    fn advance(&mut self) {
        let before = self.share;
        for (quantity, now) in self.meter.read().into_iter().enumerate() {
            let rise = now.saturating_sub(self.last[quantity]);
            self.last[quantity] += rise;
            self.share[quantity] += rise / self.busy_threads.max(1);
        }
        self.divisions += u64::from(self.busy_threads > 1);
        let now = Instant::now();
        let stretch = now - std::mem::replace(&mut self.read_at, now);
        for (path, seconds) in self.unread.drain(..) {
            (self.paths.entry(path)).add_unread(seconds, stretch, before, self.share);
        }
    }

    /// Whether the `call` that begins gets a reading.
    fn reads(&mut self, call: &Call) -> bool {
        !call.is_late
            && (self.reads_every_call
                || self.paths.entry(call.path).to_read > 0
                || self.read_at.elapsed() > GRAIN)
    }

    fn end(&mut self, call: &Open<N>, end: &End) {
        let is_short = end.seconds < SHORT;
        match call.is_read || !is_short {
            true => self.advance(),
            false => self.divisions += u64::from(self.busy_threads > 1),
        }
        if end.abandoned {
            return;
        }
        let account = self.paths.entry(call.path);
        account.to_read = match is_short {
            true => account.to_read.saturating_sub(1),
            false => account.to_read.max(AFTER_LONG),
        };
        let mut unread = end.stands_for;
        if call.is_read {
            account.add(call, end.seconds, self.share, self.divisions);
            unread -= end.seconds;
        } else if !is_short {
            let own = unread.min(end.seconds);
            account.add_unread(own, self.read_at - call.read_at, call.share, self.share);
            unread -= own;
        }
        if unread > 0.0 {
            self.unread.push((call.path, unread));
        }
    }

    /// Adds to `account` a `call` that is still open at the last reading.
    fn add_open(&self, call: &Open<N>, account: &mut Account<N>) {
        let seconds = (self.read_at - call.read_at).as_secs_f64();
        account.add(call, seconds, self.share, self.divisions);
    }
}

impl<M: Meter<N>, const N: usize> Metered<M, N> {
    /// Starts reading `meter`.
    pub fn new(meter: M, context: &Context) -> Self {
        let first = meter.read();
        Self(Arc::new(Mutex::new(Readings {
            meter,
            reads_every_call: context.settings.flag(&TIME_EVERY_CALL),
            first,
            last: first,
            read_at: Instant::now(),
            share: [0; N],
            divisions: 0,
            stacks: Vec::new(),
            busy_threads: 0,
            unread: Vec::new(),
            paths: PerPath::default(),
        })))
    }

    /// [`Metered::new`], as a descriptor's `open` returns it.
    pub fn open(meter: M, context: &Context) -> Opened {
        Ok(Box::new(Self::new(meter, context)))
    }
}

impl<M: Meter<N>, const N: usize> Component for Metered<M, N> {
    fn probe(&self) -> Option<Box<dyn Probe>> {
        let stacks = &mut lock(&self.0).stacks;
        let stack = stacks.iter().position(Option::is_none).unwrap_or_else(|| {
            stacks.push(None);
            stacks.len() - 1
        });
        stacks[stack] = Some(Vec::new());
        Some(Box::new(MeterProbe {
            readings: Arc::clone(&self.0),
            stack,
        }))
    }

    fn report(&self, report: &mut Report) {
        let mut readings = lock(&self.0);
        readings.advance();
        let mut with_open_calls = PerPath::default();
        for call in readings.stacks.iter().flatten().flatten() {
            let account = with_open_calls.get_or(call.path, || {
                readings.paths.get(call.path).cloned().unwrap_or_default()
            });
            readings.add_open(call, account);
        }
        for (quantity, Quantity { name, scale }) in M::QUANTITIES.into_iter().enumerate() {
            for (path, account) in readings.paths.iter().chain(with_open_calls.iter()) {
                if let Some(node) = report.node(path) {
                    let metric =
                        account.metric(quantity, scale, node.calls, node.metrics.get(WALL_TIME));
                    node.metrics.insert(name.into(), metric);
                }
            }
            let whole_run = readings.last[quantity] - readings.first[quantity];
            report.set(
                PathId::ROOT,
                name,
                Metric::of_total(whole_run as f64 * scale),
            );
            report.derive_self(name);
        }
    }
}

struct MeterProbe<M: Meter<N>, const N: usize> {
    readings: Arc<Mutex<Readings<M, N>>>,
    stack: usize,
}

impl<M: Meter<N>, const N: usize> Probe for MeterProbe<M, N> {
    fn enter(&mut self, call: &Call) -> Timing {
        let readings = &mut *lock(&self.readings);
        let is_read = readings.reads(call);
        if is_read {
            readings.advance();
        }
        let stack = readings.stacks[self.stack].get_or_insert_default();
        readings.busy_threads += u64::from(stack.is_empty());
        stack.push(Open {
            path: call.path,
            share: readings.share,
            read_at: readings.read_at,
            is_read,
            divisions: readings.divisions,
        });
        Timing::Native
    }

    fn needs_every_call(&self) -> bool {
        false
    }

    fn exit(&mut self, end: &End) {
        let readings = &mut *lock(&self.readings);
        let stack = readings.stacks[self.stack].get_or_insert_default();
        let Some(call) = stack.pop() else { return };
        let is_last = stack.is_empty();
        readings.end(&call, end);
        readings.busy_threads -= u64::from(is_last);
    }
}

/// Calls that are still open, as on other threads at `exit()`, count until now.
impl<M: Meter<N>, const N: usize> Drop for MeterProbe<M, N> {
    fn drop(&mut self) {
        let readings = &mut *lock(&self.readings);
        let open = readings.stacks[self.stack].take().unwrap_or_default();
        if !open.is_empty() {
            readings.advance();
            readings.busy_threads -= 1;
        }
        for call in open {
            let mut account = std::mem::take(readings.paths.entry(call.path));
            readings.add_open(&call, &mut account);
            *readings.paths.entry(call.path) = account;
        }
    }
}
