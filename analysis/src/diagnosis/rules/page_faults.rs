//! First touches of memory, for which the operating system must find and clear a page.

use crate::diagnosis::cause::Cause;
use crate::diagnosis::claim::{Claim, Rule, main_view, percent, subject};
use crate::diagnosis::facts::Facts;
use crate::units::count;

pub(super) static RULE: Rule = Rule {
    cause: Cause::PageFaults,
    decisive: 0.35,
    judge,
};

fn judge(facts: &Facts) -> Option<Claim> {
    let (samples, [share, _]) = (facts.samples?, facts.system());
    let faults = &samples.page_faults;
    let labelled = faults
        .views
        .iter()
        .map(|(label, &count)| (label.as_str(), f64::from(count)));
    let unlabelled = facts.page_faults() - labelled.clone().map(|it| it.1).sum::<f64>();
    let view = main_view(labelled.chain([("", unlabelled)]));
    let each = count((facts.page_faults() * facts.seconds_a_call() / samples.seconds).round());
    Some(Claim {
        share,
        left: (1.0 - share).max(0.05),
        evidence: vec![
            format!("The operating system takes {} of its time, for ~{each} page faults a call.", percent(share)),
            format!("{} is touched for the first time.", subject(view.as_deref())),
        ],
        remedy: "Allocate the View once and reuse it. If it is overwritten anyway, allocate it WithoutInitializing; huge pages make each first touch cheaper.".into(),
        view,
    })
}
