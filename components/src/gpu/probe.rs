//! Keeps each thread's innermost Kokkos call where driver calls find it, and starts the counters.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use kroof_core::component::{Backend, Call, End, Event, PathId, Probe, Timing};
use kroof_core::lock;
use kroof_core::profile::{Kind, Omission};

use super::collector::{Collector, Ticket};
use super::launches::{Launches, SCOPE, Scope};
use crate::allocations::Change;

pub struct GpuProbe {
    backend: Backend,
    launches: Arc<Launches>,
    collector: Arc<OnceLock<Arc<Collector>>>,
    thread: u32,
    /// The scopes around the current one.
    outer: Vec<Scope>,
    /// The outermost open kernel on the GPU, and its depth.
    ticket: Option<(usize, Ticket)>,
}

impl GpuProbe {
    pub fn new(
        backend: Backend,
        launches: Arc<Launches>,
        collector: Arc<OnceLock<Arc<Collector>>>,
    ) -> Self {
        static THREADS: AtomicU32 = AtomicU32::new(0);
        launches.note_host(Some(PathId::ROOT));
        Self {
            backend,
            launches,
            collector,
            thread: THREADS.fetch_add(1, Relaxed),
            outer: Vec::new(),
            ticket: None,
        }
    }

    fn note_host(&self, is_measured: bool) {
        let path = if self.outer.is_empty() {
            PathId::ROOT
        } else {
            SCOPE.get().path
        };
        self.launches.note_host(is_measured.then_some(path));
    }
}

impl Probe for GpuProbe {
    fn enter(&mut self, call: &Call) -> Timing {
        let on_gpu = call.space.backend == self.backend && call.kind.is_kernel();
        let owns_work = on_gpu || call.kind == Kind::DeepCopy;
        let around = SCOPE.get();
        let mut scope = Scope {
            session: self.launches.session,
            thread: self.thread,
            path: call.path,
            owns_work,
            is_region: call.kind == Kind::Region
                && self.ticket.is_none()
                && (self.outer.is_empty() || around.is_region),
            is_in_ticket: self.ticket.is_some(),
            ..Scope::OUTSIDE
        };
        if let Some(collector) = self.collector.get()
            && on_gpu
            && self.ticket.is_none()
        {
            let ticket = collector.begin(call);
            ticket.mark(&mut scope);
            self.ticket = Some((self.outer.len(), ticket));
        }
        SCOPE.set(scope);
        self.outer.push(around);
        if scope.is_inspected {
            return Timing::Disturbed;
        }
        self.launches.note_host(Some(call.path));
        Timing::Native
    }

    fn leave_out(&mut self, why: Option<Omission>) {
        self.launches.leave_out(why);
        self.note_host(why.is_none());
    }

    fn event(&mut self, _: PathId, event: &Event) {
        if let Some((collector, change)) = self.collector.get().zip(Change::of(event, 0)) {
            lock(&collector.allocations).apply(change);
        }
    }

    fn exit(&mut self, end: &End) {
        let Some(outer) = self.outer.pop() else {
            return;
        };
        let scope = SCOPE.replace(outer);
        if let Some((_, ticket)) = self.ticket.take_if(|open| open.0 == self.outer.len()) {
            (self.collector.get())
                .inspect(|collector| collector.end(ticket, (!end.abandoned).then_some(scope)));
        }
        self.note_host(true);
    }
}

impl Drop for GpuProbe {
    fn drop(&mut self) {
        if let Some(((_, ticket), collector)) = self.ticket.take().zip(self.collector.get()) {
            collector.end(ticket, None);
        }
    }
}
