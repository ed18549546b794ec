//! `--only` and `--calls`.

use kroof_core::settings::{ONLY, ONLY_CALLS};

/// The part of a run to measure.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct PartArgs {
    /// Measure only inside the regions that match this regular expression, as KROOF_ONLY does
    #[arg(long, value_name = "PATTERN", requires = "command")]
    only: Option<String>,
    /// Measure only these calls of those regions, counted from 1: 10-20, 10- or 10
    #[arg(
        long,
        value_name = "FROM-TO",
        requires = "command",
        allow_hyphen_values = true
    )]
    calls: Option<String>,
}

impl PartArgs {
    /// The variables that pass it on to the program.
    pub fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        let given = [(ONLY.name, &self.only), (ONLY_CALLS.name, &self.calls)];
        given
            .into_iter()
            .filter_map(|(name, value)| Some((name, value.as_deref()?)))
    }
}
