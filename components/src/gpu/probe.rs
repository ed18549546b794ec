//! Keeps each thread's innermost Kokkos call where driver calls find it, and starts the counters.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use kroof_core::component::{Backend, Call, End, Probe, Timing};
use kroof_core::profile::{Kind, Omission};

use super::collector::{Collector, Ticket};
use super::launches::{Launches, SCOPE, Scope};

pub struct GpuProbe {
    backend: Backend,
    launches: Arc<Launches>,
    collector: Arc<OnceLock<Collector>>,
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
        collector: Arc<OnceLock<Collector>>,
    ) -> Self {
        static THREADS: AtomicU32 = AtomicU32::new(0);
        Self {
            backend,
            launches,
            collector,
            thread: THREADS.fetch_add(1, Relaxed),
            outer: Vec::new(),
            ticket: None,
        }
    }
}

impl Probe for GpuProbe {
    fn enter(&mut self, call: &Call) -> Timing {
        let on_gpu = call.space.backend == self.backend && call.kind.is_kernel();
        let owns_work = on_gpu || call.kind == Kind::DeepCopy;
        let mut counted = false;
        if let Some(collector) = self.collector.get()
            && on_gpu
            && self.ticket.is_none()
        {
            let ticket = collector.begin(call);
            counted = ticket.is_counted();
            self.ticket = Some((self.outer.len(), ticket));
        }
        let scope = Scope {
            session: self.launches.session,
            thread: self.thread,
            path: call.path,
            owns_work,
            counted,
            ..Scope::OUTSIDE
        };
        self.outer.push(SCOPE.replace(scope));
        if counted {
            Timing::Disturbed
        } else {
            Timing::Native
        }
    }

    fn leave_out(&mut self, why: Option<Omission>) {
        self.launches.leave_out(why);
    }

    fn exit(&mut self, end: &End) {
        let Some(outer) = self.outer.pop() else {
            return;
        };
        let scope = SCOPE.replace(outer);
        if let Some((_, ticket)) = self.ticket.take_if(|open| open.0 == self.outer.len()) {
            self.collector
                .get()
                .inspect(|collector| collector.end(ticket, (!end.abandoned).then_some(scope)));
        }
    }
}

impl Drop for GpuProbe {
    fn drop(&mut self) {
        if let Some(((_, ticket), collector)) = self.ticket.take().zip(self.collector.get()) {
            collector.end(ticket, None);
        }
    }
}
