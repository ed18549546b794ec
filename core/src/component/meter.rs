//! The easy way to write a component: say how to read some rising counts of the whole process.

use std::sync::{Arc, Mutex};

use super::{Call, Component, End, Opened, PathId, PerPath, Probe, Report, Timing};
use crate::lock;
use crate::profile::Metric;
use crate::statistics::Statistics;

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
    first: [u64; N],
    last: [u64; N],
    /// What a thread that had been inside a call all along would have been given.
    share: [u64; N],
    /// Rises whenever `share` is divided, which tells a call that it had company.
    divisions: u64,
    /// The open calls of each probe; none where the probe is gone.
    stacks: Vec<Option<Vec<Open<N>>>>,
    busy_threads: u64,
    paths: PerPath<Account<N>>,
}

#[derive(Clone, Copy)]
struct Open<const N: usize> {
    path: PathId,
    share: [u64; N],
    divisions: u64,
}

#[derive(Clone)]
struct Account<const N: usize> {
    calls: [Statistics; N],
    shared: bool,
}

impl<const N: usize> Default for Account<N> {
    fn default() -> Self {
        Self {
            calls: std::array::from_fn(|_| Statistics::default()),
            shared: false,
        }
    }
}

impl<const N: usize> Account<N> {
    fn add(&mut self, call: &Open<N>, share: [u64; N], divisions: u64) {
        for (quantity, calls) in self.calls.iter_mut().enumerate() {
            calls.add(share[quantity] - call.share[quantity]);
        }
        self.shared |= divisions != call.divisions;
    }
}

impl<M: Meter<N>, const N: usize> Readings<M, N> {
    fn advance(&mut self) {
        for (quantity, now) in self.meter.read().into_iter().enumerate() {
            let rise = now.saturating_sub(self.last[quantity]);
            self.last[quantity] += rise;
            self.share[quantity] += rise / self.busy_threads.max(1);
        }
        self.divisions += u64::from(self.busy_threads > 1);
    }
}

impl<M: Meter<N>, const N: usize> Metered<M, N> {
    /// Starts reading `meter`.
    pub fn new(meter: M) -> Self {
        let first = meter.read();
        Self(Arc::new(Mutex::new(Readings {
            meter,
            first,
            last: first,
            share: [0; N],
            divisions: 0,
            stacks: Vec::new(),
            busy_threads: 0,
            paths: PerPath::default(),
        })))
    }

    /// [`Metered::new`], as a descriptor's `open` returns it.
    pub fn open(meter: M) -> Opened {
        Ok(Box::new(Self::new(meter)))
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
            account.add(call, readings.share, readings.divisions);
        }
        for (quantity, Quantity { name, scale }) in M::QUANTITIES.into_iter().enumerate() {
            for (path, account) in readings.paths.iter().chain(with_open_calls.iter()) {
                let mut metric = account.calls[quantity].metric(scale);
                if account.shared {
                    metric.mark_estimate("calls on several threads overlapped, and share the process's count equally");
                }
                let measured = account.calls[quantity].count();
                if report.node(path).is_some_and(|node| node.calls > measured) {
                    metric.measured_calls = Some(measured);
                    metric
                        .reason
                        .get_or_insert_with(|| "calls that had not ended are left out".into());
                }
                report.set(path, name, metric);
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
        readings.advance();
        let stack = readings.stacks[self.stack].get_or_insert_default();
        readings.busy_threads += u64::from(stack.is_empty());
        stack.push(Open {
            path: call.path,
            share: readings.share,
            divisions: readings.divisions,
        });
        Timing::Native
    }

    fn exit(&mut self, end: &End) {
        let readings = &mut *lock(&self.readings);
        readings.advance();
        let stack = readings.stacks[self.stack].get_or_insert_default();
        let Some(call) = stack.pop() else { return };
        readings.busy_threads -= u64::from(stack.is_empty());
        if !end.abandoned {
            readings
                .paths
                .entry(call.path)
                .add(&call, readings.share, readings.divisions);
        }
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
            readings
                .paths
                .entry(call.path)
                .add(&call, readings.share, readings.divisions);
        }
    }
}
