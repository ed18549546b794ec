//! What the counters are asked for: weighted sums of CUPTI's metrics.

use kroof_core::component::Unavailable;
use kroof_core::settings::nearest;
use kroof_cuda::cupti::{Chip, MetricKind};

use super::legacy;
use crate::gpu::vendor::Reading;

/// Always counted, since a counted launch gets no activity record. It is in nanoseconds.
const DURATION: &str = "gpu__time_duration.sum";

/// One value for each call.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Quantity {
    /// As the user typed it.
    pub name: String,
    pub terms: Vec<(f64, String)>,
    pub unit: Option<String>,
    /// Whether it is read only once a kernel has shown a need for it.
    pub is_deferred: bool,
}

impl Quantity {
    /// From a formula such as `a.sum + 2 * b.sum`.
    pub fn new(name: &str, formula: &str) -> Self {
        let term = |term: &str| match term.split_once(" * ") {
            Some((weight, metric)) => (weight.parse().unwrap_or(f64::NAN), metric.into()),
            None => (1.0, term.into()),
        };
        Self {
            name: name.into(),
            terms: formula.split(" + ").map(term).collect(),
            ..Self::default()
        }
    }

    pub fn formula(&self) -> String {
        let term = |(weight, metric): &(f64, String)| match *weight == 1.0 {
            true => metric.clone(),
            false => format!("{weight} * {metric}"),
        };
        self.terms.iter().map(term).collect::<Vec<_>>().join(" + ")
    }

    /// Whether values of it may be added. Rates, averages and extremes may not.
    pub fn is_sum(&self) -> bool {
        self.terms.iter().all(|term| term.1.ends_with(".sum"))
    }

    /// Counts of instructions repeat exactly where the work does; those of caches and cycles never do.
    pub fn repeats(&self) -> bool {
        self.is_sum() && self.unit.as_deref() == Some("instruction")
    }

    /// The first of the formula's alternatives, which `|` parts, whose terms `chip` has; with its unit.
    pub fn on(chip: &Chip, name: &str, formula: &str) -> Option<Self> {
        formula
            .split(" | ")
            .find_map(|it| Self::new(name, it).with_unit(chip))
    }

    fn with_unit(mut self, chip: &Chip) -> Option<Self> {
        let is_sum = self.is_sum();
        for (_, metric) in &self.terms {
            let info = chip.describe(metric)?;
            self.unit = match metric.rsplit('.').next().unwrap_or_default() {
                suffix if suffix.starts_with("pct") => Some("percent".into()),
                "per_second" => Some(format!("{}/second", info.unit)),
                suffix => (is_sum || ["avg", "min", "max", "ratio"].contains(&suffix))
                    .then_some(info.unit),
            };
        }
        self.unit = self.unit.filter(|unit| !unit.is_empty());
        Some(self)
    }

    /// What a user means by `typed` on `chip`: a metric, one without its suffix, or an nvprof name.
    pub fn resolve(typed: &str, chip: &Chip) -> kroof_cuda::Result<Result<Self, Unavailable>> {
        let lower = typed.to_ascii_lowercase();
        if let Some(formula) = legacy::formula(&lower) {
            return Ok(Self::on(chip, typed, formula).ok_or_else(|| {
                let reason =
                    format!("`{typed}` stands for {formula}, which this GPU does not have");
                Unavailable::new(reason, "`kroof list cupti_metrics` shows what it has")
            }));
        }
        let single = |metric: String| -> kroof_cuda::Result<_> {
            let is_countable = chip.passes(&[&metric])?.is_some();
            let quantity = Self {
                name: typed.into(),
                terms: vec![(1.0, metric)],
                ..Self::default()
            };
            Ok(quantity.with_unit(chip).filter(|_| is_countable))
        };
        for spelling in [typed, &lower] {
            if let Some(quantity) = single(spelling.into())? {
                return Ok(Ok(quantity));
            }
        }
        let known = chip.metrics()?;
        let base = lower.split('.').next().unwrap_or_default();
        let Some(info) = known.iter().find(|info| info.name == base) else {
            let names = known
                .iter()
                .map(|info| info.name.as_str())
                .chain(legacy::names());
            let remedy = match nearest(base, names)[..] {
                [] => "`kroof list cupti_metrics` shows those that it has".into(),
                ref near => format!("did you mean {}?", near.join(" or ")),
            };
            return Ok(Err(Unavailable::new(
                format!("this GPU has no metric `{typed}`"),
                remedy,
            )));
        };
        let usual = format!("{base}{}", usual_suffix(info.kind));
        let completed = if base == lower {
            single(usual.clone())?
        } else {
            None
        };
        Ok(completed.ok_or_else(|| {
            Unavailable::new(
                format!("`{typed}` has no suffix that {base} can be counted with"),
                format!("try {usual}"),
            )
        }))
    }
}

