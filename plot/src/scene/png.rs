//! A scene as PNG, at 300 dots an inch for a figure as wide as a page's text.

use ab_glyph::{Font as _, OutlineCurve, Point, point};
use ab_glyph_rasterizer::Rasterizer;
use plotters::prelude::{BitMapBackend, IntoDrawingArea, RGBColor};

use super::{DrawError, FINENESS, Scene, Text, Xy, offset};

/// Pixels for each of the scene's units. Four of plotters' pixels make one, which smooths edges.
const PIXELS_PER_UNIT: f64 = FINENESS / 2.0;
const PIXELS_PER_METRE: u32 = 11_811;

struct Image {
    width: usize,
    height: usize,
    rgb: Vec<u8>,
}

impl Scene {
    pub fn png(&self) -> Result<Vec<u8>, DrawError> {
        let size = self.fine_size();
        let (width, height) = (size.0 as usize, size.1 as usize);
        let mut fine = Image {
            width,
            height,
            rgb: vec![0; width * height * 3],
        };
        self.draw_shapes(BitMapBackend::with_buffer(&mut fine.rgb, size).into_drawing_area())?;
        let mut image = fine.halved();
        self.texts.iter().for_each(|text| image.write(text));
        image.encode().map_err(DrawError::from)
    }
}

impl Image {
    fn halved(&self) -> Self {
        let mut rgb = Vec::with_capacity(self.rgb.len() / 4);
        for rows in self.rgb.chunks_exact(self.width * 6) {
            let (upper, lower) = rows.split_at(self.width * 3);
            for (a, b) in upper
                .as_chunks::<6>()
                .0
                .iter()
                .zip(lower.as_chunks::<6>().0)
            {
                let mean = |c: usize| {
                    ((a[c] as u16 + a[c + 3] as u16 + b[c] as u16 + b[c + 3] as u16) / 4) as u8
                };
                rgb.extend_from_slice(&[mean(0), mean(1), mean(2)]);
            }
        }
        Self {
            width: self.width / 2,
            height: self.height / 2,
            rgb,
        }
    }

    fn write(&mut self, text: &Text) {
        let font = text.font;
        let mut ahead = -text.anchor * font.width(&text.text);
        for character in text.text.chars() {
            let (glyph, width) = font.glyph(character);
            let origin = offset(text.at, text.angle, ahead, 0.0);
            if let Some(outline) = font.face().outline(glyph) {
                self.fill(&outline.curves, origin, text);
            }
            ahead += width;
        }
    }

    /// Fills a glyph's `curves` at `origin`, in the size, slant and colour of `text`.
    fn fill(&mut self, curves: &[OutlineCurve], origin: Xy, text: &Text) {
        let reach = (2.0 * text.font.size * PIXELS_PER_UNIT).ceil();
        let [left, top] = [origin.0, origin.1].map(|at| (at * PIXELS_PER_UNIT).floor() - reach);
        let scale = text.font.scale();
        let place = |corner: &Point| {
            let (x, y) = offset(
                origin,
                text.angle,
                f64::from(corner.x) * scale,
                f64::from(corner.y) * scale,
            );
            let within =
                |at: f64, start: f64| (at * PIXELS_PER_UNIT - start).clamp(0.0, 2.0 * reach) as f32;
            point(within(x, left), within(y, top))
        };
        let side = 2 * reach as usize + 2;
        let mut coverage = Rasterizer::new(side, side);
        for curve in curves {
            match curve {
                OutlineCurve::Line(a, b) => coverage.draw_line(place(a), place(b)),
                OutlineCurve::Quad(a, b, c) => coverage.draw_quad(place(a), place(b), place(c)),
                OutlineCurve::Cubic(a, b, c, d) => {
                    coverage.draw_cubic(place(a), place(b), place(c), place(d))
                }
            }
        }
        coverage.for_each_pixel_2d(|x, y, covered| {
            if covered > 0.004 {
                self.blend(
                    (left + f64::from(x), top + f64::from(y)),
                    text.font.colour,
                    covered.min(1.0),
                );
            }
        });
    }

    fn blend(&mut self, (x, y): Xy, RGBColor(red, green, blue): RGBColor, part: f32) {
        if (0.0..self.width as f64).contains(&x) && (0.0..self.height as f64).contains(&y) {
            let pixel = &mut self.rgb[(y as usize * self.width + x as usize) * 3..];
            for (old, new) in pixel.iter_mut().zip([red, green, blue]) {
                *old = (f32::from(*old) * (1.0 - part) + f32::from(new) * part).round() as u8;
            }
        }
    }

    fn encode(&self) -> Result<Vec<u8>, png::EncodingError> {
        let mut bytes = Vec::new();
        let mut encoder = png::Encoder::new(&mut bytes, self.width as u32, self.height as u32);
        encoder.set_color(png::ColorType::Rgb);
        encoder.set_compression(png::Compression::Default);
        encoder.set_pixel_dims(Some(png::PixelDimensions {
            xppu: PIXELS_PER_METRE,
            yppu: PIXELS_PER_METRE,
            unit: png::Unit::Meter,
        }));
        let mut writer = encoder.write_header()?;
        writer.write_image_data(&self.rgb)?;
        writer.finish()?;
        Ok(bytes)
    }
}
