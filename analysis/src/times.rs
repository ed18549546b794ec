//! Where a run's time went. Every figure here is without kroof's own time, and without what was left out.

use std::collections::HashMap;

use kroof_core::profile::{
    Device, GPU_TIME, Histogram, Kind, LEFT_OUT_TIME, Metric, NATIVE_TIME, Node, TOOL_TIME,
    WALL_TIME,
};

/// Whether the node is timed on the device; its wall time, if any, is then only the launch.
pub fn is_on_device(node: &Node) -> bool {
    (node.kind.is_kernel() || matches!(node.kind, Kind::GpuKernel | Kind::GpuCopy))
        && node.total(GPU_TIME).is_some()
}

/// Whether the node is the root or a region, whose own time is the program's code between kernels.
pub fn is_scope(node: &Node) -> bool {
    matches!(node.kind, Kind::Root | Kind::Region)
}

/// What a list of kernels calls a label: a region stands there only for its own code.
pub fn title(name: &str, kind: Kind) -> String {
    match kind {
        Kind::Root | Kind::Region => format!("{name} (own code)"),
        _ => name.into(),
    }
}

/// The distribution of the node's single calls, without those that counting slowed.
pub fn per_call(node: &Node) -> Option<&Metric> {
    if is_on_device(node) {
        node.metrics.get(GPU_TIME)
    } else {
        node.native_time()
    }
}

/// Whether counting slowed every call, so that the node's time is longer than without kroof.
pub fn is_slowed(node: &Node) -> bool {
    !is_on_device(node)
        && node
            .metrics
            .get(NATIVE_TIME)
            .is_some_and(|time| time.mean.is_none())
}

/// Whether the node's time is an estimate, or a bound.
pub fn is_estimate(node: &Node) -> bool {
    is_slowed(node) || node.time().is_some_and(|time| time.estimate)
}

/// Whether its time without children is: it is what their estimates leave over.
pub fn is_self_estimate(node: &Node) -> bool {
    let is_estimated = |child: &Node| child.metrics.get(WALL_TIME).is_some_and(|it| it.estimate);
    let mut nested = node.children.iter().filter(|it| it.kind != Kind::Section);
    is_estimate(node) || !is_on_device(node) && nested.any(is_estimated)
}

/// The node's wall time, children included.
pub fn wall_seconds(node: &Node) -> Option<f64> {
    let left_out = |node: &Node| node.total(LEFT_OUT_TIME).unwrap_or(0.0);
    let wall = (node.total(WALL_TIME)? - left_out(node)).max(0.0);
    let Some(tool) = node.total(TOOL_TIME).filter(|&tool| tool > 0.0) else {
        return Some(wall);
    };
    // Where threads launch at once, their times and kroof's add up to more than the root's.
    let nested = node
        .children
        .iter()
        .filter(|child| child.kind != Kind::Section);
    let of_threads: f64 = nested
        .filter_map(|child| Some(child.total(WALL_TIME)? - left_out(child)))
        .sum();
    let of_threads = if node.kind == Kind::Root {
        wall.max(of_threads + node.tool_seconds())
    } else {
        wall
    };
    Some((wall * (1.0 - tool / of_threads)).max(0.0))
}

/// The node's wall time without its children.
pub fn wall_self_seconds(node: &Node) -> Option<f64> {
    let nested = || {
        node.children
            .iter()
            .filter(|child| child.kind != Kind::Section)
            .filter_map(wall_seconds)
            .sum::<f64>()
    };
    let seconds = match node.metrics.get(WALL_TIME)?.exclusive {
        Some(own) => own - node.unmeasured_seconds(),
        None => wall_seconds(node)? - nested(),
    };
    Some(seconds.max(0.0))
}

/// The node's time, children included: on the device where it ran there, else on the host.
pub fn total_seconds(node: &Node) -> Option<f64> {
    if is_on_device(node) {
        node.total(GPU_TIME)
    } else {
        wall_seconds(node)
    }
}

