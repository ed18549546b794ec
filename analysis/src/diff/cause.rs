//! Why a time changed, as far as the profiles show.

use std::collections::{BTreeMap, HashMap};

use kroof_core::profile::{Kind, Level};

use super::count;
use super::noise::Judgement;
use super::sample::{Measure, Subject};
use super::sides::{Sides, calls, mean};
use crate::diagnosis::Cause;
use crate::units;

/// Counts that differ by less are the same.
const SAME: f64 = 0.02;

fn differ([before, after]: [f64; 2]) -> bool {
    (after - before).abs() > SAME * before.min(after)
}

/// Such as `more calls (100 → 200)`.
fn phrase(
    [less, more]: [&str; 2],
    noun: &str,
    values: [f64; 2],
    spell: impl Fn(f64) -> String,
) -> String {
    format!(
        "{} {noun} ({} → {})",
        if values[1] > values[0] { more } else { less },
        spell(values[0]),
        spell(values[1])
    )
}

/// The cause that most runs of each side were diagnosed with, if both sides have diagnoses.
pub(super) fn diagnoses(sides: &Sides) -> Option<[Cause; 2]> {
    let of_side = |side: &[&Measure]| {
        let causes: Vec<_> = side.iter().filter_map(|measure| measure.cause).collect();
        let has_most =
            |cause: &Cause| 2 * causes.iter().filter(|&it| it == cause).count() > causes.len();
        (!causes.is_empty()).then(|| {
            causes
                .iter()
                .copied()
                .find(has_most)
                .unwrap_or(Cause::Unclear)
        })
    };
    Some([of_side(&sides[0])?, of_side(&sides[1])?])
}

/// Such as `strided access is gone, and now it is bandwidth`; none if the cause is the same.
pub(super) fn change_of_cause([before, after]: [Cause; 2]) -> Option<String> {
    let (was, is) = (before.title(), after.title());
    Some(match (before, after) {
        _ if before == after => return None,
        (Cause::Unclear, _) => format!("now it is {is}"),
        (_, Cause::Unclear) => format!("{was} no longer stands out"),
        _ if after.is_limit() && !before.is_limit() => format!("{was} is gone, and now it is {is}"),
        _ => format!("the cause was {was}, and now it is {is}"),
    })
}

/// Such as `2.0% more instructions`, if both sides' counts differ.
pub(super) fn instructions(subject: &Subject, sides: &Sides) -> Option<String> {
    let count = count::instructions(&count::tallies(sides).ok()?, subject.kind.is_kernel());
    let way = if count.after > count.before {
        "more"
    } else {
        "fewer"
    };
    let part = units::about(
        count.relative_margin() > SAME,
        units::percent(count.growth().abs()),
    );
    (count.differs() && count.before > 0.0).then(|| format!("{part} {way} instructions"))
}

/// The causes of a real change. `name` gives the name of a part of a region.
pub(super) fn causes(
    subject: &Subject,
    sides: &Sides,
    time: &Judgement,
    name: impl Fn(&Subject) -> String,
) -> Vec<String> {
    let calls = calls(sides);
    let mut causes = Vec::from_iter(
        differ(calls).then(|| phrase(["fewer", "more"], "calls", calls, units::count)),
    );
    if subject.is_whole {
        causes.extend(largest_part(sides, time.after - time.before, name));
        return causes;
    }
    let each = [time.before / calls[0], time.after / calls[1]];
    if matches!(subject.kind, Kind::Root | Kind::Region) {
        causes.push(outside_kernels(sides, time.after - time.before));
    } else if sides[1].iter().any(|measure| measure.may_wait) {
        causes.push("waiting for earlier work, or its own cost".into());
    } else if causes.is_empty() && is_in_few_calls(sides, time) {
        causes.push("its longest calls; a typical one is as before".into());
    } else if causes.is_empty() || (each[1] / each[0]).ln().abs() > time.noise {
        causes.push(phrase(["faster", "slower"], "calls", each, units::seconds));
    }
    causes.extend(instructions(subject, sides).filter(|_| !differ(calls)));
    let for_each_call = |amount: &dyn Fn(&Measure) -> Option<f64>| {
        mean(sides, |measure| {
            amount(measure)
                .filter(|_| measure.calls > 0.0)
                .map(|amount| amount / measure.calls)
        })
    };
    let margins = sides
        .each_ref()
        .map(|side| side.iter().filter_map(|it| it.work_margin).reduce(f64::max));
    // Estimates differ only if their intervals do not meet.
    let work_differs = |amounts: &[f64; 2]| {
        let [before, after] = [0, 1].map(|side| amounts[side] * margins[side].unwrap_or(0.0));
        differ(*amounts) && (amounts[1] - amounts[0]).abs() > before + after
    };
    let work_phrase = |noun: &str, amounts, unit: fn(f64) -> String| {
        let spell = |amount| units::about(margins != [None; 2], unit(amount));
        phrase(["fewer", "more"], noun, amounts, spell)
    };
    let flops = for_each_call(&|measure| measure.flops);
    causes.extend(
        flops
            .filter(work_differs)
            .map(|flops| work_phrase("FLOPs a call", flops, units::count)),
    );
    let changed_bytes = [Level::Core, Level::Dram, Level::L3, Level::L2, Level::L1]
        .into_iter()
        .find_map(|level| {
            let bytes = for_each_call(&|measure| measure.bytes.get(&level).copied())
                .filter(work_differs)?;
            let noun = if level == Level::Core {
                "bytes a call".into()
            } else {
                format!("{level} bytes a call")
            };
            Some(work_phrase(&noun, bytes, units::bytes))
        });
    causes.extend(changed_bytes);
    causes.extend(diagnoses(sides).and_then(change_of_cause));
    causes
}