pub fn usual_suffix(kind: MetricKind) -> &'static str {
    match kind {
        MetricKind::Counter => ".sum",
        MetricKind::Ratio => ".ratio",
        MetricKind::Throughput => ".avg.pct_of_peak_sustained_elapsed",
    }
}

/// Quantities, and the one list of metrics that serves them all.
pub struct MetricSet {
    pub metrics: Vec<String>,
    /// Whether each quantity is a sum, and its terms as places in `metrics`; none if it is not read.
    formulas: Vec<(bool, Vec<(f64, usize)>)>,
}

impl MetricSet {
    pub fn new<'a>(quantities: impl Iterator<Item = &'a Quantity>, with_deferred: bool) -> Self {
        let mut metrics = vec![DURATION.to_owned()];
        let mut place = |(weight, metric): &(f64, String)| {
            let place = metrics
                .iter()
                .position(|known| known == metric)
                .unwrap_or_else(|| {
                    metrics.push(metric.clone());
                    metrics.len() - 1
                });
            (*weight, place)
        };
        let formulas = quantities
            .map(|quantity| {
                (
                    quantity.is_sum(),
                    quantity
                        .terms
                        .iter()
                        .filter(|_| with_deferred || !quantity.is_deferred)
                        .map(&mut place)
                        .collect(),
                )
            })
            .collect();
        Self { metrics, formulas }
    }

    pub fn quantities(&self) -> usize {
        self.formulas.len()
    }

    /// Joins the GPU kernels of one call. Sums are added; the rest are averaged, weighted by time.
    pub fn read(&self, kernels: &[Vec<f64>]) -> Reading {
        let nanoseconds =
            Some(kernels.iter().map(|kernel| kernel[0]).sum::<f64>()).filter(|&time| time > 0.0);
        let share =
            |kernel: &[f64]| nanoseconds.map_or(1.0 / kernels.len() as f64, |all| kernel[0] / all);
        let value = |(is_sum, terms): &(bool, Vec<(f64, usize)>)| {
            let of_kernel = |kernel: &Vec<f64>| {
                let value: f64 = terms
                    .iter()
                    .map(|&(weight, place)| weight * kernel[place])
                    .sum();
                if *is_sum {
                    value
                } else {
                    value * share(kernel)
                }
            };
            let value = kernels
                .iter()
                .map(of_kernel)
                .fold(0.0, |sum, value| sum + value);
            (value.is_finite() && !terms.is_empty() && (*is_sum || !kernels.is_empty()))
                .then_some(value)
        };
        Reading {
            values: self.formulas.iter().map(value).collect(),
            nanoseconds,
            unweighted: nanoseconds.is_none() && kernels.len() > 1,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kernels_of_a_call_add_their_sums_and_weight_their_ratios() {
        let quantities = [
            ("flops", "a.sum + 2 * b.sum"),
            ("share", "c.pct"),
            ("rate", "a.sum.per_second"),
        ];
        let set = MetricSet::new(
            quantities
                .map(|(name, formula)| Quantity::new(name, formula))
                .iter(),
            false,
        );
        let reading = set.read(&[
            vec![100.0, 1.0, 10.0, 20.0, f64::NAN],
            vec![300.0, 2.0, 20.0, 100.0, f64::NAN],
        ]);
        assert_eq!(reading.values, [Some(63.0), Some(80.0), None]);
        assert_eq!(reading.nanoseconds, Some(400.0));
        assert_eq!(set.read(&[]).values, [Some(0.0), None, None]);
    }
}