/// The time to rank the node by. A Kokkos kernel keeps that of the device kernels listed beneath it.
pub fn self_seconds(node: &Node) -> Option<f64> {
    if !is_on_device(node) {
        return wall_self_seconds(node);
    }
    let apart = node
        .children
        .iter()
        .filter(|child| !matches!(child.kind, Kind::GpuKernel | Kind::GpuCopy));
    Some(
        (node.total(GPU_TIME)? - apart.filter_map(|child| child.total(GPU_TIME)).sum::<f64>())
            .max(0.0),
    )
}

/// The time in kernels, on the host or the device.
pub fn kernel_seconds(node: &Node) -> f64 {
    match node.kind {
        kind if kind.is_kernel() || kind == Kind::GpuKernel => total_seconds(node).unwrap_or(0.0),
        _ => node
            .children
            .iter()
            .map(kernel_seconds)
            .fold(0.0, |sum, seconds| sum + seconds),
    }
}

/// The wall time of the launching threads, in parts that do not overlap. Sections are in none.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Breakdown {
    /// The wall time of the run, summed over ranks.
    pub run: f64,
    /// In kernels, with all that happens inside them.
    pub kernels: f64,
    /// In launching kernels that are timed on the device.
    pub launches: f64,
    /// In deep copies, with their kernels and fences.
    pub copies: f64,
    /// In the other fences, where the host waits for kernels that it launched before.
    pub fences: f64,
    /// In a region or the root, and in no kernel, copy or fence.
    pub outside: f64,
    /// In folded nodes, of which it is not known what they hold.
    pub unresolved: f64,
    /// What kroof itself took, which is in no other part.
    pub tool: f64,
    /// Whether anything was timed on a GPU.
    pub has_gpu: bool,
}

impl Breakdown {
    /// The parts of the tree beneath `root`.
    pub fn of(root: &Node) -> Self {
        let mut parts = Self {
            tool: root
                .walk()
                .filter(|node| node.kind != Kind::Section)
                .map(Node::tool_seconds)
                .sum(),
            has_gpu: root.walk().any(is_on_device),
            ..Self::default()
        };
        let mut pending = vec![(root, root)];
        // `owner` is the outermost kernel, copy or fence around the node, else the node itself.
        while let Some((node, owner)) = pending.pop() {
            let part = match owner.kind {
                Kind::Section | Kind::Mark | Kind::GpuKernel | Kind::GpuCopy => continue,
                Kind::Root | Kind::Region if node.folded => &mut parts.unresolved,
                Kind::Root | Kind::Region => &mut parts.outside,
                Kind::DeepCopy => &mut parts.copies,
                Kind::Fence => &mut parts.fences,
                _ if is_on_device(owner) => &mut parts.launches,
                _ => &mut parts.kernels,
            };
            *part += wall_self_seconds(node).unwrap_or(0.0);
            pending.extend(
                node.children
                    .iter()
                    .map(|child| (child, if is_scope(owner) { child } else { owner })),
            );
        }
        // An imported run may have no time of its own, or nothing but a GPU's kernels.
        parts.run = wall_seconds(root).unwrap_or_else(|| parts.whole().max(kernel_seconds(root)));
        parts
    }

