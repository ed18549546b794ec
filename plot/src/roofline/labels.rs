//! Puts each label where it covers least.

use super::axes::Axes;
use crate::scene::{Anchor, Font, Scene, WHITE, Xy, between, offset};

/// Something that a label should not cover.
struct Obstacle {
    centre: Xy,
    radius: f64,
    cost: f64,
}

impl Obstacle {
    fn touches(&self, at: Xy, radius: f64) -> bool {
        let (dx, dy) = (self.centre.0 - at.0, self.centre.1 - at.1);
        dx * dx + dy * dy < (self.radius + radius) * (self.radius + radius)
    }
}

/// Where a label might start, and the cost of that place even when it is free.
pub(super) struct Place {
    pub start: Xy,
    pub angle: f64,
    pub cost: f64,
}

/// All that is in the frame so far, as discs.
pub(super) struct Labels<'a> {
    axes: &'a Axes,
    obstacles: Vec<Obstacle>,
}

impl<'a> Labels<'a> {
    /// The height of capitals, in ems.
    pub const HEIGHT: f64 = 0.74;

    pub fn new(axes: &'a Axes) -> Self {
        Self {
            axes,
            obstacles: Vec::new(),
        }
    }

    pub fn avoid_disc(&mut self, centre: Xy, radius: f64, cost: f64) {
        self.obstacles.push(Obstacle {
            centre,
            radius,
            cost,
        });
    }

    pub fn avoid_line(&mut self, from: Xy, to: Xy, cost: f64) {
        along(from, to).for_each(|centre| self.avoid_disc(centre, 1.0, cost));
    }

    /// Writes `text` at the cheapest of `places`, and returns which that was.
    pub fn write(
        &mut self,
        scene: &mut Scene,
        text: &str,
        font: Font,
        places: &[Place],
    ) -> Option<usize> {
        let (width, half) = (font.width(text), font.size * Self::HEIGHT / 2.0);
        let spine = |place: &Place| {
            let inset = half.min(width / 2.0);
            let end = |ahead| offset(place.start, place.angle, ahead, half);
            along(end(inset), end(width - inset))
        };
        let cost = |place: &Place| {
            let middle = offset(place.start, place.angle, width / 2.0, half);
            let near = Vec::from_iter(self.touching(middle, width / 2.0 + 2.0 * half));
            let cost_at = |at| {
                let radius = half + 1.5;
                let outside = self.axes.within(at, radius + 1.0) != at;
                let covered = near.iter().filter(|it| it.touches(at, radius));
                covered.map(|it| it.cost).sum::<f64>() + if outside { 500.0 } else { 0.0 }
            };
            place.cost + spine(place).map(cost_at).sum::<f64>()
        };
        let (index, _) = places
            .iter()
            .map(cost)
            .enumerate()
            .min_by(|a, b| a.1.total_cmp(&b.1))?;
        let place = &places[index];
        spine(place).for_each(|centre| self.avoid_disc(centre, half + 2.5, 40.0));
        let corner = |(ahead, above)| offset(place.start, place.angle, ahead, above);
        let (low, high) = (-0.5, 2.0 * half + 0.5);
        let ground = [
            (-1.5, low),
            (width + 1.5, low),
            (width + 1.5, high),
            (-1.5, high),
        ];
        scene.polygon(&ground.map(corner), WHITE);
        scene.write_turned(text, font, place.start, Anchor::Start, place.angle);
        Some(index)
    }

    fn touching(&self, at: Xy, radius: f64) -> impl Iterator<Item = &Obstacle> {
        (self.obstacles.iter()).filter(move |it| it.touches(at, radius))
    }
}

/// Places every few units from `from` to `to`.
fn along(from: Xy, to: Xy) -> impl Iterator<Item = Xy> {
    let steps = ((to.0 - from.0).hypot(to.1 - from.1) / 5.0).ceil().max(1.0);
    (0..=steps as u32).map(move |step| between(from, to, f64::from(step) / steps))
}
