//! The roofline as a figure: one panel for each device, under that device's roofs.
//!
//! The legend names the 16 longest kernels, and the rest, up to 2,000, are grey. A vertical bar runs from
//! the slowest rank to the fastest, and an arrow at the frame stands for a point off the scale.

mod axes;
mod figure;
mod kernels;
mod labels;
mod legend;
mod panel;
mod roofs;
mod scale;
mod style;
#[cfg(test)]
mod tests;

use kroof_analysis::roofline::{Point, Roofline};
use kroof_analysis::terminal::shorten;
use kroof_analysis::units::percent;
use kroof_core::text::printable;

use crate::scene::{self, Anchor::Start, DrawError, Scene};
pub(crate) use figure::Figure;
use panel::Panel;
use style::TITLE;

const WIDTH: f64 = 1000.0;
const MARGIN: f64 = 14.0;
const MOST_DESCRIBED: usize = 100;

/// A roofline, laid out and ready to be written.
pub struct RooflinePlot(String);

impl RooflinePlot {
    /// The plot of one run.
    pub fn of(roofline: &Roofline) -> Self {
        Self::new(format!("Roofline of {}", roofline.program), roofline, &[])
    }

    /// An arrow for each kernel from `before` to `after`, under the roofs of `after`.
    pub fn of_change(before: &Roofline, after: &Roofline) -> Self {
        Self::new(
            format!("Roofline of {}, before and after", after.program),
            after,
            &before.points,
        )
    }

    /// The plot as an SVG document. What belongs to a point has its place in the roofline as `data-point`.
    pub fn svg(&self) -> &str {
        &self.0
    }

    /// The plot as a PNG file.
    pub fn png(&self) -> Result<Vec<u8>, DrawError> {
        scene::png(&self.0)
    }

    fn new(title: String, roofline: &Roofline, before: &[Point]) -> Self {
        let title = TITLE.fit(&printable(&title), WIDTH - 2.0 * MARGIN);
        let mut scene = Scene::default();
        scene.write(&title, TITLE, (MARGIN, 30.0), Start);
        scene.size = (WIDTH, 34.0);
        for panel in Panel::all(roofline, before) {
            panel.draw(&mut scene);
        }
        let described = roofline.points.iter().take(MOST_DESCRIBED).map(describe);
        Self(scene.svg(&title, &Vec::from_iter(described).join(" ")))
    }
}

/// A point in words, for those who cannot see the plot.
fn describe(point: &Point) -> String {
    let verdict = point.limited_by.as_ref().zip(point.fraction_of_roof);
    let verdict = verdict.map_or(String::new(), |(roof, part)| {
        format!(", at {} of the {roof} roof", point.qualified(percent(part)))
    });
    format!(
        "{}: {} of the run{verdict}.",
        shorten(&point.title(), 200),
        percent(point.share_of_run)
    )
}
