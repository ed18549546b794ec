//! Headed lists of names and descriptions on stdout, for `list` and `doctor`.

use std::io;

use kroof_analysis::terminal::Terminal;
use kroof_core::text::printable;

/// The least room beside a name; with less, the description goes beneath it.
const NARROWEST_TEXT: usize = 30;

pub struct Listing {
    text: String,
    rows: usize,
    terminal: Terminal,
}

impl Default for Listing {
    fn default() -> Self {
        Self {
            text: String::new(),
            rows: 0,
            terminal: Terminal::of(io::stdout()),
        }
    }
}

impl Listing {
    pub fn heading(&mut self, heading: &str) {
        if !self.text.is_empty() {
            self.text.push('\n');
        }
        self.text += &self.terminal.heading(heading);
    }

    /// A heading and its rows, unless there are none.
    pub fn section<'a>(&mut self, heading: &str, rows: impl Iterator<Item = (&'a str, String)>) {
        let rows: Vec<_> = rows.collect();
        let Some(longest) = rows.iter().map(|row| row.0.len()).max() else {
            return;
        };
        self.heading(heading);
        self.rows += rows.len();
        let side_by_side = self
            .terminal
            .width
            .is_none_or(|width| longest + 4 + NARROWEST_TEXT <= width);
        for (name, description) in rows {
            if side_by_side {
                self.paragraph(&format!("  {:longest$}  ", printable(name)), &description);
            } else {
                self.paragraph("  ", name);
                self.paragraph("      ", &description);
            }
        }
    }

    /// `lead` begins the first line and indents the rest.
    pub fn paragraph(&mut self, lead: &str, text: &str) {
        self.text += &self.terminal.paragraph(lead, text);
    }

    /// How many rows the sections hold.
    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn text(self) -> String {
        self.text
    }
}
