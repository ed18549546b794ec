//! What the probes of all threads share, and the work that it comes to.

use std::sync::Mutex;

use kroof_core::component::{PerPath, Report};
use kroof_core::lock;
use kroof_core::profile::WALL_TIME;
use kroof_core::sampling::Budget;
use regex_lite::Regex;
use rustc_hash::FxHashMap;

use super::account::Account;
use super::caches::Caches;
use super::execution::Executions;
use super::own_code::{self, Stretch};
use super::unit::Unit;

/// Own code with less of the run gets no work, unless it has FLOPs: it is what Kokkos takes between calls.
const LEAST_SHARE: f64 = 0.005;

pub struct Shared {
    /// Whether everything is counted.
    pub exact: bool,
    pub filter: Option<Regex>,
    /// Whether the root's own time is left out.
    pub is_gated: bool,
    pub budget: Budget,
    pub own_budget: Budget,
    pub caches: Option<Caches>,
    pub kernels: Mutex<PerPath<Account>>,
    pub stretches: Mutex<FxHashMap<Unit, Stretch>>,
    pub executions: Executions,
}

impl Shared {
    pub fn report(&self, report: &mut Report) {
        let mut instructions = Vec::new();
        for (path, account) in lock(&self.kernels).iter() {
            if let Some(node) = report.node(path) {
                let (work, refund) = account.work(node, self.caches.as_ref());
                instructions.extend(work.instructions.map(|count| (Unit::kernel(path), count)));
                node.work = Some(Box::new(work));
                report.refund_tool_time(path, refund);
            }
        }
        self.report_own_code(report, &mut instructions);
        self.executions.report(report, &instructions);
    }

    fn report_own_code(&self, report: &mut Report, instructions: &mut Vec<(Unit, f64)>) {
        let least = LEAST_SHARE * report.measured_seconds();
        let all = lock(&self.stretches);
        let mut all: Vec<_> = all.iter().collect();
        all.sort_by_key(|it| it.0);
        for scope in all.chunk_by(|a, b| a.0.path == b.0.path) {
            let (units, stretches): (Vec<Unit>, Vec<_>) = scope.iter().copied().unzip();
            let added = stretches.iter().map(|it| it.added_seconds).sum();
            report.charge_tool_time(units[0].path, added);
            let Some(node) = report
                .node(units[0].path)
                .filter(|it| it.total(WALL_TIME).is_some())
            else {
                continue;
            };
            let (work, of_each) = own_code::work(node, &stretches, self.caches.as_ref());
            if work.seconds >= Some(least) || work.flops > Some(0.0) {
                instructions.extend(units.into_iter().zip(of_each));
                node.work = Some(Box::new(work));
            }
        }
    }
}
