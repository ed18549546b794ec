//! One rule for each cause.

mod atomics;
mod bandwidth;
mod barriers;
mod branch_misses;
mod compute_peak;
mod denormals;
mod dependency_chain;
mod division;
mod false_sharing;
mod launch_overhead;
mod library_calls;
mod memory_latency;
mod not_vectorised;
mod page_faults;
mod register_spills;
mod strided_access;
mod thread_imbalance;
mod too_few_threads;
pub(super) mod unoptimised;
mod waiting;

use super::cause::Cause;
use super::claim::Rule;

/// The causes that time samples alone cannot show.
pub(super) fn needing_counts() -> impl Iterator<Item = Cause> {
    use Cause::*;
    let by_samples = [Waiting, PageFaults, Barriers, ThreadImbalance, LibraryCalls];
    (RULES.iter().map(|rule| rule.cause)).filter(move |cause| !by_samples.contains(cause))
}

/// From the outside in: the system, the build, the launch, the team, memory, and last the core.
pub(super) static RULES: &[&Rule] = &[
    &waiting::RULE,
    &unoptimised::RULE,
    &page_faults::RULE,
    &launch_overhead::RULE,
    &too_few_threads::RULE,
    &barriers::RULE,
    &thread_imbalance::RULE,
    &false_sharing::RULE,
    &atomics::RULE,
    &denormals::RULE,
    &library_calls::RULE,
    &strided_access::RULE,
    &memory_latency::RULE,
    &bandwidth::RULE,
    &division::RULE,
    &branch_misses::RULE,
    &dependency_chain::RULE,
    &compute_peak::RULE,
    &register_spills::RULE,
    &not_vectorised::RULE,
];
