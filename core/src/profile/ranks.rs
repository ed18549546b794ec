//! The spread across ranks.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The spread across ranks.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Ranks {}

/// The spread across ranks.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RankSpread {}
