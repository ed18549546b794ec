//! Findings from the diagnoses: the kernels whose repair would save the most.

use super::evidence::{Evidence, Finding};
use crate::diagnosis::Cause;
use crate::explain::phrases;
use crate::roofline::Point;

/// The least share of the run that a repair must be able to save.
const WORTH_REPAIRING: f64 = 0.05;

/// Those that the `known` findings do not tell already.
pub(super) fn of_kernels(run: &Evidence, known: &[Finding]) -> Vec<Finding> {
    let has = |code| known.iter().any(|finding| finding.code == code);
    let finding = |point: &Point| {
        let diagnosis = point.diagnosis.as_ref()?;
        let (cause, speedup) = (diagnosis.cause, diagnosis.speedup?);
        let is_activity = !point.kind.is_kernel()
            && matches!(
                cause,
                Cause::Waiting | Cause::PageFaults | Cause::LibraryCalls
            );
        if cause.is_limit()
            || cause == Cause::LaunchOverhead && has("launch_bound")
            || is_activity && has("outside_kernels")
        {
            return None;
        }
        let place = diagnosis
            .lines
            .first()
            .map(phrases::place)
            .filter(|place| !point.title().ends_with(place))
            .map(|place| format!(", at {place}"));
        let [_, saved] = speedup.saves(point.share_of_run * run.parts.whole());
        Some(Finding {
            title: format!(
                "{}: {}{}",
                point.title(),
                cause.title(),
                place.unwrap_or_default()
            ),
            evidence: format!(
                "{} It could be {}.",
                diagnosis.evidence.join(" "),
                phrases::speedup(speedup)
            ),
            advice: diagnosis.remedy.clone()?,
            label: Some(point.label.clone()),
            ..run.finding("cause", saved, WORTH_REPAIRING)?
        })
    };
    (run.roofline.iter().flat_map(|roofline| &roofline.points))
        .filter_map(finding)
        .collect()
}
