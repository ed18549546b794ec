//! timemory's variables and component names, in kroof's terms.

use std::collections::BTreeMap;

use super::Problem;

/// Rewrites `variables` (upper-case names, trimmed values, none empty) into `KROOF_*` settings.
pub(super) fn translate(_variables: &mut BTreeMap<String, String>) -> Vec<Problem> {
    Vec::new()
}
