//! Neighbouring threads whose addresses lie apart, so that each takes a sector of its own.

use crate::diagnosis::cause::Cause;
use crate::diagnosis::claim::{Claim, percent};
use crate::diagnosis::gpu::facts::{Facts, Rule};

pub(super) static RULE: Rule = Rule {
    cause: Cause::StridedAccess,
    decisive: 0.4,
    judge,
};

fn judge(facts: &Facts) -> Option<Claim> {
    let waste = facts.waste(false)?;
    Some(Claim {
        share: waste.share,
        left: waste.left,
        evidence: vec![
            format!("{} accessed with gaps between neighbouring threads: a warp takes {:.1} times the 32-byte sectors that it needs.", waste.subject(), waste.factor),
            format!("Such sectors take ~{} of its time.", percent(waste.share)),
        ],
        remedy: "Let neighbouring threads touch neighbouring elements: give the View LayoutLeft, split a View of structures, or run the inner loop over a ThreadVectorRange or TeamThreadRange.".into(),
        view: waste.view,
    })
}
