//! The roofs' lines, clipped to the frame, and their labels.

use kroof_analysis::roofline::{Point, describe_roof};
use kroof_core::profile::{Level, Precision, Roof, RoofKind, RoofName};
use kroof_core::text::printable;
use serde::Serialize;

use super::axes::Axes;
use super::labels::{Labels, Place};
use super::style::{BODY, INK, MUTED, NOTE};
use crate::scene::{Scene, Xy, offset};

/// More roofs than any machine has; a profile that claims more gets only these drawn.
const MOST_ROOFS: usize = 16;

/// The roofs that one panel shows.
pub(super) struct Roofs(pub Vec<Line>);

#[derive(Serialize)]
pub(super) struct Line {
    kind: RoofKind,
    /// In GFLOP/s or GB/s.
    value: f64,
    label: String,
    /// The memory level whose markers it limits.
    level: Option<Level>,
    weight: Weight,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Weight {
    /// DRAM, and of fp64 and fp32 the one in which the kernels spend more time.
    Main,
    Plain,
    Minor,
}

struct Segment<'a> {
    roof: &'a Line,
    ends: [Xy; 2],
}

impl Roofs {
    /// Every bandwidth, the fp64 and fp32 peaks, the lower roofs of the main precision, and
    /// whatever else a point needs.
    pub fn for_points<'a>(roofs: impl Iterator<Item = &'a Roof>, points: &[&Point]) -> Self {
        let seconds_in = |precision: Precision| -> f64 {
            let part = |point: &&Point| {
                Some(point.seconds * point.flops_by_precision.get(&precision)? / point.flops?)
            };
            points.iter().filter_map(part).sum()
        };
        let main_precision = if seconds_in(Precision::Fp32) > seconds_in(Precision::Fp64) {
            Precision::Fp32
        } else {
            Precision::Fp64
        };
        let needed_by = |point: &Point, name: RoofName| {
            let flops = (name.precision().filter(|_| !name.is_lower()))
                .and_then(|precision| point.flops_by_precision.get(&precision).copied())
                .unwrap_or(0.0);
            point.limited_by == Some(name) || flops > 0.1 * point.flops.unwrap_or(0.0)
        };
        let shown = roofs.filter(|roof| {
            roof.kind == RoofKind::Bandwidth
                || matches!(roof.name, RoofName::Peak(Precision::Fp64 | Precision::Fp32))
                || roof.name.precision() == Some(main_precision)
                || points.iter().any(|point| needed_by(point, roof.name))
        });
        let line = |roof: &Roof| Line {
            kind: roof.kind,
            value: roof.value / 1e9,
            label: printable(&describe_roof(roof)),
            level: Level::ALL
                .into_iter()
                .find(|&it| roof.name == RoofName::Level(it)),
            weight: match roof.name {
                name if name.is_lower() => Weight::Minor,
                name if [RoofName::Peak(main_precision), RoofName::DRAM].contains(&name) => {
                    Weight::Main
                }
                _ => Weight::Plain,
            },
        };
        let mut lines: Vec<_> = shown.take(MOST_ROOFS).map(line).collect();
        lines.sort_by_key(|line| line.weight == Weight::Minor);
        Self(lines)
    }

    fn values(&self, kind: RoofKind) -> impl Iterator<Item = f64> + '_ {
        self.0
            .iter()
            .filter(move |roof| roof.kind == kind)
            .map(|roof| roof.value)
    }

    fn highest(&self, kind: RoofKind) -> Option<f64> {
        self.values(kind).reduce(f64::max)
    }

    /// The places that the frame must hold for every roof and its label to show.
    pub fn extent(&self) -> Vec<Xy> {
        let ridges = self.values(RoofKind::Compute).flat_map(|peak| {
            self.values(RoofKind::Bandwidth)
                .map(move |bandwidth| (peak / bandwidth, peak))
        });
        ridges
            .flat_map(|(x, y)| [(x / 4.0, y / 8.0), (x * 6.0, y)])
            .collect()
    }

    fn segments<'a>(&'a self, axes: &Axes) -> Vec<Segment<'a>> {
        let Axes { x, y } = axes;
        let segment = |roof: &'a Line| {
            let value = roof.value;
            let ends = match roof.kind {
                RoofKind::Compute => {
                    let ridge = self
                        .highest(RoofKind::Bandwidth)
                        .map_or(0.0, |fastest| value / fastest);
                    (y.low..=y.high)
                        .contains(&value)
                        .then_some([(ridge.max(x.low), value), (x.high, value)])?
                }
                RoofKind::Bandwidth => {
                    let top = self
                        .highest(RoofKind::Compute)
                        .map_or(y.high, |peak| peak.min(y.high));
                    [x.low.max(y.low / value), x.high.min(top / value)].map(|x| (x, x * value))
                }
            };
            (ends[0].0 < ends[1].0).then(|| Segment {
                roof,
                ends: ends.map(|end| axes.at(end)),
            })
        };
        self.0.iter().filter_map(segment).collect()
    }

    pub fn draw_lines(&self, scene: &mut Scene, axes: &Axes, labels: &mut Labels) {
        for Segment {
            roof,
            ends: [from, to],
        } in self.segments(axes).into_iter().rev()
        {
            match roof.weight {
                Weight::Minor => scene.dashes(from, to, 1.0, MUTED),
                Weight::Main => scene.line(from, to, 2.0, INK),
                Weight::Plain => scene.line(from, to, 1.25, MUTED),
            }
            labels.avoid_line(from, to, 1.0);
        }
    }

    /// A label lies beside its line where no other line is as near, and else on it. Roofs that coincide share both sides.
    pub fn draw_labels(&self, scene: &mut Scene, axes: &Axes, labels: &mut Labels) {
        let segments = self.segments(axes);
        for segment in &segments {
            let Segment {
                roof,
                ends: [from, to],
            } = *segment;
            let font = if roof.weight == Weight::Minor {
                NOTE
            } else {
                BODY
            };
            let text = font.fit(&roof.label, 260.0);
            let (width, height) = (font.width(&text), font.size * Labels::HEIGHT);
            let level = roof.kind == RoofKind::Compute;
            let angle = if level { 0.0 } else { axes.diagonal() };
            let gaps = segments
                .iter()
                .filter(|other| other.roof.kind == roof.kind && !std::ptr::eq(*other, segment));
            let gaps: Vec<f64> = gaps
                .map(|other| height_above(other.ends[0], from, angle))
                .collect();
            // A line between these heights would touch the label, or pass for the one that it names.
            let crowding = |low: f64, high: f64| {
                100.0 * gaps.iter().filter(|gap| (low..high).contains(gap)).count() as f64
            };
            let sides = [
                (5.0, crowding(2.0, height + 15.0)),
                (-5.0 - height, 2.0 + crowding(-height - 15.0, -2.0)),
                (-height / 2.0, 30.0 + crowding(-height, height)),
            ];

            let room = ((to.0 - from.0).hypot(to.1 - from.1) - width - 8.0).max(0.0);
            let mut places = Vec::new();
            for (above, cost) in sides {
                for shift in (0..=room as u32).step_by(12).map(f64::from) {
                    let ahead = if level { room - shift } else { shift };
                    places.push(Place {
                        start: offset(from, angle, ahead, above),
                        angle,
                        cost: cost + shift / 40.0,
                    });
                }
            }
            labels.write(scene, &text, font, &places);
        }
    }
}

/// How far `place` is above the line through `origin` at `angle`.
fn height_above(place: Xy, origin: Xy, angle: f64) -> f64 {
    (origin.0 - place.0) * angle.sin() + (origin.1 - place.1) * angle.cos()
}
