//! Which roof limits a point.
//!
//! A memory level has no single speed: a store fetches its line first, and reads and writes together often
//! move more than reads alone. The drawn roof is that of the best pattern, but a kernel with traced
//! accesses is judged against the blend of six plain loops that has its own reads and writes.
//!
//! A kernel of mixed precision takes the name of the one that costs it most, and on a CPU their fractions
//! add up. Where counters do not tell the precision, the nearest peak above serves.

use kroof_core::profile::{Device, Level, Precision, Roof, RoofKind, RoofName};

use super::{Point, triad};
use crate::diagnosis::{Cause, Traffic};

/// With nothing known of the memory levels, a kernel must reach this much of a roof to be limited by it.
const SURELY_LIMITED: f64 = 0.5;
/// A sustained bandwidth is a median, which a kernel may pass by this factor on a good day.
const ABOVE_MEDIAN: f64 = 1.15;

/// A roof, and how much of it a point reaches.
#[derive(Clone, Copy)]
pub(super) struct Limit {
    pub roof: RoofName,
    /// The key of the bytes that were set against a bandwidth roof.
    level: Option<Level>,
    pub fraction: f64,
    /// The fraction beyond which the roof or the count must be off.
    most: f64,
}

impl Point {
    /// Fills in the rates, and the verdict that `roofs` give. `traffic` is what its traces tell.
    pub(super) fn judge(&mut self, roofs: &[Roof], traffic: &[(Level, Traffic)]) {
        let limits = self.limits(roofs, traffic);
        let highest = |keep: fn(&Limit) -> bool| {
            (limits.iter().copied().filter(keep)).max_by(|a, b| a.fraction.total_cmp(&b.fraction))
        };
        let broken = highest(|limit| limit.fraction > limit.most);
        let limit = broken.or(highest(|limit| {
            limit.fraction > 0.0 && (limit.fraction <= 1.0 || limit.level.is_some())
        }));

        let level =
            (limit.and_then(|limit| limit.level)).or(self.traffic().next().map(|(level, _)| level));
        let bytes = level.map(|level| self.bytes[&level]);
        self.level = level;
        self.bytes_per_second = bytes.and_then(|bytes| self.rate(bytes));
        self.flops_per_second = self.flops.and_then(|flops| self.rate(flops));
        self.intensity = self
            .flops
            .zip(bytes)
            .map(|(f, b)| f / b)
            .filter(|i| i.is_finite());

        // A lower bound on the work says nothing of which roof is near.
        let mut limit = limit.filter(|_| !self.incomplete);
        // Nor has a roof any bearing on time that is not spent working.
        let cause = self.diagnosis.as_ref().map(|it| it.cause);
        limit.take_if(|_| {
            matches!(
                cause,
                Some(Cause::Waiting | Cause::LaunchOverhead | Cause::PageFaults)
            )
        });
        let knows_levels = self.bytes.contains_key(&Level::Dram) || !traffic.is_empty();
        if limit
            .take_if(|limit| !knows_levels && limit.fraction < SURELY_LIMITED)
            .is_some()
        {
            self.notes.push(match self.device {
                Device::Cpu => "the memory level of its data is not known, and so neither is its limit; `kroof roofline --simulate-cache` finds it",
                _ => "its DRAM traffic was not counted, so its limit is not known; `kroof roofline --exact` counts every launch",
            }.into());
        }
        self.has_mix = !traffic.is_empty();
        self.limited_by = limit.map(|limit| limit.roof);
        self.fraction_of_roof = limit.map(|limit| limit.fraction);
        self.fraction_of_triad = limit.and_then(|limit| {
            let is_limit = |roof: &&Roof| roof.device == self.device && roof.name == limit.roof;
            let triad = triad::beneath(roofs.iter().find(is_limit)?, limit.level? != Level::Core)?;
            Some(self.bytes_per_second? / triad.value)
        });

        self.above_roof = broken.is_some();
        self.possible_gain = limit.map(|limit| self.share_of_run * (1.0 - limit.fraction).max(0.0));
    }

