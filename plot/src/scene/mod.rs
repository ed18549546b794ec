//! A picture as SVG: shapes, and over them text that stays text.

mod font;
mod png;

use kroof_core::text::markup;

pub(crate) use font::Font;
pub use png::DrawError;
pub(crate) use png::render as png;

/// A place in the scene; y runs down.
pub(crate) type Xy = (f64, f64);
/// As in CSS.
pub(crate) type Colour = &'static str;

pub(crate) const WHITE: Colour = "#FFFFFF";

/// Which part of a line of text lies at its place.
#[derive(Clone, Copy)]
pub(crate) enum Anchor {
    Start,
    Middle,
    End,
}

/// How much had been drawn at some moment.
pub(crate) struct Checkpoint([usize; 2]);

#[derive(Default)]
pub(crate) struct Scene {
    pub size: Xy,
    shapes: String,
    texts: String,
}

impl Scene {
    pub fn line(&mut self, from: Xy, to: Xy, width: f64, colour: Colour) {
        self.stroke([from, to], width, colour, "");
    }

    pub fn dashes(&mut self, from: Xy, to: Xy, width: f64, colour: Colour) {
        self.stroke([from, to], width, colour, " stroke-dasharray=\"5 4\"");
    }

    fn stroke(&mut self, ends: [Xy; 2], width: f64, colour: Colour, style: &str) {
        self.shapes += &format!(
            "<polyline points=\"{}\" stroke=\"{colour}\" stroke-width=\"{width}\"{style}/>\n",
            points(&ends)
        );
    }

    pub fn polygon(&mut self, corners: &[Xy], colour: Colour) {
        let corners = points(corners);
        self.shapes += &format!("<polygon points=\"{corners}\" fill=\"{colour}\"/>\n");
    }

    pub fn disc(&mut self, (x, y): Xy, radius: f64, colour: Colour) {
        self.shapes +=
            &format!("<circle cx=\"{x:.2}\" cy=\"{y:.2}\" r=\"{radius:.2}\" fill=\"{colour}\"/>\n");
    }

    /// Level text, with its baseline through `at`.
    pub fn write(&mut self, text: &str, font: Font, at: Xy, anchor: Anchor) {
        self.write_turned(text, font, at, anchor, 0.0);
    }

    /// The same, turned anticlockwise by `angle` radians.
    pub fn write_turned(&mut self, text: &str, font: Font, (x, y): Xy, anchor: Anchor, angle: f64) {
        let Font { size, colour, bold } = font;
        let mut tag =
            format!("text x=\"{x:.2}\" y=\"{y:.2}\" font-size=\"{size}\" fill=\"{colour}\"");
        tag += match anchor {
            Anchor::Start => "",
            Anchor::Middle => " text-anchor=\"middle\"",
            Anchor::End => " text-anchor=\"end\"",
        };
        if bold {
            tag += " font-weight=\"bold\"";
        }
        if angle != 0.0 {
            let degrees = -angle.to_degrees();
            tag += &format!(" transform=\"rotate({degrees:.2} {x:.2} {y:.2})\"");
        }
        self.texts += &format!("<{tag}>{}</text>\n", markup(text));
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint([self.shapes.len(), self.texts.len()])
    }

    /// Makes a group with `attributes` of what was drawn since `start`, for an editor or a script to find.
    pub fn group(&mut self, start: Checkpoint, attributes: &str) {
        for (layer, start) in [&mut self.shapes, &mut self.texts].into_iter().zip(start.0) {
            if layer.len() > start {
                layer.insert_str(start, &format!("<g {attributes}>\n"));
                layer.push_str("</g>\n");
            }
        }
    }

    /// The document. A screen reader says `title` and then `description`, which a search also finds.
    pub fn svg(self, title: &str, description: &str) -> String {
        let (width, height) = (self.size.0.ceil(), self.size.1.ceil());
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" \
             viewBox=\"0 0 {width} {height}\" role=\"img\" font-family=\"{}\">\n\
             <title>{}</title>\n<desc>{}</desc>\n\
             <rect width=\"{width}\" height=\"{height}\" fill=\"{WHITE}\"/>\n{}{}</svg>\n",
            font::FAMILY,
            markup(title),
            markup(description),
            self.shapes,
            self.texts,
        )
    }
}

fn points(places: &[Xy]) -> String {
    let spelt = places.iter().map(|(x, y)| format!("{x:.2},{y:.2}"));
    Vec::from_iter(spelt).join(" ")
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
