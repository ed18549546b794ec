//! What making many short calls costs.

use kroof_core::profile::{Kind, Node, Profile};

use crate::times::{is_on_device, is_scope, per_call, wall_seconds, wall_self_seconds};

/// With fewer calls, their overhead cannot matter.
const MANY_CALLS: u64 = 100;
/// Up to this much time between two calls is what Kokkos takes to make them.
const GAP_SECONDS: f64 = 5e-6;

/// The cost of making many short calls, of which a part lies between the calls.
#[derive(Default)]
pub(super) struct Overheads<'a> {
    /// Each kernel that is shorter than its launch warrants, and its host time with its gaps.
    pub short_kernels: Vec<(&'a Node, f64)>,
    /// The gaps before fences.
    pub fence_gaps: f64,
    /// All of those gaps, which are time in no kernel.
    pub gaps: f64,
}

impl<'a> Overheads<'a> {
    pub fn of(profile: &'a Profile) -> Self {
        let mut overheads = Self::default();
        let mut scopes = vec![&profile.tree];
        while let Some(scope) = scopes.pop() {
            scopes.extend(scope.children.iter().filter(|child| is_scope(child)));
            let timed = scope
                .children
                .iter()
                .filter(|child| child.kind != Kind::Section && wall_seconds(child).is_some());
            let gap = wall_self_seconds(scope).unwrap_or(0.0)
                / timed.clone().map(|child| child.calls as f64).sum::<f64>();
            for child in timed.filter(|child| child.calls >= MANY_CALLS) {
                let gaps = if gap <= GAP_SECONDS && !scope.folded {
                    gap * child.calls as f64
                } else {
                    0.0
                };
                if child.kind == Kind::Fence {
                    overheads.fence_gaps += gaps;
                } else if is_short_kernel(child, profile) {
                    overheads
                        .short_kernels
                        .push((child, gaps + wall_seconds(child).unwrap_or(0.0)));
                } else {
                    continue;
                }
                overheads.gaps += gaps;
            }
        }
        overheads
    }
}

pub(super) fn median(node: &Node) -> Option<f64> {
    per_call(node).and_then(|time| time.p50.or(time.mean))
}

/// Whether a call of the kernel takes little more than an empty one does on its back end.
fn is_short_kernel(node: &Node, profile: &Profile) -> bool {
    let backend = node.backend.as_deref().unwrap_or_default();
    let limit = match (
        backend,
        profile.metadata.timing.get(backend).map(String::as_str),
    ) {
        _ if is_on_device(node) => 5e-6,
        (_, Some("launch" | "device")) => return false,
        (_, Some("fenced")) => 20e-6,
        ("serial", _) => 1e-6,
        _ if profile.metadata.threads == Some(1) => 2e-6,
        _ => 5e-6,
    };
    node.kind.is_kernel() && !node.folded && median(node).is_some_and(|median| median < limit)
}