    /// Every roof of its device that bears on the point.
    fn limits(&self, roofs: &[Roof], traffic: &[(Level, Traffic)]) -> Vec<Limit> {
        let roofs: Vec<&Roof> = roofs
            .iter()
            .filter(|roof| roof.device == self.device)
            .collect();
        let mut limits = Vec::from_iter(self.compute_limit(&roofs, RoofName::Peak));
        if self.is_scalar() {
            limits.extend(self.compute_limit(&roofs, RoofName::Scalar));
        }
        // Some counters do not tell the precision; then only the higher peak is sure to hold.
        if let Some(rate) = self
            .flops
            .filter(|_| self.flops_by_precision.is_empty())
            .and_then(|flops| self.rate(flops))
        {
            let peaks = roofs.iter().filter(|roof| {
                matches!(roof.name, RoofName::Peak(Precision::Fp64 | Precision::Fp32))
            });
            limits.extend(peaks.map(|roof| Limit {
                roof: roof.name,
                level: None,
                fraction: rate / roof.value,
                most: if roof.name == RoofName::Peak(Precision::Fp32) {
                    1.0
                } else {
                    f64::INFINITY
                },
            }));
        }
        let bandwidths = roofs.iter().filter(|roof| roof.kind == RoofKind::Bandwidth);
        limits.extend(bandwidths.filter_map(|roof| self.bandwidth_limit(roof, traffic)));
        limits
    }

    /// Counted or simulated bytes of the roof's level come first, and then those from the footprint.
    fn bandwidth_limit(&self, roof: &Roof, traffic: &[(Level, Traffic)]) -> Option<Limit> {
        let RoofName::Level(level) = roof.name else {
            return None;
        };
        let traced = traffic
            .iter()
            .find(|it| it.0 == level)
            .map(|it| it.1)
            .filter(|it| it.moved() > 0.0);
        let key = [level, Level::Core]
            .into_iter()
            .find(|key| self.bytes.contains_key(key))?;
        let is_counted = key == level || level == Level::L1;
        let seconds = match traced {
            Some(traced) if is_counted && level != Level::L1 => {
                self.bytes[&key] * traced.seconds(roof) / traced.moved()
            }
            _ if is_counted => self.bytes[&key] / roof.value,
            Some(traced) if !self.has_levels() => traced.seconds(roof),
            _ => return None,
        };
        let fraction = self.rate(seconds)?;
        Some(Limit {
            roof: roof.name,
            level: Some(key),
            // A footprint is no count: a kernel that beats it finds part of its data in a nearer cache.
            fraction: if is_counted {
                fraction
            } else {
                fraction.min(1.0)
            },
            most: if roof.streams.is_empty() {
                1.0
            } else {
                ABOVE_MEDIAN
            },
        })
    }

