//! Chooses the regions that `KROOF_ONLY` asks for.

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use regex_lite::Regex;

use crate::profile::Warning;
use crate::settings::{ONLY, ONLY_CALLS, Settings};

#[derive(Debug)]
pub(super) struct Gate {
    typed: String,
    pattern: Regex,
    calls: RangeInclusive<u64>,
    /// The calls so far of regions that match, without those inside one another.
    matches: AtomicU64,
}

impl Gate {
    pub fn of(settings: &Settings) -> Option<Self> {
        let typed = settings.pattern(&ONLY)?;
        Some(Self {
            // A report writes `#` for the number of a time step.
            pattern: Regex::new(&typed.as_str().replace('#', "[#0-9][0-9.]*"))
                .unwrap_or(typed.clone()),
            typed: typed.as_str().into(),
            calls: settings.range(&ONLY_CALLS).unwrap_or(1..=u64::MAX),
            matches: AtomicU64::new(0),
        })
    }

    pub fn matches(&self, label: &[u8]) -> bool {
        let label = String::from_utf8_lossy(label);
        // A label that was pasted from a report may have brackets in it.
        self.pattern.is_match(&label) || label == self.typed
    }

    /// Notes a call of a region that matches, and returns whether it is to be measured.
    pub fn admits_next(&self) -> bool {
        self.calls
            .contains(&(self.matches.fetch_add(1, Relaxed) + 1))
    }

    /// Says so if it has admitted nothing.
    pub fn warning(&self) -> Option<Warning> {
        let (pattern, first) = (&self.typed, *self.calls.start());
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
