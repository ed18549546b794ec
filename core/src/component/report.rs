//! A profile under construction, which components write into.

use std::collections::HashMap;

use super::{PathId, PerPath, Unavailable};
use crate::profile::{
    Kind, LEFT_OUT_TIME, Metric, Module, Node, Profile, Status, TOOL_TIME, WALL_TIME,
};

/// A profile whose nodes are still in a flat list, with calls and wall times already filled in.
#[derive(Debug)]
pub struct Report {
    /// Everything but the tree. The last of its `components` is the one that is reporting.
    pub profile: Profile,
    /// The paths in which much of what ran at a given moment may have been paused, or not.
    pub blurred: Vec<PathId>,
    /// A parent comes before its children.
    nodes: Vec<(PathId, Node)>,
    /// How many of the nodes are recorded paths; components added the rest.
    paths: usize,
    added: HashMap<(PathId, Kind, String), usize>,
}

impl Report {
    /// From each path's parent and node, in the order of their ids, starting with the root.
    pub fn new(nodes: Vec<(PathId, Node)>) -> Self {
        Self {
            profile: Profile::new(Node::default()),
            blurred: Vec::new(),
            paths: nodes.len(),
            nodes,
            added: HashMap::new(),
        }
    }

    /// The node at `path`; none if the path first appeared while this report was being made.
    pub fn node(&mut self, path: PathId) -> Option<&mut Node> {
        Some(&mut self.nodes[..self.paths].get_mut(path.index())?.1)
    }

    /// Every recorded path and its node.
    pub fn nodes(&mut self) -> impl Iterator<Item = (PathId, &mut Node)> {
        (0..).map(PathId).zip(
            self.nodes[..self.paths]
                .iter_mut()
                .map(|entry| &mut entry.1),
        )
    }

    /// A node beneath `parent` for what Kokkos did not report, made on first use.
    pub fn child(&mut self, parent: PathId, kind: Kind, label: &str) -> Option<&mut Node> {
        self.node(parent)?;
        let index = *self
            .added
            .entry((parent, kind, label.into()))
            .or_insert_with(|| {
                self.nodes.push((parent, Node::new(kind, label)));
                self.nodes.len() - 1
            });
        Some(&mut self.nodes[index].1)
    }

    /// The labels from below the root down to `path`.
    pub fn labels(&self, mut path: PathId) -> Vec<String> {
        let mut labels = Vec::new();
        while let Some((parent, node)) = self.nodes[..self.paths]
            .get(path.index())
            .filter(|_| path != PathId::ROOT)
        {
            labels.push(node.label.clone());
            path = *parent;
        }
        labels.reverse();
        labels
    }

    /// Sets the metric `name` of the node at `path`.
    pub fn set(&mut self, path: PathId, name: &str, metric: Metric) {
        if let Some(node) = self.node(path) {
            node.metrics.insert(name.into(), metric);
        }
    }

    /// For a metric whose totals include the children: derives each `self`. A child that was not
    /// measured stays in it, and `reason` says so.
    pub fn derive_self(&mut self, name: &str) {
        let nodes = self.nodes.iter_mut();
        derive_self(nodes.map(|(parent, node)| (*parent, node.kind, node.metrics.get_mut(name))));
    }

    /// The same for `values` that are not among the nodes' metrics.
    pub fn derive_self_of(&self, values: &mut PerPath<Metric>) {
        let nodes = self.nodes.iter().zip(values.places(self.paths));
        derive_self(nodes.map(|((parent, node), value)| (*parent, node.kind, value.as_mut())));
    }

    /// For a metric whose totals leave the children out: makes them the `self`, and adds them up the
    /// tree. A sum is an estimate if any part of it is one, or is missing.
    pub fn sum_up(&mut self, name: &str) {
        #[derive(Clone, Copy, Default)]
        struct Below {
            total: Option<f64>,
            estimate: bool,
            missing: bool,
        }
        let mut below = vec![Below::default(); self.nodes.len()];
        for (index, (parent, node)) in self.nodes.iter_mut().enumerate().rev() {
            let mut sum = below[index];
            if sum.total.is_some() && !node.metrics.contains_key(name) {
                node.metrics.insert(name.into(), Metric::of_total(0.0));
            }
            if let Some(metric) = node.metrics.get_mut(name) {
                if let Some(own) = metric.total {
                    metric.exclusive = Some(own);
                    metric.total = Some(own + sum.total.unwrap_or(0.0));
                    if sum.missing {
                        metric.mark_estimate(
                            "some of what ran inside was not measured, so this is a lower bound",
                        );
                    } else if sum.estimate {
                        metric.mark_estimate("it is a sum of estimates");
                    }
                    (sum.total, sum.estimate) = (metric.total, metric.estimate);
                } else {
                    sum.missing = true;
                }
            }
            let above = &mut below[parent.index()];
            above.total = crate::profile::either(above.total, sum.total, |a, b| a + b);
            above.estimate |= sum.estimate;
            above.missing |= sum.missing;
        }
    }

