//! Which kernels to explain.

use kroof_core::settings::{compile_pattern, nearest};
use regex_lite::Regex;

use crate::roofline::{Point, Roofline};

/// A kernel with less of the run is explained only on request, unless it is the longest.
const NOTABLE_SHARE: f64 = 0.02;
const MOST_NOTABLE: usize = 8;
/// A message names this many kernels.
const MOST_NAMED: usize = 5;

/// The value of `--kernel`: a part of a label or a name, or a regular expression that matches one.
#[derive(Debug, Clone)]
pub struct KernelPattern(Regex, String);

impl std::str::FromStr for KernelPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let pattern =
            compile_pattern(text).or_else(|_| compile_pattern(&regex_lite::escape(text)))?;
        Ok(Self(pattern, text.into()))
    }
}

impl KernelPattern {
    /// The points that match, longest first; or a message that names the nearest kernels.
    pub fn choose<'a>(&self, roofline: &'a Roofline) -> Result<Vec<&'a Point>, String> {
        let typed = self.1.as_str();
        // A name that was pasted from a table may have brackets in it.
        let matches = |text: &str| self.0.is_match(text) || text.contains(typed);
        let points = roofline.points.iter();
        let chosen: Vec<_> = (points
            .clone()
            .filter(|it| matches(&it.label) || matches(&it.title())))
        .collect();
        if !chosen.is_empty() {
            return Ok(chosen);
        }
        let kernels = points.filter(|point| point.kind.is_kernel());
        let names = kernels.map(|point| point.name.as_str());
        let longest: Vec<_> = names.clone().take(MOST_NAMED).collect();
        let advice = match nearest(typed, names) {
            near if !near.is_empty() => format!("did you mean {}?", near.join(" or ")),
            _ if longest.is_empty() => "the program launched none".into(),
            _ => format!("the longest are {}", longest.join(", ")),
        };
        Err(format!("no kernel matches `{typed}`; {advice}"))
    }
}

/// The points that matter, longest first, and the rest.
pub(super) fn notable(roofline: &Roofline) -> (&[Point], &[Point]) {
    let points = &roofline.points;
    let large = points.partition_point(|point| point.share_of_run >= NOTABLE_SHARE);
    let longest_kernel = points.iter().position(|point| point.kind.is_kernel());
    let count = large.max(longest_kernel.map_or(0, |place| place + 1));
    points.split_at(count.min(MOST_NOTABLE))
}
