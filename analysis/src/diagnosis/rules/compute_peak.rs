//! Vector arithmetic that keeps the floating-point units busy.

use kroof_core::profile::RoofName;

use crate::diagnosis::cause::Cause;
use crate::diagnosis::claim::{Claim, Rule, percent};
use crate::diagnosis::facts::Facts;
use crate::diagnosis::listing::Step;
use crate::units::significant;

pub(super) static RULE: Rule = Rule {
    cause: Cause::ComputePeak,
    decisive: 0.6,
    judge,
};

/// Below this part of its arithmetic in vectors, the units are busy but mostly empty.
const LEAST_IN_VECTORS: f64 = 0.8;

fn judge(facts: &Facts) -> Option<Claim> {
    let (work, seconds) = (facts.totals.work.as_ref()?, facts.totals.seconds);
    let vectors = facts.count(|step| (step.is_float() && step.instruction.lanes > 1).into());
    if vectors < LEAST_IN_VECTORS * facts.count(|step| step.is_float().into()) || vectors == 0.0 {
        return None;
    }
    let of_peak = |(&precision, flops): (_, &f64)| {
        Some(flops / seconds / facts.host.roof(RoofName::Peak(precision))?.value)
    };
    let of_peak = work
        .flops_by_precision
        .iter()
        .filter_map(of_peak)
        .sum::<f64>()
        .min(1.0);
    let share = facts.bounds.arithmetic.max(of_peak);
    let bytes =
        |step: &Step| f64::from(step.instruction.lanes) * f64::from(step.instruction.element_bytes);
    let width = facts.count(|step| f64::from(step.is_float()) * bytes(step)) / vectors;
    let rate = significant(work.flops? / seconds / 1e9);
    let mut evidence = vec![format!(
        "At {rate} GFLOP/s it keeps the floating-point units busy for ~{} of its time.",
        percent(share)
    )];
    evidence.extend(
        (of_peak > 0.0).then(|| format!("That is {} of the machine's peak.", percent(of_peak))),
    );
    let remedy = match width < 0.75 * facts.host.vector_bytes {
        true => format!(
            "Its vectors have {:.0} of the {:.0} bits that this processor offers: build with Kokkos_ARCH_NATIVE, and if need be -mprefer-vector-width=512.",
            8.0 * width,
            8.0 * facts.host.vector_bytes
        ),
        false => "Only doing less arithmetic helps much, or using less precision.".into(),
    };
    Some(Claim {
        share,
        left: if of_peak > 0.0 { of_peak } else { share },
        evidence,
        remedy,
        view: None,
    })
}
