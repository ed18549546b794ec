//! Calls of `pow`, `exp`, `malloc` and the like.

use std::collections::BTreeMap;

use kroof_core::profile::Activity;

use crate::diagnosis::cause::Cause;
use crate::diagnosis::claim::{Claim, Rule, percent};
use crate::diagnosis::facts::Facts;
use crate::diagnosis::roles::{Role, uncounted_role};
use crate::hotspots;
use crate::purpose::Purpose;

pub(super) static RULE: Rule = Rule {
    cause: Cause::LibraryCalls,
    decisive: 0.45,
    judge,
};

fn judge(facts: &Facts) -> Option<Claim> {
    let claims = in_interpreter(facts).into_iter().chain(in_runtime(facts));
    claims.max_by(|a, b| a.share.total_cmp(&b.share))
}

fn in_interpreter(facts: &Facts) -> Option<Claim> {
    let (share, _) = facts.activity(|it| it == Activity::Python)?;
    Some(Claim {
        share,
        left: (1.0 - share).max(0.05),
        evidence: vec![format!(
            "{} of its time is in the Python interpreter.",
            percent(share)
        )],
        remedy: hotspots::remedy(Activity::Python).into(),
        view: None,
    })
}

fn in_runtime(facts: &Facts) -> Option<Claim> {
    let share =
        facts.time_as(|role| matches!(role, Role::Library(purpose) if !purpose.is_waiting()));
    let calls = || {
        facts
            .library_calls
            .iter()
            .filter(|call| !call.purpose.is_waiting())
    };
    let reaches: Vec<_> = calls()
        .map(|call| (call.step, call.reach.clone()))
        .collect();
    let charged = facts
        .listing
        .charge(&reaches, &mut facts.times.by_step.clone());
    let mut functions: BTreeMap<&str, (f64, Purpose)> = BTreeMap::new();
    for (call, part) in calls().zip(charged) {
        functions
            .entry(call.name.unwrap_or("an unnamed function"))
            .or_insert((0.0, call.purpose))
            .0 += part;
    }
    for &(address, part) in &facts.times.elsewhere {
        let Role::Library(purpose) = uncounted_role(facts.program, address) else {
            continue;
        };
        let name = facts.program.place(address).symbol.as_deref();
        let name = name
            .or(facts.program.module(address).map(|it| it.name()))
            .unwrap_or_default();
        functions.entry(name).or_insert((0.0, purpose)).0 += part;
    }
    let mut functions = Vec::from_iter(functions);
    functions.sort_by(|a, b| b.1.0.total_cmp(&a.1.0));
    let (_, (most, purpose)) = *functions.first()?;
    let named = functions.iter().take(4).filter(|it| it.1.0 >= most / 10.0);
    let named: Vec<_> = named
        .map(|(name, (part, _))| format!("{name} ({})", percent(part * facts.working())))
        .collect();
    let remedy = match purpose {
        Purpose::Allocation => {
            "Allocate outside the kernel: use a View, team scratch memory or a Kokkos::Array."
        }
        Purpose::Mathematics => {
            "Write small powers as products, move calls with constant arguments out of the loop, tabulate, or vectorise them with Kokkos::Experimental::simd."
        }
        _ => {
            "Move the call out of the loop, or write it inline so that the compiler can optimise it."
        }
    };
    Some(Claim {
        share,
        left: facts.least_for_work(),
        evidence: vec![format!(
            "{} of its time is in library functions: {}.",
            percent(share),
            named.join(", ")
        )],
        remedy: remedy.into(),
        view: None,
    })
}
