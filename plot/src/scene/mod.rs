//! A picture as shapes and text, which plotters' back ends turn into SVG and PNG alike.

mod font;
mod png;
mod svg;

use plotters::coord::Shift;
use plotters::prelude::{DrawingArea, DrawingBackend, PathElement, Polygon, RGBColor};
use plotters::style::{Color, WHITE};

pub(crate) use font::Font;

/// A place in the scene; y runs down.
pub(crate) type Xy = (f64, f64);

/// plotters takes whole coordinates, so it draws at this multiple of the scene's size.
const FINENESS: f64 = 4.0;

/// A picture could not be encoded.
#[derive(Debug, thiserror::Error)]
#[error("cannot draw the plot: {0}")]
pub struct DrawError(String);

impl DrawError {
    fn from(cause: impl std::fmt::Display) -> Self {
        Self(cause.to_string())
    }
}

enum Shape {
    Line {
        ends: [Xy; 2],
        width: f64,
        colour: RGBColor,
    },
    Polygon {
        corners: Vec<Xy>,
        colour: RGBColor,
        opacity: f64,
    },
}

/// One line of text, which lies over all shapes.
pub(crate) struct Text {
    pub text: String,
    pub font: Font,
    /// A point on its baseline.
    pub at: Xy,
    /// How much of its width lies before `at`: 0, 0.5 or 1.
    pub anchor: f64,
    /// Radians, anticlockwise.
    pub angle: f64,
}

pub(crate) struct Scene {
    pub size: Xy,
    /// What a screen reader says.
    pub title: String,
    /// What it says next, and what a search of the SVG finds.
    pub description: String,
    shapes: Vec<Shape>,
    texts: Vec<Text>,
}

impl Scene {
    pub fn new(width: f64, title: String) -> Self {
        Self {
            size: (width, 0.0),
            title,
            description: String::new(),
            shapes: Vec::new(),
            texts: Vec::new(),
        }
    }

    pub fn line(&mut self, from: Xy, to: Xy, width: f64, colour: RGBColor) {
        self.shapes.push(Shape::Line {
            ends: [from, to],
            width,
            colour,
        });
    }

    pub fn dashes(&mut self, from: Xy, to: Xy, width: f64, colour: RGBColor) {
        let length = (to.0 - from.0).hypot(to.1 - from.1);
        let at = |distance: f64| between(from, to, (distance / length).min(1.0));
        for start in (0..length as u32).step_by(9).map(f64::from) {
            self.line(at(start), at(start + 5.0), width, colour);
        }
    }

    pub fn polygon(&mut self, corners: Vec<Xy>, colour: RGBColor, opacity: f64) {
        self.shapes.push(Shape::Polygon {
            corners,
            colour,
            opacity,
        });
    }

    pub fn add(&mut self, text: Text) {
        self.texts.push(text);
    }

    /// Level text; see [`Text`].
    pub fn write(&mut self, text: impl Into<String>, font: Font, at: Xy, anchor: f64) {
        self.add(Text {
            text: text.into(),
            font,
            at,
            anchor,
            angle: 0.0,
        });
    }

    fn fine_size(&self) -> (u32, u32) {
        (
            (self.size.0.ceil() * FINENESS) as u32,
            (self.size.1.ceil() * FINENESS) as u32,
        )
    }

    fn draw_shapes<B: DrawingBackend>(&self, area: DrawingArea<B, Shift>) -> Result<(), DrawError> {
        let fine = |&(x, y): &Xy| ((x * FINENESS).round() as i32, (y * FINENESS).round() as i32);
        area.fill(&WHITE).map_err(DrawError::from)?;
        for shape in &self.shapes {
            match shape {
                Shape::Line {
                    ends,
                    width,
                    colour,
                } => {
                    let style = colour.stroke_width((width * FINENESS).round() as u32);
                    area.draw(&PathElement::new(ends.each_ref().map(fine), style))
                }
                Shape::Polygon {
                    corners,
                    colour,
                    opacity,
                } => {
                    let corners: Vec<_> = corners.iter().map(fine).collect();
                    area.draw(&Polygon::new(corners, colour.mix(*opacity)))
                }
            }
            .map_err(DrawError::from)?;
        }
        area.present().map_err(DrawError::from)
    }
}

/// The point that is `part` of the way from `from` to `to`.
pub(crate) fn between(from: Xy, to: Xy, part: f64) -> Xy {
    (
        from.0 + (to.0 - from.0) * part,
        from.1 + (to.1 - from.1) * part,
    )
}

/// The point `ahead` of `origin` in the direction `angle`, and `above` that line.
pub(crate) fn offset(origin: Xy, angle: f64, ahead: f64, above: f64) -> Xy {
    let (sin, cos) = angle.sin_cos();
    (
        origin.0 + ahead * cos - above * sin,
        origin.1 - ahead * sin - above * cos,
    )
}
