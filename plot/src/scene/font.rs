//! The embedded font, so that a plot needs none installed.
//!
//! Characters that DejaVu Sans lacks show as boxes in a PNG.

use std::sync::LazyLock;

use skrifa::charmap::Charmap;
use skrifa::instance::{LocationRef, Size};
use skrifa::metrics::GlyphMetrics;
use skrifa::{FontRef, MetadataProvider};

use super::Colour;

/// Text is measured in DejaVu Sans. The fallbacks are narrower, so they never collide.
pub(super) const FAMILY: &str = "DejaVu Sans, Helvetica, Arial, sans-serif";

/// The font's own units in an em.
const UNITS: f64 = 2048.0;

pub(super) fn file(bold: bool) -> &'static [u8] {
    if bold {
        dejavu::sans::bold()
    } else {
        dejavu::sans::regular()
    }
}

static FACES: LazyLock<[(Charmap, GlyphMetrics); 2]> = LazyLock::new(|| {
    [false, true].map(|bold| {
        let face = FontRef::new(file(bold)).expect("the embedded font is valid");
        let metrics = face.glyph_metrics(Size::unscaled(), LocationRef::default());
        (face.charmap(), metrics)
    })
});

#[derive(Clone, Copy)]
pub(crate) struct Font {
    /// The em, in the scene's units.
    pub size: f64,
    pub bold: bool,
    pub colour: Colour,
}

impl Font {
    pub const fn new(size: f64, colour: Colour) -> Self {
        Self {
            size,
            bold: false,
            colour,
        }
    }

    pub const fn bold(self) -> Self {
        Self { bold: true, ..self }
    }

    /// A character's width. One that the font lacks may be a full em in a viewer's font.
    fn advance(self, character: char) -> f64 {
        let (glyphs, metrics) = &FACES[usize::from(self.bold)];
        let units = (glyphs.map(character)).and_then(|glyph| metrics.advance_width(glyph));
        units.map_or(UNITS, f64::from) * self.size / UNITS
    }

    pub fn width(self, text: &str) -> f64 {
        text.chars().map(|character| self.advance(character)).sum()
    }

    /// The length in bytes of as many of `characters` as fit in `width`.
    fn fitting(self, characters: impl Iterator<Item = char>, width: f64) -> usize {
        let mut used = 0.0;
        let fits = |&character: &char| {
            // Marks of no width would otherwise pile up without bound.
            used += self.advance(character).max(self.size / 5.0);
            used <= width
        };
        characters.take_while(fits).map(char::len_utf8).sum()
    }

    /// `text`, without its middle if it is wider than `width`: names differ at either end.
    pub fn fit(self, text: &str, width: f64) -> String {
        if self.fitting(text.chars(), width) == text.len() {
            return text.to_owned();
        }
        let half = (width - self.size) / 2.0;
        let (head, tail) = (
            self.fitting(text.chars(), half),
            self.fitting(text.chars().rev(), half),
        );
        format!("{}…{}", &text[..head], &text[text.len() - tail..])
    }

    /// The start of a name that fits in `width`, ending at a separator if one is near, and the rest.
    pub fn split(self, name: &str, width: f64) -> (&str, &str) {
        let most = self.fitting(name.chars(), width);
        let separator = name[..most]
            .rfind([' ', ':', '_', '<', ',', '/'])
            .filter(|&at| at > most / 3);
        name.split_at(
            separator
                .filter(|_| most < name.len())
                .map_or(most, |at| at + 1),
        )
    }

    /// `text` broken at spaces into lines of at most `width`.
    pub fn wrap(self, text: &str, width: f64) -> Vec<String> {
        let mut lines: Vec<String> = Vec::new();
        for word in text.split(' ').map(|word| self.fit(word, width)) {
            match lines.last_mut() {
                Some(line) if self.width(&format!("{line} {word}")) <= width => {
                    *line += &format!(" {word}")
                }
                _ => lines.push(word),
            }
        }
        lines
    }
}
