//! Cuts the runs of a comparison down to what all of their tools can see.
//!
//! Otherwise a fence would be new, and a region's own code faster, only because another tool measured it.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use kroof_core::profile::{
    Device, GPU_TIME, Kind, LEFT_OUT_TIME, Lack, NATIVE_TIME, Node, Profile, TOOL_TIME, WALL_TIME,
};

use super::draft::timed;
use crate::diff::{Diff, Verdict};
use crate::runs::Run;
use crate::times::{device_of, is_on_device, wall_seconds};

/// A smaller share of the run may have been below a tool's threshold, in each of its places.
const SMALL: f64 = 0.01;

/// What the runs before and after a change can be compared in.
#[derive(Debug, Default)]
pub struct CommonGround {
    /// The tools of each side.
    tools: [BTreeSet<String>; 2],
    /// What some run of each side lacks; none if all of its runs are kroof's own.
    lacks: [Option<BTreeSet<Lack>>; 2],
}

impl CommonGround {
    /// That of the runs of both `sides`.
    pub fn of(sides: [&[Run]; 2]) -> Self {
        let mut ground = Self::default();
        for (side, runs) in sides.into_iter().enumerate() {
            for origin in runs.iter().map(Run::origin) {
                ground.tools[side].insert(origin.map_or("kroof", |it| &it.tool).into());
                if let Some(origin) = origin {
                    ground.lacks[side]
                        .get_or_insert_default()
                        .extend(origin.lacks.keys());
                }
            }
        }
        ground
    }

    fn lacks(&self, lack: Lack) -> bool {
        self.lacks.iter().flatten().any(|it| it.contains(&lack))
    }

    /// Takes from `profile` what another run's tool does not record.
    pub fn reduce(&self, profile: &mut Profile) {
        if self.lacks.iter().all(Option::is_none) {
            return;
        }
        let root = &mut profile.tree;
        if self.lacks(Lack::Host) {
            return keep_gpu_kernels(root);
        }
        let is_flat = (profile.metadata.imported.as_ref())
            .is_some_and(|it| it.lacks.contains_key(&Lack::Nesting));
        let is_unseen = |node: &Node| match node.kind {
            Kind::Fence | Kind::Mark => true,
            Kind::Section => !is_flat,
            Kind::DeepCopy => self.lacks(Lack::Copies),
            _ => false,
        };
        root.walk_mut(|node| dissolve(node, is_unseen));
        if self.lacks(Lack::Nesting) {
            let regions = regions_as_sections(root);
            dissolve(root, |node| node.kind == Kind::Region);
            root.children.extend(regions);
        }
        if self.lacks(Lack::RunTime) {
            root.metrics.remove(WALL_TIME);
        }
    }

    /// Says that the tools differ, and drops what is new or gone only because it is small.
    pub fn amend(&self, diff: &mut Diff) {
        let whole = diff
            .changes
            .iter()
            .find(|it| it.kind == Kind::Root && it.inclusive);
        let [before, after] = whole.map_or([0.0; 2], |it| [it.before, it.after]);
        let hides = |side: usize| {
            self.lacks[side]
                .iter()
                .any(|it| it.contains(&Lack::SmallNodes))
        };
        diff.changes.retain(|change| match change.verdict {
            Verdict::New => !(hides(0) && change.after < SMALL * after),
            Verdict::Vanished => !(hides(1) && change.before < SMALL * before),
            _ => true,
        });
        if self.tools.iter().flatten().collect::<HashSet<_>>().len() > 1 {
            let [before, after] =
                (self.tools.each_ref()).map(|it| Vec::from_iter(it.iter().cloned()).join(" or "));
            diff.warnings.insert(0, format!(
                "The tools differ: {before} before, {after} after. Only what all of them record is compared, and each adds its own cost to a launch."
            ));
        }
    }
}

/// Puts their own children in the place of those children of `node` that `is_gone`. Their own time becomes its.
pub(super) fn dissolve(node: &mut Node, is_gone: impl Fn(&Node) -> bool) {
    let mut pending = std::mem::take(&mut node.children);
    pending.reverse();
    while let Some(child) = pending.pop() {
        if !is_gone(&child) {
            node.children.push(child);
            continue;
        }
        for name in [WALL_TIME, TOOL_TIME, LEFT_OUT_TIME] {
            if let Some(metric) = node
                .metrics
                .get_mut(name)
                .filter(|_| child.kind != Kind::Section)
            {
                let theirs = child.metrics.get(name).map_or(Some(0.0), |it| it.exclusive);
                metric.exclusive = metric.exclusive.zip(theirs).map(|(a, b)| a + b);
            }
        }
        pending.extend(child.children.into_iter().rev());
    }
}

/// A section for each region's label, with its whole time.
fn regions_as_sections(root: &Node) -> Vec<Node> {
    let mut sums = BTreeMap::<&str, (u64, f64)>::new();
    let (mut pending, mut path) = (vec![(root, 0)], Vec::<&Node>::new());
    while let Some((node, depth)) = pending.pop() {
        path.truncate(depth);
        if node.kind == Kind::Region {
            let is_recursion = path
                .iter()
                .any(|it| it.kind == node.kind && it.label == node.label);
            let (calls, seconds) = sums.entry(&node.label).or_default();
            *calls = calls.saturating_add(node.calls);
            *seconds += wall_seconds(node).filter(|_| !is_recursion).unwrap_or(0.0);
        }
        path.push(node);
        pending.extend(node.children.iter().map(|child| (child, depth + 1)));
    }
    let section = |(label, (calls, seconds))| timed(Kind::Section, label, calls, seconds);
    sums.into_iter().map(section).collect()
}

/// Leaves the GPU's kernels, as a trace of the device has them. Without device times, the fenced ones stand in.
fn keep_gpu_kernels(root: &mut Node) {
    // A run on the host, or one whose tool does not say where kernels ran, keeps them all.
    let is_on_gpu = |node: &Node| device_of(node) == Device::Gpu;
    let has_gpu = root.walk().any(is_on_gpu);
    let is_kernel = |node: &Node| {
        node.kind == Kind::GpuKernel || node.kind.is_kernel() && (is_on_gpu(node) || !has_gpu)
    };
    root.metrics.clear();
    dissolve(root, |node| !is_kernel(node));
    for kernel in &mut root.children {
        if !is_on_device(kernel) {
            let fenced = kernel.metrics.remove(WALL_TIME);
            kernel
                .metrics
                .extend(fenced.map(|time| (GPU_TIME.into(), time)));
        }
        kernel
            .metrics
            .retain(|name, _| name != WALL_TIME && name != NATIVE_TIME);
        kernel.kind = Kind::GpuKernel;
        kernel.children.clear();
    }
}
