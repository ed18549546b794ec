//! Inspects what a driver call launches outside Kokkos's kernels, and notes the arguments of all that is inspected.

use std::cell::Cell;

use kroof_core::gpu_activity::{CallDetails, DriverCall};
use kroof_core::lock;
use kroof_core::profile::Argument;

use super::code::calling_module;
use super::collector::{Collector, Ticket};
use super::launches::{Observer, Scope};
use super::vendor::Site;

/// Kernels of these libraries wait for other processes, so they must never run alone or twice.
const COMMUNICATING: [&str; 6] = ["nccl", "nvshmem", "ucc_", "ucx", "mpi_", "persistent"];
/// Kokkos puts a functor in constant memory only if its size is in this range.
const FUNCTOR_BYTES: std::ops::RangeInclusive<usize> = 512..=64 << 10;

thread_local! {
    /// That of the driver call that is under way.
    static TICKET: Cell<Option<Ticket>> = const { Cell::new(None) };
    /// Set while kroof itself calls the driver from a callback.
    static IS_BUSY: Cell<bool> = const { Cell::new(false) };
}

impl Collector {
    fn site_of(&self, scope: &Scope, call: DriverCall, details: &dyn CallDetails) -> Option<Site> {
        scope.is_region.then_some(())?;
        if call == DriverCall::Graph {
            return Some(Site::Graph(scope.path));
        }
        let name = details.kernel()?.to_string_lossy();
        let mut rows = lock(&self.rows);
        *rows
            .entry((scope.path, name.into_owned()))
            .or_insert_with_key(|(path, name)| {
                let lower = name.to_ascii_lowercase();
                let is_safe = !COMMUNICATING.iter().any(|part| lower.contains(part));
                let row =
                    is_safe.then(|| lock(&self.launches.attribution).row_of_kernel(*path, name));
                row.flatten().map(Site::Outside)
            })
    }

    fn note_arguments(&self, site: Site, call: DriverCall, details: &dyn CallDetails) {
        let (allocations, mut samples) = (lock(&self.allocations), lock(&self.samples));
        let code = &mut samples.entry(site).or_default().code;
        if call == DriverCall::Copy {
            let functor = details
                .uploaded()
                .filter(|it| FUNCTOR_BYTES.contains(&it.len()));
            return code.find_views(
                functor.unwrap_or_default(),
                Argument::Constant,
                &allocations,
            );
        }
        for (start, bytes) in details.parameters() {
            code.find_views(
                bytes,
                |offset| Argument::Parameter(start + offset),
                &allocations,
            );
        }
        if code.module.is_none() {
            code.module = calling_module(&mut lock(&self.modules));
        }
    }
}

impl Observer for Collector {
    fn before(&self, scope: &mut Scope, call: DriverCall, details: &dyn CallDetails) {
        if IS_BUSY.replace(true) {
            return;
        }
        if scope.is_inspected && scope.kernels == 0 {
            self.note_arguments(Site::Kernel(scope.path), call, details);
        } else if !scope.is_in_ticket && call != DriverCall::Copy {
            let site = self.site_of(scope, call, details);
            let label = (call == DriverCall::Kernel)
                .then(|| details.kernel())
                .flatten();
            let ticket = self.begin_outside(
                site,
                scope.path,
                &label.unwrap_or_default().to_string_lossy(),
            );
            ticket.mark(scope);
            if call == DriverCall::Graph && !scope.is_inspected {
                self.launches.await_counters();
            }
            if let Some(site) = site.filter(|_| scope.is_inspected) {
                self.note_arguments(site, call, details);
            }
            TICKET.set(Some(ticket));
        }
        IS_BUSY.set(false);
    }

    fn after(&self) {
        if !IS_BUSY.replace(true) {
            if let Some(ticket) = TICKET.take() {
                self.end(
                    ticket,
                    Some(Scope {
                        kernels: 1,
                        ..Scope::OUTSIDE
                    }),
                );
            }
            IS_BUSY.set(false);
        }
    }
}