    /// Each part, as the report calls it.
    pub fn named(&self) -> [(&'static str, f64); 6] {
        let (kernels, fences) = if self.launches > 0.0 {
            ("in host kernels", "waiting in fences")
        } else {
            ("in kernels", "in fences")
        };
        [
            (kernels, self.kernels),
            ("launching GPU kernels", self.launches),
            ("in deep copies", self.copies),
            (fences, self.fences),
            ("in folded nodes, kernels or not", self.unresolved),
            ("in no kernel", self.outside),
        ]
    }

    /// What shares are shares of: the run, or more where several threads launch at once.
    pub fn whole(&self) -> f64 {
        (self.kernels + self.launches + self.copies + self.fences + self.outside + self.unresolved)
            .max(self.run)
    }

    /// `seconds` as a share of the whole, from 0 to 1.
    pub fn share(&self, seconds: f64) -> f64 {
        if self.whole() > 0.0 {
            seconds / self.whole()
        } else {
            0.0
        }
    }
}

/// One label, over all of its places in the tree.
#[derive(Debug, Clone)]
pub struct Entry {
    /// The sum of its nodes, without children. A recursive region's totals count each level.
    pub node: Node,
    /// The sum of their [`self_seconds`].
    pub seconds: f64,
    /// The part of that which is in no kernel, copy or fence.
    pub outside: f64,
    /// Whether any of them [is an estimate](is_self_estimate).
    pub is_estimate: bool,
}

/// Adds the values of `other` to `sum`. Without histograms, a percentile stays only where both agree on it.
pub(crate) fn add_values(sum: &mut Node, other: &Node) {
    const SAME: f64 = 0.05;
    let mut without_histogram = Vec::new();
    for (name, theirs) in &other.metrics {
        if let Some(mine) = sum.metrics.get_mut(name)
            && mine.mean.and(theirs.mean).is_some()
            && (mine.histogram.is_empty() || theirs.histogram.is_empty())
        {
            for (mine, theirs) in [
                (&mut mine.p50, theirs.p50),
                (&mut mine.p90, theirs.p90),
                (&mut mine.p99, theirs.p99),
            ] {
                *mine = mine.filter(|mine| {
                    theirs.is_some_and(|theirs| (theirs - mine).abs() <= SAME * mine)
                });
            }
            if !(mine.histogram.is_empty() && theirs.histogram.is_empty()) {
                without_histogram.push(name);
            }
        }
    }
    sum.absorb_values(other);
    // A histogram of some of the calls would pass for that of all.
    for name in without_histogram {
        if let Some(metric) = sum.metrics.get_mut(name) {
            metric.histogram = Histogram::default();
        }
    }
}

/// Every label that was timed, by falling self time. Sections overlap the rest, and are left out.
pub fn ranking(root: &Node) -> Vec<Entry> {
    let mut entries: Vec<Entry> = Vec::new();
    let mut place_of = HashMap::new();
    let mut pending = vec![(root, true)];
    while let Some((node, is_outside)) = pending.pop() {
        let is_outside = is_outside && is_scope(node);
        let is_part_of_node =
            |child: &Node| node.kind.is_kernel() && is_on_device(child) && !child.kind.is_kernel();
        let children = node
            .children
            .iter()
            .filter(|child| child.kind != Kind::Section && !is_part_of_node(child));
        pending.extend(children.rev().map(|child| (child, is_outside)));

        let Some(seconds) = self_seconds(node) else {
            continue;
        };
        let place = *place_of
            .entry((node.kind, &node.label, is_on_device(node)))
            .or_insert_with(|| {
                let node = Node {
                    name: node.name.clone(),
                    ..Node::new(node.kind, &node.label)
                };
                entries.push(Entry {
                    node,
                    seconds: 0.0,
                    outside: 0.0,
                    is_estimate: false,
                });
                entries.len() - 1
            });
        let entry = &mut entries[place];
        add_values(&mut entry.node, node);
        entry.seconds += seconds;
        entry.is_estimate |= is_self_estimate(node);
        if is_outside && !node.folded {
            entry.outside += seconds;
        }
    }
    entries
        .iter_mut()
        .for_each(|entry| entry.node.update_percentiles());
    entries.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    entries
}

/// Where the own work of `node` is done.
pub(crate) fn device_of(node: &Node) -> Device {
    let is_gpu = match node.backend.as_deref() {
        Some(backend) => kroof_core::component::Backend::named(backend).is_device(),
        None => node.total(GPU_TIME).is_some(),
    };
    let stated = node.work.as_ref().and_then(|work| work.device);
    if stated.map_or(is_gpu, |device| device == Device::Gpu) {
        Device::Gpu
    } else {
        Device::Cpu
    }
}
