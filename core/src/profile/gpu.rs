//! What ran on the device.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What ran on the device.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GpuSummary {}

/// What ran on the device.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GpuDetails {}

impl GpuDetails {
    /// Adds other calls of the same label.
    pub fn absorb(&mut self, _other: &Self) {}
}
