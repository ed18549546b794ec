//! One rule for each cause on a GPU.

mod atomics;
mod bandwidth;
mod bank_conflicts;
mod barriers;
mod compute_peak;
mod dependency_chain;
mod divergence;
mod division;
mod launch_overhead;
mod low_occupancy;
mod memory_latency;
mod register_spills;
mod strided_access;
mod too_few_threads;
mod unoptimised;

use super::facts::Rule;

/// From the outside in: the build, the launch, wasted traffic, idle warps, and last the units.
pub(super) static RULES: &[&Rule] = &[
    &unoptimised::RULE,
    &launch_overhead::RULE,
    &dependency_chain::RULE,
    &too_few_threads::RULE,
    &atomics::RULE,
    &register_spills::RULE,
    &bank_conflicts::RULE,
    &strided_access::RULE,
    &low_occupancy::RULE,
    &barriers::RULE,
    &divergence::RULE,
    &memory_latency::RULE,
    &division::RULE,
    &compute_peak::RULE,
    &bandwidth::RULE,
];
