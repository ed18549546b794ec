//! Divisions and square roots, which share one slow unit.

use kroof_core::profile::Operation::{self, FloatDivide, FloatSqrt, IntegerDivide};

use crate::diagnosis::cause::Cause;
use crate::diagnosis::claim::{Claim, Rule, percent};
use crate::diagnosis::facts::Facts;
use crate::diagnosis::listing::Step;
use crate::units::count;

pub(super) static RULE: Rule = Rule {
    cause: Cause::Division,
    decisive: 0.5,
    judge,
};

fn judge(facts: &Facts) -> Option<Claim> {
    let latency = |step: &Step| {
        facts.host.cost(
            step.operation(),
            step.instruction.element_bytes,
            step.instruction.lanes,
        )[0]
    };
    let most = facts.count(|step| f64::from(step.is_division()) * latency(step)) * facts.scale;
    let sampled =
        f64::from(facts.is_sampled()) * facts.time_in(|number| facts.listing[number].is_division());
    let share = facts.bounds.division.max(sampled.min(most));
    let each = |operation: Operation| {
        facts.count(|step| (step.operation() == operation).into()) / facts.totals.calls
    };
    let kinds = [
        (IntegerDivide, "integer divisions"),
        (FloatDivide, "floating-point divisions"),
        (FloatSqrt, "square roots"),
    ];
    let all: f64 = kinds.iter().map(|it| each(it.0)).sum();
    let notable = kinds.iter().filter(|it| each(it.0) > all / 10.0);
    let named: Vec<_> = notable
        .map(|(kind, name)| format!("~{} {name}", count(each(*kind).round())))
        .collect();
    let is_integer = each(IntegerDivide) > all / 2.0;
    let remedy = match is_integer {
        true => {
            "Do not divide to find indices: use MDRangePolicy or nested loops, or make the divisor a compile-time constant."
        }
        false => {
            "Multiply by a reciprocal that is computed once, put terms over one denominator, or compare squares in place of roots."
        }
    };
    Some(Claim {
        share,
        // An index that is found by division also keeps the loop from being vectorised.
        left: match is_integer {
            true => facts.least_for_work(),
            false => facts
                .bounds
                .issue
                .max(facts.bounds.chain)
                .max(facts.least_for_bytes())
                .min(1.0 - share / 2.0),
        },
        evidence: vec![format!(
            "The instructions of a call include {}, which take ~{} of its time.",
            named.join(" and "),
            percent(share)
        )],
        remedy: remedy.into(),
        view: None,
    })
}
