//! Colours, fonts and markers.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, PI, TAU};

use kroof_core::profile::Level;
use plotters::style::{RGBColor, WHITE};

use crate::scene::{Font, Scene, Xy, offset};

pub(super) const INK: RGBColor = RGBColor(0x1a, 0x1a, 0x1a);
pub(super) const MUTED: RGBColor = RGBColor(0x59, 0x59, 0x59);
pub(super) const FRAME: RGBColor = RGBColor(0x40, 0x40, 0x40);
pub(super) const GRID: RGBColor = RGBColor(0xe8, 0xe8, 0xe8);
/// Kernels that the legend does not name.
pub(super) const UNNAMED: RGBColor = RGBColor(0xa8, 0xa8, 0xa8);

/// Six of Okabe and Ito's colours, which stay apart under every common colour blindness, and two
/// of Tol's that are darker than all of them. Numbers tell kernels of one colour apart.
pub(super) const PALETTE: [RGBColor; 8] = [
    RGBColor(0x00, 0x72, 0xb2),
    RGBColor(0xd5, 0x5e, 0x00),
    RGBColor(0x00, 0x9e, 0x73),
    RGBColor(0xcc, 0x79, 0xa7),
    RGBColor(0xe6, 0x9f, 0x00),
    RGBColor(0x56, 0xb4, 0xe9),
    RGBColor(0x33, 0x22, 0x88),
    RGBColor(0x88, 0x22, 0x55),
];

pub(super) const TITLE: Font = Font::new(19.0, INK).bold();
pub(super) const LABEL: Font = Font::new(14.5, INK);
pub(super) const TICK: Font = Font::new(13.0, INK);
pub(super) const BODY: Font = Font::new(12.5, INK);
pub(super) const NOTE: Font = Font::new(12.0, MUTED);

/// A marker's radius: its area follows its time, down to what can still be seen.
pub(super) fn radius(part_of_longest: f64) -> f64 {
    (11.5 * part_of_longest.clamp(0.0, 1.0).sqrt()).max(3.25)
}

/// A regular polygon.
#[derive(Clone, Copy)]
pub(super) struct Marker {
    pub corners: u32,
    /// The direction of the first corner.
    pub angle: f64,
    pub radius: f64,
    pub colour: RGBColor,
    pub hollow: bool,
}

impl Marker {
    /// The shape tells the memory level.
    pub fn of_level(level: Level, radius: f64, colour: RGBColor) -> Self {
        let (corners, angle) = match level {
            Level::L2 => (4, FRAC_PI_4),
            Level::L3 => (4, 0.0),
            Level::Dram => (3, FRAC_PI_2),
            _ => (40, 0.0),
        };
        Self {
            corners,
            angle,
            radius,
            colour,
            hollow: false,
        }
    }

    /// How far its corners reach, for the area of a circle of its radius.
    pub fn reach(&self) -> f64 {
        let corners = f64::from(self.corners);
        self.radius * (TAU / (corners * (TAU / corners).sin())).sqrt()
    }

    pub fn draw(&self, scene: &mut Scene, centre: Xy) {
        let step = TAU / f64::from(self.corners);
        let grown_by = |edge: f64| -> Vec<Xy> {
            let reach = self.reach() + edge / (step / 2.0).cos();
            (0..self.corners)
                .map(|n| offset(centre, self.angle + step * f64::from(n), reach, 0.0))
                .collect()
        };
        scene.polygon(grown_by(0.9), WHITE, 0.9);
        scene.polygon(grown_by(0.0), self.colour, 1.0);
        if self.hollow {
            scene.polygon(grown_by(-1.8), WHITE, 1.0);
        }
    }
}

/// An arrow of `length` whose tip is at `tip`.
pub(super) fn arrow(scene: &mut Scene, tip: Xy, angle: f64, length: f64, colour: RGBColor) {
    let back = |distance, aside| offset(tip, angle + PI, distance, aside);
    let head = length.min(9.0);
    if length > head + 1.0 {
        scene.line(back(length, 0.0), back(head - 1.0, 0.0), 1.75, colour);
    }
    scene.polygon(
        vec![tip, back(head, head * 0.45), back(head, -head * 0.45)],
        colour,
        1.0,
    );
}