/// Whether typical calls stayed as they were, and so the change lies in the long ones.
fn is_in_few_calls(sides: &Sides, time: &Judgement) -> bool {
    let typical = mean(sides, |measure| Some(measure.typical?.seconds));
    typical.is_some_and(|typical| !differ(typical)) && time.change().abs() > 10.0 * SAME
}

/// A `change` in own code, with the functions that account for it if both sides were sampled.
fn outside_kernels(sides: &Sides, change: f64) -> String {
    const MUCH: f64 = 0.25;
    let is_sampled = |it: &&Measure| it.calls == 0.0 || !it.functions.is_empty();
    let mut times: BTreeMap<&str, [f64; 2]> = BTreeMap::new();
    for (side, measures) in sides.iter().enumerate() {
        for (function, seconds) in measures.iter().flat_map(|it| &it.functions) {
            times.entry(function).or_default()[side] += seconds / measures.len() as f64;
        }
    }
    let part = |[before, after]: [f64; 2]| (after - before) / change;
    let mut times: Vec<_> = times.into_iter().filter(|it| part(it.1) >= MUCH).collect();
    times.sort_by(|a, b| part(b.1).total_cmp(&part(a.1)));
    let spell = |(function, times): &(&str, [f64; 2])| {
        let [before, after] = times.map(units::seconds);
        format!(", in {function} (~{before} → ~{after})")
    };
    let named = times
        .iter()
        .take(2)
        .filter(|_| sides.iter().flatten().all(is_sampled));
    named.fold("time outside kernels".into(), |text, it| text + &spell(it))
}

/// The part of a region that accounts for most of its `change`.
fn largest_part(sides: &Sides, change: f64, name: impl Fn(&Subject) -> String) -> Option<String> {
    let mut changes: HashMap<&Subject, f64> = HashMap::new();
    for (side, sign) in sides.iter().zip([-1.0, 1.0]) {
        for (part, seconds) in side.iter().flat_map(|measure| &measure.parts) {
            *changes.entry(part).or_default() += sign * seconds / side.len() as f64 / change;
        }
    }
    let (outside, others): (BTreeMap<_, _>, BTreeMap<_, _>) = changes
        .into_iter()
        .partition(|(part, _)| matches!(part.kind, Kind::Root | Kind::Region));
    if outside.values().sum::<f64>() >= 0.5 {
        return Some(outside_kernels(sides, change));
    }
    // A fence only passes on the change of the kernels that it waits for.
    let (part, share) = others
        .into_iter()
        .filter(|(part, _)| part.kind != Kind::Fence)
        .max_by(|a, b| a.1.total_cmp(&b.1))?;
    (share > 0.0).then(|| {
        format!(
            "{} {}",
            if share >= 0.5 {
                "mostly"
            } else {
                "several parts, first"
            },
            name(part)
        )
    })
}
