//! An SVG document as PNG, at 300 dots an inch for a figure as wide as a page's text.

use resvg::tiny_skia::{Pixmap, Transform};
use resvg::usvg::{self, FontData, FontKey, FontResolver, Resolvers};

use super::font::file;

const PIXELS_PER_UNIT: f32 = 2.0;
const PIXELS_PER_METRE: u32 = 11_811;

/// A picture could not be encoded.
#[derive(Debug, thiserror::Error)]
#[error("cannot draw the plot: {0}")]
pub struct DrawError(Box<dyn std::error::Error + Send + Sync>);

/// Sets all text in the embedded font.
struct Embedded;

impl FontResolver for Embedded {
    fn select_font(&self, font: &usvg::Font) -> Option<FontKey> {
        Some(FontKey((font.weight() > 400).into()))
    }

    fn select_fallback(&self, _: char, _: &usvg::Font, _: &[FontKey]) -> Option<FontKey> {
        None
    }

    fn load(&self, FontKey(bold): FontKey) -> Option<FontData> {
        Some(FontData::new(file(bold != 0), 0))
    }
}

pub(crate) fn render(svg: &str) -> Result<Vec<u8>, DrawError> {
    encode(svg).map_err(DrawError)
}

fn encode(svg: &str) -> Result<Vec<u8>, Box<dyn std::error::Error + Send + Sync>> {
    let resolvers = Resolvers {
        font: &Embedded,
        ..Resolvers::default()
    };
    let tree = usvg::Tree::from_str(svg, &usvg::Options::default(), &resolvers)?;
    let [width, height] =
        [tree.size().width(), tree.size().height()].map(|side| (side * PIXELS_PER_UNIT) as u32);
    let mut pixels = Pixmap::new(width, height).ok_or("it is too large")?;
    let scale = Transform::from_scale(PIXELS_PER_UNIT, PIXELS_PER_UNIT);
    resvg::render(&tree, scale, &mut pixels.as_mut());

    // The pixmap's own encoder cannot state a resolution.
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, width, height);
    encoder.set_color(png::ColorType::Rgba);
    encoder.set_pixel_dims(Some(png::PixelDimensions {
        xppu: PIXELS_PER_METRE,
        yppu: PIXELS_PER_METRE,
        unit: png::Unit::Meter,
    }));
    let mut writer = encoder.write_header()?;
    writer.write_image_data(pixels.data())?;
    writer.finish()?;
    Ok(bytes)
}
