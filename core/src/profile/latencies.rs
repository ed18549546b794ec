//! What single operations cost on a processor, as the command measured them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::instruction::Operation;

/// The costs that bound a kernel's time from below. All are seconds on one thread, at their best.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Latencies {
    /// One clock cycle: an integer addition that waits for the one before.
    pub cycle: f64,
    /// One instruction, in a loop of independent integer, floating-point and load instructions.
    pub issue: f64,
    /// One load from L1, among independent ones.
    pub load_interval: f64,
    /// One store to L1, among independent ones.
    pub store_interval: f64,
    /// A store, and the load that waits for its value.
    pub store_to_load: f64,
    /// Arithmetic, by operation and width.
    pub operations: Vec<OperationCost>,
    /// Loads that no prefetcher foresees, by the size of the data, smallest first.
    pub scattered_loads: Vec<ScatteredLoad>,
    /// An atomic update of a line that no other thread touches.
    pub atomic: f64,
    /// An atomic update of a line that a thread on another core updates at the same time; null
    /// with one core.
    pub contended_atomic: Option<f64>,
    /// What a mispredicted branch adds.
    pub branch_miss: f64,
    /// What a subnormal operand adds to a multiplication.
    pub subnormal: f64,
    /// The first touch of a page of the ordinary size.
    pub page_fault: f64,
}

/// The cost of one arithmetic instruction.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OperationCost {
    /// What it does.
    pub operation: Operation,
    /// The size of an element.
    pub element_bytes: u8,
    /// How many elements it works on; 0 for a scalar instruction.
    pub lanes: u8,
    /// Its time when it waits for the one before.
    pub latency: f64,
    /// Its time among independent ones.
    pub interval: f64,
}

/// The cost of a load from a random place in data of one size, on pages of the ordinary size.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ScatteredLoad {
    /// The size of the data.
    pub footprint: u64,
    /// Its time when its address comes from the load before.
    pub latency: f64,
    /// Its time among independent ones.
    pub interval: f64,
}
