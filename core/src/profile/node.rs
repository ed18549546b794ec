//! The call tree.

use std::collections::{BTreeMap, HashMap};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::absent::is_default;
use super::course::Course;
use super::execution::Execution;
use super::gpu::GpuDetails;
use super::inspection::Inspection;
use super::metric::{GPU_TIME, LEFT_OUT_TIME, Metric, NATIVE_TIME, TOOL_TIME, WALL_TIME};
use super::ranks::RankSpread;
use super::samples::Samples;
use super::work::Work;

/// What a node stands for.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// The run, from initialisation to its end.
    #[default]
    Root,
    /// Between `pushRegion` and `popRegion`.
    Region,
    /// A profiling section. Sections overlap everything else: they hang from the root, and take
    /// nothing from its self time.
    Section,
    /// A `parallel_for`.
    ParallelFor,
    /// A `parallel_reduce`.
    ParallelReduce,
    /// A `parallel_scan`.
    ParallelScan,
    /// A `deep_copy`.
    DeepCopy,
    /// A fence that the program or Kokkos asked for.
    Fence,
    /// A `markEvent` or a `DualView` event, which has calls and no duration.
    Mark,
    /// A device kernel under its own name, which has `gpu_time` and no `wall_time`.
    GpuKernel,
    /// A copy or fill on the device, which has `gpu_time` and no `wall_time`.
    GpuCopy,
}

impl Kind {
    /// Whether it is a Kokkos parallel pattern.
    pub fn is_kernel(self) -> bool {
        matches!(
            self,
            Self::ParallelFor | Self::ParallelReduce | Self::ParallelScan
        )
    }

    /// Its name in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Root => "root",
            Self::Region => "region",
            Self::Section => "section",
            Self::ParallelFor => "parallel_for",
            Self::ParallelReduce => "parallel_reduce",
            Self::ParallelScan => "parallel_scan",
            Self::DeepCopy => "deep_copy",
            Self::Fence => "fence",
            Self::Mark => "mark",
            Self::GpuKernel => "gpu_kernel",
            Self::GpuCopy => "gpu_copy",
        }
    }
}

/// All calls of one label at one place in the call tree.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Node {
    /// The short, readable form of the label; different for different labels.
    pub name: String,
    /// What Kokkos passed. Bytes that are not UTF-8 are written as `\xNN`.
    pub label: String,
    /// What it stands for.
    pub kind: Kind,
    /// How often it began.
    pub calls: u64,
    /// How many of the calls never ended, as when a kernel throws. They have no time.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unfinished_calls: u64,
    /// The back end that ran a kernel, such as `openmp` or `cuda`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backend: Option<String>,
    /// Whether it also holds what a limit or a setting kept from having a node of its own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub folded: bool,
    /// By name: `wall_time`, `cpu_time`, `gpu_time`, and each counter as the user typed it.
    #[serde(default)]
    pub metrics: BTreeMap<String, Metric>,
    /// How its wall time changed over the run. Only nodes with 0.5% of the run have it.
    #[serde(default, skip_serializing_if = "Course::is_empty")]
    pub course: Course,
    /// Operations and bytes for the roofline, without those of the children.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub work: Option<Box<Work>>,
    /// The instructions behind `work`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub execution: Option<Box<Execution>>,
    /// Where its time went.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub samples: Option<Box<Samples>>,
    /// How it ran on the device.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gpu: Option<Box<GpuDetails>>,
    /// Why and where a GPU kernel takes its time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inspection: Option<Box<Inspection>>,
    /// In a merged profile, how its time is spread across the ranks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ranks: Option<Box<RankSpread>>,
    /// What ran inside it, in order of first appearance.
    #[serde(default)]
    pub children: Vec<Node>,
}

impl Node {
    /// A node that was never called.
    pub fn new(kind: Kind, label: impl Into<String>) -> Self {
        let label = label.into();
        Self {
            name: label.clone(),
            label,
            kind,
            ..Self::default()
        }
    }

    /// The total of the metric called `name`.
    pub fn total(&self, name: &str) -> Option<f64> {
        self.metrics.get(name)?.total
    }

    /// The metric to rank and compare by: `gpu_time` where a kernel has it, else `wall_time`.
    pub fn time(&self) -> Option<&Metric> {
        let on_device =
            self.kind.is_kernel() || matches!(self.kind, Kind::GpuKernel | Kind::GpuCopy);
        let device_time = self
            .metrics
            .get(GPU_TIME)
            .filter(|time| on_device && time.total.is_some());
        device_time.or_else(|| self.metrics.get(WALL_TIME))
    }

    /// The wall time of the calls that counting did not slow; its `mean` is null if there were none.
    pub fn native_time(&self) -> Option<&Metric> {
        self.metrics
            .get(NATIVE_TIME)
            .or_else(|| self.metrics.get(WALL_TIME))
    }

