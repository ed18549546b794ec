//! A scene as SVG, with its text kept as text.

use kroof_core::text::markup;
use plotters::prelude::{IntoDrawingArea, RGBColor, SVGBackend};

use super::font::FAMILY;
use super::{DrawError, FINENESS, Scene, Text};

impl Scene {
    pub fn svg(&self) -> Result<String, DrawError> {
        let (width, height) = self.fine_size();
        let mut drawn = String::new();
        self.draw_shapes(SVGBackend::with_string(&mut drawn, (width, height)).into_drawing_area())?;
        // plotters can neither scale its drawing down nor slant text, so its shapes get a new frame.
        let shapes = drawn.split_once('>').map_or("", |(_, rest)| rest);
        let shapes = shapes.trim().trim_end_matches("</svg>");
        let texts: String = self.texts.iter().map(element).collect();
        Ok(format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{}\" height=\"{}\" \
             viewBox=\"0 0 {width} {height}\" role=\"img\" font-family=\"{FAMILY}\">\n\
             <title>{}</title>\n<desc>{}</desc>\n{shapes}{texts}</svg>\n",
            self.size.0.ceil(),
            self.size.1.ceil(),
            markup(&self.title),
            markup(&self.description),
        ))
    }
}

fn element(text: &Text) -> String {
    let (x, y) = (text.at.0 * FINENESS, text.at.1 * FINENESS);
    let RGBColor(red, green, blue) = text.font.colour;
    let mut attributes = format!(
        "x=\"{x:.0}\" y=\"{y:.0}\" font-size=\"{}\" fill=\"#{red:02X}{green:02X}{blue:02X}\"",
        text.font.size * FINENESS
    );
    if text.anchor > 0.0 {
        let anchor = if text.anchor < 1.0 { "middle" } else { "end" };
        attributes += &format!(" text-anchor=\"{anchor}\"");
    }
    if text.font.bold {
        attributes += " font-weight=\"bold\"";
    }
    if text.angle != 0.0 {
        attributes += &format!(
            " transform=\"rotate({:.2} {x:.0} {y:.0})\"",
            -text.angle.to_degrees()
        );
    }
    format!("<text {attributes}>{}</text>\n", markup(&text.text))
}
