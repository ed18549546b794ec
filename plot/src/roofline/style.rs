//! Colours, fonts and markers.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, PI, TAU};

use kroof_core::profile::Level;

use crate::scene::{Colour, Font, Scene, WHITE, Xy, offset};

pub(super) const INK: Colour = "#1A1A1A";
pub(super) const MUTED: Colour = "#595959";
pub(super) const FRAME: Colour = "#404040";
pub(super) const GRID: Colour = "#E8E8E8";
/// Kernels that the legend does not name.
pub(super) const UNNAMED: Colour = "#A8A8A8";

/// One colour for each kernel that the legend names. The first eight, Okabe and Ito's and two of Tol's,
/// stay apart under every common colour blindness. Numbers tell the others apart for such readers.
pub(super) const PALETTE: [Colour; 16] = [
    "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#332288", "#882255",
    "#999933", "#9933CC", "#8C510A", "#EE3377", "#1B5E20", "#8C8CFF", "#7FCF3F", "#00C2C7",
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

/// A marker with this many corners is drawn as a disc.
const ROUND: u32 = 40;

/// A regular polygon.
#[derive(Clone, Copy)]
pub(super) struct Marker {
    pub corners: u32,
    /// The direction of the first corner.
    pub angle: f64,
    pub radius: f64,
    pub colour: Colour,
    pub hollow: bool,
}

impl Marker {
    /// The shape tells the memory level.
    pub fn of_level(level: Level, radius: f64, colour: Colour) -> Self {
        let (corners, angle) = match level {
            Level::L2 => (4, FRAC_PI_4),
            Level::L3 => (4, 0.0),
            Level::Dram => (3, FRAC_PI_2),
            _ => (ROUND, 0.0),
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

    /// Its corners, with its sides moved out by `edge`. A disc has none.
    pub fn outline(&self, centre: Xy, edge: f64) -> Vec<Xy> {
        if self.corners == ROUND {
            return Vec::new();
        }
        let step = TAU / f64::from(self.corners);
        let reach = self.reach() + edge / (step / 2.0).cos();
        let corner = |n| offset(centre, self.angle + step * f64::from(n), reach, 0.0);
        (0..self.corners).map(corner).collect()
    }

    pub fn draw(&self, scene: &mut Scene, centre: Xy) {
        let mut fill = |edge: f64, colour| match &self.outline(centre, edge)[..] {
            [] => scene.disc(centre, self.radius + edge, colour),
            corners => scene.polygon(corners, colour),
        };
        fill(0.9, WHITE);
        fill(0.0, self.colour);
        if self.hollow {
            fill(-1.8, WHITE);
        }
    }
}

/// An arrow of `length` whose tip is at `tip`.
pub(super) fn arrow(scene: &mut Scene, tip: Xy, angle: f64, length: f64, colour: Colour) {
    let back = |distance, aside| offset(tip, angle + PI, distance, aside);
    let head = length.min(9.0);
    if length > head + 1.0 {
        scene.line(back(length, 0.0), back(head - 1.0, 0.0), 1.75, colour);
    }
    let corners = [tip, back(head, head * 0.45), back(head, -head * 0.45)];
    scene.polygon(&corners, colour);
}