    /// The part of the wall-clock self time that kroof itself took.
    pub fn tool_seconds(&self) -> f64 {
        self.own(TOOL_TIME)
    }

    /// The part of the wall-clock self time that is kroof's, or was left out.
    pub fn unmeasured_seconds(&self) -> f64 {
        self.own(TOOL_TIME) + self.own(LEFT_OUT_TIME)
    }

    /// The `self` of the metric called `name`, or 0.
    pub fn own(&self, name: &str) -> f64 {
        (self.metrics.get(name).and_then(|it| it.exclusive)).unwrap_or(0.0)
    }

    /// This node and all beneath it, parents first.
    pub fn walk(&self) -> impl Iterator<Item = &Node> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let node = pending.pop()?;
            pending.extend(node.children.iter().rev());
            Some(node)
        })
    }

    /// Calls `visit` on this node and all beneath it, parents first.
    pub fn walk_mut(&mut self, mut visit: impl FnMut(&mut Node)) {
        let mut pending = vec![self];
        while let Some(node) = pending.pop() {
            visit(node);
            pending.extend(node.children.iter_mut().rev());
        }
    }

    /// Adds the calls and values of `other`, and leaves the children of both alone.
    ///
    /// The percentiles are stale until [`Node::update_percentiles`].
    pub fn absorb_values(&mut self, other: &Node) {
        // A side without `native_time` was never slowed: all of its `wall_time` is native.
        if other.metrics.contains_key(NATIVE_TIME) || self.metrics.contains_key(NATIVE_TIME) {
            let mut native = self.native_time().cloned().unwrap_or_default();
            native.absorb(
                self.calls,
                other.native_time().unwrap_or(&Metric::default()),
                other.calls,
            );
            native.total = None;
            native.exclusive = None;
            native.estimate = false;
            self.metrics.insert(NATIVE_TIME.into(), native);
        }
        for (name, mine) in &mut self.metrics {
            let is_only_mine = name != NATIVE_TIME && !other.metrics.contains_key(name);
            if is_only_mine && other.calls > 0 && mine.mean.is_some() {
                mine.measured_calls.get_or_insert(self.calls);
            }
        }
        for (name, theirs) in other.metrics.iter().filter(|entry| entry.0 != NATIVE_TIME) {
            if let Some(mine) = self.metrics.get_mut(name) {
                mine.absorb(self.calls, theirs, other.calls);
            } else {
                let mut copy = theirs.clone();
                if self.calls > 0 && copy.mean.is_some() {
                    copy.measured_calls.get_or_insert(other.calls);
                }
                self.metrics.insert(name.clone(), copy);
            }
        }
        self.course.absorb(&other.course);
        absorb_part(&mut self.work, &other.work, Work::absorb);
        absorb_part(&mut self.execution, &other.execution, Execution::absorb);
        absorb_part(&mut self.samples, &other.samples, Samples::absorb);
        absorb_part(&mut self.gpu, &other.gpu, GpuDetails::absorb);
        absorb_part(&mut self.inspection, &other.inspection, Inspection::absorb);
        if self.backend.is_none() {
            self.backend.clone_from(&other.backend);
        }
        self.folded |= other.folded;
        self.calls = self.calls.saturating_add(other.calls);
        self.unfinished_calls = self.unfinished_calls.saturating_add(other.unfinished_calls);
    }

    /// Makes one node of children that have the same kind, label and back end, at every level.
    pub fn join_twins(&mut self) {
        self.walk_mut(Self::join_children);
        self.update_percentiles();
    }

    /// The same for its own children alone. Their percentiles are then stale.
    pub(crate) fn join_children(&mut self) {
        let mut places: HashMap<_, usize> = HashMap::new();
        for mut child in std::mem::take(&mut self.children) {
            let key = (child.kind, child.label.clone(), child.backend.clone());
            let place = *places.entry(key).or_insert(self.children.len());
            if let Some(twin) = self.children.get_mut(place) {
                twin.absorb_values(&child);
                twin.children.append(&mut child.children);
            } else {
                self.children.push(child);
            }
        }
    }

    /// Derives every percentile in the tree from its histogram.
    pub fn update_percentiles(&mut self) {
        self.walk_mut(|node| {
            let with_histogram = node
                .metrics
                .values_mut()
                .filter(|metric| !metric.histogram.is_empty());
            with_histogram.for_each(Metric::update_percentiles);
        });
    }
}

/// Adds a part of a node that either side may lack.
pub fn absorb_part<T: Clone>(
    mine: &mut Option<Box<T>>,
    theirs: &Option<Box<T>>,
    absorb: fn(&mut T, &T),
) {
    match (mine, theirs) {
        (Some(mine), Some(theirs)) => absorb(mine, theirs),
        (mine @ None, theirs) => mine.clone_from(theirs),
        (Some(_), None) => {}
    }
}
