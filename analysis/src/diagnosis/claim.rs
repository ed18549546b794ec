//! What a rule says of a kernel.

use super::cause::Cause;
use super::facts::Facts;

/// One cause, and how to tell it.
pub(super) struct Rule<Judge = fn(&Facts) -> Option<Claim>> {
    pub cause: Cause,
    /// From this share on it is the cause, unless an earlier rule is: what follows is then its effect.
    pub decisive: f64,
    /// None where it is ruled out, or cannot be judged.
    pub judge: Judge,
}

/// A cause's part in a kernel's time.
#[derive(Debug, Default)]
pub(super) struct Claim {
    /// The share of the time that it explains.
    pub share: f64,
    /// The share that would remain at the least, were it repaired.
    pub left: f64,
    pub evidence: Vec<String>,
    pub remedy: String,
    pub view: Option<String>,
}

/// The label with the largest sum of weights, if it has a real part of them and names a View.
pub(super) fn main_view<'a>(weights: impl IntoIterator<Item = (&'a str, f64)>) -> Option<String> {
    let mut sums = std::collections::BTreeMap::<_, f64>::new();
    for (label, weight) in weights {
        *sums.entry(label).or_default() += weight;
    }
    let all: f64 = sums.values().sum();
    let (label, most) = sums.into_iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
    (!label.is_empty() && most > 0.2 * all).then(|| label.into())
}

/// Such as `View "x"`, as the subject of a sentence.
pub(super) fn subject(view: Option<&str>) -> String {
    match view.filter(|label| !label.is_empty()) {
        Some(label) => format!("View \"{label}\""),
        None => "Memory outside the labelled Views".into(),
    }
}

/// A share in whole percent, since none of them is known better.
pub(super) fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share.clamp(0.0, 1.0).abs())
}
