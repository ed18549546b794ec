//! One subject in all runs of a comparison.

use super::sample::Measure;

/// One subject's measures in the runs of each side; a run that lacks it has an empty one.
pub(super) type Sides<'a> = [Vec<&'a Measure>; 2];

pub(super) fn mean(sides: &Sides, value: impl Fn(&Measure) -> Option<f64>) -> Option<[f64; 2]> {
    let of_side = |side: &[&Measure]| {
        let values: Vec<f64> = side.iter().filter_map(|measure| value(measure)).collect();
        (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
    };
    Some([of_side(&sides[0])?, of_side(&sides[1])?])
}

pub(super) fn calls(sides: &Sides) -> [f64; 2] {
    mean(sides, |measure| Some(measure.calls)).unwrap_or_default()
}
