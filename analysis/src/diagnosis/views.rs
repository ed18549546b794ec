//! What a kernel does with each View, and in which pattern.
//!
//! Subviews share the label of their allocation. A footprint that one call sweeps many times may be given
//! as the whole allocation.

use std::collections::BTreeMap;

use kroof_core::profile::{Access, Execution, Operation, ViewTrace};

use super::answer::{Pattern, ViewUse};
use super::listing::{Listing, Step};

pub(super) const LINE: f64 = 64.0;
/// Accesses that together use this much of each line stream through memory, if their steps are short.
const DENSE: f64 = 0.85;
const SHORT_STEP: i64 = 256;

/// The part of each fetched line that is used.
pub(super) fn utilisation(view: &ViewTrace) -> f64 {
    (view.bytes_used as f64 / (LINE * view.lines_fetched.max(1) as f64)).clamp(1.0 / LINE, 1.0)
}

/// The bytes of one of the accesses of `step`.
fn size(step: &Step) -> i64 {
    let memory = step.memory();
    match step.operation() {
        Operation::Gather => step.instruction.element_bytes.into(),
        _ => memory.loads.max(memory.stores).into(),
    }
}

/// How the accesses of `step` follow each other in `view`.
pub(super) fn pattern(step: &Step, access: &Access, view: &ViewTrace) -> Pattern {
    let (stride, is_dense) = (access.stride.saturating_abs(), utilisation(view) >= DENSE);
    let streams = is_dense && access.scattered < access.l1_misses / 10;
    match stride {
        _ if step.operation() == Operation::Repeat => Pattern::Contiguous,
        // Loops of uneven lengths break each instruction's stride, but not the stream.
        _ if access.at_stride < access.traced / 2 && streams => Pattern::Contiguous,
        _ if access.at_stride < access.traced / 2 => Pattern::Irregular,
        0 if access.scattered > access.traced / 8 => Pattern::Irregular,
        0 if streams => Pattern::Contiguous,
        0 => Pattern::Constant,
        _ if stride <= size(step) || is_dense && stride <= SHORT_STEP.max(8 * size(step)) => {
            Pattern::Contiguous
        }
        _ => Pattern::Strided,
    }
}

#[derive(Default)]
struct Sums {
    read: f64,
    written: f64,
    /// The weight of each pattern, and the stride of its weightiest instruction.
    patterns: BTreeMap<Pattern, (f64, f64, Option<i64>)>,
}

/// The labelled Views by falling bytes, which are multiplied by `scale`.
pub(super) fn uses(listing: &Listing, execution: &Execution, scale: f64) -> Vec<ViewUse> {
    // A vector move does not tell its elements' size, but the arithmetic on them does.
    let arithmetic = listing.steps.iter().filter(|step| step.is_float());
    let element = arithmetic.max_by(|a, b| a.executions.total_cmp(&b.executions));
    let element = element.map(|step| i64::from(step.instruction.element_bytes));
    let mut sums: BTreeMap<&str, Sums> = BTreeMap::new();
    for (step, access) in listing
        .steps
        .iter()
        .filter_map(|step| Some((step, step.access?)))
    {
        for (label, part) in step.views().filter(|(label, _)| !label.is_empty()) {
            let Some(view) = execution.views.get(label) else {
                continue;
            };
            let sum = sums.entry(label).or_default();
            sum.read += step.bytes(&access.read, label);
            sum.written += step.bytes(&access.written, label);
            let pattern = pattern(step, access, view);
            let stride = match pattern {
                Pattern::Irregular => None,
                Pattern::Contiguous if size(step) > 8 || step.operation() == Operation::Repeat => {
                    element
                }
                Pattern::Contiguous => Some(size(step)),
                Pattern::Constant | Pattern::Strided => Some(access.stride),
            };
            let weight =
                part * (step.accesses() * size(step) as f64 + LINE * step.all(|it| it.l1_misses));
            let (all, most, known) = sum.patterns.entry(pattern).or_default();
            *all += weight;
            if weight > *most {
                (*most, *known) = (weight, stride);
            }
        }
    }
    let view_use = |(label, sum): (&str, Sums)| {
        let (pattern, (.., stride)) = sum
            .patterns
            .into_iter()
            .max_by(|a, b| a.1.0.total_cmp(&b.1.0))?;
        Some(ViewUse {
            label: label.into(),
            bytes_read: Some((sum.read * scale).round()),
            bytes_written: Some((sum.written * scale).round()),
            pattern: Some(pattern),
            stride,
            footprint: Some(execution.views[label].footprint),
        })
    };
    let mut uses: Vec<_> = sums.into_iter().filter_map(view_use).collect();
    uses.sort_by(|a, b| b.bytes().total_cmp(&a.bytes()));
    uses
}
