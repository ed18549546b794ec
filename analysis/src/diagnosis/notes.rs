//! What limits a diagnosis, and how to lift that.

use std::collections::BTreeMap;

use kroof_core::profile::{Module, Owner, Symbols};

use super::answer::Basis;
use super::cause::Cause;
use super::facts::Facts;
use super::rules;

/// Why the file of `module` told nothing.
pub(super) fn of_missing_file(module: &Module) -> String {
    let name = module.name();
    match module.symbols {
        Some(Symbols::Rebuilt) => {
            format!("{name} was rebuilt after the run, so it cannot give lines; run it again.")
        }
        _ => format!(
            "{name} was not found at {}; run `kroof explain` once where it is, to see lines.",
            module.path
        ),
    }
}

pub(super) fn of(facts: &Facts, has_lines: bool) -> Vec<String> {
    let addresses = (facts
        .listing
        .steps
        .iter()
        .map(|step| step.address)
        .zip(facts.times.by_step.iter().copied()))
    .chain(facts.times.elsewhere.iter().copied());
    let mut shares = BTreeMap::<_, f64>::new();
    for (address, share) in addresses.filter(|it| facts.program.owner(it.0) == Owner::Program) {
        *shares.entry(address.module).or_default() += share;
    }
    let notable = shares
        .into_iter()
        .filter(|it| it.1 >= 0.1)
        .filter_map(|it| facts.program.code.modules.get(&it.0));
    let of_module = |module: &Module| {
        let name = module.name();
        Some(match module.symbols {
            Some(Symbols::Lines) if has_lines => return None,
            Some(Symbols::Lines) => {
                "Its code is all Kokkos's, or was compiled without `-g1`, so it has no lines."
                    .into()
            }
            Some(Symbols::Functions) => format!(
                "{name} has no line tables; build it with `-g1`, which does not slow it, to see lines."
            ),
            _ => of_missing_file(module),
        })
    };
    let notes = [
        (
            facts.execution.is_some() && facts.memory.is_none(),
            "None of its accesses were traced, so memory and branches were not judged; more or longer calls would be.",
        ),
        (
            facts.lacks_roof(),
            "The memory roofs are not known, so bandwidth was not judged and no gain is given; run `kroof explain` on the profile where the program ran.",
        ),
        (
            facts.times.basis == Basis::Counts && facts.execution.is_some(),
            "It has too few time samples, so the shares of its lines are estimated from counts.",
        ),
        (
            facts.totals.is_slowed,
            "Most of its time is that of calls that counting slowed, so its cause may have a larger share; `--exact` times it apart.",
        ),
        (
            facts.host.is_assumed && facts.execution.is_some(),
            "The processor's latencies were not measured, so those of an ordinary one stand in; run `kroof ceilings` on it.",
        ),
    ];
    let general = notes
        .into_iter()
        .filter(|it| it.0)
        .map(|it| it.1.to_owned());
    let of_modules = notable.filter_map(of_module);
    of_modules
        .chain(of_missing_counts(facts))
        .chain(general)
        .collect()
}

fn of_missing_counts(facts: &Facts) -> Option<String> {
    (facts.execution.is_none() && facts.is_kernel).then(|| match facts.host.is_arm {
        true => format!(
            "Instruction counts are not available on Arm, so these causes were not judged: {}. Most also show in a run on x86-64.",
            Vec::from_iter(rules::needing_counts().map(Cause::title)).join(", ")
        ),
        false => "Its instructions were not counted, so only the causes that time samples show were judged.".into(),
    })
}
