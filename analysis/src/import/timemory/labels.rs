//! Takes off what timemory and its Kokkos connector put around a label.

use kroof_core::profile::{Kind, Node};

use crate::import::draft::copy_label;

/// The label in a flat row's prefix, such as `|0>>>   |_label`.
pub(super) fn without_indent(prefix: &str, depth: usize) -> &str {
    let indented = prefix.split_once(">>> ").map_or(prefix, |it| it.1);
    let label = indented.trim_start().strip_prefix("|_");
    label.filter(|_| depth > 0).unwrap_or(indented)
}

/// The connector writes `kokkos/LABEL` or `kokkos/devN/LABEL` for kernels and fences alike,
/// `kokkos/deep_copy/SPACE=VIEW/SPACE=VIEW` for copies, and a region's label as it is.
pub(super) fn node(label: &str) -> Node {
    let Some(label) = label.strip_prefix("kokkos/") else {
        return Node::new(Kind::Region, label);
    };
    if let Some(copy) = label.strip_prefix("deep_copy/") {
        return Node::new(Kind::DeepCopy, of_copy(copy).unwrap_or_else(|| copy.into()));
    }
    let after_device = (label.strip_prefix("dev").and_then(|it| it.split_once('/')))
        .filter(|(number, _)| number.parse::<u32>().is_ok());
    let label = after_device.map_or(label, |it| it.1);
    let kind = if is_fence(label) {
        Kind::Fence
    } else {
        Kind::ParallelFor
    };
    Node::new(kind, label)
}

fn of_copy(sides: &str) -> Option<String> {
    let (to_space, rest) = sides.split_once('=')?;
    let (middle, from) = rest.split_once('=')?;
    let (to, from_space) = middle.rsplit_once('/')?;
    Some(copy_label([to, to_space], [from, from_space]))
}

/// Kokkos calls its own fences `Kokkos::WHERE: WHY`, or says `fence`; a View's name may follow in brackets.
fn is_fence(label: &str) -> bool {
    let own = label.split('[').next().unwrap_or(label);
    let is_kokkos = ["Kokkos::", "HostSpace::", "SharedAllocationRecord"]
        .iter()
        .any(|it| own.starts_with(it));
    is_kokkos && (own.contains(": ") || own.to_ascii_lowercase().contains("fence"))
}

/// Puts their children in the place of nodes that never ended, as the connector's sections do not,
/// and of the fences that Kokkos makes for the tool's sake.
pub(super) fn drop_unmeasured(node: &mut Node) {
    let is_unmeasured = |it: &Node| {
        it.calls == 0 || it.kind == Kind::Fence && it.label.ends_with("Profile Tool Fence")
    };
    crate::import::common_ground::dissolve(node, is_unmeasured);
}
