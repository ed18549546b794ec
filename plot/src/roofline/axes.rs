//! A log-log frame: where values fall, and its grid and ticks.

use std::f64::consts::FRAC_PI_2;

use super::style::{FRAME, GRID, LABEL, TICK};
use crate::scene::Anchor::{End, Middle};
use crate::scene::{Scene, Xy};

/// One logarithmic axis.
#[derive(Clone, Copy)]
pub(super) struct Axis {
    pub low: f64,
    pub high: f64,
    /// Where `low` and `high` are in the scene.
    pub ends: (f64, f64),
}

impl Axis {
    /// An axis that has these powers of ten well inside it, and at least two decades.
    pub fn around((low, high): (f64, f64), ends: (f64, f64)) -> Self {
        let margin = ((high - low) * 0.06)
            .max(0.25)
            .max((2.2 - (high - low)) / 2.0);
        Self {
            low: 10f64.powf(low - margin),
            high: 10f64.powf(high + margin),
            ends,
        }
    }

    pub fn at(&self, value: f64) -> f64 {
        self.ends.0 + (value / self.low).log10() * self.decade()
    }

    /// The length of a decade in the scene; negative if the axis runs up.
    pub fn decade(&self) -> f64 {
        (self.ends.1 - self.ends.0) / (self.high / self.low).log10()
    }

    /// Each tick's place, and its exponent if it is a power of ten.
    fn ticks(&self) -> impl Iterator<Item = (f64, Option<i32>)> + '_ {
        let exponents = self.low.log10().floor() as i32..=self.high.log10().floor() as i32;
        exponents
            .flat_map(|exponent| (1..10).map(move |digit| (digit, exponent)))
            .map(|(digit, exponent)| {
                (
                    f64::from(digit) * 10f64.powi(exponent),
                    (digit == 1).then_some(exponent),
                )
            })
            .filter(|(value, _)| (self.low..=self.high).contains(value))
            .map(|(value, exponent)| (self.at(value), exponent))
    }

    fn tick_label(&self, exponent: i32) -> String {
        if self.low > 1e-4 && self.high < 1e6 {
            return format!("{:.*}", (-exponent).max(0) as usize, 10f64.powi(exponent));
        }
        let raised = |sign: char| match sign.to_digit(10) {
            Some(digit) => ['⁰', '¹', '²', '³', '⁴', '⁵', '⁶', '⁷', '⁸', '⁹'][digit as usize],
            None => '⁻',
        };
        "10".chars()
            .chain(exponent.to_string().chars().map(raised))
            .collect()
    }
}

/// Intensity in FLOP/byte against performance in GFLOP/s.
pub(super) struct Axes {
    pub x: Axis,
    pub y: Axis,
}

impl Axes {
    pub fn at(&self, (intensity, gflops): Xy) -> Xy {
        (self.x.at(intensity), self.y.at(gflops))
    }

    /// The nearest place to `place` that is `margin` within the frame.
    pub fn within(&self, (x, y): Xy, margin: f64) -> Xy {
        let ((left, right), (bottom, top)) = (self.x.ends, self.y.ends);
        (
            x.clamp(left + margin, right - margin),
            y.clamp(top + margin, bottom - margin),
        )
    }

    /// The slope of every bandwidth roof.
    pub fn diagonal(&self) -> f64 {
        (-self.y.decade()).atan2(self.x.decade())
    }

    pub fn draw(&self, scene: &mut Scene, x_title: &str, y_title: &str) {
        let ((left, right), (bottom, top)) = (self.x.ends, self.y.ends);
        let length = |exponent: Option<i32>| if exponent.is_some() { 6.0 } else { 3.0 };
        for (x, exponent) in self.x.ticks() {
            scene.line((x, bottom), (x, bottom + length(exponent)), 0.75, FRAME);
            if let Some(exponent) = exponent {
                scene.line((x, top), (x, bottom), 0.75, GRID);
                scene.write(
                    &self.x.tick_label(exponent),
                    TICK,
                    (x, bottom + 22.0),
                    Middle,
                );
            }
        }
        for (y, exponent) in self.y.ticks() {
            scene.line((left - length(exponent), y), (left, y), 0.75, FRAME);
            if let Some(exponent) = exponent {
                scene.line((left, y), (right, y), 0.75, GRID);
                scene.write(
                    &self.y.tick_label(exponent),
                    TICK,
                    (left - 9.0, y + 4.5),
                    End,
                );
            }
        }
        let corners = [
            (left, top),
            (right, top),
            (right, bottom),
            (left, bottom),
            (left, top),
        ];
        corners
            .windows(2)
            .for_each(|side| scene.line(side[0], side[1], 1.0, FRAME));
        let (centre, middle) = (left.midpoint(right), top.midpoint(bottom));
        scene.write(x_title, LABEL, (centre, bottom + 45.0), Middle);
        scene.write_turned(y_title, LABEL, (left - 62.0, middle), Middle, FRAC_PI_2);
    }
}
