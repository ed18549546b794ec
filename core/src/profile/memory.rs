//! Kokkos's allocations and copies.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Kokkos's allocations and copies.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Memory {}
