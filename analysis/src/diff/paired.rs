//! The runs of both sides, made ready for a comparison.

use super::conditions;
use super::sample::Sample;
use crate::pairing::Pairing;
use crate::units;

pub(super) struct Paired {
    /// The whole runs, if a side has any. Those before have the labels of those after.
    pub sides: [Vec<Sample>; 2],
    pub warnings: Vec<String>,
    /// Why no pass can be given, if so.
    pub obstacle: Option<String>,
    pub pairing: Pairing,
}

impl Paired {
    /// `amounts` is what will be compared, such as `times`.
    pub fn of(mut sides: [Vec<Sample>; 2], amounts: &str) -> Self {
        let (mut warnings, mut obstacle) = (Vec::new(), None);
        for (side, when) in sides.iter_mut().zip(["before", "after"]) {
            let is_whole = |sample: &Sample| sample.conditions.shortfall.is_none();
            let Some(shortfall) = (side.iter()).find_map(|it| it.conditions.shortfall.clone())
            else {
                continue;
            };
            if side.iter().any(is_whole) {
                let partial = side.iter().filter(|sample| !is_whole(sample)).count();
                warnings.push(format!(
                    "Left out {} {when}: one {shortfall}.",
                    units::counted(partial as u64, "run")
                ));
                side.retain(is_whole);
            } else {
                obstacle = Some(format!("the run {when} {shortfall}"));
                warnings.push(format!(
                    "The run {when} {shortfall}, so its {amounts} are not those of a whole run."
                ));
            }
        }
        let [before, after] =
            (sides.each_ref()).map(|side| Vec::from_iter(side.iter().map(|run| &run.conditions)));
        warnings.extend(conditions::differences([&before, &after]));

        let pairing = Pairing::of(
            sides
                .each_ref()
                .map(|side| side.iter().map(|run| &run.labels)),
        );
        sides[0].iter_mut().for_each(|run| run.follow(&pairing));
        Self {
            sides,
            warnings,
            obstacle,
            pairing,
        }
    }
}
