//! The plot before it is laid out, for the page, which fits it to the window and to the filter.

use kroof_analysis::roofline::Roofline;
use kroof_core::profile::Level;
use serde::Serialize;

use super::kernels::{Kernel, NAMED};
use super::legend::{self, LEVELS_LEFT_OUT, OFF_SCALE};
use super::panel::{MOST_MARKERS, Panel};
use super::roofs::Line;
use super::scale::Scale;
use super::style::{MUTED, Marker, PALETTE};
use crate::scene::{Colour, Xy};

#[derive(Serialize)]
pub(crate) struct Figure {
    panels: Vec<Contents>,
    /// The corners of each level's marker, for a radius of 1. A disc has none.
    shapes: Vec<(Level, Vec<Xy>)>,
    palette: &'static [Colour],
    most_named: usize,
    most_markers: usize,
    off_scale: &'static str,
    levels_left_out: &'static str,
}

#[derive(Serialize)]
struct Contents {
    captions: [String; 2],
    titles: [&'static str; 2],
    scale: Scale,
    roofs: Vec<Line>,
    kernels: Vec<Marks>,
    notes: Vec<String>,
}

#[derive(Serialize)]
struct Marks {
    id: usize,
    radius: f64,
    is_hollow: bool,
    is_incomplete: bool,
    is_above_roof: bool,
    /// An infinite intensity is null.
    places: Vec<(Level, Xy)>,
    /// The least and the most GFLOP/s of a rank.
    ranks: Option<[f64; 2]>,
}

impl Figure {
    pub fn of(roofline: &Roofline) -> Self {
        let marks = |kernel: Kernel| Marks {
            id: kernel.id,
            radius: kernel.radius,
            is_hollow: kernel.marker(Level::Core).hollow,
            is_incomplete: kernel.point.incomplete,
            is_above_roof: kernel.point.above_roof,
            ranks: kernel.ranks().map(|it| [it.min / 1e9, it.max / 1e9]),
            places: kernel.places,
        };
        let contents = |panel: Panel| Contents {
            notes: legend::notes(&panel.kernels, &panel.absent),
            captions: panel.captions,
            titles: panel.titles,
            scale: panel.scale,
            roofs: panel.roofs.0,
            kernels: panel.kernels.into_iter().map(marks).collect(),
        };
        let shape = |level| {
            (
                level,
                Marker::of_level(level, 1.0, MUTED).outline((0.0, 0.0), 0.0),
            )
        };
        Self {
            panels: Panel::all(roofline, &[])
                .into_iter()
                .map(contents)
                .collect(),
            shapes: Level::ALL.map(shape).into(),
            palette: &PALETTE,
            most_named: NAMED,
            most_markers: MOST_MARKERS,
            off_scale: OFF_SCALE,
            levels_left_out: LEVELS_LEFT_OUT,
        }
    }
}
