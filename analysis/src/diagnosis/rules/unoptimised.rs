//! Code that was built without optimisation, or with Kokkos's bounds checks.

use std::collections::BTreeMap;

use kroof_core::profile::{Operation, Place, Registers};

use crate::diagnosis::cause::Cause;
use crate::diagnosis::claim::{Claim, Rule, percent};
use crate::diagnosis::facts::Facts;
use crate::diagnosis::listing::{Step, frames};
use crate::diagnosis::roles::Role;

pub(super) static RULE: Rule = Rule {
    cause: Cause::Unoptimised,
    decisive: 0.4,
    judge,
};

/// Without optimisation every variable lives in the stack frame, and a few registers do all the work.
const LEAST_ON_FRAME: f64 = 0.35;
const MOST_REGISTERS: usize = 9;
/// Optimised code that saves values around calls looks like that too, but never loads what it has just stored.
const LEAST_RELOADS: f64 = 0.03;
pub const LEAST_IN_CHECKS: f64 = 0.15;
pub const WITHOUT_CHECKS: &str =
    "Build without Kokkos_ENABLE_DEBUG_BOUNDS_CHECK, which a Debug build switches on.";

fn judge(facts: &Facts) -> Option<Claim> {
    let on_frame = facts.mix(|step| {
        step.is_frame_slot() && !matches!(step.operation(), Operation::Call | Operation::Return)
    });
    if on_frame >= LEAST_ON_FRAME
        && busy_registers(facts) <= MOST_REGISTERS
        && reloads(facts) >= LEAST_RELOADS
    {
        return Some(Claim {
            share: facts.time_as(|role| role == Role::Work),
            left: essential(facts),
            evidence: vec![format!(
                "{} of its instructions move variables to or from the stack while most registers stay unused, as in a build with -O0.",
                percent(on_frame)
            )],
            remedy: "Build with -O3 (CMAKE_BUILD_TYPE=Release or RelWithDebInfo).".into(),
            view: None,
        });
    }
    let in_checks = facts
        .mix(|step| is_check(step.place))
        .max(facts.time_in(|number| is_check(facts.listing[number].place)));
    (in_checks >= LEAST_IN_CHECKS).then(|| Claim {
        // The checks also keep the rest of the loop from being optimised.
        share: (3.0 * in_checks).min(1.0) * facts.time_in(|_| true),
        left: essential(facts),
        evidence: vec![format!(
            "Kokkos's checks of View indices make up {} of it.",
            percent(in_checks)
        )],
        remedy: WITHOUT_CHECKS.into(),
        view: None,
    })
}

/// The share that its arithmetic and its accesses to Views would take alone, two at a time.
fn essential(facts: &Facts) -> f64 {
    let is_essential =
        |step: &Step| step.is_float() || step.views().any(|(label, _)| !label.is_empty());
    (facts.bounds.issue * facts.mix(is_essential) / 2.0).max(facts.least_for_bytes())
}

/// The part of the instructions that load a variable which their own block has stored.
fn reloads(facts: &Facts) -> f64 {
    let (mut stored, mut count) = (BTreeMap::new(), 0.0);
    for (_, step) in facts.work() {
        let memory = step.memory();
        if step.is_frame_slot() && step.operation() != Operation::Return {
            // A store before a loop runs less often than a load in it.
            let store = stored
                .get(&memory.displacement)
                .filter(|_| memory.loads > 0);
            count += store.map_or(0.0, |&executions| step.executions.min(executions));
            stored.extend((memory.stores > 0).then_some((memory.displacement, step.executions)));
        }
        if step.ends_block {
            stored.clear();
        }
    }
    count / facts.count(|_| 1.0)
}

/// Whether it belongs to a function with which Kokkos checks an access.
pub fn is_check(place: &Place) -> bool {
    let parts = [
        "verify_operator_bounds",
        "within_range",
        "runtime_check_memory_access",
        "verify_space",
    ];
    frames(place).any(|name| parts.iter().any(|part| name.contains(part)))
}

/// How many registers take nearly all results.
fn busy_registers(facts: &Facts) -> usize {
    let mut writes = [0.0; Registers::LIMIT];
    for (_, step) in facts.work() {
        step.instruction
            .writes
            .iter()
            .for_each(|register| writes[usize::from(register)] += step.executions);
    }
    writes.sort_by(|a, b| b.total_cmp(a));
    let mut left = 0.95 * writes.iter().sum::<f64>();
    let is_needed = |count: &&f64| {
        left -= **count;
        left + **count > 0.0
    };
    writes.iter().take_while(is_needed).count()
}