    /// Precisions take turns on a processor's units, so their times add. A GPU has units for
    /// each, so its busiest one counts. The roof of the busiest precision gives the name.
    fn compute_limit(&self, roofs: &[&Roof], name: fn(Precision) -> RoofName) -> Option<Limit> {
        let fractions = self
            .flops_by_precision
            .iter()
            .filter_map(|(&precision, &flops)| {
                let roof = roofs.iter().find(|roof| roof.name == name(precision))?;
                Some((roof.name, self.rate(flops)? / roof.value))
            });
        let (roof, busiest) = fractions.clone().max_by(|a, b| a.1.total_cmp(&b.1))?;
        let fraction = match self.device {
            Device::Cpu => fractions.map(|(_, fraction)| fraction).sum(),
            _ => busiest,
        };
        Some(Limit {
            roof,
            level: None,
            fraction,
            most: if roof.is_lower() { f64::INFINITY } else { 1.0 },
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judged(flops: &[(&str, f64)], bytes: &[(&str, f64)], change: fn(&mut Point)) -> Point {
        let roof = |kind| move |(name, value)| Roof::new(name, Device::Cpu, kind, value, "");
        let compute = [("fp64", 100.0), ("fp64_scalar", 25.0), ("fp32", 200.0)];
        let bandwidth = [("L1", 400.0), ("L2", 200.0), ("DRAM", 20.0)];
        let roofs = [
            compute.map(roof(RoofKind::Compute)),
            bandwidth.map(roof(RoofKind::Bandwidth)),
        ];
        let mut point = Point {
            seconds: 1.0,
            share_of_run: 0.5,
            flops: Some(flops.iter().map(|(_, flops)| flops).sum()),
            flops_by_precision: flops.iter().map(|&(key, n)| (key.into(), n)).collect(),
            bytes: bytes.iter().map(|&(key, n)| (key.into(), n)).collect(),
            ..Point::default()
        };
        change(&mut point);
        point.judge(roofs.as_flattened(), &[]);
        point
    }

    fn verdict(point: &Point) -> (&str, f64) {
        (
            point.limited_by.unwrap().to_string().leak(),
            point.fraction_of_roof.unwrap(),
        )
    }

    #[test]
    fn without_levels_only_a_near_roof_is_named() {
        let slow = judged(&[("fp64", 1.0)], &[("core", 10.0)], |_| {});
        assert_eq!(
            (slow.limited_by, slow.possible_gain, slow.notes.len()),
            (None, None, 1)
        );
        assert_eq!(slow.intensity, Some(0.1));
        let fast = judged(&[("fp64", 5.0)], &[("core", 300.0)], |_| {});
        assert_eq!(
            (verdict(&fast), fast.possible_gain),
            (("L1", 0.75), Some(0.125))
        );
        assert_eq!(
            verdict(&judged(&[("fp64", 80.0)], &[("core", 8.0)], |_| {})),
            ("fp64", 0.8)
        );
    }

    #[test]
    fn with_levels_each_is_set_against_its_own_roof() {
        let point = judged(
            &[("fp64", 1.0)],
            &[("core", 18.0), ("L2", 100.0), ("DRAM", 2.0)],
            |_| {},
        );
        assert_eq!(verdict(&point), ("L2", 0.5));
        assert_eq!(
            (point.bytes_per_second, point.intensity),
            (Some(100.0), Some(0.01))
        );
    }

    #[test]
    fn a_point_above_a_roof_is_flagged_and_promises_no_gain() {
        for (flops, bytes, roof) in [
            (125.0, ("core", 10.0), "fp64"),
            (1.0, ("core", 500.0), "L1"),
            (1.0, ("DRAM", 25.0), "DRAM"),
        ] {
            let point = judged(&[("fp64", flops)], &[bytes], |_| {});
            assert_eq!((verdict(&point), point.above_roof), ((roof, 1.25), true));
            assert_eq!(point.possible_gain, Some(0.0));
        }
    }

    #[test]
    fn scalar_code_and_mixed_precision_get_their_own_roofs() {
        let scalar = judged(&[("fp64", 20.0)], &[("core", 1.0)], |p| {
            p.vector_fraction = Some(0.0)
        });
        assert_eq!(verdict(&scalar), ("fp64_scalar", 0.8));
        let mixed = judged(&[("fp64", 25.0), ("fp32", 100.0)], &[("core", 1.0)], |_| {});
        assert_eq!(verdict(&mixed), ("fp32", 0.75));
    }

    #[test]
    fn flops_of_unknown_precision_lie_under_the_nearest_peak() {
        for (flops, roof) in [(80.0, "fp64"), (160.0, "fp32")] {
            let point = judged(&[("any", flops)], &[("core", 1.0)], |p| {
                p.flops_by_precision.clear()
            });
            assert_eq!((verdict(&point), point.above_roof), ((roof, 0.8), false));
        }
    }

    #[test]
    fn flops_alone_give_a_verdict_only_near_the_peak() {
        let slow = judged(&[("fp64", 1.0)], &[], |_| {});
        assert_eq!((slow.limited_by, slow.notes.len()), (None, 1));
        assert_eq!(
            verdict(&judged(&[("fp64", 80.0)], &[], |_| {})),
            ("fp64", 0.8)
        );
    }

    #[test]
    fn a_kernel_with_no_flops_is_judged_by_bandwidth() {
        let copy = judged(&[], &[("DRAM", 15.0)], |_| {});
        assert_eq!(
            (verdict(&copy), copy.intensity),
            (("DRAM", 0.75), Some(0.0))
        );
    }

    #[test]
    fn there_is_no_verdict_without_whole_counts_a_time_or_roofs() {
        let changes: [fn(&mut Point); 3] = [
            |p| p.incomplete = true,
            |p| p.seconds = 0.0,
            |p| p.device = Device::Gpu,
        ];
        for change in changes {
            let point = judged(&[("fp64", 1.0)], &[("DRAM", 10.0)], change);
            assert_eq!(
                (
                    point.limited_by,
                    point.fraction_of_roof,
                    point.possible_gain
                ),
                (None, None, None)
            );
        }
    }
}