    /// The wall time of the run, without what was left out.
    pub fn measured_seconds(&self) -> f64 {
        let total = |name| self.nodes[0].1.total(name).unwrap_or(0.0);
        total(WALL_TIME) - total(LEFT_OUT_TIME)
    }

    /// Adds an estimate of what a probe cost the own code of `path` to its `tool_time`.
    pub fn charge_tool_time(&mut self, path: PathId, seconds: f64) {
        let Some(node) = self.node(path).filter(|_| seconds > 0.0) else {
            return;
        };
        let room = node.own(WALL_TIME) - node.unmeasured_seconds();
        let time = node
            .metrics
            .entry(TOOL_TIME.into())
            .or_insert(Metric::of_total(0.0));
        time.exclusive.get_or_insert(0.0);
        time.mark_estimate("it includes an estimate of what counting added outside the hooks");
        self.refund_tool_time(path, -seconds.min(room.max(0.0)));
    }

    /// Takes `seconds` out of the `tool_time` of `path`, because a probe spent them waiting for the
    /// program's own work, or counted launches were longer than the rest. They may be negative.
    pub fn refund_tool_time(&mut self, mut path: PathId, seconds: f64) {
        let time = self
            .node(path)
            .and_then(|node| node.metrics.get_mut(TOOL_TIME));
        let Some(own) = time.and_then(|time| time.exclusive.as_mut()) else {
            return;
        };
        let seconds = seconds.min(*own);
        *own -= seconds;
        loop {
            let (parent, node) = &mut self.nodes[path.index()];
            if let Some(time) = node.metrics.get_mut(TOOL_TIME) {
                time.total = time.total.map(|total| (total - seconds).max(0.0));
            }
            if path == PathId::ROOT {
                return;
            }
            path = *parent;
        }
    }

    /// Lists a module that an address in the profile refers to.
    pub fn add_module(&mut self, module: &Module) {
        let listed = self.profile.code.modules.entry(module.id());
        listed.or_insert_with(|| module.clone());
    }

    /// Says how the reporting component measured.
    pub fn note(&mut self, note: impl Into<String>) {
        if let Some(component) = self.profile.components.last_mut() {
            component.notes.push(note.into());
        }
    }

    /// Says that the reporting component stopped working during the run.
    pub fn fail(&mut self, why: &Unavailable) {
        if let Some(component) = self.profile.components.last_mut() {
            component.status = Status::Failed;
            component.reason = Some(why.reason.clone());
            component.remedy = Some(why.remedy.clone());
        }
    }

    /// The GPU also idles while any component works, and that time is no part of the run.
    fn limit_gpu_idle(&mut self) {
        let mut excess = 0.0;
        for (_, node) in &mut self.nodes {
            let own = (node.own(WALL_TIME) - node.unmeasured_seconds()).max(0.0);
            let tool = node.tool_seconds();
            if let Some(gpu) = &mut node.gpu {
                let cut = (gpu.idle_seconds - own).min(tool).max(0.0);
                gpu.idle_seconds -= cut;
                excess += cut;
            }
        }
        if let Some(gpu) = &mut self.profile.gpu {
            gpu.seconds = (gpu.seconds - excess).max(gpu.busy_seconds);
            gpu.derive_idle_share();
        }
    }

    /// The profile, with the nodes joined into its tree.
    pub fn finish(mut self) -> Profile {
        self.limit_gpu_idle();
        while let Some((parent, mut node)) = self.nodes.pop() {
            node.children.reverse();
            match self.nodes.get_mut(parent.index()) {
                Some((_, parent)) => parent.children.push(node),
                None => self.profile.tree = node,
            }
        }
        self.profile.tree.join_twins();
        self.profile
    }
}

/// From each node's parent, kind and value, parents first.
fn derive_self<'a>(
    nodes: impl DoubleEndedIterator<Item = (PathId, Kind, Option<&'a mut Metric>)> + ExactSizeIterator,
) {
    let mut in_children = vec![(0.0, None); nodes.len()];
    for (index, (parent, kind, metric)) in nodes.enumerate().rev() {
        let (mut inclusive, mut doubt) = in_children[index];
        if let Some(metric) = metric {
            if let Some(total) = metric.total {
                metric.exclusive = Some((total - inclusive).max(0.0));
                inclusive = total;
                if metric.reason.is_none() {
                    metric.reason = doubt.map(String::from);
                }
            }
            doubt = match metric.total {
                None => Some("`self` includes calls inside it that were not measured"),
                Some(_) => metric
                    .estimate
                    .then_some("`self` is an estimate, as values inside it are"),
            };
        }
        if kind != Kind::Section {
            let above = &mut in_children[parent.index()];
            *above = (above.0 + inclusive, above.1.or(doubt));
        }
    }
}
