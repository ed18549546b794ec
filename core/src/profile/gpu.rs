//! What ran on the device.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::absent::{either, is_default};

/// The activity of the GPU that Kokkos used. In a merged profile, the sums over the ranks.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct GpuSummary {
    /// How long the GPU was watched: the run, without the time in which counters were read.
    pub seconds: f64,
    /// The part of `seconds` in which it ran a kernel or a copy of this process.
    pub busy_seconds: f64,
    /// The rest of `seconds`, from 0 to 1. Null where records were lost.
    pub idle_share: Option<f64>,
    /// The sum of the times of the kernels in `seconds`; over `busy_seconds` where they overlap.
    pub kernel_seconds: f64,
    /// All copies and fills, by direction.
    pub copies: DeviceCopies,
    /// Records that CUPTI dropped, or delivered without a time.
    pub dropped_records: u64,
    /// Short, steady launches that were counted but not timed. With any, the busy, idle and kernel
    /// times of the run and the `idle_seconds` of its nodes are estimates.
    #[serde(skip_serializing_if = "is_default")]
    pub skipped_launches: u64,
}

impl GpuSummary {
    /// Adds another rank.
    pub fn absorb(&mut self, other: &Self) {
        self.seconds += other.seconds;
        self.busy_seconds += other.busy_seconds;
        self.kernel_seconds += other.kernel_seconds;
        self.copies.absorb(&other.copies);
        self.dropped_records = self.dropped_records.saturating_add(other.dropped_records);
        self.skipped_launches = self.skipped_launches.saturating_add(other.skipped_launches);
        self.derive_idle_share();
    }

    /// Whether its times rest on a sample of the launches.
    pub fn is_estimate(&self) -> bool {
        self.skipped_launches > 0
    }

    /// Sets `idle_share` from the other fields.
    pub fn derive_idle_share(&mut self) {
        self.idle_share = (self.dropped_records == 0 && self.seconds > 0.0)
            .then(|| (1.0 - self.busy_seconds / self.seconds).max(0.0));
    }
}

/// How a node's own work ran on the device.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct GpuDetails {
    /// The shape of its longest GPU kernel.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launch: Option<Launch>,
    /// Whether its other GPU kernels had other shapes.
    #[serde(skip_serializing_if = "is_default")]
    pub launch_varies: bool,
    /// Its copies and fills, by direction.
    #[serde(skip_serializing_if = "is_default")]
    pub copies: DeviceCopies,
    /// The part of its own time on the first launching thread in which the GPU was idle.
    #[serde(skip_serializing_if = "is_default")]
    pub idle_seconds: f64,
}

impl GpuDetails {
    /// Adds other calls of the same label.
    pub fn absorb(&mut self, other: &Self) {
        let shape = |launch: Launch| Launch {
            seconds: 0.0,
            ..launch
        };
        self.idle_seconds += other.idle_seconds;
        self.launch_varies |= other.launch_varies;
        self.launch = either(self.launch, other.launch, |mine, theirs| {
            self.launch_varies |= shape(mine) != shape(theirs);
            if theirs.seconds > mine.seconds {
                theirs
            } else {
                mine
            }
        });
        self.copies.absorb(&other.copies);
    }
}

/// One launch of a GPU kernel.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Launch {
    /// Blocks in x, y and z.
    pub grid: [u32; 3],
    /// Threads of a block in x, y and z.
    pub block: [u32; 3],
    /// Registers of a thread.
    pub registers: u32,
    /// Shared memory of a block, static and dynamic.
    pub shared_bytes: u32,
    /// Its time on the device.
    pub seconds: f64,
}

/// Traffic by direction: `host_to_device`, `device_to_host`, `device_to_device`, `peer_to_peer`,
/// `host_to_host`, `memset` or `other`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DeviceCopies(pub BTreeMap<String, Traffic>);

impl DeviceCopies {
    /// Adds `traffic` in one direction.
    pub fn add(&mut self, direction: &str, traffic: Traffic) {
        let sum = self.0.entry(direction.into()).or_default();
        sum.count = sum.count.saturating_add(traffic.count);
        sum.bytes = sum.bytes.saturating_add(traffic.bytes);
        sum.seconds += traffic.seconds;
    }

    /// Adds all of `other`.
    pub fn absorb(&mut self, other: &Self) {
        other
            .0
            .iter()
            .for_each(|(direction, &traffic)| self.add(direction, traffic));
    }
}

/// Copies in one direction.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Traffic {
    /// How many there were.
    pub count: u64,
    /// What they moved.
    pub bytes: u64,
    /// Their time on the device.
    pub seconds: f64,
}

impl Traffic {
    /// Their rate; none if they took no time.
    pub fn bytes_per_second(&self) -> Option<f64> {
        (self.seconds > 0.0).then(|| self.bytes as f64 / self.seconds)
    }
}
