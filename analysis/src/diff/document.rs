//! What any comparison is printed as, for a terminal or a pull request.

use kroof_core::text::markdown;

use crate::table::Table;
use crate::terminal::Terminal;
use crate::units::{self, NOT_MEASURED};

pub(super) const ROWS: usize = 25;
/// How many names a sentence lists.
pub(super) const NAMES: usize = 5;

/// A comparison in words and tables.
pub struct Document {
    pub(super) headline: String,
    pub(super) warnings: Vec<String>,
    pub(super) tables: Vec<Table>,
    pub(super) notes: Vec<String>,
}

impl Document {
    /// For a terminal.
    pub fn render(&self, terminal: Terminal) -> String {
        let mut text = terminal.heading(&self.headline);
        text.extend(
            self.warnings
                .iter()
                .map(|warning| terminal.paragraph("Warning: ", warning)),
        );
        let tables: Vec<_> = self.tables().map(|table| table.render(&terminal)).collect();
        if !tables.is_empty() {
            text += &format!("\n{}\n", tables.join("\n"));
        }
        text.extend(self.notes.iter().map(|note| terminal.paragraph("", note)));
        text
    }

    /// For a pull request.
    pub fn markdown(&self) -> String {
        let mut blocks = vec![format!("### {}\n", markdown(&self.headline))];
        blocks.extend(
            self.warnings
                .iter()
                .map(|warning| format!("> **Warning:** {}\n", markdown(warning))),
        );
        blocks.extend(self.tables().map(Table::markdown));
        blocks.extend(self.notes.iter().map(|note| markdown(note) + "\n"));
        blocks.join("\n")
    }

    fn tables(&self) -> impl Iterator<Item = &Table> {
        self.tables.iter().filter(|table| !table.is_empty())
    }
}

pub(super) fn sign(value: f64) -> &'static str {
    if value < 0.0 { "-" } else { "+" }
}

/// A `fraction` more or less, such as `+2.0%` or `12x`.
pub(super) fn spell_change(fraction: f64) -> String {
    match fraction {
        _ if !fraction.is_finite() => NOT_MEASURED.into(),
        9.0.. => units::ratio(fraction + 1.0),
        _ => format!("{}{:.1}%", sign(fraction), 100.0 * fraction.abs()),
    }
}

pub(super) fn list(items: impl Iterator<Item = String>, most: usize) -> String {
    let mut items: Vec<_> = items.collect();
    if items.len() > most {
        let more = items.split_off(most).len();
        items.push(format!("and {more} more"));
    }
    items.join(", ")
}
