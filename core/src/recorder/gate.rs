//! Chooses the regions that `KROOF_ONLY` asks for.

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use regex_lite::Regex;

use crate::profile::Warning;
use crate::settings::{ONLY, ONLY_CALLS, Settings};

#[derive(Debug)]
pub(super) struct Gate {
    pattern: Regex,
    calls: RangeInclusive<u64>,
    /// The calls so far of regions that match, without those inside a chosen one.
    matches: AtomicU64,
}

impl Gate {
    pub fn of(settings: &Settings) -> Option<Self> {
        Some(Self {
            pattern: settings.pattern(&ONLY)?,
            calls: settings.range(&ONLY_CALLS).unwrap_or(1..=u64::MAX),
            matches: AtomicU64::new(0),
        })
    }

    /// Notes that a region begins, and returns whether it is to be measured.
    pub fn admits(&self, label: &[u8]) -> bool {
        let label = String::from_utf8_lossy(label);
        // A label that was pasted from a report may have brackets in it.
        (self.pattern.is_match(&label) || label == self.pattern.as_str())
            && self
                .calls
                .contains(&(self.matches.fetch_add(1, Relaxed) + 1))
    }

    /// Says so if it has admitted nothing.
    pub fn warning(&self) -> Option<Warning> {
        let (pattern, first) = (self.pattern.as_str(), *self.calls.start());
        let why = match self.matches.load(Relaxed) {
            0 => format!(
                "no region matches `{pattern}`; a run without --only or KROOF_ONLY lists the regions"
            ),
            calls if calls < first => format!(
                "the regions that match `{pattern}` had {calls} calls, and the first to be measured was number {first}"
            ),
            _ => return None,
        };
        Some(Warning {
            code: "nothing_chosen".into(),
            count: 1,
            message: format!("nothing was measured: {why}"),
        })
    }
}
