//! The kernels' markers, numbers and arrows.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, TAU};

use kroof_analysis::roofline::{Point, Range};
use kroof_core::profile::Level;

use super::axes::Axes;
use super::labels::{Labels, Place};
use super::style::{BODY, MUTED, Marker, PALETTE, UNNAMED, arrow, radius};
use crate::scene::{Colour, Scene, Xy, offset};

/// The legend names this many kernels; the rest are grey.
pub(super) const NAMED: usize = 16;

/// A point that has a place on the plot.
pub(super) struct Kernel<'a> {
    pub point: &'a Point,
    /// The point's place in the roofline.
    pub id: usize,
    /// Its number in the legend.
    pub number: Option<usize>,
    pub radius: f64,
    /// Each level's intensity and GFLOP/s.
    pub places: Vec<(Level, Xy)>,
    /// Where it was in an earlier run, and its time then.
    pub before: Option<(Level, Xy, f64)>,
}

/// Where `point` lies for each level that has traffic. With none, its intensity is infinite.
pub(super) fn places_of(point: &Point) -> Vec<(Level, Xy)> {
    let (Some(flops), Some(rate)) = (
        point.flops,
        point.flops_per_second.filter(|&rate| rate > 0.0),
    ) else {
        return Vec::new();
    };
    let mut places: Vec<_> = point
        .traffic()
        .map(|(level, bytes)| (level, (flops / bytes, rate / 1e9)))
        .collect();
    match places
        .iter()
        .any(|(_, (intensity, _))| intensity.is_finite())
    {
        true => places.retain(|(_, (intensity, _))| intensity.is_finite()),
        false => places.truncate(1),
    }
    places
}

impl<'a> Kernel<'a> {
    /// `nth` counts from 0, longest first.
    pub fn new(
        nth: usize,
        (id, point): (usize, &'a Point),
        longest: &Point,
        before: Option<&Point>,
    ) -> Self {
        let mut places = places_of(point);
        // An arrow joins the outermost level that both runs know.
        let before = before.and_then(|before| {
            let mut earlier = places_of(before).into_iter().rev();
            let (level, place) =
                earlier.find(|(level, _)| places.iter().any(|(now, _)| now == level))?;
            places.retain(|(now, _)| *now == level);
            Some((level, place, before.measured_seconds))
        });
        let radius = radius(
            point.measured_seconds / longest.measured_seconds
                * if longest.has_levels() { 0.6 } else { 1.0 },
        );
        Self {
            point,
            id,
            radius,
            number: (nth < NAMED).then_some(nth + 1),
            places,
            before,
        }
    }

    pub fn colour(&self) -> Colour {
        self.number
            .map_or(UNNAMED, |number| PALETTE[(number - 1) % PALETTE.len()])
    }

    pub fn marker(&self, level: Level) -> Marker {
        Marker {
            hollow: self.point.estimate || self.point.incomplete,
            ..Marker::of_level(level, self.radius, self.colour())
        }
    }

    /// The attribute by which a script finds all that is drawn of it.
    pub fn tag(&self) -> String {
        format!("data-point=\"{}\"", self.id)
    }

    /// Its number, and whether it is above its roof.
    pub fn label(&self) -> Option<String> {
        let mark = if self.point.above_roof { "!" } else { "" };
        Some(format!("{}{mark}", self.number?))
    }

    /// The FLOP/s of its slowest and fastest rank.
    pub fn ranks(&self) -> Option<Range> {
        self.point.ranks.as_ref()?.flops_per_second
    }

    /// Every place that its marks reach.
    pub fn extent(&self) -> impl Iterator<Item = Xy> + '_ {
        let slowest = self
            .ranks()
            .zip(self.places.last())
            .map(|(range, (_, (x, _)))| (*x, range.min / 1e9));
        let before = self.before.map(|(_, place, _)| place);
        self.places
            .iter()
            .map(|&(_, place)| place)
            .chain(before)
            .chain(slowest)
    }

    /// A level far to the right has next to no traffic, and a kernel off the scale needs one arrow.
    pub fn drop_distant_levels(&mut self, axes: &Axes) {
        if self
            .places
            .iter()
            .all(|&(_, place)| !on_scale(axes, place).1)
        {
            self.places.truncate(1);
        } else {
            self.places
                .retain(|&(_, (intensity, _))| intensity <= axes.x.high);
        }
    }

    /// Whether one of its levels has too little traffic to be drawn.
    pub fn lacks_a_level(&self, axes: &Axes) -> bool {
        self.before.is_none()
            && !self.is_off_scale(axes)
            && self.places.len() < self.point.traffic().count()
    }

    pub fn is_off_scale(&self, axes: &Axes) -> bool {
        self.places
            .iter()
            .any(|&(_, place)| !on_scale(axes, place).1)
    }

