//! The FLOPs and bytes of a region, with all that ran inside it.

use std::collections::BTreeMap;

use kroof_core::profile::{Device, Kind, Level, Node, Work};
use serde::Serialize;

use crate::times::{device_of, is_scope, self_seconds};

/// The work of a node and all beneath it, on one device.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Total {
    /// Operations of every precision; null if none were counted.
    pub flops: Option<f64>,
    /// Traffic, by memory level.
    pub bytes: BTreeMap<Level, f64>,
    /// Some of it is estimated.
    pub estimate: bool,
    /// Some work was not counted, so these are lower bounds.
    pub incomplete: bool,
}

/// What totals are made of.
#[derive(Debug, Clone, Default)]
pub(crate) struct Sums {
    devices: BTreeMap<Device, Total>,
    /// The host's time, and the part of it in own code that was not counted.
    seconds: f64,
    uncounted_seconds: f64,
}

impl Sums {
    /// Those of each node of `root`, in the order of [`Node::walk`].
    pub fn of_tree(root: &Node) -> Vec<Self> {
        let mut all = Vec::new();
        Self::gather(root, false, &mut all);
        all
    }

    fn gather(node: &Node, is_in_kernel: bool, all: &mut Vec<Self>) {
        let place = all.len();
        let mut sums = Self::of_node(node, is_in_kernel);
        all.push(Self::default());
        for child in &node.children {
            let place = all.len();
            Self::gather(child, is_in_kernel || node.kind.is_kernel(), all);
            sums.absorb(&all[place]);
        }
        all[place] = sums;
    }

    fn of_node(node: &Node, is_in_kernel: bool) -> Self {
        let seconds = self_seconds(node)
            .filter(|_| node.kind != Kind::Section)
            .unwrap_or(0.0);
        let mut sums = Self {
            seconds,
            ..Self::default()
        };
        let is_whole = node.work.as_ref().is_some_and(|it| it.incomplete.is_none());
        let is_kernel = node.kind.is_kernel() || node.kind == Kind::GpuKernel && !is_in_kernel;
        if node.work.is_some() || is_kernel {
            let work = node.work.as_deref().cloned().unwrap_or_default();
            let total = Total {
                // Its time may be an estimate where its counts are exact.
                estimate: work.estimate
                    && work.bounds().is_none_or(|it| {
                        it.flops.low < it.flops.high || it.bytes.low < it.bytes.high
                    }),
                incomplete: is_kernel && !is_whole,
                flops: work.flops,
                bytes: work.bytes,
            };
            sums.devices.insert(device_of(node), total);
        }
        if is_scope(node) && !is_whole && !is_in_kernel {
            sums.uncounted_seconds = seconds;
        }
        sums
    }

    pub fn absorb(&mut self, other: &Self) {
        self.seconds += other.seconds;
        self.uncounted_seconds += other.uncounted_seconds;
        for (&device, theirs) in &other.devices {
            self.devices.entry(device).or_default().absorb(theirs);
        }
    }

    /// The total of each device on which work was counted.
    pub fn totals(&self) -> impl Iterator<Item = (Device, Total)> {
        let [is_rough, is_short] = [Work::NEGLIGIBLE, Work::MOST_UNCOUNTED]
            .map(|share| self.uncounted_seconds > share * self.seconds);
        let counted = self
            .devices
            .iter()
            .filter(|it| it.1.flops.is_some() || !it.1.bytes.is_empty());
        counted.map(move |(&device, total)| {
            let mut total = total.clone();
            total.estimate |= is_rough && device == Device::Cpu;
            total.incomplete |= is_short && device == Device::Cpu;
            (device, total)
        })
    }
}

impl Total {
    fn absorb(&mut self, other: &Self) {
        self.flops = self
            .flops
            .into_iter()
            .chain(other.flops)
            .reduce(|a, b| a + b);
        for (&level, bytes) in &other.bytes {
            *self.bytes.entry(level).or_default() += bytes;
        }
        self.estimate |= other.estimate;
        self.incomplete |= other.incomplete;
    }

    /// The same for one of so many ranks.
    pub(crate) fn divided(mut self, ranks: f64) -> Self {
        (self.flops.iter_mut().chain(self.bytes.values_mut())).for_each(|it| *it /= ranks);
        self
    }

    /// The bytes nearest the core.
    pub fn traffic(&self) -> Option<f64> {
        Level::ALL
            .iter()
            .find_map(|level| self.bytes.get(level))
            .copied()
    }

    /// `figure`, marked if it is a lower bound or an estimate.
    pub fn qualified(&self, figure: String) -> String {
        match self.incomplete {
            true => format!(">{figure}"),
            false => crate::units::about(self.estimate, figure),
        }
    }
}
