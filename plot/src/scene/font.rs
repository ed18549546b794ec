//! The embedded font, so that a plot needs none installed.

use std::sync::LazyLock;

use ab_glyph::{Font as _, FontRef, GlyphId};
use plotters::style::RGBColor;

/// Text is measured in DejaVu Sans. The fallbacks are narrower, so they never collide.
pub(super) const FAMILY: &str = "DejaVu Sans, Helvetica, Arial, sans-serif";

static FACES: LazyLock<[FontRef<'static>; 2]> = LazyLock::new(|| {
    [dejavu::sans::regular(), dejavu::sans::bold()]
        .map(|bytes| FontRef::try_from_slice(bytes).expect("the embedded font is valid"))
});

#[derive(Clone, Copy)]
pub(crate) struct Font {
    /// The em, in the scene's units.
    pub size: f64,
    pub bold: bool,
    pub colour: RGBColor,
}

impl Font {
    pub const fn new(size: f64, colour: RGBColor) -> Self {
        Self {
            size,
            bold: false,
            colour,
        }
    }

    pub const fn bold(self) -> Self {
        Self { bold: true, ..self }
    }

    pub(super) fn face(self) -> &'static FontRef<'static> {
        &FACES[usize::from(self.bold)]
    }

    /// The scene's units for one of the font's.
    pub(super) fn scale(self) -> f64 {
        self.size / f64::from(self.face().units_per_em().unwrap_or(2048.0))
    }

    /// A character's glyph and width. One that the font lacks may be a full em in a viewer's font.
    pub(super) fn glyph(self, character: char) -> (GlyphId, f64) {
        match self.face().glyph_id(character) {
            GlyphId(0) => (GlyphId(0), self.size),
            glyph => (
                glyph,
                f64::from(self.face().h_advance_unscaled(glyph)) * self.scale(),
            ),
        }
    }

    pub fn width(self, text: &str) -> f64 {
        text.chars().map(|character| self.glyph(character).1).sum()
    }

    /// The length in bytes of as many of `characters` as fit in `width`.
    fn fitting(self, characters: impl Iterator<Item = char>, width: f64) -> usize {
        let mut used = 0.0;
        let fits = |&character: &char| {
            // Marks of no width would otherwise pile up without bound.
            used += self.glyph(character).1.max(self.size / 5.0);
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