    /// The line through its levels, the range of its ranks, and where it came from.
    pub fn draw_lines(&self, scene: &mut Scene, axes: &Axes, labels: &mut Labels) {
        let at = |place| on_scale(axes, place).0;
        let mut line = |scene: &mut Scene, from: Xy, to: Xy| {
            scene.line(from, to, 1.0, self.colour());
            labels.avoid_line(from, to, 0.3);
        };
        let start = scene.checkpoint();
        self.places
            .windows(2)
            .for_each(|pair| line(scene, at(pair[0].1), at(pair[1].1)));
        if let (Some(range), Some(&(_, (intensity, _)))) = (self.ranks(), self.places.last())
            && !self.is_off_scale(axes)
        {
            let ends = [range.min, range.max].map(|rate| at((intensity, rate / 1e9)));
            line(scene, ends[0], ends[1]);
            ends.into_iter()
                .for_each(|(x, y)| line(scene, (x - 5.0, y), (x + 5.0, y)));
        }
        if let (Some((level, before, _)), Some(&(_, now))) = (self.before, self.places.first()) {
            let (from, to) = (at(before), at(now));
            let length = (to.0 - from.0).hypot(to.1 - from.1) - self.marker(level).reach() - 1.5;
            let angle = direction(from, to);
            if length > 3.0 {
                let tip = offset(from, angle, length, 0.0);
                arrow(scene, tip, angle, length, self.colour());
                labels.avoid_line(from, to, 2.0);
            }
            if on_scale(axes, before).1 {
                Marker::of_level(level, 3.0, MUTED).draw(scene, from);
            }
        }
        scene.group(start, &self.tag());
    }

    /// Keeps labels off its markers.
    pub fn reserve_room(&self, axes: &Axes, labels: &mut Labels) {
        let cost = if self.number.is_some() { 60.0 } else { 15.0 };
        for &(level, place) in &self.places {
            let (at, is_on_scale) = on_scale(axes, place);
            let reach = if is_on_scale {
                self.marker(level).reach()
            } else {
                MARGIN
            };
            labels.avoid_disc(at, reach, cost);
        }
    }

    pub fn draw_markers(&self, scene: &mut Scene, axes: &Axes) {
        let start = scene.checkpoint();
        for &(level, place) in &self.places {
            let of_level = scene.checkpoint();
            let (at, is_on_scale) = on_scale(axes, place);
            let marker = self.marker(level);
            if is_on_scale {
                marker.draw(scene, at);
                if self.point.incomplete && self.number.is_some() {
                    let tip = (at.0, at.1 - marker.reach() - 15.0);
                    arrow(scene, tip, FRAC_PI_2, 14.0, self.colour());
                }
            } else {
                // A marker on the frame would be a false point; an arrow says where the point is.
                let beyond = axes.within(axes.at(place), -1.0);
                let outward = |inside: f64, beyond: f64| {
                    if (inside - beyond).abs() > MARGIN {
                        beyond
                    } else {
                        inside
                    }
                };
                let angle = direction(at, (outward(at.0, beyond.0), outward(at.1, beyond.1)));
                let tip = offset(at, angle, MARGIN - 1.0, 0.0);
                arrow(scene, tip, angle, 18.0, self.colour());
            }
            scene.group(of_level, &format!("data-level=\"{level}\""));
        }
        scene.group(start, &format!("class=\"point\" {}", self.tag()));
    }

    pub fn draw_number(&self, scene: &mut Scene, axes: &Axes, labels: &mut Labels) {
        let (Some(text), Some(&(level, place))) = (self.label(), self.places.last()) else {
            return;
        };
        let (centre, is_on_scale) = on_scale(axes, place);
        let reach = if is_on_scale {
            self.marker(level).reach()
        } else {
            MARGIN
        };
        let font = BODY.bold();
        let half = (font.width(&text) / 2.0, font.size * Labels::HEIGHT / 2.0);
        let ways: Vec<(f64, f64)> = [4.0, 16.0, 30.0]
            .into_iter()
            .flat_map(|gap| {
                (0..12).map(move |step| (gap, -FRAC_PI_4 + TAU * f64::from(step) / 12.0))
            })
            .collect();
        let place = |&(gap, angle): &(f64, f64)| {
            let own = (half.0 * angle.cos()).hypot(half.1 * angle.sin()) + 1.0;
            let (x, y) = offset(centre, angle, reach + gap + own, 0.0);
            Place {
                start: (x - half.0, y + half.1),
                angle: 0.0,
                cost: gap - angle.cos() * 0.2,
            }
        };
        let places: Vec<Place> = ways.iter().map(place).collect();
        let start = scene.checkpoint();
        if let Some((gap, angle)) = labels
            .write(scene, &text, font, &places)
            .map(|index| ways[index])
            && gap > ways[0].0
        {
            let ends = [reach, reach + gap].map(|ahead| offset(centre, angle, ahead, 0.0));
            scene.line(ends[0], ends[1], 0.75, MUTED);
            labels.avoid_line(ends[0], ends[1], 5.0);
        }
        scene.group(start, &self.tag());
    }
}

/// How far inside the frame the arrow of a point beyond it stands.
const MARGIN: f64 = 10.0;

/// Where to draw `place`, and whether that is its true position.
fn on_scale(axes: &Axes, place: Xy) -> (Xy, bool) {
    let at = axes.at(place);
    if axes.within(at, 0.0) == at {
        (at, true)
    } else {
        (axes.within(at, MARGIN), false)
    }
}

fn direction(from: Xy, to: Xy) -> f64 {
    (from.1 - to.1).atan2(to.0 - from.0)
}
